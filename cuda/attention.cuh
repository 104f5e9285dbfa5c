/*
 * What all the attention kernels share. A block owns a tile of rows of one head of one sequence at a time, and streams
 * the rest of the sequence past it. Unless the sequences are short, the backward pass is two kernels, so that every
 * result has one writer: the first owns queries and yields dq, and the second owns keys and yields dk and dv.
 *
 * Global tokens take a second round of launches, which replaces the results that the first gave them.
 *
 * Scores are kept in units of log 2, which is what the hardware's exponential takes.
 */
#pragma once

#include "combine.cuh"
#include "window.cuh"

#include <float.h>

constexpr int MAX_HEAD_SIZE = 128;
constexpr int ATTENTION_THREADS = 128;
constexpr int PLAIN_TILE_ROWS = 32;

/* What the first backward kernel leaves for the second: [heads, R]. */
struct alignas(16) QueryFacts {
    float log2_sum_exp;
    float delta; /* dy . y, which is the mean of the probabilities' gradients, over dropout's scale */
    uint32_t stream;
};

enum Part { QUERIES, KEYS, VALUES, PARTS };

/* One round. */
struct Attention {
    attention_args args;
    const void *inputs[PARTS]; /* each at its first column */
    void *gradients[PARTS];
    int query_stride, key_stride;
    const int32_t *query_offsets;  /* of the rows in inputs[QUERIES] */
    const int32_t *global_offsets; /* NULL if no keys are global */
    bool is_limited;               /* unless every token is a query, and sees every key */
    int radius;
    int max_queries; /* of a sequence */
    QueryFacts *facts;
    float
        *column_sums; /* optional: [slices, 3, heads, head_size], a slice for each tile's part of the bias's gradient */
    int tiles;        /* that blocks own, in the longest sequence */
    int mask_tiles;   /* along one side of the longest sequence's dropout mask */
    float log2_scale; /* from q . k to a score */
    float gradient_scale; /* of dq and dk: dropout's scale over sqrt(head_size) */
};

/* On tensor cores: in 16 bits, on sm_80 and later, for heads of size 32, 64 and 128. Only these fill `column_sums`. */
void tensor_attention_forward(const Gpu *gpu, const Attention &a);
void tensor_attention_backward(const Gpu *gpu, const Attention &a);
bool short_attention_takes(const Gpu *gpu, const Attention &a);
void short_attention_backward(const Gpu *gpu, const Attention &a);

/* The rows that a block of those kernels owns. The registers bound them. */
constexpr int tensor_tile_rows(int head_size)
{
    return head_size <= 64 ? 128 : 64;
}

/* On Hopper, for heads of size 64. These fill `column_sums` too, with a slice for each half of a tile. */
constexpr int HOPPER_SUMS_PER_TILE = 2;
bool hopper_attention_takes(const Gpu *gpu, const attention_args &args);
void hopper_attention_forward(const Gpu *gpu, const Attention &a);
void hopper_attention_backward(const Gpu *gpu, const Attention &a);
void hopper_short_backward(const Gpu *gpu, const Attention &a); /* for sequences of one tile */

/* attention_plain.cu, for any precision and GPU, and any head size that its shared memory has room for. */
int plain_attention_max_head_size(const Gpu *gpu);
void plain_attention(Gpu *gpu, const Attention &a, Direction direction);

/* Launches one of the kernels, whose blocks each own `tile_rows` of the queries or of the keys. */
void attention_launch(const Gpu *gpu, void (*kernel)(Attention), size_t shared_bytes, int tile_rows, Part owned,
                      Attention a);

/* A block's part. The tiles of a head are neighbours in the grid, so they find its keys and values in the L2 cache. */
struct Place : Window {
    int start, query_start; /* the sequence's first row, among the tokens and in inputs[QUERIES] */
    int first;              /* the tile's first row within it; past the end in the spare blocks of a short sequence */
    int head, sequence;
};

__device__ inline Place own_place(const Attention &a, int tile_rows, bool is_limited)
{
    unsigned tile = blockIdx.x % a.tiles, pair = blockIdx.x / a.tiles, sequence = pair / a.args.heads;
    const int32_t *tokens = a.args.rows.offsets + sequence, *queries = is_limited ? a.query_offsets + sequence : tokens;
    int globals = is_limited && a.global_offsets ? a.global_offsets[sequence + 1] - a.global_offsets[sequence] : 0;
    return {{queries[1] - queries[0], tokens[1] - tokens[0], is_limited, a.radius, globals},
            tokens[0],
            queries[0],
            (int)tile * tile_rows,
            (int)(pair % a.args.heads),
            (int)sequence};
}

/* The slice of `column_sums` that belongs to a block's tile: see sum_slices(). */
__device__ inline int64_t sum_slice_of(const Attention &a, const Place &p, int tile_rows)
{
    return p.sequence + (a.tiles > 1 ? (p.start + p.first) / tile_rows : 0);
}

