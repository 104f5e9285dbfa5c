/*
 * The kernels for tensor cores that sum over relative attention's queries, to get the gradients of the keys, the values
 * and the table. They do little but read the stored scores. So their tiles have one buffer, which lets more blocks be
 * resident, and some blocks load while others multiply.
 */
#include "relative_tensor.cuh"

constexpr int GRADIENT_BLOCKS = 3; /* of a multiprocessor; with more, registers spill */

/* Sums left (q + bias) over the queries, as left q + (the row sums of left) bias, so that q can be copied as it is. */
template <typename T, int D> struct BiasedQuerySums {
    Sums<D> of_queries = {};
    float row_sums[4] = {}; /* a fragment, whose columns are all equal */

    __device__ void add(const HeldRows<SIDE, 1> &left, const TileRow<D> *q)
    {
        multiply_add<T, SIDE>(of_queries, left, q);
        uint32_t ones = pack<T>(1, 1);
        unrolled<SIDE / 16>([&](int k) { mma<T>(row_sums, left.at[0][k].at, ones, ones); });
    }

    __device__ Sums<D> finish(const HeadPlace &h, term term) const
    {
        Sums<D> sums = bias_of<D>(h, term);
        sums.for_each([&](int line, int j, int c) {
            sums(line, j, c) = of_queries(line, j, c) + row_sums[line ? 2 : 0] * sums(line, j, c);
        });
        return sums;
    }
};

/* Keys and values */

template <int D> struct RelativeKeysShared {
    TileRow<SIDE> weights[SIDE], dscores[SIDE];
    TileRow<D> q[SIDE], dy[SIDE];
};

template <typename T, int D>
static __global__ void __launch_bounds__(ATTENTION_THREADS, GRADIENT_BLOCKS) relative_keys_kernel(Relative a)
{
    auto &tiles = shared<RelativeKeysShared<D>>();
    HeadPlace h(a);
    if (h.first >= h.keys)
        return;
    BiasedQuerySums<T, D> dk;
    Sums<D> dv = {};
    for (int query = 0; query < h.queries; query += SIDE) {
        copy_tile<SIDE, SIDE>(tiles.weights, score_strip<const Bits>(h, a.weights, h.first), query);
        copy_tile<SIDE, SIDE>(tiles.dscores, score_strip<const Bits>(h, a.dscores, h.first), query);
        copy_tile<D, SIDE>(tiles.q, query_strip(h, as<Bits>(a.args.q)), query);
        copy_tile<D, SIDE>(tiles.dy, query_strip(h, as<Bits>(a.args.dy)), query);
        await_tiles();
        multiply_add<T, SIDE>(dv, SharedColumns<SIDE>{tiles.weights, warp_row()}, tiles.dy);
        HeldRows<SIDE, 1> dscores;
        unrolled<SIDE / 16>([&](int k) {
            dscores.at[0][k] = SharedColumns<SIDE>{tiles.dscores, warp_row()}.fragment(0, 16 * k);
        });
        dk.add(dscores, tiles.q);
        __syncthreads();
    }
    int first = h.first + warp_row();
    store_rows<T>(key_strip(h, as<Bits>(a.args.dkv), KEY), first, dk.finish(h, TERM_CONTENT), tiles.q + warp_row());
    store_rows<T>(key_strip(h, as<Bits>(a.args.dkv), VALUE), first, dv, tiles.dy + warp_row());
}

/* The table. A block owns a tile of its entries, which each query pairs with different keys. */

/* A row of `dscores` starts at the multiple of VECTOR before the query's first key, and so also fills its padding. */
template <int D> struct EntriesShared {
    TileRow<SIDE> dscores[SIDE];
    TileRow<D> q[SIDE];
};

/* The key that a query other than 0 pairs with the block's first entry. It may lie before or after the sequence. */
__device__ static int first_key_of(const HeadPlace &h, int query)
{
    return h.first - h.first_entry(1) + (query - 1) * (h.a.args.pools ? 2 : 1);
}

