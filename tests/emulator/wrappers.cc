/* Linked only by variants.mk, which has the linker send some calls here first. */
#include "sanitizers.hpp"

extern "C" {
#include "opcheck/pool.h"

const char *asan_options() asm("__asan_default_options");
const char *ubsan_options() asm("__ubsan_default_options");
const char *tsan_options() asm("__tsan_default_options");
__attribute__((weak)) void gcov_dump() asm("__gcov_dump");
}

/* ASan is not told about the fibers' stacks, which it need not know unless it moves frames off them. */
const char *asan_options()
{
    return "detect_stack_use_after_return=0:detect_leaks=0";
}

const char *ubsan_options()
{
    return "print_stacktrace=1";
}

/* Only the emulator calls memset() and the like, and TSan would take seconds to follow it through device memory. */
const char *tsan_options()
{
    return "halt_on_error=1:ignore_interceptors_accesses=1:atexit_sleep_ms=0";
}

#define WRAP(function) \
    extern "C" decltype(function) real_##function asm("__real_" #function), wrapped_##function asm("__" \
                                                                                                   "wrap_" #function)

WRAP(pool_alloc);
WRAP(pool_upload);
WRAP(pool_free);

extern "C" void real_exit(int status) asm("__real__exit");
extern "C" void wrapped_exit(int status) asm("__wrap__exit");

/* A pool's guard shows a write past a buffer, but would hide a read there from ASan. */
constexpr size_t WATCHED_GUARD_BYTES = 256;

static void *watch_guard(void *memory, int64_t bytes)
{
    TELL(asan_poison, static_cast<char *>(memory) + bytes, WATCHED_GUARD_BYTES);
    return memory;
}

void *wrapped_pool_alloc(pool *p, int64_t bytes)
{
    return watch_guard(real_pool_alloc(p, bytes), bytes);
}

void *wrapped_pool_upload(pool *p, const void *host, int64_t bytes)
{
    return watch_guard(real_pool_upload(p, host, bytes), bytes);
}

bool wrapped_pool_free(pool *p)
{
    p->device->backend->wait(p->device); /* or a lazy stream's kernels would run unwatched */
    for (const auto *b = p->blocks; b < p->blocks + p->count; b++)
        TELL(asan_unpoison, b->memory + b->bytes, WATCHED_GUARD_BYTES);
    return real_pool_free(p);
}

/* Or the lines that lead to a fatal error would not be counted. */
void wrapped_exit(int status)
{
    if (gcov_dump)
        gcov_dump();
    real_exit(status);
}
