/*
 * Device memory: full of NaN when fresh, closed to the host, and followed by a page that nothing may touch. Copies
 * read and write the host's side as late as they may.
 */
#include "internal.hpp"
#include "sanitizers.hpp"

#include <map>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

namespace emulator
{

constexpr size_t DEVICE_ALIGNMENT = 256, HUGE_PAGE_BYTES = 2 << 20;

struct Allocation {
    size_t bytes;
    char *pages; /* the guard page follows them */
    size_t page_bytes, guard_bytes;
};

static std::map<const char *, Allocation> allocations; /* by the address handed out */
static size_t allocated_bytes;
static int accessors;

static void protect(const Allocation &a, int protection)
{
    require(mprotect(a.pages, a.page_bytes, protection) == 0);
}

DeviceAccess::DeviceAccess()
{
    if (accessors++ == 0)
        for (const auto &entry : allocations)
            protect(entry.second, PROT_READ | PROT_WRITE);
}

DeviceAccess::~DeviceAccess()
{
    if (--accessors == 0)
        for (const auto &entry : allocations)
            protect(entry.second, PROT_NONE);
}

bool is_device_memory(const void *p, size_t bytes)
{
    auto after = allocations.upper_bound(static_cast<const char *>(p));
    if (after == allocations.begin())
        return false;
    const auto &[start, allocation] = *std::prev(after);
    return static_cast<const char *>(p) + bytes <= start + allocation.bytes;
}

void check_device_memory(const void *p, size_t bytes, const char *what)
{
    if (!is_device_memory(p, bytes))
        refuse("%s: the %zu bytes at %p are not within one allocation of device memory", what, bytes, p);
}

/* Huge pages are fewer to open and close, and a recent Linux aligns a mapping that is made of whole ones. */
static Allocation map_pages(size_t bytes)
{
    size_t page = bytes % HUGE_PAGE_BYTES == 0 ? HUGE_PAGE_BYTES : (size_t)getpagesize();
    size_t page_bytes = (size_t)round_up((int64_t)bytes, (int64_t)page);
    void *pages = mmap(nullptr, page_bytes + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(pages != MAP_FAILED);
    madvise(pages, page_bytes, MADV_HUGEPAGE);
    Allocation a = {bytes, static_cast<char *>(pages), page_bytes, page};
    protect(a, PROT_READ | PROT_WRITE);
    memset(pages, POISON, page_bytes);
    protect(a, PROT_NONE);
    return a;
}

} // namespace emulator

using namespace emulator;

cudaError_t cudaMalloc(void **memory, size_t bytes)
{
    *memory = nullptr;
    if (bytes > (size_t)gpu_bytes() - allocated_bytes)
        return failure(cudaErrorMemoryAllocation);
    if (bytes == 0)
        return cudaSuccess;
    Allocation a = map_pages(bytes);
    char *start = a.pages + a.page_bytes - round_up((int64_t)bytes, DEVICE_ALIGNMENT);
    TELL(asan_poison, a.pages, (size_t)(start - a.pages));
    TELL(asan_poison, start + bytes, (size_t)(a.pages + a.page_bytes - start) - bytes);
    allocations[start] = a;
    allocated_bytes += bytes;
    *memory = start;
    return cudaSuccess;
}

cudaError_t cudaFree(void *memory)
{
    if (!memory)
        return cudaSuccess;
    auto found = allocations.find(static_cast<char *>(memory));
    if (found == allocations.end())
        return failure(cudaErrorInvalidValue);
    drain_all_streams();
    TELL(asan_unpoison, found->second.pages, found->second.page_bytes);
    munmap(found->second.pages, found->second.page_bytes + found->second.guard_bytes);
    allocated_bytes -= found->second.bytes;
    allocations.erase(found);
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *unused, size_t *total)
{
    *total = (size_t)gpu_bytes();
    *unused = *total - allocated_bytes;
    return cudaSuccess;
}

cudaError_t cudaMallocHost(void **memory, size_t bytes)
{
    *memory = nullptr;
    if (bytes > (size_t)gpu_bytes() || posix_memalign(memory, DEVICE_ALIGNMENT, bytes) != 0)
        return failure(cudaErrorMemoryAllocation);
    memset(*memory, POISON, bytes);
    return cudaSuccess;
}

cudaError_t cudaFreeHost(void *memory)
{
    drain_all_streams();
    free(memory);
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream)
{
    if (kind != cudaMemcpyHostToDevice && kind != cudaMemcpyDeviceToHost)
        refuse("it copies only between host and device");
    bool up = kind == cudaMemcpyHostToDevice;
    check_device_memory(up ? to : from, bytes, "cudaMemcpyAsync");
    if (is_device_memory(up ? from : to, 1))
        refuse("cudaMemcpyAsync: the host's side is device memory");
    enqueue(stream, [=] { memcpy(to, from, bytes); });
    return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *memory, int value, size_t bytes, cudaStream_t stream)
{
    check_device_memory(memory, bytes, "cudaMemsetAsync");
    enqueue(stream, [=] { memset(memory, value, bytes); });
    return cudaSuccess;
}
