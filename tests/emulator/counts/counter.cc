/*
 * The kernels are compiled as for TSan, which makes each load and store a call, and this file takes the place of its
 * library. The linker sends some of the runtime's calls here too.
 */
#include "emulator/internal.hpp"

#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <map>
#include <unordered_map>

extern "C" {
#include "emulator/counts/counter.h"
}

using namespace emulator;

namespace
{

counts total;

/* The bytes of device memory that one launch has read, or has written. */
class Footprint
{
  public:
    void add(uintptr_t address, size_t bytes)
    {
        for (uintptr_t word = address / 2; word < (address + bytes + 1) / 2; word++)
            page(word / WORDS).set(word % WORDS);
    }

    int64_t take()
    {
        int64_t bytes = 0;
        for (const auto &entry : pages)
            bytes += 2 * (int64_t)entry.second.count();
        *this = {};
        return bytes;
    }

  private:
    static constexpr size_t WORDS = 1 << 15; /* of two bytes, which is the smallest access */
    std::unordered_map<uintptr_t, std::bitset<WORDS>> pages;
    uintptr_t last_number = 0;
    std::bitset<WORDS> *last = nullptr;

    std::bitset<WORDS> &page(uintptr_t number)
    {
        if (!last || number != last_number)
            last = &pages[last_number = number];
        return *last;
    }
};

/* The lanes' Nth accesses from one place in the code make up one instruction of the warp. */
class SharedAccesses
{
  public:
    void add(const void *place, uintptr_t address, size_t bytes)
    {
        std::array<unsigned, 3> owner = {blockIdx.x, blockIdx.y, threadIdx.x / LANES};
        if (owner != warp)
            settle();
        warp = owner;
        Place &p = places[place];
        size_t nth = p.made[threadIdx.x % LANES]++;
        p.bytes = bytes;
        p.instructions.resize(std::max(p.instructions.size(), nth + 1));
        p.instructions[nth][threadIdx.x % LANES] = address;
    }

    void settle()
    {
        for (const auto &[place, p] : places)
            for (const Addresses &addresses : p.instructions)
                count_transactions(addresses, p.bytes);
        places.clear();
    }

  private:
    using Addresses = std::array<uintptr_t, LANES>; /* 0 for a lane that takes no part */
    struct Place {
        std::array<size_t, LANES> made;
        size_t bytes;
        std::vector<Addresses> instructions;
    };
    std::map<const void *, Place> places;
    std::array<unsigned, 3> warp = {};

    /* One transaction serves 128 bytes: a whole warp, or half or a quarter of one. Each of 32 banks gives one word. */
    static void count_transactions(const Addresses &addresses, size_t bytes)
    {
        size_t words = std::clamp<size_t>(bytes / 4, 1, 4), lanes = LANES / words;
        for (size_t first = 0; first + lanes <= LANES; first += lanes) {
            std::vector<uintptr_t> wanted;
            for (size_t lane = first; lane < first + lanes; lane++)
                for (size_t word = 0; addresses[lane] && word < words; word++)
                    wanted.push_back(addresses[lane] / 4 + word);
            std::sort(wanted.begin(), wanted.end());
            wanted.erase(std::unique(wanted.begin(), wanted.end()), wanted.end());
            int of_bank[32] = {}, transactions = 0;
            for (uintptr_t word : wanted)
                transactions = std::max(transactions, ++of_bank[word % 32]);
            total.shared_transactions += transactions > 0;
            total.conflicts += std::max(transactions - 1, 0);
        }
    }
};

struct Watch {
    Footprint read, written;
    SharedAccesses shared;
    std::map<const char *, size_t> pinned;
    std::vector<const void *> launched;
    std::vector<counted_kernel> finished;
};

Watch &watch()
{
    static Watch the_watch;
    return the_watch;
}

void note(const void *p, size_t bytes, bool writes, const void *place)
{
    /* Most accesses are to the thread's own stack, and do not count. */
    if ((uintptr_t)p - (uintptr_t)__builtin_frame_address(0) < STACK_HEADROOM_BYTES)
        return;
    if (is_shared_memory(p, bytes))
        watch().shared.add(place, (uintptr_t)p, bytes);
    else if (is_device_memory(p, bytes))
        (writes ? watch().written : watch().read).add((uintptr_t)p, bytes);
}

bool is_pinned(const void *p)
{
    auto after = watch().pinned.upper_bound(static_cast<const char *>(p));
    return after != watch().pinned.begin() && p < std::prev(after)->first + std::prev(after)->second;
}

} // namespace

