/*
 * Softmax cross-entropy. One kernel reads the logits by rows for the loss. A second walks down their columns,
 * overwrites them with their gradient, and sums the bias's gradient on the way. A single kernel would move no fewer
 * bytes: a row of 256,000 logits does not fit in a multiprocessor, and the bias's gradient would need a pass of its
 * own.
 */
#include "combine.cuh"
#include "entries.cuh"
#include "sweep.cuh"

#include <float.h>

constexpr int LOSS_THREADS = 256;
constexpr int MIN_VECTORS_PER_THREAD = 4;

/* The sum of exp(z - max) over the logits z seen so far. */
struct RunningSum {
    float max, sum;
};

__device__ static void include(RunningSum &running, Vector z, int64_t classes_left)
{
    float max = running.max;
    UNROLL
    for (int i = 0; i < VECTOR; i++) {
        z[i] = i < classes_left ? z[i] : -INFINITY;
        max = fmaxf(max, z[i]);
    }
    running.sum *= fast_exp2((running.max - max) * LOG2_E);
    running.max = max;
    UNROLL
    for (int i = 0; i < VECTOR; i++)
        running.sum += fast_exp2((z[i] - max) * LOG2_E);
}

using LossExchanges = Exchange<float>[2];

/* A block takes a row. */
template <typename T>
static __global__ void __launch_bounds__(LOSS_THREADS) loss_kernel(cross_entropy_args a, RowLoss *losses)
{
    int64_t row = blockIdx.x;
    const T *logits = as<T>(a.logits) + row * a.cols;
    RunningSum running = {-FLT_MAX, 0}; /* from -infinity, a thread with no columns would get NaN */
    for (int64_t col = (int64_t)threadIdx.x * VECTOR; col < a.classes; col += (int64_t)blockDim.x * VECTOR)
        include(running, load(logits + col) + load_optional(a.bias.value, col), a.classes - col);

    LossExchanges &exchanges = shared<LossExchanges>();
    float max = block_max(exchanges[0], running.max);
    float sum = block_sum(exchanges[1], running.sum * fast_exp2((running.max - max) * LOG2_E));
    if (threadIdx.x != 0)
        return;
    int32_t label = a.labels[row];
    float target = (float)logits[label] + (a.bias.value ? a.bias.value[label] : 0);
    a.log_sum_exp[row] = max + logf(sum);
    losses[row] = {max - target + logf(sum), target >= max ? 1.0F : 0.0F};
}

using TotalExchanges = Exchange<double>[2];

static __global__ void __launch_bounds__(LOSS_THREADS)
    total_kernel(loss_totals *totals, const RowLoss *losses, int64_t rows)
{
    double loss = 0, correct = 0;
    for (int64_t row = threadIdx.x; row < rows; row += LOSS_THREADS) {
        loss += losses[row].loss;
        correct += losses[row].correct;
    }
    TotalExchanges &exchanges = shared<TotalExchanges>();
    loss = block_sum(exchanges[0], loss);
    correct = block_sum(exchanges[1], correct);
    if (threadIdx.x == 0)
        *totals = {totals->loss + loss, totals->correct + correct};
}

void add_to_totals(const Gpu *gpu, loss_totals *totals, const RowLoss *losses, int64_t count)
{
    launch(gpu, total_kernel, {1, LOSS_THREADS, sizeof(TotalExchanges)}, totals, losses, count);
}

template <typename T> static void forward(Gpu *gpu, const cross_entropy_args &a)
{
    RowLoss *losses = scratch_as<RowLoss>(gpu, a.rows.count);
    int64_t useful_threads = ceil_div(a.classes, int64_t{VECTOR} * MIN_VECTORS_PER_THREAD);
    int threads = (int)min64(LOSS_THREADS, round_up(useful_threads, WARP));
    launch(gpu, loss_kernel<T>, {a.rows.count, threads, sizeof(LossExchanges)}, a, losses);
    add_to_totals(gpu, a.totals, losses, a.rows.count);
}

template <typename T> struct LossGradient {
    cross_entropy_args a;

    struct Input {
        Packed<T> logits;
        float log_sum_exp;
        int32_t label;
    };

    __device__ Input read(Cell c) const
    {
        return {fetch(as<T>(a.logits) + c.index), a.log_sum_exp[c.row], a.labels[c.row]};
    }

    __device__ Vector write(Cell c, const Input &input, Vector bias) const
    {
        Vector v = unpack(input.logits) + bias;
        int label = (int)(input.label - c.col), classes_left = (int)(a.classes - c.col);
        UNROLL
        for (int i = 0; i < VECTOR; i++) {
            float probability = fast_exp2((v[i] - input.log_sum_exp) * LOG2_E);
            v[i] = i < classes_left ? a.scale * (i == label ? probability - 1 : probability) : 0;
        }
        store(as<T>(a.logits) + c.index, v);
        return v;
    }
};

template <typename T> static void backward(Gpu *gpu, const cross_entropy_args &a)
{
    sweep(gpu, LossGradient<T>{a}, {a.rows.count, a.cols, a.bias.value, a.bias.grad});
}

int64_t loss_scratch_bytes(const op_limits *limits)
{
    return limits->rows * (int64_t)sizeof(RowLoss);
}

void gpu_cross_entropy_forward(device *d, const cross_entropy_args *a)
{
    if (a->rows.count > 0)
        BY_PRECISION(d, forward, *a);
}

void gpu_cross_entropy_backward(device *d, const cross_entropy_args *a)
{
    BY_PRECISION(d, backward, *a);
}