/* One head's columns in the rows of one sequence. */
template <typename T> struct Strip {
    T *data;
    int stride; /* in 32 bits, so that a row's address takes one instruction */
    int length;

    __device__ T *row(int i) const
    {
        return data + (int64_t)i * stride;
    }
};

/* Of y or dy. */
template <typename T> __device__ inline Strip<T> strip(T *matrix, const Attention &a, const Place &p)
{
    int width = a.args.heads * a.args.head_size;
    return {matrix + (int64_t)p.start * width + (int64_t)p.head * a.args.head_size, width, p.queries};
}

template <typename T> __device__ inline Strip<T> strip(T *matrix, const Attention &a, const Place &p, Part part)
{
    int stride = part == QUERIES ? a.query_stride : a.key_stride;
    int64_t start = part == QUERIES ? p.query_start : p.start;
    return {matrix + start * stride + (int64_t)p.head * a.args.head_size, stride, part == QUERIES ? p.queries : p.keys};
}

template <typename T> __device__ inline Strip<const T> input(const Attention &a, const Place &p, Part part)
{
    return strip(as<T>(a.inputs[part]), a, p, part);
}

template <typename T> __device__ inline Strip<T> gradient_of(const Attention &a, const Place &p, Part part)
{
    return strip(as<T>(a.gradients[part]), a, p, part);
}

__device__ inline uint32_t query_stream(const Attention &a, const Place &p, int query)
{
    if (a.args.dropout.threshold == 0 || query >= p.queries)
        return 0;
    return dropout_stream(a.args.dropout, a.args.rows.keys[p.start + query], p.head);
}

__device__ inline float &log_sum_exp_of(const Attention &a, const Place &p, int query)
{
    return a.args.log_sum_exp[(int64_t)(p.start + query) * a.args.heads + p.head];
}

__device__ inline QueryFacts &facts_of(const Attention &a, const Place &p, int query)
{
    return a.facts[(unsigned)(p.head * (int)a.args.rows.count + p.start + query)];
}

/* In all the kernels, four neighbouring lanes share a row. */
constexpr int QUAD = 4;

/* Completes a query's facts from each lane's share of dy . y. Past the end, they are zeros. */
__device__ inline QueryFacts complete_facts(const Attention &a, const Place &p, int query, float share_of_delta)
{
    float delta = lanes_sum<QUAD>(share_of_delta) * fast_reciprocal(a.args.dropout.scale);
    if (query >= p.queries)
        return {};
    /* A result that was replaced has no gradient. Infinity makes all its weights 0. */
    return {query < p.globals ? INFINITY : log_sum_exp_of(a, p, query) * LOG2_E, delta, query_stream(a, p, query)};
}

__device__ inline void save_facts(const Attention &a, const Place &p, int query, const QueryFacts &facts)
{
    if (query < p.queries && threadIdx.x % QUAD == 0)
        facts_of(a, p, query) = facts;
}

/* The online softmax of one row. The maximum is the quad's; the sum is this lane's share. */
struct Softmax {
    float max = -FLT_MAX, sum = 0; /* finite, since a query may see no key of the first step */

    /* Takes in this lane's highest score of a step. Returns the factor by which earlier terms shrink. */
    __device__ float raise(float highest)
    {
        float before = max;
        max = fmaxf(max, lanes_max<QUAD>(highest));
        float shrink = fast_exp2(before - max);
        sum *= shrink;
        return shrink;
    }

    /* Saves the row's log-sum-exp. Returns the factor that turns the weighted values into y. */
    __device__ float finish(const Attention &a, const Place &p, int query) const
    {
        float total = lanes_sum<QUAD>(sum);
        if (query < p.queries && threadIdx.x % QUAD == 0)
            log_sum_exp_of(a, p, query) = max * LN_2 + logf(total);
        return a.args.dropout.scale * fast_reciprocal(total);
    }
};

__device__ inline float probability_of(const Attention &a, const QueryFacts &query, float product)
{
    return fast_exp2(product * a.log2_scale - query.log2_sum_exp);
}

/* A score's gradient, given that of its weight after dropout. It lacks dropout's scale. */
__device__ inline float score_gradient(const QueryFacts &query, float probability, float dweight, bool kept)
{
    float gradient = -probability * query.delta;
    return kept ? fmaf(probability, dweight, gradient) : gradient;
}

/* The same for the kernels that own keys, which also need the weight: the probability, or 0 if it was dropped. */
struct WeightAndGradient {
    float weight, gradient;
};

__device__ inline WeightAndGradient weight_and_gradient(const QueryFacts &query, float probability, float dweight,
                                                        bool kept)
{
    float weight = kept ? probability : 0;
    return {weight, weight * dweight - probability * query.delta};
}