counts counter_read()
{
    drain_all_streams();
    return total;
}

int64_t counter_kernel_count()
{
    drain_all_streams();
    return (int64_t)watch().finished.size();
}

counted_kernel counter_kernel(int64_t index)
{
    counted_kernel kernel = watch().finished.at(index);
    require(cudaFuncGetName(&kernel.symbol, watch().launched.at(index)) == cudaSuccess);
    return kernel;
}

/* Defines a function under the name that the compiler or the linker calls it by. */
#define HOOK(type, name, symbol, ...) \
    extern "C" type name(__VA_ARGS__) asm(symbol); \
    type name(__VA_ARGS__)

#define ACCESS(kind, writes, bytes) \
    HOOK(void, on_##kind##bytes, "__tsan_" #kind #bytes, const void *p) \
    { \
        note(p, bytes, writes, __builtin_return_address(0)); \
    }

#define ACCESSES(kind, writes) \
    ACCESS(kind, writes, 1) \
    ACCESS(kind, writes, 2) \
    ACCESS(kind, writes, 4) \
    ACCESS(kind, writes, 8) \
    ACCESS(kind, writes, 16) \
    HOOK(void, on_##kind##_range, "__tsan_" #kind "_range", const void *p, size_t bytes) \
    { \
        note(p, bytes, writes, __builtin_return_address(0)); \
    }

ACCESSES(read, false)
ACCESSES(write, true)

HOOK(void, on_start, "__tsan_init", void)
{
}

HOOK(void, on_grid_end, "counter_end_grid", size_t shared_bytes)
{
    int64_t bytes = watch().read.take() + watch().written.take();
    total.launches++;
    total.bytes += bytes;
    watch().finished.push_back({nullptr, blockDim.x, (int64_t)shared_bytes, bytes});
    watch().shared.settle();
}

/* The backend tells its timer of every launch. The programs that count never time kernels. */
HOOK(void, on_launch, "__wrap__Z16timer_end_kernelPK3GpuPKv", const void *, const void *kernel)
{
    watch().launched.push_back(kernel);
}

#define REAL(function) extern "C" decltype(function) real_##function asm("__real_" #function)

REAL(cudaStreamQuery);
extern "C" cudaError_t real_cudaMalloc(void **memory, size_t bytes) asm("__real_cudaMalloc");
extern "C" cudaError_t real_cudaMallocHost(void **memory, size_t bytes) asm("__real_cudaMallocHost");
REAL(cudaMemcpyAsync);
REAL(cudaMemsetAsync);
REAL(cublasLtMatmulDescDestroy);

HOOK(cudaError_t, on_query, "__wrap_cudaStreamQuery", cudaStream_t stream)
{
    cudaError_t status = real_cudaStreamQuery(stream);
    total.host_waits += status == cudaSuccess;
    return status;
}

HOOK(cudaError_t, on_malloc, "__wrap_cudaMalloc", void **memory, size_t bytes)
{
    total.allocations++;
    return real_cudaMalloc(memory, bytes);
}

HOOK(cudaError_t, on_malloc_host, "__wrap_cudaMallocHost", void **memory, size_t bytes)
{
    cudaError_t status = real_cudaMallocHost(memory, bytes);
    total.allocations++;
    watch().pinned[static_cast<char *>(*memory)] = bytes;
    return status;
}

/* A copy to or from memory that is not pinned may block. */
HOOK(cudaError_t, on_copy, "__wrap_cudaMemcpyAsync", void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
     cudaStream_t stream)
{
    total.host_waits += !is_pinned(kind == cudaMemcpyHostToDevice ? from : to);
    return real_cudaMemcpyAsync(to, from, bytes, kind, stream);
}

HOOK(cudaError_t, on_set, "__wrap_cudaMemsetAsync", void *memory, int value, size_t bytes, cudaStream_t stream)
{
    total.launches++;
    total.bytes += (int64_t)bytes;
    return real_cudaMemsetAsync(memory, value, bytes, stream);
}

/* Each GEMM creates and destroys one descriptor, so this counts the GEMMs. */
HOOK(cublasStatus_t, on_gemm, "__wrap_cublasLtMatmulDescDestroy", cublasLtMatmulDesc_t operation)
{
    total.gemms++;
    return real_cublasLtMatmulDescDestroy(operation);
}
