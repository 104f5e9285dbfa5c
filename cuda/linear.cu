/* The linear op. Its GEMMs run over the padded number of rows, so that cuBLASLt sees few distinct shapes. */
#include "entries.cuh"
#include "gemm.cuh"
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

/* The op's three GEMMs: for y, for the weight's gradient, and for dx. */
struct LinearGemms {
    Gemm y, dweight, dx;
};

static LinearGemms gemms_of(const Gpu *gpu, const linear_args &a)
{
    int64_t R = round_up(a.rows.count, gpu->base.row_multiple), K = a.inputs, N = a.outputs;
    const void *weight = a.weight.working;
    return {
        {.m = R, .n = N, .k = K, .a = a.x, .b = weight, .b_transposed = true, .c = a.y, .bias = a.bias.working},
        {.m = N,
         .n = K,
         .k = R,
         .a = a.dy,
         .a_transposed = true,
         .b = a.x,
         .c = a.weight.grad,
         .c_is_fp32 = true,
         .add = true},
        {.m = R, .n = K, .k = N, .a = a.dy, .b = weight, .c = a.dx.data, .add = a.dx.add},
    };
}

template <typename T> static void forward(Gpu *gpu, const linear_args &a)
{
    Gemm g = gemms_of(gpu, a).y;
    if (g.bias && gemm_try(gpu, g))
        return;
    g.bias = nullptr;
    gemm(gpu, g);
    if (a.bias.value)
        sweep(gpu, AddBias<T>{as<T>(a.y)}, {a.rows.count, a.outputs, a.bias.value});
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
template <typename T> static void clear_padding_rows(const Gpu *gpu, const linear_args &a, int64_t padding)
{
    T *x = const_cast<T *>(as<T>(a.x)) + a.rows.count * a.inputs;
    T *dy = const_cast<T *>(as<T>(a.dy)) + a.rows.count * a.outputs;
    int64_t vectors = padding * max64(a.inputs, a.outputs) / VECTOR;
    launch(gpu, clear_kernel<T>, {ceil_div(vectors, CLEAR_THREADS), CLEAR_THREADS}, x, padding * a.inputs, dy,
           padding * a.outputs);
}

template <typename T> static void backward(Gpu *gpu, const linear_args &a)
{
    LinearGemms gemms = gemms_of(gpu, a);
    clear_padding_rows<T>(gpu, a, gemms.dx.m - a.rows.count);
    /* cuBLASLt's epilogue for the bias's gradient overwrites instead of adding, and limits the choice of kernels. */
    if (a.bias.grad)
        add_column_sums(gpu, a.bias.grad, a.dy, a.rows.count, a.outputs);
    gemm(gpu, gemms.dweight);
    gemm(gpu, gemms.dx);
}

static bool check_rows(Gpu *gpu, const linear_shape &p, int64_t rows, error *err)
{
    LinearGemms all = gemms_of(gpu, {.rows = {.count = rows}, .inputs = p.inputs, .outputs = p.outputs});
    for (const Gemm &g : {all.y, all.dweight, all.dx})
        if (!gemm_exists(gpu, g, false))
            return error_set(err,
                             "cuBLASLt has no algorithm in %s for m = %lld, n = %lld and k = %lld: "
                             "use another --precision, or a later CUDA",
                             precision_name(gpu->base.precision), (long long)g.m, (long long)g.n, (long long)g.k);
    if (p.bias && !gpu->noted_plain_bias && !gemm_exists(gpu, all.y, true)) {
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
        BY_PRECISION(d, forward, *a);
}

void gpu_linear_backward(device *d, const linear_args *a)
{
    if (a->rows.count > 0)
        BY_PRECISION(d, backward, *a);
}
