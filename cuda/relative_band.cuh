/*
 * Relative attention's distance terms on tensor cores.
 *
 * Each query reads the table from a different entry on. So a warp multiplies its 16 queries with the whole band of
 * entries that they need for a step's 64 keys, and then shifts each row of the product into place, through shared
 * memory. This is the "relative shift" of Transformer-XL. The backward pass shifts the scores' gradients the other way.
 *
 * A warp's rows are chosen so that each starts two entries before the one above it. Every shift is then even, and the
 * pairs of columns that a thread holds stay together. Pooled queries lie two entries apart anyway. Without pooling, two
 * warps share 32 queries: one takes the even ones, and the other the odd ones.
 */
#pragma once

#include "relative_tensor.cuh"

constexpr int BAND = SIDE + 2 * MMA_ROWS;
constexpr uint32_t SECOND_OF_PAIR = 0xffff0000U;

/* The queries of a warp. */
struct WarpQueries {
    int first, gap;

    __device__ explicit WarpQueries(const HeadPlace &h) : gap(h.a.args.pools ? 1 : 2)
    {
        int warp = (int)(threadIdx.x / WARP);
        first = h.first + (h.a.args.pools ? warp * MMA_ROWS : warp / 2 * 2 * MMA_ROWS + warp % 2);
    }

    __device__ int of_line(int line) const
    {
        return first + gap * (lane_g() + 8 * line);
    }

    __device__ int last() const
    {
        return first + gap * (MMA_ROWS - 1);
    }

    /* Returns the warp's rows of a strip that has a row for each query. */
    template <typename E> __device__ Strip<E> within(const Strip<E> &all) const
    {
        return {all.row(first), gap * all.stride, gap == 1 ? all.length - first : (all.length - first + 1) / 2};
    }
};

/* By THREADS adjacent threads: starts copying ROWS rows from `first` on. Rows before or after the strip become zeros.
 */
template <int D, int ROWS, int THREADS>
__device__ inline void copy_rows(TileRow<D> *tile, const Strip<const Bits> &from, int first)
{
    constexpr int PER_ROW = D / VECTOR, ROWS_AT_ONCE = THREADS / PER_ROW;
    int own = (int)(threadIdx.x % THREADS / PER_ROW), col = (int)(threadIdx.x % PER_ROW) * VECTOR;
    unrolled<ROWS / ROWS_AT_ONCE>([&](int pass) {
        int i = pass * ROWS_AT_ONCE + own;
        bool present = (unsigned)(first + i) < (unsigned)from.length;
        copy_async(&tile[i][col], from.row(present ? first + i : 0) + col, present);
    });
}

/*
 * The entries of the table that a block needs, in shared memory. They count from the one for key 0 and the tile's last
 * query, which lies before the table's start if that query is far past the sequence's end. The bands of a step's four
 * warps lie within LIVE entries, and the entries that the next step adds arrive in the rest of the ring.
 */
template <int D> struct TableRing {
    static constexpr int LIVE = 3 * SIDE, ROWS = LIVE + SIDE;
    TileRow<D> rows[ROWS];

    __device__ static int origin(const HeadPlace &h)
    {
        return h.first_entry(h.first + SIDE - 1);
    }

    /* Where the warp's band starts, for the keys from `first_key` on. */
    __device__ static int band_start(const HeadPlace &h, const WarpQueries &w, int first_key)
    {
        return h.first_entry(w.last()) - origin(h) + first_key;
    }

    /* By the whole block: starts copying SIDE entries from `first` on. */
    __device__ void copy(const HeadPlace &h, int first)
    {
        Strip<const Bits> table = {as<Bits>(h.a.table) + h.at(0, 0), h.a.cols, h.a.entries};
        copy_rows<D, SIDE, ATTENTION_THREADS>(&rows[(unsigned)first % ROWS], table, origin(h) + first);
    }

    /* Returns queries[16, D] band[BAND, D]^T. */
    template <typename T> __device__ Sums<BAND> multiply_transposed(const HeldRows<D, 1> &queries, int start) const
    {
        unsigned lane = threadIdx.x % WARP;
        Sums<BAND> c = {};
        add_tile_gemm<T, D>(c, queries, [&](uint32_t(&right)[4], int k, int n) {
            load_matrices(right, &rows[(start + n + lane % 8 + lane / 16 * 8) % ROWS][k + lane / 8 % 2 * 8]);
        });
        return c;
    }

    /* c += left[16, BAND] band[BAND, D]. */
    template <typename T> __device__ void multiply_add(Sums<D> &c, const HeldRows<BAND, 1> &left, int start) const
    {
        unsigned lane = threadIdx.x % WARP;
        add_tile_gemm<T, BAND>(c, left, [&](uint32_t(&right)[4], int k, int n) {
            load_matrices_transposed(right, &rows[(start + k + lane % 16) % ROWS][n + lane / 16 * 8]);
        });
    }
};

/* A warp's own shared memory, through which it rearranges values. */
union alignas(16) Staging {
    float terms[MMA_ROWS][SIDE + 6]; /* with this padding, the shifted stores have no bank conflicts */
    TileRow<SIDE> scores[MMA_ROWS];

    /* The same memory as a tile of a head's rows. */
    template <int D> __device__ TileRow<D> *tile()
    {
        static_assert(D <= SIDE);
        return reinterpret_cast<TileRow<D> *>(scores);
    }
};

/* Calls visit(line, j, row, key) for each of the thread's pairs in the band that stands for two of the step's keys. */
template <typename Visit> __device__ inline void for_each_band_pair(Visit visit)
{
    unrolled<2 * BAND / 8>([&](int i) {
        int line = i % 2, j = i / 2, row = lane_g() + 8 * line, key = 8 * j + lane_t() - 2 * (MMA_ROWS - 1 - row);
        if (key >= 0 && key < SIDE)
            visit(line, j, row, key);
    });
}

/* Picks each query's terms for the step's keys out of the band. */
__device__ inline Sums<SIDE> shift_to_keys(const Sums<BAND> &band, Staging &staging)
{
    __syncwarp();
    for_each_band_pair([&](int line, int j, int row, int key) {
        *reinterpret_cast<float2 *>(&staging.terms[row][key]) = make_float2(band(line, j, 0), band(line, j, 1));
    });
    __syncwarp();
    Sums<SIDE> terms;
    unrolled<2 * SIDE / 8>([&](int i) {
        int line = i % 2, j = i / 2;
        float2 pair = *reinterpret_cast<const float2 *>(&staging.terms[lane_g() + 8 * line][8 * j + lane_t()]);
        terms(line, j, 0) = pair.x;
        terms(line, j, 1) = pair.y;
    });
    return terms;
}

/* The way back: places the gradients of the scores, which lie in `staging`, in a band of zeros. Key 0 has no term. */
__device__ inline HeldRows<BAND, 1> shift_to_band(const Staging &staging, int first_key)
{
    HeldRows<BAND, 1> band = {};
    for_each_band_pair([&](int line, int j, int row, int key) {
        uint32_t pair = *reinterpret_cast<const uint32_t *>(&staging.scores[row][key]);
        band.pair(line, j) = key == 0 && first_key == 0 ? pair & SECOND_OF_PAIR : pair;
    });
    return band;
}
