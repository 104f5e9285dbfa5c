/* Vector stores, asynchronous copies, shuffles and tensor-core instructions, as the PTX manual describes them. */
#include "internal.hpp"
#include "sanitizers.hpp"

namespace emulator
{

constexpr size_t ROW_BYTES = 16; /* of a store, of a copy, and of a row of an 8 x 8 matrix */

static void check_shared_row(const void *p, const char *instruction)
{
    require_ampere(instruction);
    if (!is_shared_memory(p, ROW_BYTES) || (uintptr_t)p % ROW_BYTES != 0)
        refuse("%s needs 16 aligned bytes of shared memory, and got %p", instruction, p);
}

void store_16_bytes(void *to, uint4 words)
{
    if (!is_device_memory(to, ROW_BYTES) || (uintptr_t)to % ROW_BYTES != 0)
        refuse("st.global.v4 needs 16 aligned bytes of device memory, and got %p", to);
    TELL(tsan_write, to, ROW_BYTES);
    memcpy(to, &words, ROW_BYTES);
}

/* The target holds nothing of use from now until the wait. */
void start_copy(void *to, const void *from, size_t bytes, bool present)
{
    require_ampere("cp.async");
    if (!is_shared_memory(to, bytes) || (uintptr_t)to % bytes != 0)
        refuse("cp.async needs %zu aligned bytes of shared memory, and got %p", bytes, to);
    if (!is_device_memory(from, bytes) || (uintptr_t)from % bytes != 0)
        refuse("cp.async needs %zu aligned bytes of device memory, and got %p", bytes, from);
    TELL(tsan_write, to, bytes);
    memset(to, POISON, bytes);
    pending_copies().push_back({to, present ? from : nullptr, bytes});
}

void deliver(const PendingCopy &copy)
{
    if (copy.from)
        memcpy(copy.to, copy.from, copy.bytes);
    else
        memset(copy.to, 0, copy.bytes);
}

void copy_wait()
{
    for (const PendingCopy &copy : pending_copies()) {
        if (!counter_end_grid) /* the counter saw this copy when it was issued */
            TELL(tsan_write, copy.to, copy.bytes);
        if (copy.from)
            TELL(tsan_read, copy.from, copy.bytes);
        deliver(copy);
    }
    pending_copies().clear();
}

struct Shuffle {
    uint64_t given, taken;
    int source_lane;
};

static void shuffle_warp(void *const lanes[LANES])
{
    for (int lane = 0; lane < LANES; lane++) {
        auto *own = static_cast<Shuffle *>(lanes[lane]);
        own->taken = static_cast<Shuffle *>(lanes[own->source_lane])->given;
    }
}

uint64_t shuffle(unsigned mask, uint64_t bits, int source_lane, Site site)
{
    if (mask != UINT32_MAX || source_lane < 0 || source_lane >= LANES)
        refuse("the shuffle at %s:%d is not within one whole warp", site.file, site.line);
    Shuffle own = {bits, 0, source_lane};
    meet_warp(shuffle_warp, &own, site);
    return own.taken;
}

struct MatrixLoad {
    uint32_t *registers;
    const void *row;
};

template <bool TRANSPOSED> static void load_warp(void *const lanes[LANES])
{
    uint16_t m[4][8][8];
    for (int lane = 0; lane < LANES; lane++)
        memcpy(m[lane / 8][lane % 8], static_cast<MatrixLoad *>(lanes[lane])->row, ROW_BYTES);
    for (int lane = 0; lane < LANES; lane++) {
        int g = lane / 4, t = lane % 4 * 2;
        uint32_t *registers = static_cast<MatrixLoad *>(lanes[lane])->registers;
        for (int i = 0; i < 4; i++)
            registers[i] =
                TRANSPOSED ? m[i][t][g] | (uint32_t)m[i][t + 1][g] << 16 : m[i][g][t] | (uint32_t)m[i][g][t + 1] << 16;
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the warp writes through it */
void load_matrices(uint32_t *m, const void *row, bool transposed, Site site)
{
    check_shared_row(row, "ldmatrix");
    TELL(tsan_read, row, ROW_BYTES);
    MatrixLoad load = {m, row};
    meet_warp(transposed ? load_warp<true> : load_warp<false>, &load, site);
}

struct Fragments {
    float *c;
    const uint32_t *a;
    uint32_t b[2];
    bool is_bf16;
};

/* The toolkit's conversion is slow on the host, so it fills a table. */
static const float *fp16_values()
{
    static const std::vector<float> table = [] {
        std::vector<float> values(1 << 16);
        for (size_t i = 0; i < values.size(); i++)
            values[i] = __half2float(__half_raw{(uint16_t)i});
        return values;
    }();
    return table.data();
}

void widen_16_bits(float *to, const uint16_t *from, size_t count, bool is_bf16)
{
    if (is_bf16) {
        for (size_t i = 0; i < count; i++)
            to[i] = __uint_as_float((uint32_t)from[i] << 16);
    } else {
        const float *values = fp16_values();
        for (size_t i = 0; i < count; i++)
            to[i] = values[from[i]];
    }
}

int tensor_core_terms()
{
    static const bool broken = number_setting("BROKEN_MMA", 0);
    return broken ? 15 : 16;
}

/* Four rows at a time, so that their sums stay in the host's registers. */
static void multiply(float (&c)[16][8], const float (&a)[16][16], const float (&b)[16][8], int terms)
{
    using Four = float __attribute__((vector_size(16)));
    for (int first = 0; first < 16; first += 4) {
        Four sums[4][2] = {};
        for (int k = 0; k < terms; k++) {
            Four row[2];
            memcpy(row, b[k], sizeof row);
#pragma GCC unroll 8
            for (int i = 0; i < 8; i++)
                sums[i / 2][i % 2] += a[first + i / 2][k] * row[i % 2];
        }
        memcpy(c[first], sums, sizeof sums);
    }
}

static void multiply_warp(void *const lanes[LANES])
{
    uint16_t a_bits[16][16], b_bits[16][8];
    for (int lane = 0; lane < LANES; lane++) {
        const auto *f = static_cast<Fragments *>(lanes[lane]);
        int g = lane / 4, t = lane % 4 * 2;
#pragma GCC unroll 4
        for (int r = 0; r < 4; r++)
            memcpy(&a_bits[g + r % 2 * 8][t + r / 2 * 8], &f->a[r], sizeof f->a[r]);
        for (int r = 0; r < 2; r++) {
            b_bits[t + 8 * r][g] = (uint16_t)f->b[r];
            b_bits[t + 8 * r + 1][g] = (uint16_t)(f->b[r] >> 16);
        }
    }
    float a[16][16], b[16][8], c[16][8];
    bool is_bf16 = static_cast<Fragments *>(lanes[0])->is_bf16;
    widen_16_bits(&a[0][0], &a_bits[0][0], sizeof a / sizeof(float), is_bf16);
    widen_16_bits(&b[0][0], &b_bits[0][0], sizeof b / sizeof(float), is_bf16);
    multiply(c, a, b, tensor_core_terms());
    for (int lane = 0; lane < LANES; lane++) {
        float *sums = static_cast<Fragments *>(lanes[lane])->c;
        int g = lane / 4, t = lane % 4 * 2;
#pragma GCC unroll 4
        for (int r = 0; r < 4; r++)
            sums[r] += c[g + r / 2 * 8][t + r % 2];
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the warp writes through it */
void mma(float *c, const uint32_t *a, uint32_t b0, uint32_t b1, bool is_bf16, Site site)
{
    require_ampere("mma.m16n8k16");
    Fragments fragments = {c, a, {b0, b1}, is_bf16};
    meet_warp(multiply_warp, &fragments, site);
}

} // namespace emulator
