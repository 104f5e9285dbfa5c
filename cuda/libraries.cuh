/*
 * cuBLASLt, which is loaded when a GPU is opened, and NCCL, which is loaded when several ranks open theirs together.
 * Linking them would cost every process 200 MB and up to a second at its start, and would keep the program from
 * starting on a node that lacks them.
 */
#pragma once

#include "device.cuh"

#include <cuda.h>

#define CUBLASLT_FUNCTIONS(X) \
    X(cublasLtCreate) \
    X(cublasLtDestroy) \
    X(cublasLtGetStatusString) \
    X(cublasLtGetVersion) \
    X(cublasLtMatmul) \
    X(cublasLtMatmulAlgoCheck) \
    X(cublasLtMatmulAlgoConfigGetAttribute) \
    X(cublasLtMatmulAlgoGetHeuristic) \
    X(cublasLtMatmulDescCreate) \
    X(cublasLtMatmulDescDestroy) \
    X(cublasLtMatmulDescSetAttribute) \
    X(cublasLtMatmulPreferenceCreate) \
    X(cublasLtMatmulPreferenceDestroy) \
    X(cublasLtMatmulPreferenceSetAttribute) \
    X(cublasLtMatrixLayoutCreate) \
    X(cublasLtMatrixLayoutDestroy) \
    X(cublasLtMatrixLayoutSetAttribute)

#define NCCL_FUNCTIONS(X) \
    X(ncclAllGather) \
    X(ncclAllReduce) \
    X(ncclCommDestroy) \
    X(ncclCommGetAsyncError) \
    X(ncclCommInitRank) \
    X(ncclGetErrorString) \
    X(ncclGetLastError) \
    X(ncclGetUniqueId) \
    X(ncclGetVersion) \
    X(ncclGroupEnd) \
    X(ncclGroupStart) \
    X(ncclRecv) \
    X(ncclReduceScatter) \
    X(ncclSend)

#define DRIVER_FUNCTIONS(X) X(cuTensorMapEncodeTiled)

struct Libraries {
#define DECLARE(function) decltype(&::function) function; /* NOLINT(bugprone-macro-parentheses): a name */
    CUBLASLT_FUNCTIONS(DECLARE)
    NCCL_FUNCTIONS(DECLARE)
    DRIVER_FUNCTIONS(DECLARE)
#undef DECLARE
    int nccl_version; /* 21403 for 2.14.3 */
};

/* A library's functions are valid once it has been loaded. */
extern Libraries nvidia;

bool libraries_load_cublaslt(error *err);
bool libraries_load_nccl(error *err);
bool libraries_load_driver(error *err); /* for the one function that the runtime does not wrap */

struct VersionText {
    char text[24]; /* such as 13.1.0 */
};

VersionText libraries_cublaslt_version();
