/* The mistakes with Hopper's asynchronous instructions that the emulator must not let pass. */
#include "bench.cuh"
#include "hopper_tile.cuh"

#include <stdlib.h>

struct Shared {
    Tile tile;
    PhaseBarrier barrier;
};

constexpr Grid ONE_WARPGROUP = {1, WARPGROUP, sizeof(Shared)};
constexpr uint32_t BF16_ONES = 0x3f803f80;

static __device__ Shared &shared_with_barrier(int arrivals)
{
    auto &memory = shared<Shared>();
    if (threadIdx.x == 0)
        barrier_init(memory.barrier, arrivals);
    __syncthreads();
    return memory;
}

/* The box is taller than the tensor, which has one row. */
static __global__ void __launch_bounds__(WARPGROUP) box_kernel(CUtensorMap map, float *out)
{
    Shared &memory = shared_with_barrier(1);
    auto first_of = [&](int row) { return unpack_pair<bf16>(*memory.tile.at(row, 0)).x; };
    if (threadIdx.x == 0) {
        barrier_arrive_expecting(memory.barrier, sizeof(Tile));
        copy_box(&memory.tile, map, {}, memory.barrier);
        out[0] = first_of(0);
    }
    barrier_wait(memory.barrier, 0);
    if (threadIdx.x < 2)
        out[1 + threadIdx.x] = first_of((int)threadIdx.x);
}

START_TEST(a_box_arrives_only_at_the_wait_with_zeros_outside_the_tensor)
{
    Gpu gpu = bare_gpu();
    auto *row = device_array<uint32_t>(SIDE / 2);
    std::vector<uint32_t> ones(SIDE / 2, BF16_ONES);
    CUDA_CHECK(cudaMemcpyAsync(row, ones.data(), sizeof(Bits[SIDE]), cudaMemcpyHostToDevice, gpu.stream));
    CUtensorMap map = {};
    cuuint64_t sizes[] = {SIDE, 1, 1, 1}, strides[] = {128, 128, 128};
    cuuint32_t box[] = {SIDE, SIDE, 1, 1}, steps[] = {1, 1, 1, 1};
    ck_assert(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 4, row, sizes, strides, box, steps,
                                     CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                                     CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == 0);
    auto *out = device_array<float>(3);
    launch(&gpu, box_kernel, ONE_WARPGROUP, map, out);
    auto got = read_back(gpu, out, 3);
    ck_assert_float_nan(got[0]);
    ck_assert_float_eq(got[1], 1);
    ck_assert_float_eq(got[2], 0);
}
END_TEST

enum Mistake { NONE, NO_FENCE, NO_WAIT, WRITES_SUMS };

/* Multiplies ones with ones. Each thread gives one sum from before the wait, and one from after it. */
template <Mistake MISTAKE> static __global__ void __launch_bounds__(WARPGROUP) wgmma_kernel(float *out)
{
    Tile &tile = shared<Shared>().tile;
    TileRows a = {};
    unrolled<SIDE / 4>([&](int i) { a.at[0][i / 4].at[i % 4] = BF16_ONES; });
    stage_rows(tile, a);
    __syncthreads();
    TileSums c = {};
    if (MISTAKE == NO_FENCE)
        wgmma<bf16, false>(c.at, a.at[0][0].at, shared_address(&tile) / 16, false);
    start_scores<bf16>(c, a, tile);
    out[threadIdx.x] = c(0, 0, 0);
    if (MISTAKE == WRITES_SUMS)
        c(0, 0, 0) = 0;
    if (MISTAKE != NO_WAIT)
        finish_gemms<0>(c);
    out[WARPGROUP + threadIdx.x] = c(0, 0, 0);
}

template <Mistake MISTAKE> static std::vector<float> multiply()
{
    return run(wgmma_kernel<MISTAKE>, ONE_WARPGROUP, size_t{2} * WARPGROUP);
}

START_TEST(the_sums_of_a_wgmma_arrive_only_at_the_wait)
{
    auto got = multiply<NONE>();
    for (int thread = 0; thread < WARPGROUP; thread++) {
        ck_assert_float_nan(got[thread]);
        ck_assert_float_eq(got[WARPGROUP + thread], SIDE);
    }
}
END_TEST

template <int ARRIVALS> static __global__ void __launch_bounds__(WARPGROUP) arrival_kernel(float *)
{
    Shared &memory = shared_with_barrier(ARRIVALS);
    barrier_arrive(memory.barrier);
    barrier_wait(memory.barrier, 0);
}

static __global__ void __launch_bounds__(WARPGROUP) uninitialized_kernel(float *)
{
    barrier_arrive(shared<Shared>().barrier);
}

template <int THREADS> static __global__ void __launch_bounds__(WARPGROUP) named_barrier_kernel(float *)
{
    if (threadIdx.x < 2 * WARP)
        sync_warps(1, THREADS);
}

static void multiply_on_a_later_gpu()
{
    setenv("BERTMILL_EMULATOR_SM", "100", 1);
    multiply<NONE>();
}

static constexpr struct {
    void (*action)();
    const char *message; /* NULL if nothing is wrong */
} actions[] = {
    {[] { multiply<NO_FENCE>(); }, "without wgmma.fence"},
    {[] { multiply<NO_WAIT>(); }, "without waiting for a wgmma"},
    {[] { multiply<WRITES_SUMS>(); }, "wrote to the sums"},
    {multiply_on_a_later_gpu, "any GPU but sm_90"},
    {[] { run(arrival_kernel<WARPGROUP>, ONE_WARPGROUP, 1); }},
    {[] { run(arrival_kernel<WARPGROUP + 1>, ONE_WARPGROUP, 1); }, "deadlock"},
    {[] { run(uninitialized_kernel, ONE_WARPGROUP, 1); }, "before it is initialized"},
    {[] { run(named_barrier_kernel<2 * WARP>, ONE_WARPGROUP, 1); }},
    {[] { run(named_barrier_kernel<3 * WARP>, ONE_WARPGROUP, 1); }, "deadlock"},
};

START_TEST(it_refuses_what_hopper_forbids_and_nothing_else)
{
    ending e = ending_of(actions[_i].action);
    ck_assert_msg(!e.signal && e.status == (actions[_i].message ? STATUS_FAILED : 0), "%d: %s", e.status, e.message);
    if (actions[_i].message)
        assert_contains(e.message, actions[_i].message);
}
END_TEST

void add_hopper_tests(Suite *suite)
{
    TCase *c = test_case(suite, "hopper");
    tcase_add_test(c, a_box_arrives_only_at_the_wait_with_zeros_outside_the_tensor);
    tcase_add_test(c, the_sums_of_a_wgmma_arrive_only_at_the_wait);
    tcase_add_loop_test(c, it_refuses_what_hopper_forbids_and_nothing_else, 0, COUNT_OF(actions));
}
