/* Relative attention's table and scores, and the order of its kernels. */
#include "relative_attention.cuh"

#include "entries.cuh"

/* The scratch budget for the backward pass's group of sequences. A single sequence may exceed it. */
constexpr int64_t HELD_BYTES_PER_MULTIPROCESSOR = 2 << 20;
constexpr int SINUSOID_ENTRIES = 16; /* per thread */

/* The table */

static __global__ void __launch_bounds__(ATTENTION_THREADS) sinusoids_kernel(Relative a)
{
    int col = (int)(blockIdx.y * ATTENTION_THREADS + threadIdx.x), first = (int)blockIdx.x * SINUSOID_ENTRIES;
    double frequency = distance_frequency(col, a.cols) / (2 * M_PI);
    for (int entry = first; col < a.cols / 2 && entry < first + SINUSOID_ENTRIES && entry < a.entries; entry++) {
        double turns = frequency * distance_of_entry(&a.args, entry);
        float *row = a.sinusoids + (int64_t)entry * a.cols;
        __sincosf((float)(2 * M_PI * (turns - rint(turns))), row + col, row + a.cols / 2 + col);
    }
}

/* Reads an element of an fp32 matrix [rows, a.cols]. `col` counts from the block's first column. */
__device__ static float in_block(const Relative &a, const float *matrix, int row, int col)
{
    col += (int)blockIdx.y * SIDE;
    return col < a.cols ? matrix[(int64_t)row * a.cols + col] : 0;
}

/* table = sinusoids kernel */
template <typename M> static __global__ void __launch_bounds__(ATTENTION_THREADS) table_kernel(Relative a)
{
    int first = (int)blockIdx.x * SIDE, first_col = (int)blockIdx.y * SIDE;
    Square table = {};
    add_gemm<TERMS, SUMS>(
        table, shared<Operands<M>>(), 0, a.cols,
        [&](int i, int k) { return first + i < a.entries ? a.sinusoids[(int64_t)(first + i) * a.cols + k] : 0; },
        [&](int j, int k) { return in_block(a, a.args.kernel.value, k, j); });
    for_each_spot(table, [&](Spot s, float value) {
        if (first + s.row < a.entries && first_col + s.col < a.cols)
            a.table[(int64_t)(first + s.row) * a.cols + first_col + s.col] = value;
    });
}

/* Adds sinusoids^T dtable to the gradient of the `kernel` parameter. */
template <typename M> static __global__ void __launch_bounds__(ATTENTION_THREADS) table_backward_kernel(Relative a)
{
    int first = (int)blockIdx.x * SIDE, first_col = (int)blockIdx.y * SIDE;
    Square gradient = {};
    add_gemm<SUMS, SUMS>(
        gradient, shared<Operands<M>>(), 0, a.entries,
        [&](int i, int k) { return first + i < a.cols ? a.sinusoids[(int64_t)k * a.cols + first + i] : 0; },
        [&](int j, int k) { return in_block(a, a.dtable, k, j); });
    for_each_spot(gradient, [&](Spot s, float value) {
        if (first + s.row < a.cols && first_col + s.col < a.cols)
            a.args.kernel.grad[(int64_t)(first + s.row) * a.cols + first_col + s.col] += value;
    });
}

template <typename M> static void make_table(const Gpu *gpu, const Relative &a)
{
    launch(gpu, sinusoids_kernel,
           {ceil_div(a.entries, SINUSOID_ENTRIES), ATTENTION_THREADS, 0, ceil_div(a.cols / 2, ATTENTION_THREADS)}, a);
    launch(gpu, table_kernel<M>,
           {ceil_div(a.entries, SIDE), ATTENTION_THREADS, sizeof(Operands<M>), ceil_div(a.cols, SIDE)}, a);
}

/* Scores */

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
    const relative_attention_args &a = h.a.args;
    Query q = {h.first + warp_row() + lane_g() + 8 * half};
    q.of_other = over_columns(h.a, [&](int c) { return h.biased_query(TERM_SEGMENT, q.row, c) * h.of_segment(0, c); });
    q.of_same = over_columns(h.a, [&](int c) { return h.biased_query(TERM_SEGMENT, q.row, c) * h.of_segment(1, c); });
    if (q.row < h.queries) {
        q.type = pooled_type(&a, h.sequence, q.row, query_stride(&a));
        q.stream = a.dropout.threshold ? dropout_stream(a.dropout, a.rows.keys[h.query_start + q.row], h.index) : 0;
    }
    return q;
}

template <typename T> __device__ static bool has_same_type(const Head<T> &h, const Query &q, int key)
{
    return pooled_type(&h.a.args, h.sequence, key, h.a.args.stride) == q.type;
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
            score += tiles.square[s.row][s.col] + (has_same_type(h, q, key) ? q.of_same : q.of_other);
        score = key < h.keys ? score * h.a.scale * LOG2_E : -INFINITY;
    });
    return scores;
}

template <typename T> __device__ static float &log_sum_exp_of(const Head<T> &h, const Query &q)
{
    return h.a.args.log_sum_exp[(int64_t)(h.query_start + q.row) * h.a.args.heads + h.index];
}

template <typename T, typename M>
static __global__ void __launch_bounds__(ATTENTION_THREADS, RELATIVE_BLOCKS) relative_forward_kernel(Relative a)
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
            log_sum_exp_of(h, q) = softmax[s.half].max * LN_2 + logf(totals[s.half]);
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
    return {q.row < h.queries ? log_sum_exp_of(h, q) * LOG2_E : 0, delta, 0, 0};
}

