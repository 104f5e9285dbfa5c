/* Attention's backward pass on tensor cores for sequences of any length, in two kernels and seven GEMMs. */
#include "attention_backward.cuh"

/* For the queries */

template <int D> struct QueriesShared {
    TileRow<D> q[Tiling<D>::BLOCK_ROWS], dy[Tiling<D>::BLOCK_ROWS];
    KeyTiles<D> streamed[2];
    MaskTile masks[2][Tiling<D>::BLOCK_ROWS / MASK_TILE_SIDE][Tiling<D>::STEP / MASK_TILE_SIDE];
};

/* A warp holds its queries and their dy in registers. The kernel also saves the facts that the next one needs. */
template <typename T, int D, Variant VARIANT>
static __global__ void __launch_bounds__(ATTENTION_THREADS, RESIDENT_BLOCKS) tensor_queries_kernel(Attention a)
{
    constexpr int M = Tiling<D>::M, BLOCK_ROWS = Tiling<D>::BLOCK_ROWS, STEP = Tiling<D>::STEP;
    auto &tiles = shared<QueriesShared<D>>();
    Place p = own_place(a, BLOCK_ROWS, VARIANT == GENERAL);
    if (p.first >= p.queries)
        return;
    int row = warp_row<M>();
    auto walk = p.keys_seen_by<STEP>({p.first, BLOCK_ROWS});
    copy_tile<D, BLOCK_ROWS>(tiles.q, input<Bits>(a, p, QUERIES), p.first);
    copy_tile<D, BLOCK_ROWS>(tiles.dy, strip(as<Bits>(a.args.dy), a, p), p.first);
    MaskCopier<KEYS, BLOCK_ROWS / MASK_TILE_SIDE, STEP / MASK_TILE_SIDE> masks(a, p);
    auto stream_keys = [&](int turn, int first_key) {
        copy_keys(tiles.streamed[turn], a, p, first_key);
        if (VARIANT == STORED_MASK)
            masks.copy_next(tiles.masks[turn], a);
    };
    stream_keys(0, walk.first());
    int first = p.first + row, query = first + lane_g();
    QueryFacts facts[2 * M];
    unrolled<2 * M>([&](int line) { facts[line] = find_facts<T, D>(a, p, query + 8 * line); });
    unrolled<2 * M>([&](int line) { save_facts(a, p, query + 8 * line, facts[line]); });
    await_tiles();

    auto q = hold_rows<D, M>(tiles.q + row), dy = hold_rows<D, M>(tiles.dy + row);
    Sums<D, M> dq = {};
    for (int step = walk.first(), turn = 0; step < walk.end; step = walk.after(step), turn ^= 1) {
        if (walk.after(step) < walk.end)
            stream_keys(turn ^ 1, walk.after(step));
        UNROLL
        for (int part = 0; part < STEP / SCORE_COLS; part++) {
            int offset = part * SCORE_COLS, key = step + offset;
            if (first >= p.queries || (part > 0 && key >= p.keys))
                break;
            if (!p.reaches_any({first, M * MMA_ROWS}, {key, SCORE_COLS}))
                continue;
            const TileRow<D> *k = tiles.streamed[turn].k + offset, *v = tiles.streamed[turn].v + offset;
            QueryMask mask = {UINT32_MAX};
            if (VARIANT == STORED_MASK)
                mask.kept = QueryMask::word(tiles.masks[turn][threadIdx.x / WARP][part]);
            if (VARIANT == GENERAL)
                mask = QueryMask::draw(a.args.dropout, facts, key);
            Sums<SCORE_COLS, M> s = {}, d = {};
            multiply_add_transposed<T, D>(s, q, k);
            hide_keys(s, p, first, key);
            multiply_add_transposed<T, D>(d, dy, v);
            s.for_each([&](int line, int j, int c) {
                float probability = probability_of(a, facts[line], s(line, j, c));
                s(line, j, c) = score_gradient(facts[line], probability, d(line, j, c), mask.keeps(line, j, c));
            });
            multiply_add<T, SCORE_COLS>(dq, rounded<T>(s), k);
        }
        await_tiles();
    }
    dq.scale(a.gradient_scale);
    store_rows<T>(gradient_of<Bits>(a, p, QUERIES), first, dq, tiles.q + row);
    __syncthreads(); /* all the queries' gradients are there */
    save_column_sums<T, D>(a, p, QUERIES, [&](int i) { return tiles.q + i; });
}

/* For the keys and values */

template <int D> struct QueryTiles {
    TileRow<D> q[Tiling<D>::STEP], dy[Tiling<D>::STEP];
    QueryFacts facts[Tiling<D>::STEP];
    MaskTile masks[Tiling<D>::STEP / MASK_TILE_SIDE][Tiling<D>::BLOCK_ROWS / MASK_TILE_SIDE];
};

