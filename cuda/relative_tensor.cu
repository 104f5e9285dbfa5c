/*
 * The kernels for tensor cores that compute relative attention's scores: the forward pass, and the start of the
 * backward pass. A warp holds 16 queries in registers, and the block streams keys, values and the table past them. The
 * next step's tiles arrive while this step's are multiplied, and a step has one barrier.
 */
#include "relative_band.cuh"

constexpr int WARPS = ATTENTION_THREADS / WARP;
constexpr int SCORE_BLOCKS = 2; /* that an H100's shared memory holds at a head size of 64 */

template <int D> struct KeyStep {
    TileRow<D> k[SIDE], v[SIDE];
    int32_t types[SIDE];
};

template <int D> struct Streamed {
    TableRing<D> table;
    KeyStep<D> steps[2];
};

/* The backward kernel ends by summing these vectors over its queries: the three biases' gradients, then the segments'.
 */
constexpr int SUMMED_VECTORS = TERM_COUNT + 2;
template <int D> using ColumnShares = float[SUMMED_VECTORS][ATTENTION_THREADS / QUAD][D + 8];

template <int D> struct ScoresShared {
    Staging of_warp[WARPS];
    union {
        Streamed<D> streamed;
        ColumnShares<D> shares;
    };
};

/* The backward kernel has no registers left for dy. This takes all that a block may have on some GPUs, and an A100's
 * multiprocessor holds only one such block. */
template <int D> struct RelativeQueriesShared : ScoresShared<D> {
    TileRow<D> dy[SIDE];
};
static_assert(sizeof(RelativeQueriesShared<64>) <= 99 << 10,
              "a block on sm_86, sm_89 or sm_120 has no more shared memory");

/* Streaming */

/* Starts copying a step's keys and values. Returns the type of one key, for the caller to store once it has arrived. */
template <int D> __device__ static int32_t copy_step(KeyStep<D> &step, const HeadPlace &h, int first_key)
{
    copy_tile<D, SIDE>(step.k, key_strip(h, as<Bits>(h.a.args.kv), KEY), first_key);
    copy_tile<D, SIDE>(step.v, key_strip(h, as<Bits>(h.a.args.kv), VALUE), first_key);
    return h.key_type(first_key + (int)(threadIdx.x % SIDE));
}

template <int D> __device__ static void await_step(KeyStep<D> &step, int32_t type)
{
    if (threadIdx.x < SIDE)
        step.types[threadIdx.x] = type;
    await_tiles();
}

/* Loads the first step, and waits for that and for any copies that the caller has started. */
template <int D> __device__ static void load_first_step(Streamed<D> &streamed, const HeadPlace &h)
{
    for (int entry = 0; entry < TableRing<D>::LIVE; entry += SIDE)
        streamed.table.copy(h, entry);
    await_step(streamed.steps[0], copy_step(streamed.steps[0], h, 0));
}

/* Calls work(step, first_key) for each step. A barrier follows the last step. */
template <int D, typename Work>
__device__ static void for_each_step(Streamed<D> &streamed, const HeadPlace &h, Work work)
{
    for (int key = 0, turn = 0; key < h.keys; key += SIDE, turn ^= 1) {
        int32_t type = 0;
        if (key + SIDE < h.keys) {
            type = copy_step(streamed.steps[turn ^ 1], h, key + SIDE);
            streamed.table.copy(h, key + TableRing<D>::LIVE);
        }
        work(streamed.steps[turn], key);
        await_step(streamed.steps[turn ^ 1], type);
    }
}

/* By a warp: starts copying its rows of q or dy. In a warp without queries, the tile repeats the sequence's first rows.
 */
template <int D>
__device__ static void copy_queries(TileRow<D> *tile, const HeadPlace &h, const WarpQueries &w, const void *matrix)
{
    Strip<const Bits> all = query_strip(h, as<Bits>(matrix));
    copy_rows<D, MMA_ROWS, WARP>(tile, w.first < h.queries ? w.within(all) : all, 0);
}

