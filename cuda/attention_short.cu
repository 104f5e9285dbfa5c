/*
 * Attention's backward pass for short sequences, in one kernel and five GEMMs. A block owns a whole head of a sequence,
 * so it reads every input once, and needs no atomics. Each warp first owns 32 keys, and leaves the gradients of their
 * scores in shared memory. It then owns 32 queries, and multiplies those gradients with the keys.
 */
#include "attention_backward.cuh"

constexpr int D = 64, M = Tiling<D>::M, LENGTH = Tiling<D>::BLOCK_ROWS, WARP_ROWS = Tiling<D>::WARP_ROWS;
constexpr int GROUPS = LENGTH / WARP_ROWS;

/* 32 queries. The memory holds one thing after another, so that two blocks fit into any multiprocessor of 160 kB. */
struct QueryGroup {
    TileRow<D> rows[2 * WARP_ROWS];

    /* First it holds the queries and their dy. At last, the gradient of the queries takes the place of the first. */
    __device__ TileRow<D> *q()
    {
        return rows;
    }

    __device__ TileRow<D> *dy()
    {
        return rows + WARP_ROWS;
    }

    /* In between, it holds the gradients of the scores, [keys, queries], as two halves side by side. */
    __device__ TileRow<D> *dscore_rows(int key)
    {
        return rows + key % (2 * WARP_ROWS);
    }

    __device__ static int dscore_column(int key)
    {
        return key / (2 * WARP_ROWS) * WARP_ROWS;
    }
};

struct ShortShared {
    TileRow<D> k[LENGTH], v[LENGTH];
    QueryGroup groups[GROUPS];
    QueryFacts facts[LENGTH];
    MaskTile masks[GROUPS][GROUPS];
};

template <typename T, Variant VARIANT>
__device__ static void load_head(ShortShared &tiles, const Attention &a, const Place &p)
{
    copy_tile<D, LENGTH, PAIRED>(tiles.k, input<Bits>(a, p, KEYS), 0);
    copy_tile<D, LENGTH, PAIRED>(tiles.v, input<Bits>(a, p, VALUES), 0);
    unrolled<GROUPS>([&](int i) {
        copy_tile<D, WARP_ROWS>(tiles.groups[i].q(), input<Bits>(a, p, QUERIES), i * WARP_ROWS);
        copy_tile<D, WARP_ROWS>(tiles.groups[i].dy(), strip(as<Bits>(a.args.dy), a, p), i * WARP_ROWS);
    });
    if (VARIANT == STORED_MASK)
        MaskCopier<KEYS, GROUPS, GROUPS>(a, p).copy_next(tiles.masks, a);
    int query = warp_row<M>() + lane_g();
    QueryFacts facts[2 * M];
    unrolled<2 * M>([&](int line) { facts[line] = find_facts<T, D>(a, p, query + 8 * line); });
    if (lane_t() == 0)
        unrolled<2 * M>([&](int line) { tiles.facts[query + 8 * line] = facts[line]; });
    await_tiles();
}

template <typename T, Variant VARIANT>
static __global__ void __launch_bounds__(ATTENTION_THREADS, RESIDENT_BLOCKS) short_backward_kernel(Attention a)
{
    auto &tiles = shared<ShortShared>();
    Place p = own_place(a, LENGTH, false);
    load_head<T, VARIANT>(tiles, a, p);

    int first = warp_row<M>(), warp = first / WARP_ROWS;
    bool has_rows = first < p.keys;
    KeyGradients<T, D, VARIANT> own = {tiles.k + first, tiles.v + first, first};
    for (int query = 0; query < p.queries; query += WARP_ROWS) {
        QueryGroup &group = tiles.groups[query / WARP_ROWS];
        HeldRows<SCORE_COLS, M> dscores = {};
        if (has_rows) {
            KeyMask mask = VARIANT == STORED_MASK ? KeyMask::read(tiles.masks[query / WARP_ROWS][warp]) : KeyMask{};
            dscores = own.add(a, p, {group.q(), group.dy(), tiles.facts + query, query}, mask);
        }
        __syncthreads(); /* no warp still reads the group's queries */
        stage_rows(group.dscore_rows(first), dscores, group.dscore_column(first));
    }
    own.store_dv(a, p);
    __syncthreads(); /* all the scores' gradients are there */

    QueryGroup &group = tiles.groups[warp];
    Sums<D, M> dq = {};
    for (int key = 0; has_rows && key < p.keys; key += WARP_ROWS)
        multiply_add<T, WARP_ROWS>(dq, SharedColumns<D>{group.dscore_rows(key), group.dscore_column(key)},
                                   tiles.k + key);
    dq.scale(a.gradient_scale);
    store_rows<T>(gradient_of<Bits>(a, p, QUERIES), first, dq, group.q());
    __syncthreads(); /* no warp still reads the keys */
    own.store_dk(a, p);
    __syncthreads(); /* all three gradients are there */
    save_column_sums<T, D>(a, p, QUERIES, [&](int row) { return tiles.groups[row / WARP_ROWS].q(); });
    save_column_sums<T, D>(a, p, KEYS, [&](int row) { return tiles.k + row; });
    save_column_sums<T, D>(a, p, VALUES, [&](int row) { return tiles.v + row; });
}

bool short_attention_takes(const Gpu *gpu, const Attention &a)
{
    return a.args.head_size == D && a.args.rows.longest <= LENGTH && variant_of(gpu, a, true) != GENERAL;
}

template <typename T> static void run(const Gpu *gpu, const Attention &a)
{
    auto *kernel = variant_of(gpu, a, true) == STORED_MASK ? short_backward_kernel<T, STORED_MASK>
                                                           : short_backward_kernel<T, NO_DROPOUT>;
    attention_launch(gpu, kernel, sizeof(ShortShared), LENGTH, KEYS, a);
}

void short_attention_backward(const Gpu *gpu, const Attention &a)
{
    (gpu->base.precision == PRECISION_BF16 ? run<bf16> : run<fp16>)(gpu, a);
}
