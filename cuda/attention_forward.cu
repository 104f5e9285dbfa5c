/* Attention's forward pass on tensor cores. A warp holds its queries in registers, and streams the keys past them. */
#include "attention_dropout.cuh"

/*
 * Zeroes the dropped weights of the keys from `first_key` on. `stored` is the thread's word in the mask's next tile.
 *
 * `stream` is the dropout stream of one of the thread's lines, and the other lanes of its quad have the others.
 * Fetching them here also keeps the compiler from drawing all the words early, and holding them in registers that it
 * lacks.
 */
template <Variant VARIANT, int COLS, int M>
__device__ static void drop_weights(HeldRows<COLS, M> &weights, const Attention &a, const Place &p, uint32_t stream,
                                    int first_key, uint32_t *&stored)
{
    uint32_t streams[2 * M];
    unrolled<2 * M>([&](int line) { streams[line] = __shfl_sync(WHOLE_WARP, stream, line, QUAD); });
    unrolled<COLS / MASK_TILE_SIDE>([&](int tile) {
        int key = first_key + tile * MASK_TILE_SIDE;
        QueryMask mask = {};
        unrolled<2 * M * MASK_BLOCKS>([&](int i) {
            int line = i % (2 * M), j = i / (2 * M);
            weights.pair(line, tile * MASK_BLOCKS + j) &= mask.draw_pair(a.args.dropout, streams[line], key, line, j);
        });
        if (VARIANT != STORED_MASK)
            return;
        if (tile == 0 || key < p.keys)
            *stored = mask.kept;
        stored += sizeof(MaskTile) / sizeof *stored;
    });
}

/* A window needs the registers that would hold the queries, and has few steps that would gain from them. */
template <int D, Variant VARIANT> __device__ static auto own_queries(const TileRow<D> *rows)
{
    if constexpr (VARIANT == GENERAL)
        return SharedRows<D>{rows};
    else
        return hold_rows<D, Tiling<D>::M>(rows);
}

template <int D> struct ForwardShared {
    TileRow<D> q[Tiling<D>::BLOCK_ROWS];
    KeyTiles<D> streamed[2];
};

template <typename T, int D, Variant VARIANT>
static __global__ void __launch_bounds__(ATTENTION_THREADS, RESIDENT_BLOCKS) tensor_forward_kernel(Attention a)
{
    constexpr int M = Tiling<D>::M, BLOCK_ROWS = Tiling<D>::BLOCK_ROWS, STEP = Tiling<D>::STEP;
    auto &tiles = shared<ForwardShared<D>>();
    Place p = own_place(a, BLOCK_ROWS, VARIANT == GENERAL);
    if (p.first >= p.queries)
        return;
    int row = warp_row<M>();
    auto walk = p.keys_seen_by<STEP>({p.first, BLOCK_ROWS});
    copy_tile<D, BLOCK_ROWS>(tiles.q, input<Bits>(a, p, QUERIES), p.first);
    copy_keys(tiles.streamed[0], a, p, walk.first());
    int first = p.first + row, query = first + lane_g();
    uint32_t stream = query_stream(a, p, query + 8 * (lane_t() / 2));
    uint32_t *stored = nullptr;
    if (VARIANT == STORED_MASK)
        stored = &QueryMask::word(as<MaskTile>(a.args.dropout_mask)[MaskPlace(a, p).tile(first, 0)]);
    await_tiles();

    auto q = own_queries<D, VARIANT>(tiles.q + row);
    Softmax softmax[2 * M];
    Sums<D, M> y = {};
    for (int key = walk.first(), turn = 0; key < walk.end; key = walk.after(key), turn ^= 1) {
        if (walk.after(key) < walk.end)
            copy_keys(tiles.streamed[turn ^ 1], a, p, walk.after(key));
        if (first < p.queries && p.reaches_any({first, M * MMA_ROWS}, {key, STEP})) {
            Sums<STEP, M> s = {};
            multiply_add_transposed<T, D>(s, q, tiles.streamed[turn].k);
            hide_keys(s, p, first, key);
            unrolled<2 * M>([&](int line) { y.scale_line(line, exponentiate(s, line, softmax[line], a.log2_scale)); });
            auto weights = rounded<T>(s);
            if (VARIANT == STORED_MASK || (VARIANT == GENERAL && a.args.dropout.threshold))
                drop_weights<VARIANT>(weights, a, p, stream, key, stored);
            multiply_add<T, STEP>(y, weights, tiles.streamed[turn].v);
        }
        await_tiles();
    }
    unrolled<2 * M>([&](int line) { y.scale_line(line, softmax[line].finish(a, p, query + 8 * line)); });
    store_rows<T>(strip(as<Bits>(a.args.y), a, p), first, y, tiles.q + row);
}

template <typename T, int D, Variant VARIANT> struct Forward {
    static void run(const Gpu *gpu, const Attention &a)
    {
        attention_launch(gpu, tensor_forward_kernel<T, D, VARIANT>, sizeof(ForwardShared<D>), Tiling<D>::BLOCK_ROWS,
                         QUERIES, a);
    }
};

void tensor_attention_forward(const Gpu *gpu, const Attention &a)
{
    launch_instance<Forward>(gpu, a);
}