/* Scores */

/* Returns the warp's queries plus the bias of a term. The first query has only the content term. */
template <typename T, int D>
__device__ static Sums<D> biased(HeldRows<D, 1> q, const HeadPlace &h, const WarpQueries &w, term term)
{
    Sums<D> sum = bias_of<D>(h, term);
    sum.for_each([&](int line, int j, int c) {
        float2 pair = unpack_pair<T>(q.pair(line, j));
        sum(line, j, c) += c ? pair.y : pair.x;
    });
    if (term != TERM_CONTENT && w.of_line(0) == 0)
        sum.scale_line(0, 0);
    return sum;
}

template <int D> __device__ static Sums<D> segment_of(const HeadPlace &h, int same)
{
    return in_every_line<D>(h.a.args.segments.value + h.at(same, 0));
}

/* Whether the thread's first column is the first key, which has only the content term. */
__device__ static bool holds_first_key(int first_key)
{
    return first_key + lane_t() == 0;
}

/* What a thread keeps of its two queries. */
template <typename T, int D> struct Queries {
    HeldRows<D, 1> for_content, for_distance;
    float segment_terms[2][2] = {}; /* [line][whether the key has the same type] */
    int32_t types[2];
    uint32_t streams[2];

    __device__ Queries(const HeadPlace &h, const WarpQueries &w, const HeldRows<D, 1> &q)
        : for_content(rounded<T>(biased<T>(q, h, w, TERM_CONTENT))),
          for_distance(rounded<T>(biased<T>(q, h, w, TERM_DISTANCE))),
          types{h.query_type(w.of_line(0)), h.query_type(w.of_line(1))}, streams{h.stream(w.of_line(0)),
                                                                                 h.stream(w.of_line(1))}
    {
        Sums<D> for_segment = biased<T>(q, h, w, TERM_SEGMENT);
        unrolled<2>([&](int same) {
            Sums<D> segment = segment_of<D>(h, same);
            segment.for_each([&](int line, int j, int c) {
                segment_terms[line][same] += for_segment(line, j, c) * segment(line, j, c);
            });
            unrolled<2>([&](int line) { segment_terms[line][same] = lanes_sum<QUAD>(segment_terms[line][same]); });
        });
    }

    __device__ bool has_same_type(const KeyStep<D> &step, int line, int j, int c) const
    {
        int2 pair = *reinterpret_cast<const int2 *>(&step.types[8 * j + lane_t()]);
        return (c ? pair.y : pair.x) == types[line];
    }

    __device__ bool keeps(dropout d, int first_key, int line, int j, int c) const
    {
        return dropout_keeps(d, dropout_word(streams[line], (uint32_t)(first_key + lane_t()) / 2 + 4 * j), c);
    }
};

/* Returns the sums of a step's three terms, without the scale. Keys past the end of the sequence score -infinity. */
template <typename T, int D>
__device__ static Sums<SIDE> make_scores(const HeadPlace &h, const WarpQueries &w, const Queries<T, D> &q,
                                         const KeyStep<D> &step, int first_key)
{
    auto &tiles = shared<ScoresShared<D>>();
    const TableRing<D> &table = tiles.streamed.table;
    Sums<BAND> band = table.template multiply_transposed<T>(q.for_distance, table.band_start(h, w, first_key));
    Sums<SIDE> s = shift_to_keys(band, tiles.of_warp[threadIdx.x / WARP]);
    s.for_each([&](int line, int j, int c) {
        s(line, j, c) += q.has_same_type(step, line, j, c) ? q.segment_terms[line][1] : q.segment_terms[line][0];
    });
    if (holds_first_key(first_key))
        s(0, 0, 0) = s(1, 0, 0) = 0;
    multiply_add_transposed<T, D>(s, q.for_content, step.k);
    if (first_key + SIDE > h.keys) {
        int present = h.keys - first_key - lane_t();
        s.for_each([&](int line, int j, int c) { s(line, j, c) = 8 * j + c < present ? s(line, j, c) : -INFINITY; });
    }
    return s;
}

