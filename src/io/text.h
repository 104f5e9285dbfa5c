/* Views of text that something else owns. They need not end in a NUL. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct text {
    const char *data;
    int64_t bytes;
};

/* The bytes [start, end) of a text. */
struct byte_span {
    int64_t start, end;
};

static inline struct text text_of(const char *string)
{
    return (struct text){string, (int64_t)strlen(string)};
}

static inline struct text text_after(struct text t, int64_t bytes)
{
    return (struct text){t.data + bytes, t.bytes - bytes};
}

static inline bool text_equals(struct text a, struct text b)
{
    return a.bytes == b.bytes && (a.bytes == 0 || memcmp(a.data, b.data, (size_t)a.bytes) == 0);
}

static inline bool text_starts_with(struct text t, const char *prefix)
{
    size_t bytes = strlen(prefix);
    return t.bytes >= (int64_t)bytes && memcmp(t.data, prefix, bytes) == 0;
}

static inline bool text_ends_with(struct text t, const char *suffix)
{
    size_t bytes = strlen(suffix);
    return t.bytes >= (int64_t)bytes && memcmp(t.data + t.bytes - bytes, suffix, bytes) == 0;
}

/* This is not isspace(), because BERT does not separate words at a form feed or a vertical tab. */
static inline bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\n' || c == '\r';
}

static inline struct text text_trim(struct text t)
{
    while (t.bytes > 0 && is_blank(t.data[0]))
        t = text_after(t, 1);
    while (t.bytes > 0 && is_blank(t.data[t.bytes - 1]))
        t.bytes--;
    return t;
}

static inline int64_t text_count_endings(struct text t)
{
    int64_t count = 0;
#pragma omp simd reduction(+ : count)
    for (int64_t i = 0; i < t.bytes; i++)
        count += t.data[i] == '\n';
    return count;
}

/* Removes the first line from `rest`, and returns it without its LF. */
static inline struct text text_take_line(struct text *rest)
{
    const char *ending = rest->bytes > 0 ? memchr(rest->data, '\n', (size_t)rest->bytes) : NULL;
    struct text line = {rest->data, ending ? ending - rest->data : rest->bytes};
    *rest = text_after(*rest, line.bytes + (ending != NULL));
    return line;
}
