/* The warp-wide instructions, against the tables in the PTX manual. nvcc builds this too, for tests/hardware. */
#include "attention_dropout.cuh"
#include "bench.cuh"

#include "base/half.h"

/* Element (row, column) of matrix i holds 64 i + 8 row + column, which bf16 holds exactly. */
template <bool TRANSPOSED> static __global__ void __launch_bounds__(WARP) load_kernel(float *out)
{
    auto &rows = shared<bf16[WARP][8]>();
    for (int column = 0; column < 8; column++)
        rows[threadIdx.x][column] = (bf16)(float)(8 * threadIdx.x + column);
    __syncwarp();
    uint32_t m[4];
    if (TRANSPOSED)
        load_matrices_transposed(m, rows[threadIdx.x]);
    else
        load_matrices(m, rows[threadIdx.x]);
    store(out + (size_t)threadIdx.x * VECTOR, unpack(Packed<bf16>{make_uint4(m[0], m[1], m[2], m[3])}));
}

START_TEST(ldmatrix_gives_each_lane_two_neighbours_of_each_matrix)
{
    bool transposed = _i;
    auto got = run(transposed ? load_kernel<true> : load_kernel<false>, {1, WARP, sizeof(bf16[WARP][8])}, 256);
    for (int i = 0; i < 256; i++) {
        int lane = i / 8, matrix = i % 8 / 2, g = lane / 4, t = lane % 4 * 2 + i % 2;
        ck_assert_int_eq((int)got[i], 64 * matrix + (transposed ? 8 * t + g : 8 * g + t));
    }
}
END_TEST

/* Small whole numbers with no symmetry, so that every product is exact and every misplacement shows. */
__host__ __device__ static float element(int matrix, int row, int column)
{
    return (float)(random_at(matrix, 16 * row + column) % 31) - 15;
}

enum { A, B, C };

/* The registers are filled as the manual lists them: a0 to a7, b0 to b3, c0 to c3. */
template <typename T> static __global__ void __launch_bounds__(WARP) multiply_kernel(float *out)
{
    int group = (int)threadIdx.x >> 2, twice = (int)threadIdx.x % 4 * 2;
    float a[8], b[4], c[4];
    for (int i = 0; i < 8; i++)
        a[i] = element(A, i < 2 || (i >= 4 && i < 6) ? group : group + 8, twice + (i & 1) + (i >= 4 ? 8 : 0));
    for (int i = 0; i < 4; i++) {
        b[i] = element(B, twice + (i & 1) + (i >= 2 ? 8 : 0), group);
        c[i] = element(C, i < 2 ? group : group + 8, twice + (i & 1));
    }
    uint32_t pairs[] = {pack<T>(a[0], a[1]), pack<T>(a[2], a[3]), pack<T>(a[4], a[5]), pack<T>(a[6], a[7])};
    mma<T>(c, pairs, pack<T>(b[0], b[1]), pack<T>(b[2], b[3]));
    for (int i = 0; i < 4; i++)
        out[(i < 2 ? group : group + 8) * 8 + twice + (i & 1)] = c[i];
}

START_TEST(mma_adds_the_product_of_its_fragments)
{
    auto got = run(_i ? multiply_kernel<fp16> : multiply_kernel<bf16>, {1, WARP}, 128);
    for (int i = 0; i < 128; i++) {
        float expected = element(C, i / 8, i % 8);
        for (int k = 0; k < 16; k++)
            expected += element(A, i / 8, k) * element(B, k, i % 8);
        ck_assert_float_eq(got[i], expected);
    }
}
END_TEST