/* Forward */

template <typename T, int D>
static __global__ void __launch_bounds__(ATTENTION_THREADS, SCORE_BLOCKS) relative_forward_kernel(Relative a)
{
    auto &tiles = shared<ScoresShared<D>>();
    HeadPlace h(a);
    if (h.first >= h.queries)
        return;
    WarpQueries w(h);
    TileRow<D> *own_tile = tiles.of_warp[threadIdx.x / WARP].template tile<D>();
    copy_queries<D>(own_tile, h, w, a.args.q);
    load_first_step(tiles.streamed, h);

    const Queries<T, D> q(h, w, hold_rows<D, 1>(own_tile));
    Softmax softmax[2];
    Sums<D> y = {};
    for_each_step(tiles.streamed, h, [&](const KeyStep<D> &step, int first_key) {
        if (w.first >= h.queries)
            return;
        Sums<SIDE> s = make_scores(h, w, q, step, first_key);
        unrolled<2>([&](int line) { y.scale_line(line, exponentiate(s, line, softmax[line], a.scale * LOG2_E)); });
        if (a.args.dropout.threshold)
            s.for_each([&](int line, int j, int c) {
                s(line, j, c) = q.keeps(a.args.dropout, first_key, line, j, c) ? s(line, j, c) : 0;
            });
        multiply_add<T, SIDE>(y, rounded<T>(s), step.v);
    });
    unrolled<2>([&](int line) {
        float total = lanes_sum<QUAD>(softmax[line].sum);
        if (w.of_line(line) < h.queries && lane_t() == 0)
            h.log_sum_exp(w.of_line(line)) = softmax[line].max * LN_2 + logf(total);
        y.scale_line(line, a.args.dropout.scale * fast_reciprocal(total));
    });
    store_rows<T>(w.within(query_strip(h, as<Bits>(a.args.y))), 0, y, own_tile);
}

/* Backward */

/* Returns a query's facts, without its stream. Past the end of the sequence, they make every weight 0. */
template <typename T, int D> __device__ static QueryFacts facts_of_query(const HeadPlace &h, int query)
{
    int row = query < h.queries ? query : 0;
    const T *y = query_strip(h, as<T>(h.a.args.y)).row(row), *dy = query_strip(h, as<T>(h.a.args.dy)).row(row);
    float share = 0;
    unrolled<D / (QUAD * VECTOR)>([&](int pass) {
        int col = (pass * QUAD + lane_t() / 2) * VECTOR;
        Vector product = load(y + col), factor = load(dy + col);
        unrolled<VECTOR>([&](int i) { share += product[i] * factor[i]; });
    });
    return {query < h.queries ? h.log_sum_exp(row) * LOG2_E : INFINITY, lanes_sum<QUAD>(share)};
}

/* The gradient of a warp's queries, term by term. Summed over the queries, each part is also that of the term's bias.
 */
template <int D> struct QueryGradients {
    Sums<D> of_content, of_distance;
    float of_segment_terms[2][2]; /* this lane's shares, as in Queries::segment_terms */
};

/* Turns the scores into probabilities. Those that dropout removes get a minus sign, which takes no further register. */
template <typename T, int D>
__device__ static void find_probabilities(Sums<SIDE> &s, const Relative &a, const Queries<T, D> &q,
                                          const QueryFacts (&facts)[2], int first_key)
{
    s.for_each([&](int line, int j, int c) {
        s(line, j, c) = fast_exp2(s(line, j, c) * (a.scale * LOG2_E) - facts[line].log2_sum_exp);
    });
    if (a.args.dropout.threshold)
        s.for_each([&](int line, int j, int c) {
            s(line, j, c) = q.keeps(a.args.dropout, first_key, line, j, c) ? s(line, j, c) : -s(line, j, c);
        });
}

