#include "tokenizer/word_cache.h"

#include "base/integer.h"

#include <stdlib.h>

#define XXH_INLINE_ALL /* for keys this short, a call into the library costs as much as the hash */
#include <xxhash.h>

/*
 * The cache starts small, since many callers encode only a few texts. Each time that it is full, it is emptied and
 * grows, up to 20 MB. Emptying it also lets it follow a change of language.
 */
enum { FIRST_SLOTS = 1 << 11, GROWTH = 16, MAX_SLOTS = 1 << 19, UNITS_PER_SLOT = 8, MAX_WORD_BYTES = 64 };

/* The longest record: every byte of a word is a piece. */
enum { MAX_RECORD_UNITS = 1 + MAX_WORD_BYTES / 4 + MAX_WORD_BYTES * sizeof(struct word_piece) / 4 };

struct cache_slot {
    uint32_t hash;
    int32_t end; /* where the word's header ends in `records`, or 0 in an empty slot */
};

/* A record is this header, the word's bytes up to a multiple of four, and its pieces. */
struct cache_header {
    uint16_t bytes, pieces;
};

static int64_t in_units(int64_t bytes)
{
    return ceil_div(bytes, sizeof(int32_t));
}

/* Stores a word with the pieces in `fresh`. */
static void remember(struct word_cache *c, struct cache_slot *slot, uint32_t hash, struct text word)
{
    struct cache_header header = {(uint16_t)word.bytes, (uint16_t)c->fresh.count};
    size_t piece_bytes = header.pieces * sizeof *c->fresh.items;
    int64_t start = c->used + 1;
    c->used = start + in_units(word.bytes) + in_units((int64_t)piece_bytes);
    memcpy(c->records + start - 1, &header, sizeof header);
    memcpy(c->records + start, word.data, (size_t)word.bytes);
    memcpy(c->records + start + in_units(word.bytes), c->fresh.items, piece_bytes);
    *slot = (struct cache_slot){hash, (int32_t)start};
    c->words++;
}

static void make_room(struct word_cache *c)
{
    if (4 * c->words < 3 * c->slot_count && c->used + MAX_RECORD_UNITS <= UNITS_PER_SLOT * c->slot_count)
        return;
    if (c->slot_count < MAX_SLOTS) {
        free(c->slots);
        free(c->records);
        c->slot_count = c->slot_count ? GROWTH * c->slot_count : FIRST_SLOTS;
        c->slots = memory_alloc_table(c->slot_count, sizeof *c->slots);
        c->records = memory_alloc_table(UNITS_PER_SLOT * c->slot_count, sizeof *c->records);
    }
    memset(c->slots, 0, (size_t)c->slot_count * sizeof *c->slots);
    c->words = c->used = 0;
}

static const struct word_piece *split_afresh(struct word_cache *c, const struct subword_model *m, struct text word,
                                             int64_t *count)
{
    require(word.bytes <= INT32_MAX);
    c->fresh.count = 0;
    m->algorithm->split(m, word, &c->fresh);
    *count = c->fresh.count;
    return c->fresh.items;
}

const struct word_piece *word_cache_split(struct word_cache *c, const struct subword_model *m, struct text word,
                                          int64_t *count)
{
    if (word.bytes > MAX_WORD_BYTES)
        return split_afresh(c, m, word, count);
    make_room(c);
    uint64_t hash = XXH3_64bits(word.data, (size_t)word.bytes), place = hash >> 32, mask = (uint64_t)c->slot_count - 1;
    for (; c->slots[place & mask].end > 0; place++) {
        struct cache_slot slot = c->slots[place & mask];
        if (slot.hash != (uint32_t)hash)
            continue;
        struct cache_header header;
        memcpy(&header, c->records + slot.end - 1, sizeof header);
        if (text_equals((struct text){(const char *)(c->records + slot.end), header.bytes}, word)) {
            *count = header.pieces;
            return (const struct word_piece *)(c->records + slot.end + in_units(word.bytes));
        }
    }
    const struct word_piece *pieces = split_afresh(c, m, word, count);
    remember(c, &c->slots[place & mask], (uint32_t)hash, word);
    return pieces;
}

void word_cache_free(struct word_cache *c)
{
    free(c->slots);
    free(c->records);
    free(c->fresh.items);
}
