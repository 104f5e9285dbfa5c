/* Text on its way through the pipeline, with each of its bytes aligned to the span of the original that it came from.
 */
#pragma once

#include "io/utf8.h"

/* Valid UTF-8 that something else owns. If `spans` is NULL, the text is a part of the original that starts at `origin`.
 */
struct aligned_view {
    struct text text;
    const struct byte_span *spans;
    int64_t origin;
};

enum alignment {
    ALIGN_NOTHING,
    /* A character that stands for several, such as a composed letter, is aligned to all of them. */
    ALIGN_TO_ALL,
    /* Such a character is aligned to the first of them, as in Hugging Face's tokenizers. */
    ALIGN_TO_FIRST,
};

/* Starts as {0}, and is reused after aligned_clear(). */
struct aligned_text {
    enum alignment alignment;
    char *data;
    struct byte_span *spans;
    int64_t bytes, capacity, span_capacity;
};

static inline void aligned_clear(struct aligned_text *t, enum alignment alignment)
{
    t->alignment = alignment;
    t->bytes = 0;
}

void aligned_grow(struct aligned_text *t, int64_t bytes);

/* Makes room for `bytes` more. */
static inline void aligned_reserve(struct aligned_text *t, int64_t bytes)
{
    if (t->bytes + bytes >= (t->alignment == ALIGN_NOTHING ? t->capacity : t->span_capacity))
        aligned_grow(t, t->bytes + bytes + 1);
}

static inline struct aligned_view aligned_view_of(const struct aligned_text *t)
{
    return (struct aligned_view){
        {t->data ? t->data : "", t->bytes}, t->alignment == ALIGN_NOTHING ? NULL : t->spans, 0};
}

/* Returns the bytes [start, end) of a view. */
static inline struct aligned_view aligned_part(struct aligned_view v, int64_t start, int64_t end)
{
    return (struct aligned_view){
        {v.text.data + start, end - start}, v.spans ? v.spans + start : NULL, v.origin + start};
}

/* Returns the whole characters of the original that the bytes [start, end) came from. That range is not empty. */
static inline struct byte_span aligned_source(struct aligned_view v, int64_t start, int64_t end)
{
    if (v.spans)
        return (struct byte_span){v.spans[start].start, v.spans[end - 1].end};
    while (start > 0 && utf8_continues(v.text.data[start]))
        start--;
    while (end < v.text.bytes && utf8_continues(v.text.data[end]))
        end++;
    return (struct byte_span){v.origin + start, v.origin + end};
}

/* Appends new text, all of which is aligned to `source`. */
static inline void aligned_append(struct aligned_text *t, struct text text, struct byte_span source)
{
    aligned_reserve(t, text.bytes);
    for (int64_t i = 0; i < text.bytes; i++)
        t->data[t->bytes + i] = text.data[i];
    for (int64_t i = 0; t->alignment != ALIGN_NOTHING && i < text.bytes; i++)
        t->spans[t->bytes + i] = source;
    t->bytes += text.bytes;
}

/* Appends a view, and keeps its alignment. */
void aligned_copy(struct aligned_text *t, struct aligned_view v);

void aligned_free(struct aligned_text *t);

/*
 * Changes parts of a text from left to right, and copies nothing if there is nothing to change. Start with
 * {.in = ..., .out = ...}, where `out` is empty.
 */
struct rewriter {
    struct aligned_view in;
    struct aligned_text *out;
    int64_t done; /* the bytes of `in` that have been copied or dropped */
    bool has_changed;
};

/* Drops the bytes [start, end) of the input. Whatever is appended to `out` next takes their place. */
void rewriter_drop(struct rewriter *r, int64_t start, int64_t end);

/* Replaces those bytes. The new characters are aligned to the old ones in turn, and any further ones to the last. */
void rewriter_replace(struct rewriter *r, int64_t start, int64_t end, struct text with);

/* Returns the whole result, which is a view of `in` or of `out`. */
struct aligned_view rewriter_finish(struct rewriter *r);
