/*
 * The common loop of the elementwise ops. A thread keeps its eight columns and walks down the rows, so it loads a bias
 * once and sums that bias's gradient in registers. An op is a struct with two methods:
 *
 * Input read(Cell) const, which starts the loads
 * void write(Cell, const Input &, Vector bias) const, which computes and stores
 *
 * In an op that computes the bias's gradient, write() returns the Vector to add to that gradient. Reading is separate
 * from writing so that the loads of several rows are in flight together.
 */
#pragma once

#include "vector.cuh"

#include <type_traits>

constexpr int SWEEP_WARPS = 8, SWEEP_THREADS = SWEEP_WARPS * WARP;
constexpr int SWEEP_COLS = WARP * VECTOR; /* of a block */
constexpr int SWEEP_ROWS_IN_FLIGHT = 2;   /* of a warp */

/* Where a vector starts. */
struct Cell {
    int64_t row, col;
    int64_t index; /* row * cols + col */
};

struct Sweep {
    int64_t rows, cols;
    const float *bias; /* optional */
    float *bias_grad;  /* optional; added to */
};

/* grads[i][c] += the sum over s of partials[i][s][c], for each gradient that is not NULL. */
struct Fold {
    const float *partials;
    int64_t slices, cols;
    int count;
    float *grads[3];
};

void fold(const Gpu *gpu, const Fold &f);

/* sums[cols] += the column sums of dy[rows, cols], which is the gradient of a bias. */
void add_column_sums(Gpu *gpu, float *sums, const void *dy, int64_t rows, int64_t cols);

/* How many blocks share each stripe of columns. */
int64_t sweep_slices(const Gpu *gpu, int64_t rows, int64_t cols);
int64_t sweep_scratch_bytes(const Gpu *gpu, int64_t cols);

/* Padded so that neither side of the transposition has a bank conflict. */
using SweepSums = float[SWEEP_WARPS][VECTOR][WARP + WARP / VECTOR];

__device__ inline void sweep_save_sums(float *slice, int64_t cols, const Vector &sums)
{
    SweepSums &of_warp = shared<SweepSums>();
    UNROLL
    for (int i = 0; i < VECTOR; i++)
        of_warp[threadIdx.x / WARP][i][threadIdx.x % WARP] = sums[i];
    __syncthreads();
    float sum = 0;
    for (const auto &warp : of_warp)
        sum += warp[threadIdx.x % VECTOR][threadIdx.x / VECTOR];
    int64_t col = (int64_t)blockIdx.x * SWEEP_COLS + threadIdx.x;
    if (col < cols)
        slice[col] = sum;
}

template <typename Op, typename Input>
__device__ inline void sweep_write(const Op &op, Cell c, const Input &input, const Vector &bias, Vector &sums)
{
    if constexpr (std::is_void_v<decltype(op.write(c, input, bias))>)
        op.write(c, input, bias);
    else
        sums = sums + op.write(c, input, bias);
}

template <typename Op> __device__ inline Vector sweep_column(const Op &op, const Sweep &s, int64_t col)
{
    using Input = decltype(op.read(Cell{}));
    /* Two rows of more than two vectors in fp32 would spill registers. */
    constexpr int N = sizeof(Input) > 2 * sizeof(Vector) ? 1 : SWEEP_ROWS_IN_FLIGHT;
    Vector bias = load_optional(s.bias, col), sums = {};
    int64_t first = ((int64_t)blockIdx.y * SWEEP_WARPS + threadIdx.x / WARP) * N;
    for (int64_t row = first; row < s.rows; row += (int64_t)gridDim.y * SWEEP_WARPS * N) {
        Input inputs[N] = {};
        UNROLL
        for (int i = 0; i < N; i++)
            if (row + i < s.rows)
                inputs[i] = op.read({row + i, col, (row + i) * s.cols + col});
        UNROLL
        for (int i = 0; i < N; i++)
            if (row + i < s.rows)
                sweep_write(op, {row + i, col, (row + i) * s.cols + col}, inputs[i], bias, sums);
    }
    return sums;
}

template <typename Op>
static __global__ void __launch_bounds__(SWEEP_THREADS, 3) sweep_kernel(Op op, Sweep s, float *partials)
{
    int64_t col = (int64_t)blockIdx.x * SWEEP_COLS + (int64_t)threadIdx.x % WARP * VECTOR;
    Vector sums = col < s.cols ? sweep_column(op, s, col) : Vector{};
    if (partials)
        sweep_save_sums(partials + blockIdx.y * s.cols, s.cols, sums);
}

template <typename Op> static void sweep(const Gpu *gpu, const Op &op, const Sweep &s)
{
    int64_t slices = sweep_slices(gpu, s.rows, s.cols);
    float *partials = s.bias_grad ? scratch_as<float>(gpu, slices * s.cols) : nullptr;
    Grid grid = {ceil_div(s.cols, SWEEP_COLS), SWEEP_THREADS, partials ? sizeof(SweepSums) : 0, slices};
    launch(gpu, sweep_kernel<Op>, grid, op, s, partials);
    if (partials)
        fold(gpu, {partials, slices, s.cols, 1, {s.bias_grad}});
}