/* Turns those probabilities into the weights after dropout, and returns the scores' gradients. */
template <typename T, int D>
__device__ static Sums<SIDE> differentiate(Sums<SIDE> &s, const Relative &a, const QueryFacts (&facts)[2],
                                           const TileRow<D> *dy, const KeyStep<D> &step)
{
    constexpr int COLS = 32; /* at a time, which spares registers */
    Sums<SIDE> d;
    unrolled<SIDE / COLS>([&](int part) {
        Sums<COLS> dweights = {};
        multiply_add_transposed<T, D>(dweights, SharedRows<D>{dy}, step.v + part * COLS);
        dweights.for_each([&](int line, int j, int c) {
            float &weight = s(line, part * COLS / 8 + j, c), probability = fabsf(weight);
            weight = fmaxf(weight, 0) * a.args.dropout.scale;
            d(line, part * COLS / 8 + j, c) =
                a.scale * (weight * dweights(line, j, c) - probability * facts[line].delta);
        });
    });
    return d;
}

/* Adds what a step's scores give to the queries. Their gradients are `d`, and also lie in the warp's staging area. */
template <typename T, int D>
__device__ static void add_query_gradients(QueryGradients<D> &dq, HeldRows<SIDE, 1> d, const HeadPlace &h,
                                           const WarpQueries &w, const Queries<T, D> &q, const KeyStep<D> &step,
                                           int first_key)
{
    auto &tiles = shared<ScoresShared<D>>();
    multiply_add<T, SIDE>(dq.of_content, d, step.k);
    if (holds_first_key(first_key))
        unrolled<2>([&](int line) { d.pair(line, 0) &= SECOND_OF_PAIR; });
    Sums<SIDE>::for_each([&](int line, int j, int c) {
        float(&sums)[2] = dq.of_segment_terms[line];
        float2 pair = unpack_pair<T>(d.pair(line, j));
        bool is_same = q.has_same_type(step, line, j, c);
        sums[0] = is_same ? sums[0] : sums[0] + (c ? pair.y : pair.x);
        sums[1] = is_same ? sums[1] + (c ? pair.y : pair.x) : sums[1];
    });
    const TableRing<D> &table = tiles.streamed.table;
    table.template multiply_add<T>(dq.of_distance, shift_to_band(tiles.of_warp[threadIdx.x / WARP], first_key),
                                   table.band_start(h, w, first_key));
}

/* Leaves the sum of the thread's two lines, for store_column_sums. */
template <int D> __device__ static void share_columns(int vector, const Sums<D> &v)
{
    float *row = shared<ScoresShared<D>>().shares[vector][threadIdx.x / QUAD];
    unrolled<D / 8>([&](int j) {
        *reinterpret_cast<float2 *>(&row[8 * j + lane_t()]) =
            make_float2(v(0, j, 0) + v(1, j, 0), v(0, j, 1) + v(1, j, 1));
    });
}

/* Writes the block's partial sums of the parameters' gradients. They are 0 if the block has no queries. */
template <int D> __device__ static void store_column_sums(const HeadPlace &h)
{
    for (int i = (int)threadIdx.x; i < SUMMED_VECTORS * D; i += ATTENTION_THREADS) {
        int vector = i / D, col = i % D;
        float sum = 0;
        if (h.first < h.queries)
            for (const auto &row : shared<ScoresShared<D>>().shares[vector])
                sum += row[col];
        (vector < TERM_COUNT ? h.bias_partial(vector) : h.segment_partial(vector - TERM_COUNT))[col] = sum;
    }
}

