/* The linear op's GEMMs one at a time, for autotuning to try them as the op would run them. */
#pragma once

#include "gemm.cuh"

/* A gemm_kernel with its algorithm looked up. */
struct LinearKernel {
    bool is_default; /* if so, the rest is unused */
    epilogue fused;
    cublasLtMatmulAlgo_t algorithm;
};

constexpr LinearKernel DEFAULT_KERNEL = {true};

/* What cuBLASLt is asked for, if it is to do the `fused` part of the epilogue. */
Gemm linear_gemm(const Gpu *gpu, const linear_args &a, gemm_role role, epilogue fused);

/* Runs one GEMM and its epilogue. Does nothing and returns false if cuBLASLt refuses a kernel other than the default.
 */
bool linear_try(Gpu *gpu, const linear_args &a, gemm_role role, const LinearKernel &kernel);

/* Runs one GEMM in the plainest way: by cuBLASLt's heuristic, with separate kernels for the epilogue. */
void linear_run_unfused(Gpu *gpu, const linear_args &a, gemm_role role);

/* gemm_choices.cu */

/* Arguments that have that shape. Their pointers, if not NULL, are only good for their alignment. */
linear_args linear_args_of(const Gpu *gpu, const gemm_shape &shape);

/* The kernel's algorithm must be in the list for the shape. */
LinearKernel linear_kernel_of(Gpu *gpu, const gemm_shape &shape, gemm_kernel kernel);

/* Returns the kernel for a GEMM of exactly these rows, which is the default unless a choice serves it. */
const LinearKernel &linear_chosen_kernel(const Gpu *gpu, const gemm_shape &shape);

/* The fewest rows that a choice for this shape serves. */
int64_t linear_fewest_rows(const Gpu *gpu, const gemm_shape &shape);

/* The functions of struct gemm_tuner that concern no trial. */
char *gpu_describe_algorithms(device *d);
int gpu_count_algorithms(device *d, gemm_shape shape, epilogue fused);
uint32_t gpu_fingerprint_kernel(device *d, gemm_shape shape, gemm_kernel kernel);
void gpu_use_choices(device *d, const gemm_choice *choices, int64_t count);
