/*
 * The kernels that autotuning has chosen. A choice names an algorithm by its place in cuBLASLt's list, so the only
 * algorithms that cuBLASLt ever gets are those that it has itself offered to this process.
 */
#include "libraries.cuh"
#include "linear.cuh"

#include <stdlib.h>

struct ChosenKernel {
    gemm_shape shape;
    LinearKernel kernel;
};

linear_args linear_args_of(const Gpu *gpu, const gemm_shape &shape)
{
    linear_args a = {.rows = {.count = shape.rows}, .inputs = shape.inputs, .outputs = shape.outputs};
    void *aligned = gemms_aligned_address(gpu);
    if (shape.epilogue == EPILOGUE_BIAS)
        a.bias.working = aligned;
    else if (shape.epilogue != EPILOGUE_NONE)
        a.gelu = {shape.epilogue == EPILOGUE_GELU ? GELU_AFTER : GELU_BEFORE, {.working = aligned}, aligned};
    return a;
}

/* cuBLASLt does not say how accurate its GELU is, so fp32 does without it. Its GEMMs would hide the gain anyway. */
static bool may_fuse(const Gpu *gpu, epilogue whole, epilogue fused)
{
    if (fused == EPILOGUE_GELU || fused == EPILOGUE_GELU_GRADIENT)
        return fused == whole && gpu->base.precision != PRECISION_FP32;
    return fused == EPILOGUE_NONE || epilogue_adds_bias(whole);
}

static int list_algorithms(Gpu *gpu, const gemm_shape &shape, epilogue fused, cublasLtMatmulAlgo_t *algorithms)
{
    if (!may_fuse(gpu, shape.epilogue, fused))
        return 0;
    return gemm_list_algorithms(gpu, linear_gemm(gpu, linear_args_of(gpu, shape), shape.role, fused), algorithms);
}

int gpu_count_algorithms(device *d, gemm_shape shape, epilogue fused)
{
    cublasLtMatmulAlgo_t algorithms[MAX_GEMM_ALGORITHMS];
    return list_algorithms(gpu_of(d), shape, fused, algorithms);
}

/* The default is the first algorithm that fuses the bias, or else the first that fuses nothing. */
uint32_t gpu_fingerprint_kernel(device *d, gemm_shape shape, gemm_kernel kernel)
{
    if (kernel.algorithm == 0)
        kernel = {gpu_count_algorithms(d, shape, EPILOGUE_BIAS) > 0 ? EPILOGUE_BIAS : EPILOGUE_NONE, 1};
    cublasLtMatmulAlgo_t algorithms[MAX_GEMM_ALGORITHMS];
    int count = list_algorithms(gpu_of(d), shape, kernel.fused, algorithms);
    return kernel.algorithm <= count ? gemm_fingerprint(algorithms[kernel.algorithm - 1]) : 0;
}

LinearKernel linear_kernel_of(Gpu *gpu, const gemm_shape &shape, gemm_kernel kernel)
{
    if (kernel.algorithm == 0)
        return DEFAULT_KERNEL;
    cublasLtMatmulAlgo_t algorithms[MAX_GEMM_ALGORITHMS];
    int count = list_algorithms(gpu, shape, kernel.fused, algorithms);
    require(kernel.algorithm <= count);
    return {false, kernel.fused, algorithms[kernel.algorithm - 1]};
}

char *gpu_describe_algorithms(device *d)
{
    const Gpu *gpu = gpu_of(d);
    return string_format("%s (sm_%d, %d multiprocessors) with cuBLASLt %s in %s", gpu->name, gpu->capability,
                         gpu->multiprocessors, libraries_cublaslt_version().text, precision_name(d->precision));
}

void gpu_use_choices(device *d, const gemm_choice *choices, int64_t count)
{
    Gpu *gpu = gpu_of(d);
    free(gpu->chosen);
    gpu->chosen = static_cast<ChosenKernel *>(memory_alloc(count, sizeof(ChosenKernel)));
    gpu->chosen_count = count;
    for (int64_t i = 0; i < count; i++)
        gpu->chosen[i] = {choices[i].shape, linear_kernel_of(gpu, choices[i].shape, choices[i].kernel)};
}

int64_t linear_fewest_rows(const Gpu *gpu, const gemm_shape &shape)
{
    return round_up(shape.rows / 2 + 1, gpu->base.row_multiple);
}

static bool serves(const Gpu *gpu, const gemm_shape &tuned, gemm_shape shape)
{
    bool has_rows_in_range = shape.rows >= linear_fewest_rows(gpu, tuned) && shape.rows <= tuned.rows;
    shape.rows = tuned.rows;
    return has_rows_in_range && gemm_shape_equal(shape, tuned);
}

const LinearKernel &linear_chosen_kernel(const Gpu *gpu, const gemm_shape &shape)
{
    const ChosenKernel *nearest = nullptr;
    for (int64_t i = 0; i < gpu->chosen_count; i++) {
        const ChosenKernel *c = &gpu->chosen[i];
        if (serves(gpu, c->shape, shape) && (!nearest || c->shape.rows < nearest->shape.rows))
            nearest = c;
    }
    return nearest ? nearest->kernel : DEFAULT_KERNEL;
}
