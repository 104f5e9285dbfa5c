/*
 * 16-bit tiles in shared memory, and a warp's tensor-core GEMMs over them. ptx.cuh has the fragments' layout.
 *
 * A warp owns 16 M rows. With M = 2, each fragment that it loads from shared memory serves two mma instructions.
 */
#pragma once

#include "attention.cuh"

constexpr int MMA_ROWS = 16;

/* An element of either type, where it is only moved. Functions that compute take the type as T. */
using Bits = uint16_t;

/* The padding puts the same columns of eight consecutive rows in different banks. */
template <int D> using TileRow = Bits[D + VECTOR];

/* Divisions of a thread's number are unsigned throughout, since signed ones take more instructions and registers. */
__device__ inline unsigned own_lane()
{
    return threadIdx.x % WARP;
}

/* The g of ptx.cuh: the number of the lane's quad, and the first of its rows in a fragment. */
__device__ inline int lane_g()
{
    return (int)(own_lane() / QUAD);
}

/* The t of ptx.cuh: twice the lane's place in its quad, which is the first of its columns in a fragment. */
__device__ inline int lane_t()
{
    return (int)(threadIdx.x % QUAD * 2);
}

/* The first of the warp's rows in the block's tile. */
template <int M = 1> __device__ inline int warp_row()
{
    return (int)(threadIdx.x / WARP) * M * MMA_ROWS;
}

/* ldmatrix takes a 16 x 16 square as four quarters. These give the lane's row, with the quarters in either order. */
template <int PADDED> __device__ inline const Bits *quarters_down(const Bits (*tile)[PADDED], int row, int col)
{
    return &tile[own_lane() % 16][own_lane() / 16 * 8] + (row * PADDED + col);
}

template <int PADDED> __device__ inline const Bits *quarters_across(const Bits (*tile)[PADDED], int row, int col)
{
    return &tile[own_lane() % 8 + own_lane() / 16 * 8][own_lane() / 8 % 2 * 8] + (row * PADDED + col);
}

/* Calls visit(0) to visit(COUNT - 1), unrolled, so that the number may index an array in registers. */
template <int COUNT, typename Visit> __device__ inline void unrolled(Visit visit)
{
    UNROLL
    for (int i = 0; i < COUNT; i++)
        visit(i);
}

/*
 * A warp's 16 M x COLS sums. A thread has a part of 2 M rows, which are its lines: line i is row g + 8 i. In each line
 * it has a pair of columns in each block of eight: (j, c) is column 8 j + t + c.
 */
template <int COLS, int M = 1> struct Sums {
    static constexpr int BLOCKS = COLS / 8, LINES = 2 * M;
    float at[M * BLOCKS][4]; /* the fragments, row after row */

    __device__ float &operator()(int line, int j, int c)
    {
        return at[line / 2 * BLOCKS + j][line % 2 * 2 + c];
    }

    __device__ float operator()(int line, int j, int c) const
    {
        return at[line / 2 * BLOCKS + j][line % 2 * 2 + c];
    }

    /* Calls visit(line, j, c) for each of the thread's sums. */
    template <typename Visit> __device__ static void for_each(Visit visit)
    {
        unrolled<LINES * BLOCKS * 2>([&](int i) { visit(i / (2 * BLOCKS), i / 2 % BLOCKS, i % 2); });
    }

    __device__ void scale_line(int line, float factor)
    {
        unrolled<2 * BLOCKS>([&](int i) { (*this)(line, i / 2, i % 2) *= factor; });
    }

    __device__ void scale(float factor)
    {
        unrolled<LINES>([&](int line) { scale_line(line, factor); });
    }
};

