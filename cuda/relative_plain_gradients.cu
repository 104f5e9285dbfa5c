/* The plain kernels that turn the gradients of relative attention's scores into those of its inputs and parameters. */
#include "relative_plain.cuh"

template <typename T> __device__ static void store_keys(const Head<T> &h, KeyPart part, Square &gradient)
{
    for_each_spot(gradient, [&](Spot s, float value) {
        if (h.first + s.row < h.keys && h.has_col(h.first_col + s.col))
            as<T>(h.a.args.dkv)[h.at_key(part, h.first + s.row, h.first_col + s.col)] = (T)value;
    });
}

template <typename T, typename M>
static __global__ void __launch_bounds__(ATTENTION_THREADS, RELATIVE_BLOCKS) plain_relative_keys_kernel(Relative a)
{
    auto &tiles = shared<RelativeShared<M>>();
    Head<T> h(a);
    if (h.first >= h.keys)
        return;
    Square dk = {}, dv = {};
    add_gemm<SUMS, SUMS>(
        dk, tiles.operands, 0, h.queries, [&](int j, int query) { return h.of_score(a.dscores, query, h.first + j); },
        [&](int c, int query) { return h.biased_query(TERM_CONTENT, query, h.first_col + c); });
    store_keys(h, KEY, dk);
    add_gemm<SUMS, SUMS>(
        dv, tiles.operands, 0, h.queries, [&](int j, int query) { return h.of_score(a.weights, query, h.first + j); },
        [&](int c, int query) { return h.of_query(a.args.dy, query, h.first_col + c); });
    store_keys(h, VALUE, dv);
}

/* Writes the sums of the square's columns to the head's partial sums. */
template <typename T>
__device__ static void store_column_sums(const Head<T> &h, FloatSquare &square, Square &values, float *partials)
{
    __syncthreads();
    for_each_spot(values, [&](Spot s, float value) { square[s.row][s.col] = value; });
    __syncthreads();
    int col = (int)threadIdx.x;
    if (col >= SIDE || !h.has_col(h.first_col + col))
        return;
    float sum = 0;
    for (const auto &line : square)
        sum += line[col];
    float *own = partials + col;
    own[h.first_col] = sum;
}

template <typename T> __device__ static float dsegment(const Head<T> &h, int query, int same)
{
    return query < h.queries ? h.a.dsegments[2 * h.held(query) + same] : 0;
}

/* One term's part of the gradient of the block's queries. */
template <term TERM, typename T, typename M>
__device__ static Square query_part(const Head<T> &h, Operands<M> &operands)
{
    Square part = {};
    if (h.first >= h.queries)
        return part;
    if (TERM == TERM_CONTENT)
        add_gemm<TERMS, SUMS>(
            part, operands, 0, h.keys, [&](int i, int key) { return h.of_score(h.a.dscores, h.first + i, key); },
            [&](int c, int key) { return h.of_key(KEY, key, h.first_col + c); });
    else if (TERM == TERM_DISTANCE)
        add_gemm<TERMS, SUMS>(
            part, operands, h.first_entry(h.last_query()), h.first_entry(h.first) + h.keys,
            [&](int i, int entry) { return h.dband(h.first + i, entry); },
            [&](int c, int entry) { return h.of_table(entry, h.first_col + c); });
    else
        for_each_spot(part, [&](Spot s, float &value) {
            value = dsegment(h, h.first + s.row, 0) * h.of_segment(0, h.first_col + s.col) +
                    dsegment(h, h.first + s.row, 1) * h.of_segment(1, h.first_col + s.col);
        });
    return part;
}

/* Adds one term's part to dq. Summed over the queries, that part is also the gradient of the term's bias. */
template <term TERM, typename T, typename M>
__device__ static void add_query_part(Square &dq, const Head<T> &h, RelativeShared<M> &tiles)
{
    Square part = query_part<TERM>(h, tiles.operands);
    store_column_sums(h, tiles.square, part, h.bias_partial(TERM));
    for_each_spot(dq, [&](Spot s, float &sum) { sum += tiles.square[s.row][s.col]; });
}

/* The blocks past a sequence's end leave partial sums of 0. */
template <typename T, typename M>
static __global__ void __launch_bounds__(ATTENTION_THREADS, RELATIVE_BLOCKS) plain_relative_queries_kernel(Relative a)
{
    auto &tiles = shared<RelativeShared<M>>();
    Head<T> h(a);
    Square sums = {};
    add_query_part<TERM_CONTENT>(sums, h, tiles);
    add_query_part<TERM_DISTANCE>(sums, h, tiles);
    add_query_part<TERM_SEGMENT>(sums, h, tiles);
    for_each_spot(sums, [&](Spot s, float value) {
        if (h.first + s.row < h.queries && h.has_col(h.first_col + s.col))
            as<T>(a.args.dq)[h.at(h.query_start + h.first + s.row, h.first_col + s.col)] = (T)value;
    });
    for (int same = 0; same < 2; same++) {
        for_each_spot(sums, [&](Spot s, float &value) {
            int query = h.first + s.row;
            value = dsegment(h, query, same) * h.biased_query(TERM_SEGMENT, query, h.first_col + s.col);
        });
        store_column_sums(h, tiles.square, sums, h.segment_partial(same));
    }
}

/* A block owns entries of the table, and visits the queries that have a key among them. */
template <typename T, typename M>
static __global__ void __launch_bounds__(ATTENTION_THREADS, RELATIVE_BLOCKS) plain_relative_entries_kernel(Relative a)
{
    Head<T> h(a);
    int step = a.args.pools ? 2 : 1, distance = h.first_entry(0) - h.first;
    int begin = (int)max64(0, (distance - SIDE) / step), end = (int)min64(h.queries, (distance + h.keys) / step + 1);
    Square sums = {};
    add_gemm<SUMS, SUMS>(
        sums, shared<RelativeShared<M>>().operands, begin, end,
        [&](int i, int query) { return h.dband(query, h.first + i); },
        [&](int c, int query) { return h.biased_query(TERM_DISTANCE, query, h.first_col + c); });
    for_each_spot(sums, [&](Spot s, float value) {
        if (h.first + s.row < a.entries && h.has_col(h.first_col + s.col))
            a.table_partials[h.at((int64_t)h.slot * a.entries + h.first + s.row, h.first_col + s.col)] = value;
    });
}

template <typename T, typename M> static void run(Gpu *gpu, const Relative &a)
{
    plain_launch<M>(gpu, plain_relative_keys_kernel<T, M>, a, a.args.key_rows.longest, true);
    plain_launch<M>(gpu, plain_relative_queries_kernel<T, M>, a, a.args.rows.longest, true);
    plain_launch<M>(gpu, plain_relative_entries_kernel<T, M>, a, a.entries, true);
}

void plain_relative_gradients(Gpu *gpu, const Relative &a)
{
    BY_MULTIPLIER(gpu, run, a);
}
