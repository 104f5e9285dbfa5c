/*
 * Tiles of 64 x 64 elements in shared memory, and a warpgroup's asynchronous GEMMs over them. A warpgroup is four
 * warps, each of which owns 16 of the 64 rows.
 */
#pragma once

#include "hopper_ptx.cuh"
#include "tile.cuh"

constexpr int SIDE = 64, WARPGROUP = 4 * WARP;

/*
 * TMA and wgmma share this layout, which they call the 128-byte swizzle: a row's 16-byte pieces are permuted by the
 * row's number, so that a column of eight rows lies in different banks.
 */
struct alignas(1024) Tile {
    Bits rows[SIDE][SIDE];

    __device__ Bits *at(unsigned row, unsigned col)
    {
        return &rows[row][col ^ row % 8 * VECTOR];
    }
};

/* A warp's 16 rows of a tile, as the result of a GEMM and as its left operand. */
using TileSums = Sums<SIDE>;
using TileRows = HeldRows<SIDE, 1>;

/* The first of the warp's rows in its warpgroup's tile. */
__device__ inline int group_row()
{
    return (int)(threadIdx.x % WARPGROUP / WARP) * MMA_ROWS;
}

__device__ inline TileRows load_rows(Tile &tile)
{
    TileRows held;
    unrolled<SIDE / 16>([&](int k) {
        load_matrices(held.at[0][k].at, tile.at(group_row() + own_lane() % 16, 16 * k + own_lane() / 16 * 8));
    });
    return held;
}

/* The warp's rows of the tile's transpose. */
__device__ inline TileRows load_columns(Tile &tile)
{
    TileRows held;
    unrolled<SIDE / 16>([&](int k) {
        unsigned row = 16 * k + own_lane() % 8 + own_lane() / 16 * 8;
        load_matrices_transposed(held.at[0][k].at, tile.at(row, group_row() + own_lane() / 8 % 2 * 8));
    });
    return held;
}

__device__ inline void stage_rows(Tile &tile, TileRows rows)
{
    unrolled<2 * TileSums::BLOCKS>([&](int i) {
        int line = i % 2, j = i / 2;
        *reinterpret_cast<uint32_t *>(tile.at(group_row() + lane_g() + 8 * line, 8 * j + lane_t())) =
            rows.pair(line, j);
    });
}

/* Writes the warp's rows of a tile, whose first row is row `first` of the strip. */
__device__ inline void store_rows(const Strip<Bits> &to, int first, Tile &tile)
{
    constexpr int PER_ROW = SIDE / VECTOR, ROWS_AT_ONCE = WARP / PER_ROW;
    int col = (int)(own_lane() % PER_ROW) * VECTOR;
    unrolled<MMA_ROWS / ROWS_AT_ONCE>([&](int pass) {
        int row = group_row() + pass * ROWS_AT_ONCE + (int)(own_lane() / PER_ROW);
        if (first + row < to.length)
            store_16_bytes(to.row(first + row) + col, *reinterpret_cast<const uint4 *>(tile.at(row, col)));
    });
}

__device__ inline void pin(TileSums &c)
{
    c.for_each([&](int line, int j, int col) { pin(c(line, j, col)); });
}

template <typename T, bool ROWS_ARE_K>
__device__ inline void start_gemm(TileSums &c, TileRows &a, const Tile &b, bool adds)
{
    constexpr int BYTES_PER_K = (ROWS_ARE_K ? SIDE : 1) * sizeof(Bits);
    uint32_t descriptor = shared_address(&b) / 16;
    unrolled<SIDE / 4>([&](int i) { pin(a.at[0][i / 4].at[i % 4]); });
    wgmma_fence();
    unrolled<SIDE / 16>(
        [&](int k) { wgmma<T, ROWS_ARE_K>(c.at, a.at[0][k].at, descriptor + k * BYTES_PER_K, adds || k > 0); });
    wgmma_commit();
}

/* Each of the next two starts one GEMM. Its operands must stay as they are until finish_gemms() has covered it. */

/* c = a b^T */
template <typename T> __device__ inline void start_scores(TileSums &c, TileRows &a, const Tile &b)
{
    start_gemm<T, false>(c, a, b, false);
}

/* c += a b */
template <typename T> __device__ inline void start_adding(TileSums &c, TileRows &a, const Tile &b)
{
    start_gemm<T, true>(c, a, b, true);
}

/* Waits for all GEMMs but the latest PENDING ones, and makes those results readable. */
template <int PENDING, typename... Results> __device__ inline void finish_gemms(Results &...results)
{
    wgmma_wait<PENDING>();
    (pin(results), ...);
}
