#include "tokenizer/aligned_text.h"

#include "tokenizer/unicode.h"

#include <stdlib.h>

/* `span_capacity` never exceeds `capacity`, so that aligned_reserve() has to check only one of them. */
void aligned_grow(struct aligned_text *t, int64_t bytes)
{
    if (t->alignment != ALIGN_NOTHING) {
        t->spans = memory_reserve(t->spans, &t->span_capacity, bytes, sizeof *t->spans);
        bytes = t->span_capacity;
    }
    t->data = memory_reserve(t->data, &t->capacity, bytes, 1);
}

void aligned_copy(struct aligned_text *t, struct aligned_view v)
{
    aligned_reserve(t, v.text.bytes);
    memcpy(t->data + t->bytes, v.text.data, (size_t)v.text.bytes);
    for (int64_t i = 0; t->alignment != ALIGN_NOTHING && i < v.text.bytes; i++)
        t->spans[t->bytes + i] = aligned_source(v, i, i + 1);
    t->bytes += v.text.bytes;
}

void aligned_free(struct aligned_text *t)
{
    free(t->data);
    free(t->spans);
    *t = (struct aligned_text){0};
}

void rewriter_drop(struct rewriter *r, int64_t start, int64_t end)
{
    aligned_copy(r->out, aligned_part(r->in, r->done, start));
    r->done = end;
    r->has_changed = true;
}

void rewriter_replace(struct rewriter *r, int64_t start, int64_t end, struct text with)
{
    rewriter_drop(r, start, end);
    while (with.bytes > 0) {
        struct text character = {with.data, unicode_char_bytes(*with.data)};
        with = text_after(with, character.bytes);
        int64_t next = start + unicode_char_bytes(r->in.text.data[start]);
        bool takes_rest = with.bytes == 0 && r->out->alignment == ALIGN_TO_ALL;
        aligned_append(r->out, character, aligned_source(r->in, start, takes_rest ? end : next));
        start = next < end ? next : start;
    }
}

struct aligned_view rewriter_finish(struct rewriter *r)
{
    if (!r->has_changed)
        return r->in;
    rewriter_drop(r, r->in.text.bytes, r->in.text.bytes);
    return aligned_view_of(r->out);
}
