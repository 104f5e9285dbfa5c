/*
 * wgmma with its left operand in registers, where each warp computes its own 16 rows. An instruction reads its operands
 * as late as it may, at the wait that covers it. Until then its sums are NaN.
 */
#include "internal.hpp"
#include "sanitizers.hpp"

#include <array>
#include <deque>
#include <map>
#include <utility>

namespace emulator
{

namespace
{

constexpr int ROWS = 16, COLS = 64, DEPTH = 16, SUMS = ROWS * COLS / LANES;

using Instruction = std::array<WgmmaOperands, LANES>;

struct HeldSums {
    float values[ROWS][COLS];
    int instructions; /* that are under way */
};

struct WarpState {
    bool is_fenced;
    std::vector<Instruction> uncommitted;
    std::deque<std::vector<Instruction>> groups;
    std::map<const float *, HeldSums> sums; /* by the first lane's registers */
};

std::map<unsigned, WarpState> warps; /* by their number in the block */

WarpState &own_warp()
{
    return warps[threadIdx.x / LANES];
}

/* Calls visit(register, held value) for each sum. */
template <typename Visit> void for_each_sum(const Instruction &lanes, HeldSums &held, Visit visit)
{
    for (int lane = 0; lane < LANES; lane++)
        for (int i = 0; i < SUMS; i++)
            visit(lanes[lane].c[i], held.values[lane / 4 + i % 4 / 2 * 8][i / 4 * 8 + lane % 4 * 2 + i % 2]);
}

void start(void *const operands[LANES])
{
    Instruction lanes;
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = *static_cast<WgmmaOperands *>(operands[lane]);
    WarpState &warp = own_warp();
    if (!warp.is_fenced)
        refuse("a wgmma follows a wait, or starts a kernel, without wgmma.fence");
    HeldSums &held = warp.sums[lanes[0].c];
    if (held.instructions++ == 0)
        for_each_sum(lanes, held, [](float &in_register, float &value) {
            value = in_register;
            in_register = NAN;
        });
    warp.uncommitted.push_back(lanes);
}

/* Returns eight elements of an operand in shared memory, whose rows are 128 bytes apart. */
const uint16_t *shared_piece(uint32_t operand, int row, int col)
{
    const void *piece = swizzled(16UL * operand + row * SWIZZLED_ROW_BYTES + 2UL * col);
    if (!counter_end_grid) /* the counter would take these for the accesses of one lane */
        TELL(tsan_read, piece, 16);
    return static_cast<const uint16_t *>(piece);
}

void read_left(float (&a)[ROWS][DEPTH], const Instruction &lanes)
{
    uint16_t bits[ROWS][DEPTH];
    for (int lane = 0; lane < LANES; lane++)
        for (int r = 0; r < 4; r++)
            memcpy(&bits[lane / 4 + r % 2 * 8][lane % 4 * 2 + r / 2 * 8], &lanes[lane].a[r], sizeof(uint32_t));
    widen_16_bits(&a[0][0], &bits[0][0], sizeof a / sizeof(float), lanes[0].is_bf16);
}

void read_right(float (&b)[DEPTH][COLS], const WgmmaOperands &operands)
{
    int rows = operands.rows_are_k ? DEPTH : COLS, cols = operands.rows_are_k ? COLS : DEPTH;
    for (int row = 0; row < rows; row++)
        for (int col = 0; col < cols; col += 8) {
            float values[8];
            widen_16_bits(values, shared_piece(operands.b, row, col), 8, operands.is_bf16);
            for (int i = 0; i < 8; i++)
                (operands.rows_are_k ? b[row][col + i] : b[col + i][row]) = values[i];
        }
}

void complete(const Instruction &lanes)
{
    float a[ROWS][DEPTH], b[DEPTH][COLS];
    read_left(a, lanes);
    read_right(b, lanes[0]);
    HeldSums &held = own_warp().sums.at(lanes[0].c);
    for (int row = 0, terms = tensor_core_terms(); row < ROWS; row++) {
        float product[COLS] = {};
        for (int k = 0; k < terms; k++)
            for (int col = 0; col < COLS; col++)
                product[col] += a[row][k] * b[k][col];
        for (int col = 0; col < COLS; col++)
            held.values[row][col] = product[col] + (lanes[0].adds ? held.values[row][col] : 0);
    }
    if (--held.instructions > 0)
        return;
    for_each_sum(lanes, held, [](float &in_register, float value) {
        if (!isnan(in_register))
            refuse("a thread wrote to the sums of a wgmma that was under way");
        in_register = value;
    });
    own_warp().sums.erase(lanes[0].c);
}

} // namespace

void wgmma_fence(Site site)
{
    meet_warp([](void *const[LANES]) { own_warp().is_fenced = true; }, nullptr, site);
}

void start_wgmma(WgmmaOperands operands, Site site)
{
    require_hopper("wgmma");
    meet_warp(start, &operands, site);
}

void wgmma_commit(Site site)
{
    meet_warp([](void *const[LANES]) { own_warp().groups.push_back(std::exchange(own_warp().uncommitted, {})); },
              nullptr, site);
}

/* The first lane does the work in its own turn, so that TSan sees a thread of this warp read the right operands. */
void await_wgmmas(int pending_groups, Site site)
{
    WarpWork nothing = [](void *const[LANES]) {};
    meet_warp(nothing, nullptr, site);
    WarpState &warp = own_warp();
    warp.is_fenced = false;
    for (; threadIdx.x % LANES == 0 && (int)warp.groups.size() > pending_groups; warp.groups.pop_front())
        for (const Instruction &instruction : warp.groups.front())
            complete(instruction);
    meet_warp(nothing, nullptr, site);
}

void end_block_wgmmas()
{
    for (const auto &entry : warps)
        if (!entry.second.sums.empty())
            refuse("block %u ended without waiting for a wgmma", blockIdx.x);
    warps.clear();
}

} // namespace emulator
