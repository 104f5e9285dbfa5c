/*
 * LayerNorm. A block is as wide as a row, with one vector per thread, and takes one row after another. So each row is
 * read once, and the parameters and their gradients stay in registers. Later rows are fetched before this row's
 * barriers, and no load follows a barrier.
 */
#include "combine.cuh"
#include "entries.cuh"
#include "sweep.cuh"

constexpr int MAX_THREADS = 512, MAX_COLS = MAX_THREADS * VECTOR;
constexpr int MIN_ROWS_PER_BLOCK = 4;
constexpr size_t SHARED_BYTES = sizeof(Exchange<float2>[2]);
enum { WEIGHT, BIAS, INPUT_BIAS, PARAMETERS };

/* The threads that round a block up to whole warps hold zeros, and touch no memory. */
struct Column {
    int col;
    bool inside;
};

__device__ static Column own_column(const norm_args &a)
{
    int col = (int)threadIdx.x * VECTOR;
    return {col, col < a.cols};
}

__device__ static Vector load_parameter(const weight &w, Column c)
{
    return load_optional(c.inside ? w.value : nullptr, c.col);
}

template <typename T> struct ForwardRow {
    Packed<T> x, residual;
    uint64_t key;
};

template <typename T> __device__ static ForwardRow<T> fetch_forward(const norm_args &a, int64_t row, Column c)
{
    ForwardRow<T> r = {};
    if (row >= a.rows.count || !c.inside)
        return r;
    r.x = fetch(as<T>(a.x) + row * a.cols + c.col);
    if (a.residual) {
        r.residual = fetch(as<T>(a.residual) + row * a.cols + c.col);
        r.key = row_key(a.rows, a.dropout, row);
    }
    return r;
}

/* Centres `v`, and returns the mean and 1 / deviation. Two passes, since the mean may dwarf the deviation. */
__device__ static float2 centre(Vector &v, const norm_args &a, Column c, float per_col)
{
    auto &exchanges = shared<Exchange<float>[2]>();
    float sum = 0, squares = 0;
    UNROLL
    for (int i = 0; i < VECTOR; i++)
        sum += v[i];
    float mean = block_sum(exchanges[0], sum) * per_col;
    UNROLL
    for (int i = 0; i < VECTOR; i++) {
        v[i] -= mean;
        squares += v[i] * v[i];
    }
    float variance = block_sum(exchanges[1], c.inside ? squares : 0) * per_col;
    return make_float2(mean, rsqrtf(variance + a.epsilon));
}

template <typename T> static __global__ void __launch_bounds__(MAX_THREADS) norm_forward_kernel(norm_args a)
{
    Column c = own_column(a);
    float per_col = 1.0F / (float)a.cols;
    Vector input_bias = load_parameter(a.input_bias, c), weight = load_parameter(a.weight, c),
           bias = load_parameter(a.bias, c);
    ForwardRow<T> next = fetch_forward<T>(a, blockIdx.x, c);
    for (int64_t row = blockIdx.x; row < a.rows.count; row += gridDim.x) {
        ForwardRow<T> r = next;
        next = fetch_forward<T>(a, row + gridDim.x, c);
        int64_t index = row * a.cols + c.col;
        Vector v = unpack(r.x);
        /* The statistics are those of the sum as stored, which is what the backward pass sees. */
        if (a.residual && c.inside)
            v = store(as<T>(a.sum) + index, drop(v + input_bias, a.dropout, r.key, c.col) + unpack(r.residual));
        float2 statistics = centre(v, a, c, per_col);
        UNROLL
        for (int i = 0; i < VECTOR; i++)
            v[i] = v[i] * statistics.y * weight[i] + bias[i];
        if (c.inside)
            store(as<T>(a.y) + index, v);
        if (threadIdx.x == 0)
            reinterpret_cast<float2 *>(a.statistics)[row] = statistics;
    }
}

template <typename T> struct BackwardRow {
    Packed<T> sum, dy, dsum;
    float2 statistics;
    uint64_t key;
};

/* Returns zeros for a matrix that is absent. */
template <typename T> __device__ static Packed<T> fetch_optional(const void *matrix, int64_t index)
{
    return matrix ? fetch(as<T>(matrix) + index) : Packed<T>{};
}

/* The kernel gets the sum in `a.x`, also for a plain norm. */
template <typename T> __device__ static BackwardRow<T> fetch_backward(const norm_args &a, int row, Column c)
{
    if (row >= a.rows.count || !c.inside)
        return {};
    int64_t index = row * a.cols + c.col;
    return {fetch(as<T>(a.x) + index), fetch(as<T>(a.dy) + index), fetch_optional<T>(a.dsum, index),
            reinterpret_cast<const float2 *>(a.statistics)[row], row_key(a.rows, a.dropout, row)};
}

/* Returns the gradient of the sum through y, and adds to the gradients of the weight and the bias. */
template <typename T>
__device__ static Vector differentiate(Vector (&grads)[PARAMETERS], const BackwardRow<T> &r, const Vector &weight,
                                       float per_col, Exchange<float2> &exchange)
{
    Vector normed = unpack(r.sum), d = unpack(r.dy);
    float along_ones = 0, along_normed = 0;
    UNROLL
    for (int i = 0; i < VECTOR; i++) {
        normed[i] = (normed[i] - r.statistics.x) * r.statistics.y;
        grads[WEIGHT][i] += d[i] * normed[i];
        grads[BIAS][i] += d[i];
        d[i] *= weight[i];
        along_ones += d[i];
        along_normed += d[i] * normed[i];
    }
    float2 sums = block_sums(exchange, along_ones, along_normed);
    UNROLL
    for (int i = 0; i < VECTOR; i++)
        d[i] = (d[i] - (sums.x + sums.y * normed[i]) * per_col) * r.statistics.y;
    return d;
}

