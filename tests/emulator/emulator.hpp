/*
 * Lets g++ compile the sources under cuda/ unchanged: the build puts this header before each of them. It has a twin of
 * every built-in and of every function in cuda/ptx.cuh that they use. docs/gpu.md is the manual.
 */
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#include <algorithm>
#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

namespace emulator
{

/* Where a thread stopped, to tell whether the others stopped at the same place. */
struct Site {
    const char *file;
    int line;
};

/* threads.cc */

/* The whole warp's part of an instruction, given what each lane brought. */
using WarpWork = void (*)(void *const lanes[32]);

void meet_warp(WarpWork work, void *mine, Site site);
void meet_block(Site site);
void *shared_memory(size_t bytes);
uint32_t shared_address(const void *p);

/* instructions.cc */
void store_16_bytes(void *to, uint4 words);
void start_copy(void *to, const void *from, size_t bytes, bool present);
void copy_wait();
void load_matrices(uint32_t *m, const void *row, bool transposed, Site site);
void mma(float *c, const uint32_t *a, uint32_t b0, uint32_t b1, bool is_bf16, Site site);
uint64_t shuffle(unsigned mask, uint64_t bits, int source_lane, Site site);

/* runtime.cc */
void require_ampere(const char *instruction);
void require_hopper(const char *instruction);
void check_argument(const void *argument, size_t bytes);
cudaError_t launch(const cudaLaunchConfig_t *config, const void *kernel, std::function<void()> thread);

/* libraries.cc */
void *open_library(const char *name, int flags);
void *find_symbol(void *library, const char *name);
const char *library_error();

/* Stale bytes in a struct's padding could look like a host pointer. */
template <typename T> void check_without_padding(T argument)
{
#if __has_builtin(__builtin_clear_padding)
    __builtin_clear_padding(&argument);
    check_argument(&argument, sizeof argument);
#endif
}

template <typename... Parameters, typename... Arguments>
cudaError_t launch_kernel(const cudaLaunchConfig_t *config, void (*kernel)(Parameters...), Arguments... arguments)
{
    (check_without_padding<Parameters>(arguments), ...);
    std::tuple<Parameters...> copies(arguments...);
    return launch(config, reinterpret_cast<const void *>(kernel), [=] { std::apply(kernel, copies); });
}

} // namespace emulator

#define cudaLaunchKernelEx emulator::launch_kernel
#define dlopen emulator::open_library
#define dlsym emulator::find_symbol
#define dlerror emulator::library_error

/* NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names */
/*
 * A launch knows only the kernel's address, so the bound goes there: the kernel starts one no-op for each warp past an
 * aligned address.
 */
#define EMULATOR_KERNEL_ALIGNMENT 256
#define EMULATOR_FIRST(first, ...) (first)
#define __launch_bounds__(...) \
    __attribute__(( \
        aligned(EMULATOR_KERNEL_ALIGNMENT), noinline, \
        patchable_function_entry(EMULATOR_FIRST(__VA_ARGS__, 0) / 32, EMULATOR_FIRST(__VA_ARGS__, 0) / 32)))

#define EMULATOR_CALLER emulator::Site site = {__builtin_FILE(), __builtin_LINE()}

/* Built-ins */

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

inline void __syncthreads(EMULATOR_CALLER)
{
    emulator::meet_block(site);
}

inline void __syncwarp(EMULATOR_CALLER)
{
    emulator::meet_warp(nullptr, nullptr, site);
}

/* `source` counts within each group of `width` lanes. */
template <typename T> T __shfl_sync(unsigned mask, T value, int source, int width = 32, EMULATOR_CALLER)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    bits = emulator::shuffle(mask, bits, (int)threadIdx.x % 32 / width * width + source, site);
    memcpy(&value, &bits, sizeof value);
    return value;
}

template <typename T> T __shfl_xor_sync(unsigned mask, T value, int distance, EMULATOR_CALLER)
{
    return __shfl_sync(mask, value, (int)threadIdx.x % 32 ^ distance, 32, site);
}

inline float __uint_as_float(uint32_t bits)
{
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

inline uint32_t __float_as_uint(float value)
{
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Each digit of the selector picks one of the eight bytes. */
inline uint32_t __byte_perm(uint32_t low, uint32_t high, uint32_t selector)
{
    uint64_t bytes = (uint64_t)high << 32 | low;
    uint32_t picked = 0;
    for (int i = 0; i < 4; i++)
        picked |= (uint32_t)(bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
    return picked;
}

/* Only one thread runs at a time. */
inline unsigned atomicInc(unsigned *counter, unsigned last)
{
    return std::exchange(*counter, *counter >= last ? 0 : *counter + 1);
}

using std::max;
using std::min;

/* CUDA bounds its error only from -pi to pi. */
#define __sincosf(x, sine, cosine) sincosf(fabsf(x) <= (float)M_PI ? (x) : NAN, sine, cosine)
/* NOLINTEND(bugprone-reserved-identifier) */

#define rsqrtf(x) (1 / sqrtf(x))

/* cuda/ptx.cuh */

using emulator::copy_wait;
using emulator::shared_address;
using emulator::store_16_bytes;

inline void copy_async(void *to, const void *from, bool present)
{
    emulator::start_copy(to, from, 16, present);
}

template <typename T> T &shared()
{
    return *static_cast<T *>(emulator::shared_memory(sizeof(T)));
}

inline void load_matrices(uint32_t (&m)[4], const void *row, EMULATOR_CALLER)
{
    emulator::load_matrices(m, row, false, site);
}

inline void load_matrices_transposed(uint32_t (&m)[4], const void *row, EMULATOR_CALLER)
{
    emulator::load_matrices(m, row, true, site);
}

template <typename T> void mma(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1, EMULATOR_CALLER)
{
    emulator::mma(c, a, b0, b1, std::is_same_v<T, __nv_bfloat16>, site);
}

/* To the nearest, and to even at a tie. */
inline uint32_t emulator_round_to_bf16(float value)
{
    uint32_t bits = __float_as_uint(value);
    return isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

inline uint32_t pack_bf16(float low, float high)
{
    emulator::require_ampere("cvt.bf16x2");
    return emulator_round_to_bf16(low) | emulator_round_to_bf16(high) << 16;
}

/* The GPU's forms flush subnormal results to zero. */
inline float fast_exp2(float x)
{
    return x < -126 ? 0 : exp2f(x);
}

inline float fast_reciprocal(float x)
{
    return fabsf(x) > 0x1p126F ? 0 : 1 / x;
}

#include "hopper.hpp"
