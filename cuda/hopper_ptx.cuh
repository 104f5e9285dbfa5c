/*
 * The instructions that came with Hopper (sm_90a), and that no other GPU has. The emulator brings a twin of each
 * function. ptx.cuh has the layout of fragments, which wgmma shares with mma.
 */
#pragma once

#include "ptx.cuh"

#include <cuda.h>

/* An mbarrier in shared memory. A phase ends when all its arrivals, and all the bytes that it expects, have come. */
struct PhaseBarrier {
    uint64_t state;
};

/* Other GPUs get kernels that only trap, which the host never launches. So does Hopper before CUDA 12.3. */
#if defined(__CUDA_ARCH__) && (!defined(__CUDA_ARCH_FEAT_SM90_ALL) || CUDA_VERSION < 12030)
constexpr bool COMPILES_FOR_HOPPER = false;
#define HOPPER_ASM(...) __trap()
#else
constexpr bool COMPILES_FOR_HOPPER = true;
#define HOPPER_ASM(...) asm volatile(__VA_ARGS__)
#endif

#ifdef __CUDACC__

/* Other threads may use the barrier after a __syncthreads(). */
__device__ inline void barrier_init(PhaseBarrier &barrier, int arrivals)
{
    HOPPER_ASM("mbarrier.init.shared::cta.b64 [%0], %1;\n"
               "fence.mbarrier_init.release.cluster;" ::"r"(shared_address(&barrier)),
               "r"(arrivals)
               : "memory");
}

__device__ inline void barrier_arrive(PhaseBarrier &barrier)
{
    HOPPER_ASM("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(&barrier)) : "memory");
}

/* Arrives, and makes the phase also wait for so many bytes from copy_box(). */
__device__ inline void barrier_arrive_expecting(PhaseBarrier &barrier, int bytes)
{
    HOPPER_ASM("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(&barrier)), "r"(bytes)
               : "memory");
}

/* Arrives later, when this thread's cp.async copies are complete. */
__device__ inline void barrier_arrive_after_copies(PhaseBarrier &barrier)
{
    HOPPER_ASM("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(shared_address(&barrier)) : "memory");
}

/* Waits until the latest phase of that parity has ended. The first phase is 0, so parity 1 passes at first. */
__device__ inline void barrier_wait(PhaseBarrier &barrier, unsigned parity)
{
    HOPPER_ASM("{\n"
               ".reg .pred ended;\n"
               "again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
               "@!ended bra again;\n"
               "}" ::"r"(shared_address(&barrier)),
               "r"(parity)
               : "memory");
}

/* As __syncthreads(), for so many threads of whole warps. Number 0 is that of __syncthreads(). */
__device__ inline void sync_warps(int number, int threads)
{
    HOPPER_ASM("bar.sync %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

/* As copy_async(), for 4 or 8 bytes. */
template <typename T> __device__ inline void copy_small_async(T *to, const T *from, bool present)
{
    HOPPER_ASM("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(shared_address(to)),
               "l"(__cvta_generic_to_global(from)), "n"(sizeof(T)), "r"(present ? (int)sizeof(T) : 0)
               : "memory");
}

/* Has the TMA unit copy one box of a tensor with four dimensions. Elements outside the tensor become zeros. */
__device__ inline void copy_box(void *to, const CUtensorMap &map, int4 corner, PhaseBarrier &barrier)
{
    HOPPER_ASM("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes "
               "[%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(shared_address(to)),
               "l"(&map), "r"(corner.x), "r"(corner.y), "r"(corner.z), "r"(corner.w), "r"(shared_address(&barrier))
               : "memory");
}

/* A barrier alone does not put the thread's own accesses to shared memory before those of TMA or wgmma. */
__device__ inline void fence_before_async()
{
    HOPPER_ASM("fence.proxy.async.shared::cta;" ::: "memory");
}

/* By a whole warpgroup: gives up registers, or takes those that another has given up. */
template <int COUNT> __device__ inline void lower_registers()
{
    HOPPER_ASM("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}

template <int COUNT> __device__ inline void raise_registers()
{
    HOPPER_ASM("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}

/* This goes between any other use of a register and a wgmma that uses it. */
__device__ inline void wgmma_fence()
{
    HOPPER_ASM("wgmma.fence.sync.aligned;" ::: "memory");
}

/* Makes a group of the wgmma instructions since the last call. */
__device__ inline void wgmma_commit()
{
    HOPPER_ASM("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/* Waits for all groups but the latest PENDING ones. */
template <int PENDING> __device__ inline void wgmma_wait()
{
    HOPPER_ASM("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

/* Keeps the compiler from moving a register's other uses past a fence or a wait. It is no instruction. */
__device__ inline void pin(float &value)
{
    asm volatile("" : "+f"(value)::"memory");
}

__device__ inline void pin(uint32_t &value)
{
    asm volatile("" : "+r"(value)::"memory");
}

/* The upper half of a matrix descriptor: the 128-byte swizzle, and 1,024 bytes between groups of eight rows. */
constexpr uint32_t WGMMA_LAYOUT = 1U << 30 | 1024 / 16;

#define WGMMA_SUMS(j) "+f"(c[j][0]), "+f"(c[j][1]), "+f"(c[j][2]), "+f"(c[j][3])
#define WGMMA(type) \
    HOPPER_ASM( \
        "{\n" \
        ".reg .pred adds;\n" \
        ".reg .b64 descriptor;\n" \
        "mov.b64 descriptor, {%36, %39};\n" \
        "setp.ne.b32 adds, %37, 0;\n" \
        "wgmma.mma_async.sync.aligned.m64n64k16.f32." type "." type " " \
        "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, " \
        "%22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, {%32, %33, %34, %35}, descriptor, adds, 1, 1, %38;\n" \
        "}" \
        : WGMMA_SUMS(0), WGMMA_SUMS(1), WGMMA_SUMS(2), WGMMA_SUMS(3), WGMMA_SUMS(4), WGMMA_SUMS(5), WGMMA_SUMS(6), \
          WGMMA_SUMS(7) \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b), "r"((int)adds), "n"((int)ROWS_ARE_K), "n"(WGMMA_LAYOUT))

/*
 * By a whole warpgroup: starts c[64, 64] = a[64, 16] b[16, 64], plus c if it `adds`. Each warp has 16 rows of a and c.
 * `b` is a shared address divided by 16, within a Tile. The tile's rows are b's rows if ROWS_ARE_K, else its columns.
 */
template <typename T, bool ROWS_ARE_K>
__device__ inline void wgmma(float (&c)[8][4], const uint32_t (&a)[4], uint32_t b, bool adds)
{
    if constexpr (std::is_same_v<T, __nv_bfloat16>)
        WGMMA("bf16");
    else
        WGMMA("f16");
}

#endif