/* Turns a line of the scores into unnormalised weights. Returns the factor by which earlier weights shrink. */
template <int COLS, int M>
__device__ inline float exponentiate(Sums<COLS, M> &s, int line, Softmax &softmax, float log2_scale)
{
    float highest = s(line, 0, 0);
    UNROLL
    for (int i = 1; i < 2 * s.BLOCKS; i++)
        highest = fmaxf(highest, s(line, i / 2, i % 2));
    float shrink = softmax.raise(highest * log2_scale);
    UNROLL
    for (int i = 0; i < 2 * s.BLOCKS; i++) {
        float &weight = s(line, i / 2, i % 2);
        weight = fast_exp2(weight * log2_scale - softmax.max);
        softmax.sum += weight;
    }
    return shrink;
}

/* The left operand of a GEMM is one of the next three structs. fragment(m, k) is its part at row 16 m and column k. */
struct Fragment {
    uint32_t at[4];
};

/* Rows in shared memory, which every GEMM loads again. */
template <int D> struct SharedRows {
    const TileRow<D> *rows;

    __device__ Fragment fragment(int m, int k) const
    {
        Fragment f;
        load_matrices(f.at, quarters_down(rows, MMA_ROWS * m, k));
        return f;
    }
};

/* Rows that lie in shared memory as columns, from `first` on. */
template <int D> struct SharedColumns {
    const TileRow<D> *rows;
    int first;

    __device__ Fragment fragment(int m, int k) const
    {
        Fragment f;
        load_matrices_transposed(f.at, quarters_across(rows, k, first + MMA_ROWS * m));
        return f;
    }
};

/* Rows that are held in registers. */
template <int COLS, int M> struct HeldRows {
    Fragment at[M][COLS / 16];

    __device__ Fragment fragment(int m, int k) const
    {
        return at[m][k / 16];
    }

    /* The thread's two values in block j of a line, as in Sums. */
    __device__ uint32_t &pair(int line, int j)
    {
        return at[line / 2][j / 2].at[j % 2 * 2 + line % 2];
    }
};

template <int D, int M> __device__ inline HeldRows<D, M> hold_rows(const TileRow<D> *rows)
{
    HeldRows<D, M> held;
    unrolled<M * D / 16>([&](int i) { held.at[i % M][i / M] = SharedRows<D>{rows}.fragment(i % M, i / M * 16); });
    return held;
}

/* Sums, once rounded, already lie in the threads that need them as a left operand. */
template <typename T, int COLS, int M> __device__ inline HeldRows<COLS, M> rounded(const Sums<COLS, M> &s)
{
    HeldRows<COLS, M> held;
    unrolled<2 * M * COLS / 8>([&](int i) {
        int line = i % (2 * M), j = i / (2 * M);
        held.pair(line, j) = pack<T>(s(line, j, 0), s(line, j, 1));
    });
    return held;
}

/* c += a[16 M, DEPTH] b, where load_right(registers, k, n) loads the 16 x 16 part of b at row k and column n. */
template <typename T, int DEPTH, int COLS, int M, typename Left, typename LoadRight>
__device__ inline void add_tile_gemm(Sums<COLS, M> &c, const Left &a, LoadRight load_right)
{
    UNROLL
    for (int k = 0; k < DEPTH; k += 16) {
        Fragment left[M];
        unrolled<M>([&](int m) { left[m] = a.fragment(m, k); });
        UNROLL
        for (int n = 0; n < COLS; n += 16) {
            uint32_t right[4];
            load_right(right, k, n);
            unrolled<M>([&](int m) {
                mma<T>(c.at[m * c.BLOCKS + n / 8], left[m].at, right[0], right[1]);
                mma<T>(c.at[m * c.BLOCKS + n / 8 + 1], left[m].at, right[2], right[3]);
            });
        }
    }
}

/* c += a[16 M, D] b[COLS, D]^T. */
template <typename T, int D, int COLS, int M, typename Left>
__device__ inline void multiply_add_transposed(Sums<COLS, M> &c, const Left &a, const TileRow<D> *b)
{
    add_tile_gemm<T, D>(c, a,
                        [&](uint32_t(&right)[4], int k, int n) { load_matrices(right, quarters_across(b, n, k)); });
}

