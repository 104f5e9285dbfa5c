/*
 * Runs a grid: one block at a time, and in it one warp at a time up to its next barrier. The lanes of a warp take turns
 * up to each instruction that needs them all. That is as far apart as a GPU may let threads drift, so a missing barrier
 * shows as a wrong result.
 *
 * For TSan, nothing orders a block's threads but __syncwarp() and the barriers: not the turns that they take, and
 * not a shuffle or a tensor-core instruction. One block follows another.
 */
#include "internal.hpp"
#include "sanitizers.hpp"

#include <algorithm>
#include <numeric>

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim; /* NOLINT(bugprone-throwing-static-initialization): the constructor is constexpr */

namespace emulator
{

constexpr int MAX_THREADS = 1024;
constexpr size_t MAX_SHARED_BYTES = 228 << 10;

enum class Stop { FOR_WARP, FOR_CONDITION, FOR_BLOCK, FINISHED };

/* TSan's tokens. Two take turns, or a thread that left late would follow one that had reached the next barrier. */
struct Barrier {
    char tokens[2];
};

struct Thread {
    Fiber *fiber;
    Thread *next; /* in its warp's order; NULL for the last */
    unsigned index;
    Stop stop;
    Site site;
    WarpWork work;
    void *operands;
    const std::function<bool()> *condition;
    std::vector<PendingCopy> copies;
    unsigned block_barriers, warp_barriers; /* passed in this block */
};

static Thread threads[MAX_THREADS];
static Thread *running;
static Fiber *scheduler;
static const std::function<void()> *kernel;
alignas(1024) static char shared_bytes[MAX_SHARED_BYTES];
static size_t shared_size;
static Barrier block_barrier, warp_barriers[MAX_THREADS / LANES];
static char block_start, block_end;

static void give_turn(Fiber *from, Thread *to)
{
    running = to;
    threadIdx.x = to->index;
    fiber_switch(from, to->fiber);
}

/* A lane hands straight on to the next: going by the scheduler would take twice the switches. */
static void stop(Stop reason, Site site)
{
    running->stop = reason;
    running->site = site;
    if (running->next)
        give_turn(running->fiber, running->next);
    else
        fiber_switch(running->fiber, scheduler);
}

static void pass(Barrier &barrier, unsigned &passed, Stop reason, Site site)
{
    char *token = &barrier.tokens[passed++ % 2];
    TELL(tsan_release, token);
    stop(reason, site);
    TELL(tsan_acquire, token);
}

void meet_warp(WarpWork work, void *mine, Site site)
{
    running->work = work;
    running->operands = mine;
    if (work)
        stop(Stop::FOR_WARP, site);
    else
        pass(warp_barriers[threadIdx.x / LANES], running->warp_barriers, Stop::FOR_WARP, site);
}

void meet_block(Site site)
{
    pass(block_barrier, running->block_barriers, Stop::FOR_BLOCK, site);
}

void wait_until(const std::function<bool()> &condition, Site site)
{
    running->condition = &condition;
    stop(Stop::FOR_CONDITION, site);
}

/* A fiber serves one thread of every block. */
static void thread_main()
{
    for (;;) {
        running->block_barriers = running->warp_barriers = 0;
        TELL(tsan_acquire, &block_start);
        (*kernel)();
        TELL(tsan_release, &block_end);
        if (!running->copies.empty())
            refuse("thread %u ended without waiting for its asynchronous copies", threadIdx.x);
        stop(Stop::FINISHED, {"the kernel's end", 0});
    }
}

void *shared_memory(size_t bytes)
{
    if (bytes > shared_size)
        refuse("a kernel uses %zu bytes of shared memory, and was launched with %zu", bytes, shared_size);
    return shared_bytes;
}

uint32_t shared_address(const void *p)
{
    require(is_shared_memory(p, 1));
    return (uint32_t)(static_cast<const char *>(p) - shared_bytes);
}

void *swizzled(size_t address)
{
    if (address >= shared_size)
        refuse("the shared address %zu lies outside the block's %zu bytes", address, shared_size);
    return shared_bytes + (address ^ address / SWIZZLED_ROW_BYTES % 8 * 16);
}

bool is_shared_memory(const void *p, size_t bytes)
{
    return p >= shared_bytes && static_cast<const char *>(p) + bytes <= shared_bytes + shared_size;
}

std::vector<PendingCopy> &pending_copies()
{
    return running->copies;
}

static inline void check_together(const Thread &a, const Thread &b)
{
    if (a.stop != b.stop || a.site.line != b.site.line)
        refuse("divergent barrier in block %u: thread %d is at %s:%d, and thread %d at %s:%d", blockIdx.x,
               (int)(&a - threads), a.site.file, a.site.line, (int)(&b - threads), b.site.file, b.site.line);
}

/* The order in which blocks, warps and lanes take their turns. */
class Order
{
  public:
    Order() : name(setting("ORDER", "shuffled"))
    {
        if (name != "forward" && name != "reversed" && name != "shuffled")
            refuse("BERTMILL_EMULATOR_ORDER must be forward, reversed or shuffled, not \"%s\"", name.c_str());
    }

