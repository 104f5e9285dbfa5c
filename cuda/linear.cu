/* The linear op. Its GEMMs run over the padded number of rows, so that cuBLASLt sees few distinct shapes. */
#include "linear.cuh"

#include "entries.cuh"
#include "sweep.cuh"

#include <initializer_list>

constexpr int CLEAR_THREADS = 256;

template <typename T> struct AddBias {
    T *y;

    __device__ Packed<T> read(Cell c) const
    {
        return fetch(y + c.index);
    }

    __device__ void write(Cell c, const Packed<T> &unbiased, Vector bias) const
    {
        store(y + c.index, unpack(unbiased) + bias);
    }
};

/* On a GPU, GELU's input includes the bias, as cuBLASLt's epilogues have it. Fused and separate kernels can then mix.
 */
static const weight &bias_of(const linear_args &a)
{
    return a.gelu.place == GELU_AFTER ? a.gelu.bias : a.bias;
}

static void *unactivated_output(const linear_args &a)
{
    return a.gelu.place == GELU_AFTER ? a.gelu.input : a.y;
}

template <typename T> static void add_bias(Gpu *gpu, const linear_args &a)
{
    sweep(gpu, AddBias<T>{as<T>(unactivated_output(a))}, {a.rows.count, a.outputs, bias_of(a).value});
}

Gemm linear_gemm(const Gpu *gpu, const linear_args &a, gemm_role role, epilogue fused)
{
    int64_t R = round_up(a.rows.count, gpu->base.row_multiple), K = a.inputs, N = a.outputs;
    if (role == GEMM_OUTPUT)
        return {.m = R,
                .n = N,
                .k = K,
                .a = a.x,
                .b = a.weight.working,
                .b_transposed = true,
                .c = fused == EPILOGUE_GELU ? a.y : unactivated_output(a),
                .fused = fused,
                .bias = bias_of(a).working,
                .gelu_input = a.gelu.input};
    if (role == GEMM_INPUT_GRADIENT)
        return {.m = R,
                .n = K,
                .k = N,
                .a = a.dy,
                .b = a.weight.working,
                .c = a.dx.data,
                .add = a.dx.add,
                .fused = fused,
                .gelu_input = a.gelu.input};
    return {.m = N,
            .n = K,
            .k = R,
            .a = a.dy,
            .a_transposed = true,
            .b = a.x,
            .c = a.weight.grad,
            .c_is_fp32 = true,
            .add = true};
}

static gemm_shape shape_of(const Gpu *gpu, const linear_args &a, gemm_role role)
{
    return linear_gemm_shape(&gpu->base, {a.rows.count, a.inputs, a.outputs, a.bias.working != nullptr, a.gelu.place},
                             role);
}

/* Runs separate kernels for what the GEMM has left of its epilogue. */
static void finish_epilogue(Gpu *gpu, const linear_args &a, gemm_role role, epilogue fused)
{
    epilogue whole = shape_of(gpu, a, role).epilogue;
    activation_args gelu = linear_gelu_args(&a);
    bool lacks_bias = epilogue_adds_bias(whole) && fused == EPILOGUE_NONE;
    if (!lacks_bias)
        gelu.bias.value = nullptr;
    /* GELU comes first and adds the bias for itself, since its input would otherwise be rounded twice. */
    if (whole == EPILOGUE_GELU && fused != whole)
        gpu_activation_forward(&gpu->base, &gelu);
    if (lacks_bias)
        BY_PRECISION(&gpu->base, add_bias, a);
    if (whole == EPILOGUE_GELU_GRADIENT && fused != whole)
        gpu_activation_backward(&gpu->base, &gelu);
    if (fused == EPILOGUE_GELU_GRADIENT)
        add_column_sums(gpu, a.gelu.bias.grad, a.dx.data, a.rows.count, a.inputs);
}

static bool try_fusing(Gpu *gpu, const linear_args &a, gemm_role role, epilogue fused,
                       const cublasLtMatmulAlgo_t *algorithm)
{
    if (!gemm_try(gpu, linear_gemm(gpu, a, role, fused), algorithm))
        return false;
    finish_epilogue(gpu, a, role, fused);
    return true;
}

void linear_run_unfused(Gpu *gpu, const linear_args &a, gemm_role role)
{
    gemm(gpu, linear_gemm(gpu, a, role, EPILOGUE_NONE));
    finish_epilogue(gpu, a, role, EPILOGUE_NONE);
}

