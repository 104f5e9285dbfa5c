/* Which attention runs in Hopper's own kernels, and how those are launched. */
#include "attention_tensor.cuh"
#include "hopper_pipeline.cuh"
#include "libraries.cuh"

bool hopper_attention_takes(const Gpu *gpu, const attention_args &args)
{
    bool can_drop = !args.window && args.dropout_mask && args.rows.longest <= gpu->base.max_mask_length;
    return gpu->has_hopper_code && has_mma(gpu) && args.head_size == SIDE && !args.global.q &&
           (args.dropout.threshold == 0 || can_drop);
}

/*
 * Describes a matrix to TMA so that rows past the end of any sequence read as zeros, in the way of Triton's ragged
 * tensors. TMA checks only the bounds of each dimension, so the rows get three: (y, z, ROW_SHIFT) is row
 * y + z - ROW_SHIFT. With z at a sequence's end, its last row has the last valid y. The last stride subtracts by
 * overflowing the address. A base before the matrix would be simpler, but TMA may fault if nothing is mapped there.
 */
static CUtensorMap map_sequences(const void *matrix, int64_t rows, int64_t cols)
{
    CUtensorMap map = {};
    if (!matrix)
        return map;
    constexpr cuuint64_t OVERFLOWS = cuuint64_t{1} << 35, ANY_ROW = 0x7fff0000;
    static_assert(OVERFLOWS * ROW_SHIFT == 0);
    cuuint64_t row_bytes = cols * sizeof(Bits), strides[] = {row_bytes, row_bytes, OVERFLOWS - row_bytes};
    cuuint64_t sizes[] = {(cuuint64_t)cols, ROW_SHIFT, ANY_ROW, ANY_ROW};
    cuuint32_t box[] = {SIDE, SIDE, 1, 1}, steps[] = {1, 1, 1, 1};
    require(rows < ROW_SHIFT);
    CUresult status =
        nvidia.cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 4, const_cast<void *>(matrix), sizes,
                                      strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                                      CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    if (status != CUDA_SUCCESS)
        fatal("CUDA: cuTensorMapEncodeTiled gave error %d for %lld rows of %lld columns", (int)status, (long long)rows,
              (long long)cols);
    return map;
}

void hopper_launch(const Gpu *gpu, void (*kernel)(HopperAttention), size_t shared_bytes, const Attention &a)
{
    const attention_args &args = a.args;
    if (args.rows.count == 0)
        return;
    int64_t rows = args.rows.count, width = (int64_t)args.heads * SIDE;
    HopperAttention h = {map_sequences(args.qkv, rows, PARTS * width), map_sequences(args.y, rows, width),
                         map_sequences(args.dy, rows, width), a, gpu->tickets};
    h.a.tiles = (int)ceil_div(args.rows.longest, BLOCK_ROWS);
    int64_t blocks = min64(args.rows.sequences * args.heads * h.a.tiles, gpu->multiprocessors);
    launch(gpu, kernel, {blocks, HOPPER_THREADS, shared_bytes}, h);
}
