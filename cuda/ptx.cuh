/*
 * All that only a GPU can do. The emulator brings a twin of each function.
 *
 * Tensor-core fragments, with g = lane / 4 and t = 2 (lane % 4). A 32-bit register holds two 16-bit values.
 *
 *     a[r] of 16 x 16   row g + 8 (r % 2), columns t + 8 (r / 2) and the next
 *     b[r] of 16 x 8    column g, rows t + 8 r and the next
 *     c[r] of 16 x 8    row g + 8 (r / 2), column t + r % 2
 */
#pragma once

#include <cuda_bf16.h>
#include <stdint.h>

#include <type_traits>

#ifdef __CUDACC__

/* For what came with sm_80. Older GPUs get the same kernels, and the host never launches those that would trap. */
#if __CUDA_ARCH__ >= 800
#define AMPERE_ASM(...) asm volatile(__VA_ARGS__)
#else
#define AMPERE_ASM(...) __trap()
#endif

/* The block's shared memory. The launch gives its size. */
template <typename T> __device__ inline T &shared()
{
    extern __shared__ __align__(1024) unsigned char shared_bytes[];
    return *reinterpret_cast<T *>(shared_bytes);
}

__device__ inline uint32_t shared_address(const void *p)
{
    return (uint32_t)__cvta_generic_to_shared(p);
}

/* To global memory. nvcc splits some plain assignments of a uint4 into four stores. */
__device__ inline void store_16_bytes(void *to, uint4 words)
{
    asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(to)), "r"(words.x),
                 "r"(words.y), "r"(words.z), "r"(words.w)
                 : "memory");
}

/* Starts copying 16 bytes from global to shared memory, or zeros if not `present`. */
__device__ inline void copy_async(void *to, const void *from, bool present)
{
    AMPERE_ASM("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)),
               "l"(__cvta_generic_to_global(from)), "r"(present ? 16 : 0)
               : "memory");
}

/* Waits for this thread's copies. Other threads see them after a barrier. */
__device__ inline void copy_wait()
{
    AMPERE_ASM("cp.async.wait_all;" ::: "memory");
}

/* Lane 8 i + j points to row j of the 8 x 8 matrix i. m[i] gets its row g, columns t and t + 1. */
__device__ inline void load_matrices(uint32_t (&m)[4], const void *row)
{
    AMPERE_ASM("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
               : "r"(shared_address(row))
               : "memory");
}

/* The same, but m[i] gets column g, rows t and t + 1. */
__device__ inline void load_matrices_transposed(uint32_t (&m)[4], const void *row)
{
    AMPERE_ASM("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
               : "r"(shared_address(row))
               : "memory");
}

#define MMA(type) \
    AMPERE_ASM("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, " \
               "{%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))

/* c += a b, by the whole warp. T is the type of a and b. */
template <typename T> __device__ inline void mma(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1)
{
    if constexpr (std::is_same_v<T, __nv_bfloat16>)
        MMA("bf16");
    else
        MMA("f16");
}

/* Two values rounded to the nearest bf16, `low` first in memory. */
__device__ inline uint32_t pack_bf16(float low, float high)
{
    uint32_t pair = 0;
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
#else
    __trap();
#endif
    return pair;
}

/* One instruction each, good to about two units in the last place. */
__device__ inline float fast_exp2(float x)
{
    float y;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

__device__ inline float fast_reciprocal(float x)
{
    float y;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

#endif