template <typename T> __device__ static void hold_segment_gradients(const Head<T> &h, const Query &q, BackwardQuery r)
{
    float2 sums = make_float2(lanes_sum<QUAD>(r.of_other), lanes_sum<QUAD>(r.of_same));
    if (q.row < h.queries && threadIdx.x % QUAD == 0)
        reinterpret_cast<float2 *>(h.a.dsegments)[h.held(q.row)] = sums;
}

/* Fills weights, dscores and dsegments. */
template <typename T, typename M>
static __global__ void __launch_bounds__(ATTENTION_THREADS, RELATIVE_BLOCKS) relative_scores_kernel(Relative a)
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
            bool is_same = has_same_type(h, q, key);
            r.of_same += h.has_terms(q.row, key) && is_same ? gradient : 0;
            r.of_other += h.has_terms(q.row, key) && !is_same ? gradient : 0;
        });
    }
    hold_segment_gradients(h, own[0], state[0]);
    hold_segment_gradients(h, own[1], state[1]);
}

/* The scratch area */

/* The sizes of the table, and of what the backward pass stores for one sequence. */
struct Sizes {
    int64_t table, dsegments, vectors; /* floats */
    int64_t scores_bytes;

    int64_t sequence_bytes() const
    {
        return (table + dsegments + (TERM_COUNT + 2) * vectors) * (int64_t)sizeof(float) + 2 * scores_bytes;
    }

    int64_t bytes(int64_t held_bytes) const
    {
        return 3 * table * (int64_t)sizeof(float) + held_bytes;
    }
};

static Sizes sizes_for(const Gpu *gpu, int heads, int64_t cols, int64_t queries, int64_t keys)
{
    return {distance_entries(keys) * cols, 2 * queries * heads, ceil_div(queries, SIDE) * cols,
            heads * queries * keys * precision_bytes(gpu->base.precision)};
}

int64_t relative_scratch_bytes(const Gpu *gpu, const op_limits *limits)
{
    Sizes s = sizes_for(gpu, limits->relative.heads, limits->relative.cols, limits->longest, limits->longest);
    int64_t most = max64(gpu->multiprocessors * HELD_BYTES_PER_MULTIPROCESSOR, s.sequence_bytes());
    return s.bytes(min64(limits->sequences * s.sequence_bytes(), most));
}

/* Divides up the scratch area, and sets `sequences` to the size of the backward pass's groups. */
static Relative lay_out(const Gpu *gpu, const relative_attention_args &args)
{
    Relative a = {args, args.heads * args.head_size, (int)distance_entries(args.key_rows.longest),
                  1 / sqrtf((float)args.head_size)};
    Sizes s = sizes_for(gpu, args.heads, a.cols, args.rows.longest, args.key_rows.longest);
    int64_t fitting = gpu->multiprocessors * HELD_BYTES_PER_MULTIPROCESSOR / s.sequence_bytes();
    a.sequences = (int)min64(args.rows.sequences, max64(fitting, 1));
    a.sinusoids = as<float>(scratch_as<char>(gpu, s.bytes(a.sequences * s.sequence_bytes())));
    a.table = a.sinusoids + s.table;
    a.dtable = a.table + s.table;
    a.table_partials = a.dtable + s.table;
    a.bias_partials = a.table_partials + a.sequences * s.table;
    a.segment_partials = a.bias_partials + a.sequences * s.vectors * TERM_COUNT;
    a.dsegments = a.segment_partials + a.sequences * s.vectors * 2;
    a.weights = a.dsegments + a.sequences * s.dsegments;
    a.dscores = as<char>(a.weights) + a.sequences * s.scores_bytes;
    return a;
}

template <typename T, typename M> static void forward(Gpu *gpu, const relative_attention_args &args)
{
    Relative a = lay_out(gpu, args);
    a.sequences = (int)args.rows.sequences;
    make_table<M>(gpu, a);
    relative_launch<M>(gpu, relative_forward_kernel<T, M>, a, args.rows.longest, true);
}

template <typename T, typename M> static void backward(Gpu *gpu, const relative_attention_args &args)
{
    Relative a = lay_out(gpu, args);
    make_table<M>(gpu, a);
    gpu_zero(&gpu->base, a.dtable, (int64_t)a.entries * a.cols * (int64_t)sizeof(float));
    for (; a.first_sequence < args.rows.sequences; a.first_sequence += a.sequences) {
        a.sequences = (int)min64(a.sequences, args.rows.sequences - a.first_sequence);
        relative_launch<M>(gpu, relative_scores_kernel<T, M>, a, args.rows.longest, false);
        relative_gradients(gpu, a);
    }
    int64_t tiles = ceil_div(a.cols, SIDE);
    launch(gpu, table_backward_kernel<M>, {tiles, ATTENTION_THREADS, sizeof(Operands<M>), tiles}, a);
}

void gpu_relative_attention_forward(device *d, const relative_attention_args *a)
{
    if (a->rows.count > 0)
        BY_MULTIPLIER(gpu_of(d), forward, *a);
}

void gpu_relative_attention_backward(device *d, const relative_attention_args *a)
{
    if (a->rows.count > 0)
        BY_MULTIPLIER(gpu_of(d), backward, *a);
}
