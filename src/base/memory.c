#include "base/memory.h"

#include "base/integer.h"
#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static void *checked(void *memory, int64_t bytes)
{
    if (!memory)
        fatal("out of memory, asking for %s", format_bytes(bytes).text);
    return memory;
}

void *memory_alloc(int64_t count, size_t item_bytes)
{
    return checked(calloc((size_t)max64(count, 1), item_bytes), count * (int64_t)item_bytes);
}

void *memory_alloc_table(int64_t count, size_t item_bytes)
{
    enum { HUGE_PAGE_BYTES = 1 << 21 };
    int64_t bytes = count * (int64_t)item_bytes;
    if (bytes < HUGE_PAGE_BYTES / 2)
        return memory_alloc(count, item_bytes);
    bytes = round_up(bytes, HUGE_PAGE_BYTES);
    void *table = checked(aligned_alloc(HUGE_PAGE_BYTES, (size_t)bytes), bytes);
    madvise(table, (size_t)bytes, MADV_HUGEPAGE);
    return memset(table, 0, (size_t)bytes);
}

void *memory_reserve(void *items, int64_t *capacity, int64_t needed, size_t item_bytes)
{
    if (items && needed <= *capacity)
        return items;
    *capacity = max64(max64(needed, 16), 2 * *capacity);
    int64_t bytes = *capacity * (int64_t)item_bytes;
    return checked(realloc(items, (size_t)bytes), bytes);
}

static char *format_list(const char *format, va_list args)
{
    char *text = NULL;
    if (vasprintf(&text, format, args) < 0)
        fatal("out of memory");
    return text;
}

char *string_copy(const char *text)
{
    return checked(strdup(text), (int64_t)strlen(text));
}

char *string_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = format_list(format, args);
    va_end(args);
    return text;
}

void buffer_append(struct buffer *b, const void *data, int64_t bytes)
{
    b->data = memory_reserve(b->data, &b->capacity, b->length + bytes + 1, 1);
    if (bytes > 0)
        memcpy(b->data + b->length, data, (size_t)bytes);
    b->length += bytes;
    b->data[b->length] = '\0';
}

void buffer_printf(struct buffer *b, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = format_list(format, args);
    va_end(args);
    buffer_append(b, text, (int64_t)strlen(text));
    free(text);
}

void buffer_drop_front(struct buffer *b, int64_t bytes)
{
    if (bytes == 0)
        return;
    b->length -= bytes;
    memmove(b->data, b->data + bytes, (size_t)b->length);
    b->data[b->length] = '\0';
}

void buffer_free(struct buffer *b)
{
    free(b->data);
    *b = (struct buffer){0};
}
