/* Host allocations that are small compared with the model. Running out is fatal. Release them with free(). */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* Returns zeroed memory. The result is never NULL, even for a count of 0. */
__attribute__((returns_nonnull)) void *memory_alloc(int64_t count, size_t item_bytes);

/* Does the same for a table that is read at random, where huge pages save most of the misses of the TLB. */
__attribute__((returns_nonnull)) void *memory_alloc_table(int64_t count, size_t item_bytes);

/* Grows an array to hold at least `needed` items, and returns its new address. Start with NULL and a capacity of 0. */
__attribute__((returns_nonnull)) void *memory_reserve(void *items, int64_t *capacity, int64_t needed,
                                                      size_t item_bytes);

__attribute__((returns_nonnull)) char *string_copy(const char *text);
__attribute__((returns_nonnull)) char *string_format(const char *format, ...) PRINTF_LIKE(1);

/* A growable array of bytes. Starts as {0}. After any append, `data` ends in a NUL that `length` does not count. */
struct buffer {
    char *data;
    int64_t length, capacity;
};

void buffer_append(struct buffer *b, const void *data, int64_t bytes);
void buffer_printf(struct buffer *b, const char *format, ...) PRINTF_LIKE(2);
void buffer_drop_front(struct buffer *b, int64_t bytes);
void buffer_free(struct buffer *b);
