/*
 * The loss of in-batch negatives. A block takes one anchor's row of products, between GEMMs like those of a linear op.
 */
#include "combine.cuh"
#include "entries.cuh"
#include "linear.cuh"

#include <float.h>

constexpr int RANKING_THREADS = 256;

using RankingExchanges = Exchange<float>[2];

struct ScoreRow {
    const float *products;
    const ranking_key *keys;
    int32_t label;
    ranking_key right;
    float scale;

    __device__ ScoreRow(const ranking_args &a, int64_t row)
        : products(a.products + row * a.count), keys(a.keys), label(a.labels[row]), right(a.keys[label]),
          scale(1 / a.temperature)
    {
    }

    __device__ float operator[](int64_t candidate) const
    {
        return candidate == label || ranking_is_negative(keys[candidate], right) ? products[candidate] * scale
                                                                                 : -INFINITY;
    }
};

static __global__ void __launch_bounds__(RANKING_THREADS, 1) ranking_loss_kernel(ranking_args a, RowLoss *losses)
{
    ScoreRow scores(a, blockIdx.x);
    RankingExchanges &exchanges = shared<RankingExchanges>();
    float max = -FLT_MAX, sum = 0;
    for (int64_t c = threadIdx.x; c < a.count; c += RANKING_THREADS)
        max = fmaxf(max, scores[c]);
    max = block_max(exchanges[0], max);
    for (int64_t c = threadIdx.x; c < a.count; c += RANKING_THREADS)
        sum += expf(scores[c] - max);
    sum = block_sum(exchanges[1], sum);
    if (threadIdx.x != 0)
        return;
    float target = scores[scores.label];
    a.log_sum_exp[blockIdx.x] = max + logf(sum);
    losses[blockIdx.x] = {max - target + logf(sum), target >= max ? 1.0F : 0.0F};
}

template <typename T> static __global__ void __launch_bounds__(RANKING_THREADS) ranking_gradient_kernel(ranking_args a)
{
    ScoreRow scores(a, blockIdx.x);
    float log_sum_exp = a.log_sum_exp[blockIdx.x];
    T *dscores = as<T>(a.dscores) + blockIdx.x * a.count;
    for (int64_t c = threadIdx.x; c < a.count; c += RANKING_THREADS)
        dscores[c] = (T)(RANKING_GRADIENT_SCALE * (expf(scores[c] - log_sum_exp) - (c == scores.label ? 1.0F : 0.0F)));
}

template <typename T> static void score_gradients(Gpu *gpu, const ranking_args &a)
{
    launch(gpu, ranking_gradient_kernel<T>, {a.rows.count, RANKING_THREADS}, a);
}

void gpu_ranking_forward(device *d, const ranking_args *a)
{
    if (a->rows.count == 0)
        return;
    Gpu *gpu = gpu_of(d);
    Gemm products = linear_gemm(gpu, ranking_linear_args(a), GEMM_OUTPUT, EPILOGUE_NONE);
    products.c_is_fp32 = true;
    gemm(gpu, products);
    RowLoss *losses = scratch_as<RowLoss>(gpu, a->rows.count);
    launch(gpu, ranking_loss_kernel, {a->rows.count, RANKING_THREADS, sizeof(RankingExchanges)}, *a, losses);
    add_to_totals(gpu, a->totals, losses, a->rows.count);
}

void gpu_ranking_backward(device *d, const ranking_args *a)
{
    BY_PRECISION(d, score_gradients, *a);
    linear_args gemms = ranking_linear_args(a);
    gpu_linear_backward(d, &gemms);
}