/* Shares out the parameters' gradients, and returns dq. */
template <typename T, int D>
__device__ static Sums<D> combine_terms(QueryGradients<D> dq, const HeadPlace &h, const WarpQueries &w,
                                        const HeldRows<D, 1> &q)
{
    if (w.of_line(0) == 0) {
        dq.of_distance.scale_line(0, 0);
        dq.of_segment_terms[0][0] = dq.of_segment_terms[0][1] = 0;
    }
    Sums<D> of_segment = {};
    unrolled<2>([&](int same) {
        const float dterms[2] = {lanes_sum<QUAD>(dq.of_segment_terms[0][same]),
                                 lanes_sum<QUAD>(dq.of_segment_terms[1][same])};
        Sums<D> segment = segment_of<D>(h, same), dsegment = biased<T>(q, h, w, TERM_SEGMENT);
        segment.for_each([&](int line, int j, int c) {
            of_segment(line, j, c) += dterms[line] * segment(line, j, c);
            dsegment(line, j, c) *= dterms[line];
        });
        share_columns(TERM_COUNT + same, dsegment);
    });
    share_columns(TERM_CONTENT, dq.of_content);
    share_columns(TERM_DISTANCE, dq.of_distance);
    share_columns(TERM_SEGMENT, of_segment);
    of_segment.for_each([&](int line, int j, int c) {
        of_segment(line, j, c) += dq.of_content(line, j, c) + dq.of_distance(line, j, c);
    });
    return of_segment;
}

/* Writes `weights`, `dscores`, dq, and the partial sums for the biases and the segments. */
template <typename T, int D>
static __global__ void __launch_bounds__(ATTENTION_THREADS, SCORE_BLOCKS) relative_queries_kernel(Relative a)
{
    auto &tiles = shared<ScoresShared<D>>();
    HeadPlace h(a);
    if (h.first >= h.queries)
        return store_column_sums<D>(h);
    WarpQueries w(h);
    Staging &staging = tiles.of_warp[threadIdx.x / WARP];
    TileRow<D> *q_tile = staging.tile<D>(), *dy_tile = shared<RelativeQueriesShared<D>>().dy + warp_row();
    copy_queries<D>(q_tile, h, w, a.args.q);
    copy_queries<D>(dy_tile, h, w, a.args.dy);
    const QueryFacts facts[2] = {facts_of_query<T, D>(h, w.of_line(0)), facts_of_query<T, D>(h, w.of_line(1))};
    load_first_step(tiles.streamed, h);

    const Queries<T, D> q(h, w, hold_rows<D, 1>(q_tile));
    QueryGradients<D> dq = {};
    /* A warp without queries works too, and adds zeros. With a branch around its work, registers would spill. */
    for_each_step(tiles.streamed, h, [&](const KeyStep<D> &step, int first_key) {
        Sums<SIDE> s = make_scores(h, w, q, step, first_key);
        find_probabilities(s, a, q, facts, first_key);
        Sums<SIDE> d = differentiate<T>(s, a, facts, dy_tile, step);
        store_rows<T>(w.within(score_strip<Bits>(h, a.weights, first_key)), 0, s, staging.scores);
        store_rows<T>(w.within(score_strip<Bits>(h, a.dscores, first_key)), 0, d, staging.scores);
        add_query_gradients(dq, rounded<T>(d), h, w, q, step, first_key);
    });

    copy_queries<D>(q_tile, h, w, a.args.q);
    copy_wait();
    __syncwarp();
    Sums<D> total = combine_terms<T>(dq, h, w, hold_rows<D, 1>(q_tile));
    store_rows<T>(w.within(query_strip(h, as<Bits>(a.args.dq))), 0, total, q_tile);
    __syncthreads();
    store_column_sums<D>(h);
}

template <typename T, int D> static void forward(const Gpu *gpu, const Relative &a)
{
    relative_launch(gpu, relative_forward_kernel<T, D>, a, {a.sequences, a.args.rows.longest, sizeof(ScoresShared<D>)});
}

template <typename T, int D> static void scores(const Gpu *gpu, const Relative &a)
{
    relative_launch(gpu, relative_queries_kernel<T, D>, a,
                    {a.sequences, a.args.rows.longest, sizeof(RelativeQueriesShared<D>)});
}

void tensor_relative_forward(Gpu *gpu, const Relative &a)
{
    BY_TYPE_AND_HEAD_SIZE(gpu, forward, a);
}

void tensor_relative_scores(Gpu *gpu, const Relative &a)
{
    BY_TYPE_AND_HEAD_SIZE(gpu, scores, a);
}