    std::vector<unsigned> of(size_t count) const
    {
        static uint64_t draws;
        std::vector<unsigned> turns(count);
        std::iota(turns.begin(), turns.end(), 0);
        if (name == "reversed")
            std::reverse(turns.begin(), turns.end());
        if (name == "shuffled")
            for (size_t i = count; i > 1; i--)
                std::swap(turns[i - 1], turns[random_at(0, draws++) % i]);
        return turns;
    }

  private:
    std::string name;
};

static bool can_go_on(const Thread &lane)
{
    return lane.stop == Stop::FOR_WARP || (lane.stop == Stop::FOR_CONDITION && (*lane.condition)());
}

/* Returns false if the warp is still held up. */
static bool run_warp(unsigned warp, const std::vector<unsigned> &lane_order)
{
    Thread *lanes = threads + (size_t)warp * LANES;
    if (!can_go_on(lanes[0]))
        return false;
    for (int turn = 0; turn < LANES; turn++)
        lanes[lane_order[turn]].next = turn + 1 < LANES ? &lanes[lane_order[turn + 1]] : nullptr;
    do {
        give_turn(scheduler, &lanes[lane_order[0]]);
        void *operands[LANES];
        for (int lane = 0; lane < LANES; lane++) {
            check_together(lanes[0], lanes[lane]);
            operands[lane] = lanes[lane].operands;
        }
        if (lanes[0].stop == Stop::FOR_WARP && lanes[0].work)
            lanes[0].work(operands);
    } while (can_go_on(lanes[0]));
    return true;
}

/* Runs all warps up to the block's next __syncthreads(), or to its end. */
static void run_warps(const Order &order, const std::vector<unsigned> &lane_order)
{
    for (unsigned first = 0; first < blockDim.x; first += LANES)
        threads[first].stop = Stop::FOR_WARP;
    for (const Thread *waiting = threads; waiting;) {
        bool has_moved = false;
        for (unsigned warp : order.of(blockDim.x / LANES))
            has_moved |= run_warp(warp, lane_order);
        if (!has_moved)
            refuse("deadlock in block %u: thread %u waits at %s:%d", blockIdx.x, waiting->index, waiting->site.file,
                   waiting->site.line);
        waiting = nullptr;
        for (unsigned first = 0; first < blockDim.x && !waiting; first += LANES)
            waiting = threads[first].stop == Stop::FOR_CONDITION ? &threads[first] : nullptr;
    }
    for (unsigned first = LANES; first < blockDim.x; first += LANES)
        check_together(threads[0], threads[first]);
}

static void run_block(const Order &order)
{
    memset(shared_bytes, POISON, shared_size);
    std::vector<unsigned> lane_order = order.of(LANES);
    TELL(tsan_release, &block_start);
    do
        run_warps(order, lane_order);
    while (threads[0].stop != Stop::FINISHED);
    TELL(tsan_acquire, &block_end);
    end_block_barriers();
    end_block_wgmmas();
}

void run_grid(const cudaLaunchConfig_t &config, const std::function<void()> &thread)
{
    gridDim = config.gridDim;
    blockDim = config.blockDim;
    if (blockDim.x % LANES != 0 || blockDim.y * blockDim.z * gridDim.z != 1)
        refuse("it runs only blocks of whole warps in one dimension, and grids in two");
    require(blockDim.x <= MAX_THREADS && config.dynamicSmemBytes <= MAX_SHARED_BYTES);
    shared_size = config.dynamicSmemBytes;
    TELL(asan_poison, shared_bytes, sizeof shared_bytes);
    TELL(asan_unpoison, shared_bytes, shared_size);
    kernel = &thread;
    scheduler = fiber_of_host();
    for (unsigned i = 0; i < blockDim.x; i++) {
        threads[i].index = i;
        if (!threads[i].fiber)
            threads[i].fiber = fiber_create(thread_main);
    }

    Order order;
    for (unsigned block : order.of((size_t)gridDim.x * gridDim.y)) {
        blockIdx = {block % gridDim.x, block / gridDim.x, 0};
        run_block(order);
    }
    TELL(counter_end_grid, shared_size);
}

} // namespace emulator