/*
 * Writes one row of dresidual and dx, and adds to the parameters' gradients. Few norms add to dresidual or dx, so only
 * the kernel with ADDS spends registers on what those already hold.
 */
template <typename T, bool ADDS>
__device__ static void backward_row(const norm_args &a, Vector (&grads)[PARAMETERS], const BackwardRow<T> &r,
                                    const Vector &weight, float per_col, int row, Exchange<float2> &exchange)
{
    Column c = own_column(a);
    int64_t index = row * a.cols + c.col;
    bool adds_dresidual = ADDS && a.dresidual.add && c.inside, adds_dx = ADDS && a.dx.add && c.inside;
    Packed<T> dresidual = fetch_optional<T>(adds_dresidual ? a.dresidual.data : nullptr, index);
    Packed<T> dx = fetch_optional<T>(adds_dx ? a.dx.data : nullptr, index);
    Vector d = differentiate(grads, r, weight, per_col, exchange);
    if (!c.inside)
        return;
    if (a.dsum)
        d = d + unpack(r.dsum);
    if (a.dresidual.data)
        store(as<T>(a.dresidual.data) + index, adds_dresidual ? d + unpack(dresidual) : d);
    d = drop(d, a.dropout, r.key, c.col);
    store(as<T>(a.dx.data) + index, adds_dx ? d + unpack(dx) : d);
    grads[INPUT_BIAS] = grads[INPUT_BIAS] + d;
}

template <typename T, bool ADDS>
static __global__ void __launch_bounds__(MAX_THREADS, 1)
    norm_backward_kernel(norm_args a, float per_col, float *partials)
{
    /* The registers hold the current row, and as many later ones as they have room for. */
    constexpr int AHEAD = (std::is_same_v<T, float> ? 1 : 2) - ADDS, HELD = AHEAD + 1;
    auto &exchanges = shared<Exchange<float2>[2]>();
    Column c = own_column(a);
    Vector weight = load_parameter(a.weight, c), grads[PARAMETERS] = {};
    int first = (int)blockIdx.x, step = (int)gridDim.x;
    BackwardRow<T> fetched[HELD];
    UNROLL
    for (int i = 0; i < AHEAD; i++)
        fetched[i] = fetch_backward<T>(a, first + i * step, c);
    for (int row = first, turn = 0; row < a.rows.count;) {
        UNROLL
        for (int i = 0; i < HELD && row < a.rows.count; i++, row += step, turn ^= 1) {
            fetched[(i + AHEAD) % HELD] = fetch_backward<T>(a, row + AHEAD * step, c);
            backward_row<T, ADDS>(a, grads, fetched[i], weight, per_col, row, exchanges[turn]);
        }
    }
    const float *const wanted[PARAMETERS] = {a.weight.grad, a.bias.grad, a.input_bias.grad};
    UNROLL
    for (int i = 0; i < PARAMETERS; i++)
        if (c.inside && wanted[i])
            store(partials + ((int64_t)i * gridDim.x + blockIdx.x) * a.cols + c.col, grads[i]);
}

static int block_threads(const norm_args &a)
{
    if (a.cols > MAX_COLS)
        fatal("a norm over %lld columns is wider than the GPU's limit of %d", (long long)a.cols, MAX_COLS);
    return (int)round_up(a.cols / VECTOR, WARP);
}

/* Uses only as many blocks as are resident at once, since each block has its own parameters and partial sums. */
static Grid one_wave(const Gpu *gpu, const norm_args &a, int resident_blocks)
{
    return {min64(ceil_div(a.rows.count, MIN_ROWS_PER_BLOCK), max64(resident_blocks, 1) * gpu->multiprocessors),
            block_threads(a), SHARED_BYTES};
}

template <typename T> static void forward(Gpu *gpu, const norm_args &a)
{
    int resident = 0;
    CUDA_CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, norm_forward_kernel<T>, block_threads(a),
                                                             SHARED_BYTES));
    launch(gpu, norm_forward_kernel<T>, one_wave(gpu, a, resident), a);
}

/* MAX_THREADS threads of the backward kernel fill a multiprocessor's registers, in one block or in several. */
template <typename T> static void backward(Gpu *gpu, norm_args a)
{
    a.x = a.sum ? a.sum : a.x;
    Grid grid = one_wave(gpu, a, MAX_THREADS / block_threads(a));
    float *partials = scratch_as<float>(gpu, PARAMETERS * grid.blocks * a.cols);
    launch(gpu, a.dx.add || a.dresidual.add ? norm_backward_kernel<T, true> : norm_backward_kernel<T, false>, grid, a,
           1.0F / (float)a.cols, partials);
    fold(gpu, {partials, grid.blocks, a.cols, PARAMETERS, {a.weight.grad, a.bias.grad, a.input_bias.grad}});
}

/* Norms run on the embeddings, and on the width that attention works in. */
bool norm_check_limits(const op_limits *limits, error *err)
{
    int64_t cols = max64(limits->embed_cols, (int64_t)limits->heads * limits->head_size);
    return cols <= MAX_COLS ||
           error_set(err, "a hidden size of %lld is too wide for the GPU: use at most %d", (long long)cols, MAX_COLS);
}

int64_t norm_scratch_bytes(const Gpu *gpu)
{
    return (int64_t)gpu->multiprocessors * MAX_THREADS * PARAMETERS * (int64_t)sizeof(Vector);
}

void gpu_norm_forward(device *d, const norm_args *a)
{
    BY_PRECISION(d, forward, *a);
}

void gpu_norm_backward(device *d, const norm_args *a)
{
    BY_PRECISION(d, backward, *a);
}