__device__ static void copy_dscores(TileRow<SIDE> *tile, const HeadPlace &h, int first_query)
{
    constexpr int PER_ROW = SIDE / VECTOR + 1, VECTORS = SIDE * PER_ROW;
    Strip<const Bits> from = score_strip<const Bits>(h, h.a.dscores, 0);
    unrolled<(VECTORS + ATTENTION_THREADS - 1) / ATTENTION_THREADS>([&](int pass) {
        int i = pass * ATTENTION_THREADS + (int)threadIdx.x, row = i / PER_ROW, col = i % PER_ROW * VECTOR;
        int query = first_query + row, key = (first_key_of(h, query) & -VECTOR) + col;
        bool present = query < h.queries && key >= 0 && key < h.keys;
        if (i < VECTORS)
            copy_async(&tile[row][col], from.row(present ? query : 0) + (present ? key : 0), present);
    });
}

/* Returns the gradients of the distance terms, with the warp's entries as rows and the tile's queries as columns. */
__device__ static HeldRows<SIDE, 1> gather_entries(const TileRow<SIDE> *tile, const HeadPlace &h, int first_query)
{
    HeldRows<SIDE, 1> held = {};
    int step = h.a.args.pools ? 2 : 1;
    Sums<SIDE>::for_each([&](int line, int j, int c) {
        /* Queries that are eight apart have the same remainder. */
        int first_key = first_key_of(h, first_query + lane_t() + c), entry = warp_row() + lane_g() + 8 * line;
        uint32_t bits = tile[8 * j + lane_t() + c][(first_key & (VECTOR - 1)) + entry];
        bool has_term = first_key + 8 * j * step + entry != 0;
        held.pair(line, j) |= (has_term ? bits : 0) << 16 * c;
    });
    return held;
}

/* Adds the terms of those of a sequence's queries that have a key among the block's entries. Query 0 has none. */
template <typename T, int D> __device__ static void add_sequence(BiasedQuerySums<T, D> &dtable, const HeadPlace &h)
{
    auto &tiles = shared<EntriesShared<D>>();
    int missing = -(first_key_of(h, 1) + SIDE - 1); /* how far query 1's last key here lies before the sequence */
    int begin = missing <= 0 ? 1 : 1 + (h.a.args.pools ? missing / 2 : missing);
    for (int query = begin; query < h.queries && first_key_of(h, query) < h.keys; query += SIDE) {
        copy_dscores(tiles.dscores, h, query);
        copy_tile<D, SIDE>(tiles.q, query_strip(h, as<Bits>(h.a.args.q)), query);
        await_tiles();
        dtable.add(gather_entries(tiles.dscores, h, query), tiles.q);
        __syncthreads();
    }
}

/* The block's slot is a slice of the partial sums, which takes every `table_slices`th sequence. */
template <typename T, int D>
static __global__ void __launch_bounds__(ATTENTION_THREADS, GRADIENT_BLOCKS) relative_entries_kernel(Relative a)
{
    HeadPlace h(a);
    BiasedQuerySums<T, D> dtable;
    for (int later = 0; h.slot + later < a.sequences; later += a.table_slices)
        add_sequence(dtable, HeadPlace(a, later));
    Sums<D> sums = dtable.finish(h, TERM_DISTANCE);
    unrolled<2 * D / 8>([&](int i) {
        int line = i % 2, j = i / 2, entry = h.first + warp_row() + lane_g() + 8 * line;
        float *to = a.table_partials + h.at((int64_t)h.slot * a.entries + entry, 8 * j + lane_t());
        if (entry < a.entries)
            *reinterpret_cast<float2 *>(to) = make_float2(sums(line, j, 0), sums(line, j, 1));
    });
}

template <typename T, int D> static void run(const Gpu *gpu, const Relative &a)
{
    relative_launch(gpu, relative_keys_kernel<T, D>, a,
                    {a.sequences, a.args.key_rows.longest, sizeof(RelativeKeysShared<D>)});
    relative_launch(gpu, relative_entries_kernel<T, D>, a, {a.table_slices, a.entries, sizeof(EntriesShared<D>)});
}

void tensor_relative_gradients(Gpu *gpu, const Relative &a)
{
    BY_TYPE_AND_HEAD_SIZE(gpu, run, a);
}
