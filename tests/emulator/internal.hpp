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

/* fiber.cc */
struct Fiber;
Fiber *fiber_create(void (*entry)()); /* `entry` never returns */
void fiber_resume(Fiber *fiber);      /* until it calls fiber_suspend() */
void fiber_suspend(Fiber *fiber);

/* threads.cc */
struct PendingCopy {
    void *to;
    const void *from; /* NULL for zeros */
};

void run_grid(const cudaLaunchConfig_t &config, const std::function<void()> &thread);
bool is_shared_memory(const void *p, size_t bytes);
std::vector<PendingCopy> &pending_copies(); /* of the running thread */

/* instructions.cc */
float widen_fp16(uint16_t bits);

inline float widen_16_bits(uint16_t bits, bool is_bf16)
{
    return is_bf16 ? __uint_as_float((uint32_t)bits << 16) : widen_fp16(bits);
}

/* memory.cc */
bool is_device_memory(const void *p, size_t bytes);
void check_device_memory(const void *p, size_t bytes, const char *what);

/* Device memory can be touched only while one of these lives. */
struct DeviceAccess {
    DeviceAccess();
    ~DeviceAccess();
};

/* streams.cc */
void enqueue(cudaStream_t stream, std::function<void()> work);
void drain_all_streams();

/* runtime.cc */
cudaError_t failure(cudaError_t status); /* keeps it for cudaGetLastError */
int current_gpu();                       /* its identity on this host */
int64_t gpu_bytes();
int gpu_capability(); /* 90 for sm_90 */

} // namespace emulator