template <typename To, typename From> static To same_bits(From from)
{
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

/* Every bf16 value, and the floats on both sides of the tie above it. */
constexpr uint32_t ROUNDINGS = 4 << 16;

__host__ __device__ static uint32_t bits_to_round(uint32_t i)
{
    return i / 4 << 16 | (i % 4 ? 0x7ffe + i % 4 : 0);
}

static __global__ void __launch_bounds__(WARP) pack_kernel(float *out)
{
    for (uint32_t i = threadIdx.x; i < ROUNDINGS; i += WARP)
        out[i] = __uint_as_float(pack_bf16(__uint_as_float(bits_to_round(i)), 1));
}

START_TEST(packing_rounds_as_the_toolkit_does)
{
    auto got = run(pack_kernel, {1, WARP}, ROUNDINGS);
    int64_t wrong = 0;
    for (uint32_t i = 0; i < ROUNDINGS; i++) {
        __nv_bfloat16_raw expected = __float2bfloat16_rn(same_bits<float>(bits_to_round(i)));
        wrong += same_bits<uint32_t>(got[i]) != (0x3f800000U | expected.x);
    }
    ck_assert_int_eq(wrong, 0);
}
END_TEST

/* Each value of either half meets each threshold, beside a different value in the other half. */
constexpr uint32_t DECISIONS = 6 << 16;

__host__ __device__ static dropout dropout_to_decide(uint32_t i)
{
    const uint32_t thresholds[] = {0, 1, 6554, 0x8000, 0x8001, 0xffff};
    uint32_t threshold = 0;
    for (uint32_t k = 0; k < DECISIONS >> 16; k++)
        threshold = k == i >> 16 ? thresholds[k] : threshold;
    return {0, threshold, 1};
}

__host__ __device__ static uint32_t word_to_decide(uint32_t i)
{
    return i << 16 | (i * 40503 & 0xffff);
}

static __global__ void __launch_bounds__(WARP) decide_kernel(float *out)
{
    for (uint32_t i = threadIdx.x; i < DECISIONS; i += WARP)
        out[i] = __uint_as_float(kept_pair(dropout_to_decide(i), word_to_decide(i)));
}

START_TEST(a_pair_is_dropped_as_its_two_elements_are)
{
    auto got = run(decide_kernel, {1, WARP}, DECISIONS);
    int64_t wrong = 0;
    for (uint32_t i = 0; i < DECISIONS; i++) {
        uint32_t low = dropout_keeps(dropout_to_decide(i), word_to_decide(i), 0) ? 0xffff : 0;
        uint32_t high = dropout_keeps(dropout_to_decide(i), word_to_decide(i), 1) ? 0xffff : 0;
        wrong += same_bits<uint32_t>(got[i]) != (high << 16 | low);
    }
    ck_assert_int_eq(wrong, 0);
}
END_TEST

/* The host's fp16 conversions must match the toolkit's too. Steps of 2^11 hit every tie of fp16, and its subnormals. */
START_TEST(the_hosts_fp16_is_the_toolkits)
{
    int64_t wrong = 0;
    for (uint64_t high = 0; high <= UINT32_MAX; high += 1 << 11) {
        for (uint32_t low : {0, 1, 0x7ff}) {
            auto value = same_bits<float>((uint32_t)high | low);
            __half expected = __float2half_rn(value);
            wrong += !isnan(value) && (fp16_narrow(value) != __half_raw(expected).x ||
                                       fp16_widen(fp16_narrow(value)) != __half2float(expected));
        }
    }
    ck_assert_int_eq(wrong, 0);
    ck_assert(isnan(fp16_widen(fp16_narrow(NAN))));
}
END_TEST

void add_fragment_tests(Suite *suite)
{
    TCase *c = test_case(suite, "fragments");
    tcase_add_loop_test(c, ldmatrix_gives_each_lane_two_neighbours_of_each_matrix, 0, 2);
    tcase_add_loop_test(c, mma_adds_the_product_of_its_fragments, 0, 2);
    tcase_add_test(c, packing_rounds_as_the_toolkit_does);
    tcase_add_test(c, a_pair_is_dropped_as_its_two_elements_are);
    tcase_add_test(c, the_hosts_fp16_is_the_toolkits);
}
