/*
 * What the emulator tells ASan and TSan. Its own files are never instrumented, and find a sanitizer at run time, so one
 * build of them serves every variant. Without the sanitizer, a call does nothing.
 */
#pragma once

#include <stddef.h>

#define SANITIZER_CALL(name, symbol, ...) extern "C" __attribute__((weak)) name(__VA_ARGS__) asm(#symbol)

SANITIZER_CALL(void asan_poison, __asan_poison_memory_region, const void *p, size_t bytes);
SANITIZER_CALL(void asan_unpoison, __asan_unpoison_memory_region, const void *p, size_t bytes);
SANITIZER_CALL(void *tsan_current_fiber, __tsan_get_current_fiber, void);
SANITIZER_CALL(void *tsan_create_fiber, __tsan_create_fiber, unsigned flags);
SANITIZER_CALL(void tsan_switch_to_fiber, __tsan_switch_to_fiber, void *fiber, unsigned flags);
SANITIZER_CALL(void tsan_release, __tsan_release, void *token);
SANITIZER_CALL(void tsan_acquire, __tsan_acquire, void *token);
SANITIZER_CALL(void tsan_read, __tsan_read_range, const void *p, size_t bytes);
SANITIZER_CALL(void tsan_write, __tsan_write_range, void *p, size_t bytes);
/* This one is of counts/, which stands in for TSan. */
SANITIZER_CALL(void counter_end_grid, counter_end_grid, size_t shared_bytes);

/* Calls one of the above, if its sanitizer is there. */
#define TELL(call, ...) ((call) ? (call)(__VA_ARGS__) : decltype((call)(__VA_ARGS__))())

/* For a switch that orders no memory. */
constexpr unsigned TSAN_NO_SYNC = 1;