/* c += a[16 M, DEPTH] b[DEPTH, COLS], where b's columns are those of a tile from `first` on. */
template <typename T, int DEPTH, int COLS, int M, typename Left, int PADDED>
__device__ inline void multiply_add(Sums<COLS, M> &c, const Left &a, const Bits (*b)[PADDED], int first = 0)
{
    add_tile_gemm<T, DEPTH>(c, a, [&](uint32_t(&right)[4], int k, int n) {
        load_matrices_transposed(right, quarters_down(b, k, first + n));
    });
}

/*
 * One dropout word decides two neighbouring keys. Where keys are the rows, PAIRED deals them so that a thread's rows
 * g and g + 8 are such neighbours, which halves the words to draw.
 */
enum RowOrder { IN_ORDER, PAIRED };

/* The row of the sequence, counted from the tile's first, that row i of the tile holds. */
template <RowOrder ORDER> __device__ inline int held_row(unsigned i)
{
    return (int)(ORDER == PAIRED ? i / MMA_ROWS * MMA_ROWS + i % 8 * 2 + i / 8 % 2 : i);
}

/* By the whole block: starts copying ROWS rows from `first` on. Rows past the sequence's end become zeros. */
template <int D, int ROWS, RowOrder ORDER = IN_ORDER>
__device__ inline void copy_tile(TileRow<D> *tile, const Strip<const Bits> &from, int first)
{
    constexpr int PER_ROW = D / VECTOR, ROWS_AT_ONCE = ATTENTION_THREADS / PER_ROW;
    int col = (int)(threadIdx.x % PER_ROW) * VECTOR, row_bytes = from.stride * (int)sizeof(Bits);
    const char *column = reinterpret_cast<const char *>(from.data + col);
    unrolled<ROWS / ROWS_AT_ONCE>([&](int pass) {
        unsigned i = pass * ROWS_AT_ONCE + threadIdx.x / PER_ROW;
        int row = first + held_row<ORDER>(i);
        bool present = row < from.length;
        copy_async(&tile[i][col], column + (int64_t)(present ? row : 0) * row_bytes, present);
    });
}

/* Waits for the tiles that are being copied. The barrier also shows that no warp still reads earlier tiles. */
__device__ inline void await_tiles()
{
    copy_wait();
    __syncthreads();
}

/* Writes the warp's rows to the columns of a tile from `first` on. */
template <int COLS, int M, int PADDED>
__device__ inline void stage_rows(Bits (*tile)[PADDED], HeldRows<COLS, M> rows, int first = 0)
{
    unrolled<2 * M * COLS / 8>([&](int i) {
        int line = i % (2 * M), j = i / (2 * M);
        *reinterpret_cast<uint32_t *>(&tile[lane_g() + 8 * line][first + 8 * j + lane_t()]) = rows.pair(line, j);
    });
}

/* Writes the warp's rows from `first` on. They pass through `staging`, 16 M rows of its own, to leave as vectors. */
template <typename T, RowOrder ORDER = IN_ORDER, int D, int M>
__device__ inline void store_rows(const Strip<Bits> &to, int first, const Sums<D, M> &c, TileRow<D> *staging)
{
    __syncwarp();
    stage_rows(staging, rounded<T>(c));
    __syncwarp();
    constexpr int PER_ROW = D / VECTOR, ROWS_AT_ONCE = WARP / PER_ROW;
    int col = (int)(own_lane() % PER_ROW) * VECTOR;
    UNROLL
    for (int pass = 0; pass < M * MMA_ROWS / ROWS_AT_ONCE; pass++) {
        int i = pass * ROWS_AT_ONCE + (int)(own_lane() / PER_ROW), row = first + held_row<ORDER>(i);
        if (row < to.length)
            store_16_bytes(to.row(row) + col, *reinterpret_cast<const uint4 *>(&staging[i][col]));
    }
}