bool linear_try(Gpu *gpu, const linear_args &a, gemm_role role, const LinearKernel &kernel)
{
    if (!kernel.is_default)
        return try_fusing(gpu, a, role, kernel.fused, &kernel.algorithm);
    if (!epilogue_adds_bias(shape_of(gpu, a, role).epilogue) || !try_fusing(gpu, a, role, EPILOGUE_BIAS, nullptr))
        linear_run_unfused(gpu, a, role);
    return true;
}

static void run(Gpu *gpu, const linear_args &a, gemm_role role)
{
    if (!linear_try(gpu, a, role, linear_chosen_kernel(gpu, shape_of(gpu, a, role))))
        linear_try(gpu, a, role, DEFAULT_KERNEL);
}

template <typename T>
static __global__ void __launch_bounds__(CLEAR_THREADS) clear_kernel(T *x, int64_t x_count, T *dy, int64_t dy_count)
{
    int64_t i = ((int64_t)blockIdx.x * CLEAR_THREADS + threadIdx.x) * VECTOR;
    if (i < x_count)
        store(x + i, Vector{});
    if (i < dy_count)
        store(dy + i, Vector{});
}

/* The weight's gradient sums over the padding rows too. Both operands are cleared there, since 0 times NaN is NaN. */
template <typename T> static void clear_padding_rows(const Gpu *gpu, const linear_args &a)
{
    int64_t padding = round_up(a.rows.count, gpu->base.row_multiple) - a.rows.count;
    T *x = const_cast<T *>(as<T>(a.x)) + a.rows.count * a.inputs;
    T *dy = const_cast<T *>(as<T>(a.dy)) + a.rows.count * a.outputs;
    int64_t vectors = padding * max64(a.inputs, a.outputs) / VECTOR;
    launch(gpu, clear_kernel<T>, {ceil_div(vectors, CLEAR_THREADS), CLEAR_THREADS}, x, padding * a.inputs, dy,
           padding * a.outputs);
}

static bool check_rows(Gpu *gpu, const linear_shape &p, int64_t rows, error *err)
{
    linear_args a = linear_args_of(gpu, {GEMM_OUTPUT, EPILOGUE_BIAS, rows, p.inputs, p.outputs});
    for (gemm_role role : {GEMM_OUTPUT, GEMM_WEIGHT_GRADIENT, GEMM_INPUT_GRADIENT})
        if (Gemm g = linear_gemm(gpu, a, role, EPILOGUE_NONE); !gemm_exists(gpu, g))
            return error_set(err,
                             "cuBLASLt has no algorithm in %s for m = %lld, n = %lld and k = %lld: "
                             "use another --precision, or a later CUDA",
                             precision_name(gpu->base.precision), (long long)g.m, (long long)g.n, (long long)g.k);
    bool has_bias = p.bias || p.gelu == GELU_AFTER;
    if (has_bias && !gpu->noted_plain_bias && !gemm_exists(gpu, linear_gemm(gpu, a, GEMM_OUTPUT, EPILOGUE_BIAS))) {
        log_info("cuBLASLt cannot add a bias within the GEMM from %lld to %lld columns, so a kernel of its own will",
                 (long long)p.inputs, (long long)p.outputs);
        gpu->noted_plain_bias = true;
    }
    return true;
}

/* A micro-batch may have any number of rows up to the maximum, so this checks both extremes. */
bool linear_check(Gpu *gpu, const linear_shape &p, error *err)
{
    return check_rows(gpu, p, max64(p.rows, 1), err) && check_rows(gpu, p, 1, err);
}

void gpu_linear_forward(device *d, const linear_args *a)
{
    if (a->rows.count > 0)
        run(gpu_of(d), *a, GEMM_OUTPUT);
}

void gpu_linear_backward(device *d, const linear_args *a)
{
    Gpu *gpu = gpu_of(d);
    if (a->rows.count == 0)
        return;
    BY_PRECISION(d, clear_padding_rows, *a);
    /* cuBLASLt's epilogue for the bias's gradient overwrites instead of adding, and limits the choice of kernels. */
    if (a->bias.grad)
        add_column_sums(gpu, a->bias.grad, a->dy, a->rows.count, a->outputs);
    run(gpu, *a, GEMM_WEIGHT_GRADIENT);
    run(gpu, *a, GEMM_INPUT_GRADIENT);
}
