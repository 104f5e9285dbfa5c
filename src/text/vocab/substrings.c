/*
 * The suffixes of all words are sorted by multikey quicksort, but only as deep as a piece is long. Each group of
 * suffixes that the sort meets shares a prefix, and that is a substring with all its occurrences. The depth is bounded,
 * so the time is linear in the length of the words.
 */
#include "text/vocab/substrings.h"

#include "io/utf8.h"

#include <stdlib.h>

struct word_suffix {
    int32_t start; /* in the words' strings, where a NUL ends each word */
    int32_t word;
};

struct substring {
    int32_t start;
    int16_t bytes, chars;
    int64_t count;
};

struct substring_search {
    const char *strings;
    const int64_t *counts;
    int32_t limit;
    struct substring *found;
    int64_t count, capacity;
};

static int most_covering_first(const void *left, const void *right, void *strings)
{
    const struct substring *a = left, *b = right;
    if (a->count * a->chars != b->count * b->chars)
        return a->count * a->chars > b->count * b->chars ? -1 : 1;
    if (a->bytes != b->bytes)
        return a->bytes - b->bytes;
    return memcmp((const char *)strings + a->start, (const char *)strings + b->start, (size_t)a->bytes);
}

static void keep_best(struct substring_search *s)
{
    if (s->count > 0)
        qsort_r(s->found, (size_t)s->count, sizeof *s->found, most_covering_first, (void *)s->strings);
    s->count = s->count < s->limit ? s->count : s->limit;
}

static void add_substring(struct substring_search *s, struct substring found)
{
    if (s->count == 4 * (int64_t)s->limit)
        keep_best(s);
    s->found = memory_reserve(s->found, &s->capacity, s->count + 1, sizeof found);
    s->found[s->count++] = found;
}

/* Suffixes that begin with the same `chars` characters, which are `bytes` long. */
struct suffix_group {
    struct word_suffix *items;
    int64_t count;
    int16_t bytes, chars;
};

/* Returns the character that follows the group's prefix in a suffix, or 0 if the word ends there. */
static uint32_t next_char(const struct substring_search *s, struct suffix_group g, int64_t i)
{
    return first_char_key(s->strings + g.items[i].start + g.bytes);
}

static void note_prefix(struct substring_search *s, struct suffix_group g)
{
    int64_t count = 0;
    for (int64_t i = 0; i < g.count; i++)
        count += s->counts[g.items[i].word];
    if (g.chars < 2 || count < 2)
        return;
    uint32_t next = g.chars < MAX_PIECE_CHARS ? next_char(s, g, 0) : 0;
    int64_t same = 1;
    while (next && same < g.count && next_char(s, g, same) == next)
        same++;
    if (!next || same < g.count)
        add_substring(s, (struct substring){g.items->start, g.bytes, g.chars, count});
}

static void swap_suffixes(struct word_suffix *a, struct word_suffix *b)
{
    struct word_suffix kept = *a;
    *a = *b;
    *b = kept;
}

/* NOLINTNEXTLINE(misc-no-recursion): each call has a longer prefix, or at most half the suffixes */
static void search_group(struct substring_search *s, struct suffix_group g)
{
    while (g.count > 0 && g.chars < MAX_PIECE_CHARS) {
        uint32_t pivot = next_char(s, g, g.count / 2);
        int64_t below = 0, above = g.count;
        for (int64_t i = 0; i < above;) {
            uint32_t next = next_char(s, g, i);
            if (next > pivot)
                swap_suffixes(&g.items[i], &g.items[--above]);
            else if (next < pivot)
                swap_suffixes(&g.items[i++], &g.items[below++]);
            else
                i++;
        }
        if (pivot) {
            int bytes = g.bytes + first_char_bytes(s->strings + g.items[below].start + g.bytes);
            struct suffix_group longer = {g.items + below, above - below, (int16_t)bytes, (int16_t)(g.chars + 1)};
            note_prefix(s, longer);
            search_group(s, longer);
        }
        struct suffix_group lower = {g.items, below, g.bytes, g.chars},
                            higher = {g.items + above, g.count - above, g.bytes, g.chars};
        search_group(s, lower.count < higher.count ? lower : higher);
        g = lower.count < higher.count ? higher : lower;
    }
}

void substrings_find(const struct word_counts *words, int32_t limit, struct word_counts *found)
{
    const struct vocab *w = &words->words;
    struct substring_search s = {.strings = w->strings.data, .counts = words->counts, .limit = limit};
    struct suffix_group all = {
        .items = memory_alloc(utf8_count((struct text){s.strings, w->strings.length}), sizeof *all.items)};
    for (int32_t word = 0; word < w->size; word++)
        for (int64_t at = w->starts[word]; at < w->starts[word + 1] - 1; at += first_char_bytes(s.strings + at))
            all.items[all.count++] = (struct word_suffix){(int32_t)at, word};
    search_group(&s, all);
    free(all.items);

    keep_best(&s);
    for (int64_t i = 0; i < s.count; i++)
        word_counts_add(found, (struct text){s.strings + s.found[i].start, s.found[i].bytes}, s.found[i].count);
    free(s.found);
}
