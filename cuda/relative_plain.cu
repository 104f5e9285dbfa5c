/* The plain kernels that compute relative attention's scores: the forward pass, and the start of the backward pass. */
#include "relative_plain.cuh"

/* One of a thread's two rows. */
struct Query {
    int row;
    int32_t type;
    uint32_t stream;
    float of_other, of_same; /* its segment terms, for keys of the other token type and of the same */
};

/* The sum of term(col) over a head's columns, by a quad. */
template <typename Term> __device__ static float over_columns(const Relative &a, Term term)
{
    float sum = 0;
    for (int col = (int)threadIdx.x % QUAD; col < a.args.head_size; col += QUAD)
        sum += term(col);
    return lanes_sum<QUAD>(sum);
}

template <typename T> __device__ static Query own_query(const Head<T> &h, int half)
{
    int row = h.first + warp_row() + lane_g() + 8 * half;
    Query q = {row, h.query_type(row), h.stream(row)};
    q.of_other = over_columns(h.a, [&](int c) { return h.biased_query(TERM_SEGMENT, q.row, c) * h.of_segment(0, c); });
    q.of_same = over_columns(h.a, [&](int c) { return h.biased_query(TERM_SEGMENT, q.row, c) * h.of_segment(1, c); });
    return q;
}

__device__ static float dropout_factor(dropout d, const Query &q, int key)
{
    return dropout_keeps(d, dropout_word(q.stream, key / 2), key) ? d.scale : 0;
}

/*
 * Writes the distance terms of the block's queries and a tile of keys to tiles.square. Each query reads the table from
 * a different entry on.
 */
template <typename T, typename M>
__device__ static void make_distance_terms(const Head<T> &h, RelativeShared<M> &tiles, int first_key)
{
    int end = h.first_entry(h.first) + (first_key + SIDE < h.keys ? first_key + SIDE : h.keys);
    for (int entry = h.first_entry(h.last_query()) + first_key; entry < end; entry += SIDE) {
        Square band = {};
        add_gemm<TERMS, TERMS>(
            band, tiles.operands, 0, h.a.args.head_size,
            [&](int i, int c) { return h.biased_query(TERM_DISTANCE, h.first + i, c); },
            [&](int j, int c) { return h.of_table(entry + j, c); });
        for_each_spot(band, [&](Spot s, float term) {
            int key = entry + s.col - h.first_entry(h.first + s.row) - first_key;
            if (key >= 0 && key < SIDE)
                tiles.square[s.row][key] = term;
        });
    }
}

/* Returns the scores times log2(e), ready for exp2. Keys past the end of the sequence score -infinity. */
template <typename T, typename M>
__device__ static Square make_scores(const Head<T> &h, RelativeShared<M> &tiles, const Query (&own)[2], int first_key)
{
    make_distance_terms(h, tiles, first_key);
    Square scores = {};
    add_gemm<TERMS, TERMS>(
        scores, tiles.operands, 0, h.a.args.head_size,
        [&](int i, int c) { return h.biased_query(TERM_CONTENT, h.first + i, c); },
        [&](int j, int c) { return h.of_key(KEY, first_key + j, c); });
    for_each_spot(scores, [&](Spot s, float &score) {
        const Query &q = own[s.half];
        int key = first_key + s.col;
        if (h.has_terms(q.row, key))
            score += tiles.square[s.row][s.col] + (h.key_type(key) == q.type ? q.of_same : q.of_other);
        score = key < h.keys ? score * h.a.scale * LOG2_E : -INFINITY;
    });
    return scores;
}

template <typename T, typename M>
static __global__ void __launch_bounds__(ATTENTION_THREADS, RELATIVE_BLOCKS) plain_relative_forward_kernel(Relative a)
{
    auto &tiles = shared<RelativeShared<M>>();
    Head<T> h(a);
    if (h.first >= h.queries)
        return;
    const Query own[2] = {own_query(h, 0), own_query(h, 1)};
    Softmax softmax[2];
    Square y = {};
    for (int first_key = 0; first_key < h.keys; first_key += SIDE) {
        Square scores = make_scores(h, tiles, own, first_key);
        float highest[2] = {-INFINITY, -INFINITY};
        for_each_spot(scores, [&](Spot s, float score) { highest[s.half] = fmaxf(highest[s.half], score); });
        float shrink_upper = softmax[0].raise(highest[0]), shrink_lower = softmax[1].raise(highest[1]);
        y.scale_line(0, shrink_upper);
        y.scale_line(1, shrink_lower);
        for_each_spot(scores, [&](Spot s, float score) {
            float weight = fast_exp2(score - softmax[s.half].max);
            softmax[s.half].sum += weight;
            tiles.square[s.row][s.col] = weight * dropout_factor(a.args.dropout, own[s.half], first_key + s.col);
        });
        add_gemm<TERMS, SUMS>(
            y, tiles.operands, 0, SIDE, [&](int i, int k) { return tiles.square[i][k]; },
            [&](int c, int k) { return h.of_key(VALUE, first_key + k, h.first_col + c); });
    }
    const float totals[2] = {lanes_sum<QUAD>(softmax[0].sum), lanes_sum<QUAD>(softmax[1].sum)};
    for_each_spot(y, [&](Spot s, float sum) {
        const Query &q = own[s.half];
        if (q.row < h.queries && h.has_col(h.first_col + s.col))
            as<T>(a.args.y)[h.at(h.query_start + q.row, h.first_col + s.col)] =
                (T)(sum * fast_reciprocal(totals[s.half]));
        if (q.row < h.queries && h.first_col + s.col == 0)
            h.log_sum_exp(q.row) = softmax[s.half].max * LN_2 + logf(totals[s.half]);
    });
}

