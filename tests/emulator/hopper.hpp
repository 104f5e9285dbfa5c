/* The twins of cuda/hopper_ptx.cuh. emulator.hpp includes this. */
#pragma once

#include <cuda.h>

struct PhaseBarrier;

namespace emulator
{

/* barriers.cc */
void barrier_init(PhaseBarrier &barrier, int arrivals);
void barrier_arrive(PhaseBarrier &barrier);
void barrier_arrive_expecting(PhaseBarrier &barrier, int bytes);
void barrier_arrive_after_copies(PhaseBarrier &barrier);
void barrier_wait(PhaseBarrier &barrier, unsigned parity, EMULATOR_CALLER);
void sync_warps(int number, int threads, EMULATOR_CALLER);

/* tensor_maps.cc */
void copy_box(void *to, const CUtensorMap &map, int4 corner, PhaseBarrier &barrier);

/* wgmma.cc */
struct WgmmaOperands {
    float *c;
    const uint32_t *a;
    uint32_t b;
    bool is_bf16, rows_are_k, adds;
};

void wgmma_fence(EMULATOR_CALLER);
void start_wgmma(WgmmaOperands operands, Site site);
void wgmma_commit(EMULATOR_CALLER);
void await_wgmmas(int pending_groups, Site site);

} // namespace emulator

using emulator::barrier_arrive;
using emulator::barrier_arrive_after_copies;
using emulator::barrier_arrive_expecting;
using emulator::barrier_init;
using emulator::barrier_wait;
using emulator::copy_box;
using emulator::sync_warps;
using emulator::wgmma_commit;
using emulator::wgmma_fence;

template <typename T> void copy_small_async(T *to, const T *from, bool present)
{
    emulator::start_copy(to, from, sizeof(T), present);
}

inline void fence_before_async()
{
    emulator::require_hopper("fence.proxy.async");
}

template <int COUNT> void lower_registers()
{
    emulator::require_hopper("setmaxnreg");
}

template <int COUNT> void raise_registers()
{
    emulator::require_hopper("setmaxnreg");
}

template <int PENDING> void wgmma_wait(EMULATOR_CALLER)
{
    emulator::await_wgmmas(PENDING, site);
}

inline void pin(float &)
{
}

inline void pin(uint32_t &)
{
}

template <typename T, bool ROWS_ARE_K>
void wgmma(float (&c)[8][4], const uint32_t (&a)[4], uint32_t b, bool adds, EMULATOR_CALLER)
{
    emulator::start_wgmma({&c[0][0], a, b, std::is_same_v<T, __nv_bfloat16>, ROWS_ARE_K, adds}, site);
}
