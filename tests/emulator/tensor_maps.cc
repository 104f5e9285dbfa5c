/* TMA: the driver's tensor maps, and the copy of a box. It knows tensors of 16-bit elements in four dimensions. */
#include "internal.hpp"
#include "sanitizers.hpp"

namespace emulator
{

constexpr int RANK = 4;

struct TensorMap {
    const char *base;
    uint64_t sizes[RANK], strides[RANK - 1];
    uint32_t box_rows;
};

static_assert(sizeof(TensorMap) <= sizeof(CUtensorMap));

/* The target holds nothing of use from now until the barrier's phase ends. */
void copy_box(void *to, const CUtensorMap &encoded, int4 corner, PhaseBarrier &barrier)
{
    require_hopper("cp.async.bulk.tensor");
    TensorMap map = {};
    memcpy(&map, &encoded, sizeof map);
    size_t bytes = map.box_rows * SWIZZLED_ROW_BYTES;
    if (bytes == 0 || !is_shared_memory(to, bytes) || shared_address(to) % (8 * SWIZZLED_ROW_BYTES) != 0)
        refuse("a swizzled box needs a tensor map, and shared memory at a multiple of 1,024 bytes");
    if (corner.x % 8 != 0 || corner.x < 0 || corner.x + SWIZZLED_ROW_BYTES / 2 > map.sizes[0])
        refuse("it copies only boxes whose columns start at 16 aligned bytes and lie within the tensor");
    check_device_memory(map.base, 16, "the base of a tensor map");
    TELL(tsan_write, to, bytes);
    memset(to, POISON, bytes);
    std::vector<const char *> rows(map.box_rows); /* NULL outside the tensor */
    for (uint32_t i = 0; i < map.box_rows; i++) {
        uint64_t y = (uint64_t)corner.y + i, z = corner.z, w = corner.w;
        if (y >= map.sizes[1] || z >= map.sizes[2] || w >= map.sizes[3])
            continue;
        rows[i] = map.base + (2L * corner.x + y * map.strides[0] + z * map.strides[1] + w * map.strides[2]);
        check_device_memory(rows[i], SWIZZLED_ROW_BYTES, "cp.async.bulk.tensor");
        TELL(tsan_read, rows[i], SWIZZLED_ROW_BYTES);
    }
    barrier_add_copy(barrier, (int64_t)bytes, [start = shared_address(to), rows] {
        for (size_t i = 0; i < rows.size(); i++)
            for (size_t byte = 0; byte < SWIZZLED_ROW_BYTES; byte += 16)
                deliver({swizzled(start + i * SWIZZLED_ROW_BYTES + byte), rows[i] ? rows[i] + byte : nullptr, 16});
    });
}

} // namespace emulator

using namespace emulator;

CUresult cuTensorMapEncodeTiled(CUtensorMap *encoded, CUtensorMapDataType type, cuuint32_t rank, void *base,
                                const cuuint64_t *sizes, const cuuint64_t *strides, const cuuint32_t *box,
                                const cuuint32_t *steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion, CUtensorMapFloatOOBfill fill)
{
    if (type != CU_TENSOR_MAP_DATA_TYPE_UINT16 || rank != RANK || interleave != CU_TENSOR_MAP_INTERLEAVE_NONE ||
        swizzle != CU_TENSOR_MAP_SWIZZLE_128B || fill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE ||
        box[0] != SWIZZLED_ROW_BYTES / 2 || box[2] * box[3] != 1 || steps[0] * steps[1] * steps[2] * steps[3] != 1)
        refuse("it knows only tensor maps for swizzled boxes of 16-bit elements, in rows of 128 bytes");
    bool is_valid = (uintptr_t)encoded % 64 == 0 && (uintptr_t)base % 16 == 0 && box[1] > 0 && box[1] <= 256;
    for (int i = 0; i < RANK; i++)
        is_valid &= sizes[i] > 0 && sizes[i] <= uint64_t{1} << 32;
    for (int i = 0; i < RANK - 1; i++)
        is_valid &= strides[i] % 16 == 0 && strides[i] < uint64_t{1} << 40;
    if (!is_valid)
        return CUDA_ERROR_INVALID_VALUE;
    TensorMap map = {static_cast<char *>(base), {}, {}, box[1]};
    std::copy_n(sizes, RANK, map.sizes);
    std::copy_n(strides, RANK - 1, map.strides);
    memcpy(encoded, &map, sizeof map);
    return CUDA_SUCCESS;
}
