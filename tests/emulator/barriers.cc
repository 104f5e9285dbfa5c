/* Barriers for some of a block's threads: mbarrier and bar.sync. Copies arrive only when a warp waits for them. */
#include "internal.hpp"
#include "sanitizers.hpp"

#include <map>

namespace emulator
{

namespace
{

struct Phases {
    int arrivals, missing;
    int64_t missing_bytes;
    unsigned ended;
    std::vector<std::function<void()>> copies; /* that the current phase waits for */
    char tokens[2];                            /* TSan's, by a phase's parity */

    void *token()
    {
        return &tokens[ended % 2];
    }

    void end_if_complete()
    {
        if (missing > 0 || missing_bytes != 0)
            return;
        for (const auto &copy : copies)
            copy();
        copies.clear();
        missing = arrivals;
        ended++;
    }

    void arrive()
    {
        if (missing-- == 0)
            refuse("a barrier of %d arrivals gets one more before its phase has ended", arrivals);
        TELL(tsan_release, token());
        if (copies.empty())
            end_if_complete();
    }
};

constexpr int NAMED_BARRIERS = 16;
std::map<const PhaseBarrier *, Phases> phase_barriers;
Phases named_barriers[NAMED_BARRIERS];

Phases &phases_of(const PhaseBarrier &barrier)
{
    auto found = phase_barriers.find(&barrier);
    if (found == phase_barriers.end())
        refuse("thread %u uses an mbarrier before it is initialized", threadIdx.x);
    return found->second;
}

} // namespace

void end_block_barriers()
{
    for (const auto &entry : phase_barriers)
        if (entry.second.missing_bytes != 0 || !entry.second.copies.empty())
            refuse("block %u ended without waiting for its asynchronous copies", blockIdx.x);
    phase_barriers.clear();
}

void barrier_init(PhaseBarrier &barrier, int arrivals)
{
    require_hopper("mbarrier");
    require(is_shared_memory(&barrier, sizeof(uint64_t)) && arrivals > 0);
    phase_barriers[&barrier] = {arrivals, arrivals};
}

void barrier_arrive(PhaseBarrier &barrier)
{
    phases_of(barrier).arrive();
}

void barrier_arrive_expecting(PhaseBarrier &barrier, int bytes)
{
    phases_of(barrier).missing_bytes += bytes;
    phases_of(barrier).arrive();
}

void barrier_arrive_after_copies(PhaseBarrier &barrier)
{
    Phases &phases = phases_of(barrier);
    for (const PendingCopy &copy : pending_copies()) {
        if (copy.from)
            TELL(tsan_read, copy.from, copy.bytes);
        phases.copies.emplace_back([copy] { deliver(copy); });
    }
    pending_copies().clear();
    phases.arrive();
}

void barrier_add_copy(PhaseBarrier &barrier, int64_t bytes, std::function<void()> copy)
{
    Phases &phases = phases_of(barrier);
    phases.missing_bytes -= bytes;
    phases.copies.push_back(std::move(copy));
    TELL(tsan_release, phases.token());
}

void barrier_wait(PhaseBarrier &barrier, unsigned parity, Site site)
{
    Phases &phases = phases_of(barrier);
    wait_until(
        [&] {
            if (phases.ended % 2 == parity)
                phases.end_if_complete();
            return phases.ended % 2 != parity;
        },
        site);
    TELL(tsan_acquire, &phases.tokens[parity]);
}

void sync_warps(int number, int threads, Site site)
{
    require(number > 0 && number < NAMED_BARRIERS && threads % LANES == 0);
    Phases &phases = named_barriers[number];
    if (phases.missing == phases.arrivals)
        phases.missing = phases.arrivals = threads;
    if (threads != phases.arrivals)
        refuse("threads disagree about how many meet at the barrier at %s:%d", site.file, site.line);
    unsigned phase = phases.ended;
    phases.arrive();
    wait_until([&] { return phases.ended != phase; }, site);
    TELL(tsan_acquire, &phases.tokens[phase % 2]);
}

} // namespace emulator