/* The backward pass's state for one query. */
struct BackwardQuery {
    float log2_sum_exp, delta; /* delta = dy . y */
    float of_other, of_same;   /* this lane's shares of the gradients of its segment terms */
};

template <typename T> __device__ static BackwardQuery begin_backward(const Head<T> &h, const Query &q)
{
    const relative_attention_args &a = h.a.args;
    float delta = over_columns(h.a, [&](int c) { return h.of_query(a.dy, q.row, c) * h.of_query(a.y, q.row, c); });
    return {q.row < h.queries ? h.log_sum_exp(q.row) * LOG2_E : 0, delta, 0, 0};
}

template <typename T> __device__ static void hold_segment_gradients(const Head<T> &h, const Query &q, BackwardQuery r)
{
    float2 sums = make_float2(lanes_sum<QUAD>(r.of_other), lanes_sum<QUAD>(r.of_same));
    if (q.row < h.queries && threadIdx.x % QUAD == 0)
        reinterpret_cast<float2 *>(h.a.dsegments)[h.held(q.row)] = sums;
}

/* Fills weights, dscores and dsegments. */
template <typename T, typename M>
static __global__ void __launch_bounds__(ATTENTION_THREADS, RELATIVE_BLOCKS) plain_relative_scores_kernel(Relative a)
{
    auto &tiles = shared<RelativeShared<M>>();
    Head<T> h(a);
    if (h.first >= h.queries)
        return;
    const Query own[2] = {own_query(h, 0), own_query(h, 1)};
    BackwardQuery state[2] = {begin_backward(h, own[0]), begin_backward(h, own[1])};
    for (int first_key = 0; first_key < h.keys; first_key += SIDE) {
        Square scores = make_scores(h, tiles, own, first_key), dweights = {};
        for_each_spot(scores, [&](Spot s, float score) { tiles.square[s.row][s.col] = score; });
        add_gemm<TERMS, TERMS>(
            dweights, tiles.operands, 0, a.args.head_size,
            [&](int i, int c) { return h.of_query(a.args.dy, h.first + i, c); },
            [&](int j, int c) { return h.of_key(VALUE, first_key + j, c); });
        for_each_spot(dweights, [&](Spot s, float dweight) {
            const Query &q = own[s.half];
            BackwardQuery &r = state[s.half];
            int key = first_key + s.col;
            if (q.row >= h.queries || key >= h.keys)
                return;
            float probability = fast_exp2(tiles.square[s.row][s.col] - r.log2_sum_exp);
            float factor = dropout_factor(a.args.dropout, q, key);
            float gradient = a.scale * probability * (factor * dweight - r.delta);
            h.held_score(a.weights, q.row, key) = (T)(probability * factor);
            h.held_score(a.dscores, q.row, key) = (T)gradient;
            bool is_same = h.key_type(key) == q.type;
            r.of_same += h.has_terms(q.row, key) && is_same ? gradient : 0;
            r.of_other += h.has_terms(q.row, key) && !is_same ? gradient : 0;
        });
    }
    hold_segment_gradients(h, own[0], state[0]);
    hold_segment_gradients(h, own[1], state[1]);
}

template <typename T, typename M> static void forward(Gpu *gpu, const Relative &a)
{
    plain_launch<M>(gpu, plain_relative_forward_kernel<T, M>, a, a.args.rows.longest, true);
}

template <typename T, typename M> static void scores(Gpu *gpu, const Relative &a)
{
    plain_launch<M>(gpu, plain_relative_scores_kernel<T, M>, a, a.args.rows.longest, false);
}

void plain_relative_forward(Gpu *gpu, const Relative &a)
{
    BY_MULTIPLIER(gpu, forward, a);
}

void plain_relative_scores(Gpu *gpu, const Relative &a)
{
    BY_MULTIPLIER(gpu, scores, a);
}
