#include "sweep.cuh"

/*
 * Several waves of blocks, so that losing a few multiprocessors to NCCL costs little. More would only add slices of
 * partial sums to fold.
 */
constexpr int SWEEP_BLOCKS_PER_MULTIPROCESSOR = 24;
constexpr int FOLD_WARPS = 16, FOLD_THREADS = FOLD_WARPS * WARP;
constexpr int FOLD_LOADS_IN_FLIGHT = 12; /* of a thread */

static int64_t max_blocks(const Gpu *gpu)
{
    return (int64_t)gpu->multiprocessors * SWEEP_BLOCKS_PER_MULTIPROCESSOR;
}

int64_t sweep_slices(const Gpu *gpu, int64_t rows, int64_t cols)
{
    int64_t min_rows = int64_t{2} * SWEEP_WARPS * SWEEP_ROWS_IN_FLIGHT;
    return min64(ceil_div(rows, min_rows), max64(1, max_blocks(gpu) / ceil_div(cols, SWEEP_COLS)));
}

int64_t sweep_scratch_bytes(const Gpu *gpu, int64_t cols)
{
    return max64(max_blocks(gpu) * SWEEP_COLS, cols) * (int64_t)sizeof(float);
}

using FoldSums = float[FOLD_WARPS][WARP];

/* Adds up every `step`th slice of a column from `first` on, in order. The loads of a batch precede its additions. */
__device__ static float sum_slices(const float *column, const Fold &f, int64_t first, int64_t step)
{
    float sum = 0;
    for (int64_t slice = first; slice < f.slices; slice += FOLD_LOADS_IN_FLIGHT * step) {
        float batch[FOLD_LOADS_IN_FLIGHT];
        UNROLL
        for (int i = 0; i < FOLD_LOADS_IN_FLIGHT; i++)
            batch[i] = slice + i * step < f.slices ? column[(slice + i * step) * f.cols] : 0;
        UNROLL
        for (float partial : batch)
            sum += partial;
    }
    return sum;
}

/* A lane takes a column, and the warps share the slices. */
static __global__ void __launch_bounds__(FOLD_THREADS) fold_kernel(Fold f)
{
    FoldSums &of_warp = shared<FoldSums>();
    unsigned lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, warps = blockDim.x / WARP;
    int64_t col = (int64_t)blockIdx.x * WARP + lane;
    float *grad = blockIdx.y == 0 ? f.grads[0] : blockIdx.y == 1 ? f.grads[1] : f.grads[2];
    bool active = grad && col < f.cols;

    float sum = active ? sum_slices(f.partials + blockIdx.y * f.slices * f.cols + col, f, warp, warps) : 0;
    of_warp[warp][lane] = sum;
    __syncthreads();
    if (warp != 0 || !active)
        return;
    for (unsigned other = 1; other < warps; other++)
        sum += of_warp[other][lane];
    grad[col] += sum;
}

void fold(const Gpu *gpu, const Fold &f)
{
    int warps = (int)min64(FOLD_WARPS, ceil_div(f.slices, int64_t{2} * FOLD_LOADS_IN_FLIGHT));
    if (warps > 0)
        launch(gpu, fold_kernel, {ceil_div(f.cols, WARP), warps * WARP, sizeof(FoldSums), f.count}, f);
}

template <typename T> struct SumColumns {
    const T *dy;

    __device__ Packed<T> read(Cell c) const
    {
        return fetch(dy + c.index);
    }

    __device__ Vector write(Cell, const Packed<T> &row, Vector) const
    {
        return unpack(row);
    }
};

template <typename T> static void sum_columns(const Gpu *gpu, const void *dy, const Sweep &s)
{
    sweep(gpu, SumColumns<T>{as<T>(dy)}, s);
}

void add_column_sums(Gpu *gpu, float *sums, const void *dy, int64_t rows, int64_t cols)
{
    BY_PRECISION(&gpu->base, sum_columns, dy, Sweep{rows, cols, nullptr, sums});
}
