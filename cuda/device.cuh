/* One GPU's state, and how work is put on it. */
#pragma once

#include <cublasLt.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <nccl.h>
#include <stddef.h>
#include <stdint.h>

extern "C" {
#include "base/log.h"
#include "cuda_backend.h"
}

using bf16 = __nv_bfloat16;
using fp16 = __half;

struct Gpu {
    device base;
    char name[128];
    int capability; /* 90 for sm_90 */
    int multiprocessors;
    size_t max_shared_bytes;                      /* of a block */
    bool has_ampere_code;                         /* the kernels for this GPU were built with bf16, mma and cp.async */
    bool has_hopper_code;                         /* and with wgmma and TMA, which only sm_90 runs */
    bool noted_plain_attention, noted_plain_bias; /* these fallbacks have already been logged */
    cudaStream_t stream;                          /* for everything but the collectives */
    char *scratch;
    int64_t scratch_bytes;
    unsigned *tickets; /* on the device: see hopper_pipeline.cuh */
    struct StagingBuffer *staging;
    struct Gemms *gemms;
    struct ChosenKernel *chosen; /* by autotuning */
    int64_t chosen_count;
    struct Collectives *collectives; /* NULL if there is only one rank */
    struct KernelTimer *timer;       /* NULL unless kernels are being timed */
};

static inline Gpu *gpu_of(device *d)
{
    return reinterpret_cast<Gpu *>(d);
}

/* Whether its kernels can use mma.sync, in its precision. */
static inline bool has_mma(const Gpu *gpu)
{
    return gpu->has_ampere_code && gpu->base.precision != PRECISION_FP32;
}

/* Calls the instance of a function template for the device's element type. */
#define BY_PRECISION(d, function, ...) \
    ((d)->precision == PRECISION_BF16   ? function<bf16>(gpu_of(d), __VA_ARGS__) \
     : (d)->precision == PRECISION_FP16 ? function<fp16>(gpu_of(d), __VA_ARGS__) \
                                        : function<float>(gpu_of(d), __VA_ARGS__))

#define CUDA_CHECK(call) cuda_check(call, #call, __FILE__, __LINE__)

static inline void cuda_check(cudaError_t status, const char *call, const char *file, int line)
{
    if (status != cudaSuccess)
        error_fatal(file, line, "CUDA: %s: %s", call, cudaGetErrorString(status));
}

/* The start of the scratch area, as room for `count` items. */
template <typename T> static T *scratch_as(const Gpu *gpu, int64_t count)
{
    require(count * (int64_t)sizeof(T) <= gpu->scratch_bytes);
    return reinterpret_cast<T *>(gpu->scratch);
}

enum Direction { FORWARD, BACKWARD };

constexpr int WARP = 32;
constexpr size_t SHARED_BYTES_WITHOUT_OPT_IN = size_t{48} << 10;

struct Grid {
    int64_t blocks;
    int threads;
    size_t shared_bytes = 0; /* what the kernel reaches through shared<T>() */
    int64_t blocks_y = 1;
};

/* kernel_timer.cu. These go before and after a launch, and do nothing unless kernels are being timed. */
void timer_begin_launch(const Gpu *gpu);
void timer_end_kernel(const Gpu *gpu, const void *kernel);
void timer_end_gemm(const Gpu *gpu, const struct Gemm &g);

/* Queues a kernel. A grid with no blocks does nothing. */
template <typename... Parameters, typename... Arguments>
static void launch(const Gpu *gpu, void (*kernel)(Parameters...), Grid grid, Arguments... arguments)
{
    if (grid.blocks == 0 || grid.blocks_y == 0)
        return;
    require(grid.blocks <= INT32_MAX && grid.blocks_y <= UINT16_MAX);
    if (grid.shared_bytes > SHARED_BYTES_WITHOUT_OPT_IN)
        CUDA_CHECK(cudaFuncSetAttribute((const void *)kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                        (int)grid.shared_bytes));
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3((unsigned)grid.blocks, (unsigned)grid.blocks_y);
    config.blockDim = dim3((unsigned)grid.threads);
    config.dynamicSmemBytes = grid.shared_bytes;
    config.stream = gpu->stream;
    timer_begin_launch(gpu);
    CUDA_CHECK(cudaLaunchKernelEx(&config, kernel, arguments...));
    timer_end_kernel(gpu, (const void *)kernel);
}
