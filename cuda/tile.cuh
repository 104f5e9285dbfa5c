/* 16-bit tiles in shared memory, and a warp's tensor-core products over them. ptx.cuh has the fragments' layout. */
#pragma once

#include "attention.cuh"

constexpr int WARP_ROWS = 16;

/* An element of either type, where it is only moved. Functions that compute take the type as T. */
using Bits = uint16_t;

/* The padding puts the same columns of eight consecutive rows in different banks. */
template <int D> using TileRow = Bits[D + VECTOR];

/* A warp's 16 x COLS sums. at[j][r] lies in row g + 8 (r / 2) and column 8 j + t + r % 2. */
template <int COLS> struct Sums {
    static constexpr int BLOCKS = COLS / 8;
    float at[BLOCKS][4];
};

__device__ inline int lane_g()
{
    return (int)threadIdx.x % WARP / QUAD;
}

__device__ inline int lane_t()
{
    return (int)threadIdx.x % QUAD * 2;
}

/* The first of the warp's rows in the block's tile. */
__device__ inline int warp_row()
{
    return (int)threadIdx.x / WARP * WARP_ROWS;
}

/*
 * One dropout word decides two neighbouring keys. Where keys are the rows, PAIRED deals them so that a thread's rows
 * g and g + 8 are such neighbours, which halves the words to draw.
 */
enum RowOrder { IN_ORDER, PAIRED };

/* The row of the sequence, counted from the tile's first, that row i of the tile holds. */
template <RowOrder ORDER> __device__ inline int held_row(int i)
{
    return ORDER == PAIRED ? i / WARP_ROWS * WARP_ROWS + i % 8 * 2 + i / 8 % 2 : i;
}

/* By the whole block: starts copying the rows from `first` on. Rows past the sequence's end become zeros. */
template <int D, RowOrder ORDER = IN_ORDER, int ROWS>
__device__ inline void copy_tile(TileRow<D> (&tile)[ROWS], const Strip<const Bits> &from, int first)
{
    constexpr int PER_ROW = D / VECTOR, ROWS_AT_ONCE = ATTENTION_THREADS / PER_ROW;
    int col = (int)threadIdx.x % PER_ROW * VECTOR;
    UNROLL
    for (int pass = 0; pass < ROWS / ROWS_AT_ONCE; pass++) {
        int i = pass * ROWS_AT_ONCE + (int)threadIdx.x / PER_ROW, row = first + held_row<ORDER>(i);
        bool present = row < from.length;
        copy_async(&tile[i][col], from.row(present ? row : 0) + col, present);
    }
}

/* c + a[16, D] b[ROWS, D]^T. */
template <typename T, int D, int ROWS>
__device__ inline Sums<ROWS> multiply_transposed(const TileRow<D> *a, const TileRow<D> (&b)[ROWS], Sums<ROWS> c = {})
{
    int lane = (int)threadIdx.x % WARP;
    UNROLL
    for (int k = 0; k < D; k += 16) {
        uint32_t left[4], right[4];
        load_matrices(left, &a[lane % 16][k + lane / 16 * 8]);
        UNROLL
        for (int n = 0; n < ROWS; n += 16) {
            load_matrices(right, &b[n + lane % 8 + lane / 16 * 8][k + lane / 8 % 2 * 8]);
            mma<T>(c.at[n / 8], left, right[0], right[1]);
            mma<T>(c.at[n / 8 + 1], left, right[2], right[3]);
        }
    }
    return c;
}

/* c += a[16, ROWS] b[ROWS, D]. Two blocks of sums, rounded, are just the fragment that `a` needs. */
template <typename T, int D, int ROWS>
__device__ inline void multiply_add(Sums<D> &c, const Sums<ROWS> &a, const TileRow<D> (&b)[ROWS])
{
    int lane = (int)threadIdx.x % WARP;
    UNROLL
    for (int k = 0; k < ROWS; k += 16) {
        const float(&low)[4] = a.at[k / 8], (&high)[4] = a.at[k / 8 + 1];
        uint32_t left[4] = {pack<T>(low[0], low[1]), pack<T>(low[2], low[3]), pack<T>(high[0], high[1]),
                            pack<T>(high[2], high[3])};
        UNROLL
        for (int n = 0; n < D; n += 16) {
            uint32_t right[4];
            load_matrices_transposed(right, &b[k + lane % 16][n + lane / 16 * 8]);
            mma<T>(c.at[n / 8], left, right[0], right[1]);
            mma<T>(c.at[n / 8 + 1], left, right[2], right[3]);
        }
    }
}

/* Multiplies the thread's rows g and g + 8. */
template <int COLS> __device__ inline void scale_rows(Sums<COLS> &c, float upper, float lower)
{
    UNROLL
    for (int j = 0; j < c.BLOCKS; j++) {
        UNROLL
        for (int r = 0; r < 4; r++)
            c.at[j][r] *= r < 2 ? upper : lower;
    }
}

/* Writes the warp's rows from `first` on. They pass through `staging`, 16 rows of its own, to leave as vectors. */
template <typename T, int D, RowOrder ORDER = IN_ORDER>
__device__ inline void store_rows(const Strip<Bits> &to, int first, const Sums<D> &c, TileRow<D> *staging)
{
    __syncwarp();
    UNROLL
    for (int j = 0; j < c.BLOCKS; j++) {
        *reinterpret_cast<uint32_t *>(&staging[lane_g()][8 * j + lane_t()]) = pack<T>(c.at[j][0], c.at[j][1]);
        *reinterpret_cast<uint32_t *>(&staging[lane_g() + 8][8 * j + lane_t()]) = pack<T>(c.at[j][2], c.at[j][3]);
    }
    __syncwarp();
    constexpr int PER_ROW = D / VECTOR, ROWS_AT_ONCE = WARP / PER_ROW;
    int lane = (int)threadIdx.x % WARP, col = lane % PER_ROW * VECTOR;
    UNROLL
    for (int pass = 0; pass < WARP_ROWS / ROWS_AT_ONCE; pass++) {
        int i = pass * ROWS_AT_ONCE + lane / PER_ROW, row = first + held_row<ORDER>(i);
        if (row < to.length)
            store_16_bytes(to.row(row) + col, *reinterpret_cast<const uint4 *>(&staging[i][col]));
    }
}
