/* What the emulator's own files share. */
#pragma once

#include "emulator.hpp"

#include <string>
#include <vector>

extern "C" {
#include "base/error.h"
#include "base/random.h"
}

/* Ends the program for something that a GPU or a manual does not allow. */
#define refuse(...) fatal("emulator: " __VA_ARGS__)

namespace emulator
{

constexpr int LANES = 32;
constexpr int POISON = 0xff; /* as bytes: NaN in every floating-point type, and -1 in an index */

/* settings.cc: BERTMILL_EMULATOR_<name>, read at each use so that a test can change it. */
std::string setting(const char *name, const char *otherwise);
int64_t number_setting(const char *name, int64_t otherwise);

/* fiber.cc. So many bytes above each stack stay unused, so an address that near a frame is never device memory. */
constexpr size_t STACK_HEADROOM_BYTES = 64 << 10;
struct Fiber;
Fiber *fiber_create(void (*entry)()); /* `entry` never returns */
Fiber *fiber_of_host();               /* for the caller, which is no fiber, to be switched back to */
void fiber_switch(Fiber *from, Fiber *to);

/* threads.cc */
struct PendingCopy {
    void *to;
    const void *from; /* NULL for zeros */
    size_t bytes;
};

void run_grid(const cudaLaunchConfig_t &config, const std::function<void()> &thread);
bool is_shared_memory(const void *p, size_t bytes);
std::vector<PendingCopy> &pending_copies(); /* of the running thread */

/* By a whole warp, which other warps overtake until the condition holds. */
void wait_until(const std::function<bool()> &condition, Site site);

/* The 128-byte swizzle of TMA and wgmma. It returns where the byte at a shared address really lies. */
constexpr size_t SWIZZLED_ROW_BYTES = 128;
void *swizzled(size_t address);

/* barriers.cc. The copy runs as the barrier's phase ends. */
void barrier_add_copy(PhaseBarrier &barrier, int64_t bytes, std::function<void()> copy);
void end_block_barriers();

/* wgmma.cc */
void end_block_wgmmas();

/* instructions.cc */
void deliver(const PendingCopy &copy);
int tensor_core_terms(); /* of each sum of 16 */
void widen_16_bits(float *to, const uint16_t *from, size_t count, bool is_bf16);

/* memory.cc */
bool is_device_memory(const void *p, size_t bytes);
void check_device_memory(const void *p, size_t bytes, const char *what);

/* Device memory can be touched only while one of these lives. */
struct DeviceAccess {
    DeviceAccess();
    ~DeviceAccess();
};

/* streams.cc. Events show nominal times: so much for each thread of a kernel, and for each multiply-add of a GEMM. */
constexpr double THREAD_S = 1e-9, MULTIPLY_ADD_S = 1e-11;
void enqueue(cudaStream_t stream, std::function<void()> work, double nominal_s = 0);
void drain_all_streams();

/* runtime.cc */
cudaError_t failure(cudaError_t status); /* keeps it for cudaGetLastError */
int current_gpu();                       /* its identity on this host */
int64_t gpu_bytes();
int gpu_capability(); /* 90 for sm_90 */

} // namespace emulator