template <int D> struct KeysShared {
    TileRow<D> k[Tiling<D>::BLOCK_ROWS], v[Tiling<D>::BLOCK_ROWS];
    QueryTiles<D> streamed[2];
};

template <int D>
__device__ static void copy_queries(QueryTiles<D> &tiles, const Attention &a, const Place &p, int first)
{
    constexpr int STEP = Tiling<D>::STEP;
    copy_tile<D, STEP>(tiles.q, input<Bits>(a, p, QUERIES), first);
    copy_tile<D, STEP>(tiles.dy, strip(as<Bits>(a.args.dy), a, p), first);
    int query = first + (int)threadIdx.x;
    if (threadIdx.x < STEP)
        copy_async(&tiles.facts[threadIdx.x], &facts_of(a, p, query < p.queries ? query : 0), query < p.queries);
}

/* Two sets of sums leave no registers for the keys and values, so the GEMMs read them from shared memory. */
template <typename T, int D, Variant VARIANT>
static __global__ void __launch_bounds__(ATTENTION_THREADS, RESIDENT_BLOCKS) tensor_keys_kernel(Attention a)
{
    constexpr int M = Tiling<D>::M, BLOCK_ROWS = Tiling<D>::BLOCK_ROWS, STEP = Tiling<D>::STEP;
    auto &tiles = shared<KeysShared<D>>();
    Place p = own_place(a, BLOCK_ROWS, VARIANT == GENERAL);
    if (p.first >= p.keys)
        return;
    int row = warp_row<M>();
    auto walk = p.queries_that_see<STEP>({p.first, BLOCK_ROWS});
    copy_tile<D, BLOCK_ROWS, PAIRED>(tiles.k, input<Bits>(a, p, KEYS), p.first);
    copy_tile<D, BLOCK_ROWS, PAIRED>(tiles.v, input<Bits>(a, p, VALUES), p.first);
    MaskCopier<QUERIES, STEP / MASK_TILE_SIDE, BLOCK_ROWS / MASK_TILE_SIDE> masks(a, p);
    auto stream_queries = [&](int turn, int first_query) {
        copy_queries(tiles.streamed[turn], a, p, first_query);
        if (VARIANT == STORED_MASK)
            masks.copy_next(tiles.streamed[turn].masks, a);
    };
    stream_queries(0, walk.first());
    await_tiles();

    KeyGradients<T, D, VARIANT> own = {tiles.k + row, tiles.v + row, p.first + row};
    Span keys = {own.first, M * MMA_ROWS};
    for (int step = walk.first(), turn = 0; step < walk.end; step += STEP, turn ^= 1) {
        if (step + STEP < walk.end)
            stream_queries(turn ^ 1, step + STEP);
        UNROLL
        for (int part = 0; part < STEP / SCORE_COLS; part++) {
            const QueryTiles<D> &streamed = tiles.streamed[turn];
            int offset = part * SCORE_COLS;
            Span queries = {step + offset, SCORE_COLS};
            if (keys.first >= p.keys || (part > 0 && queries.first >= p.queries))
                break;
            if (!p.reaches_any(queries, keys))
                continue;
            KeyMask mask = {};
            if (VARIANT == STORED_MASK)
                mask = KeyMask::read(streamed.masks[part][threadIdx.x / WARP]);
            if (VARIANT == GENERAL)
                mask = KeyMask::draw<M>(a.args.dropout, streamed.facts + offset, keys.first);
            own.add(a, p, {streamed.q + offset, streamed.dy + offset, streamed.facts + offset, queries.first}, mask);
        }
        await_tiles();
    }
    own.store_dk(a, p);
    own.store_dv(a, p);
    __syncthreads(); /* all the keys' and values' gradients are there */
    save_column_sums<T, D>(a, p, KEYS, [&](int i) { return tiles.k + i; });
    save_column_sums<T, D>(a, p, VALUES, [&](int i) { return tiles.v + i; });
}

template <typename T, int D, Variant VARIANT> struct Backward {
    static void run(const Gpu *gpu, const Attention &a)
    {
        constexpr int ROWS = Tiling<D>::BLOCK_ROWS;
        attention_launch(gpu, tensor_queries_kernel<T, D, VARIANT>, sizeof(QueriesShared<D>), ROWS, QUERIES, a);
        attention_launch(gpu, tensor_keys_kernel<T, D, VARIANT>, sizeof(KeysShared<D>), ROWS, KEYS, a);
    }
};

void tensor_attention_backward(const Gpu *gpu, const Attention &a)
{
    launch_instance<Backward>(gpu, a);
}
