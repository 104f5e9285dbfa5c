#include "tokenizer/vocab.h"

#include "base/integer.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL /* for keys this short, a call into the library costs as much as the hash */
#include <xxhash.h>

/* Most tokens are short enough for a slot to hold them whole, so that finding one reads no other memory. */
enum { SHORT_TOKEN_BYTES = 8 };

struct vocab_slot {
    uint64_t key; /* the bytes of a short token, or the hash of a longer one */
    int32_t bytes;
    int32_t id;
};

void vocab_append(struct vocab *v, struct text token)
{
    v->starts = memory_reserve(v->starts, &v->starts_capacity, v->size + 2, sizeof *v->starts);
    v->starts[v->size] = v->strings.length;
    buffer_append(&v->strings, token.data, token.bytes);
    buffer_append(&v->strings, "", 1);
    v->starts[++v->size] = v->strings.length;
}

struct text vocab_token(const struct vocab *v, int32_t id)
{
    return (struct text){v->strings.data + v->starts[id], v->starts[id + 1] - v->starts[id] - 1};
}

/* Two reads that may overlap cover a short token without a loop, and without reading past its end. */
static inline uint64_t key_of(struct text token)
{
    const unsigned char *bytes = (const unsigned char *)token.data;
    if (token.bytes > SHORT_TOKEN_BYTES)
        return XXH3_64bits(bytes, (size_t)token.bytes);
    if (token.bytes >= 4) {
        uint32_t first, last;
        memcpy(&first, bytes, sizeof first);
        memcpy(&last, bytes + token.bytes - sizeof last, sizeof last);
        return (uint64_t)last << 32 | first;
    }
    return token.bytes == 0 ? 0
                            : bytes[0] | (uint64_t)bytes[token.bytes / 2] << 8 | (uint64_t)bytes[token.bytes - 1] << 16;
}

/* Returns the slot that holds the token, or the empty slot where it belongs. */
static inline struct vocab_slot *slot_for(const struct vocab *v, struct text token, uint64_t key)
{
    /* The multiplier is 2^64 divided by the golden ratio, which spreads similar keys over the product's high bits. */
    for (uint64_t place = (key ^ key >> 29) * 0x9E3779B97F4A7C15 >> 32;; place++) {
        struct vocab_slot *slot = &v->slots[place & v->slot_mask];
        if (slot->id == VOCAB_ABSENT)
            return slot;
        if (slot->key == key && slot->bytes == (int32_t)token.bytes &&
            (token.bytes <= SHORT_TOKEN_BYTES || text_equals(vocab_token(v, slot->id), token)))
            return slot;
    }
}

void vocab_index(struct vocab *v, int32_t count)
{
    int64_t slots = 16;
    while (slots < 2 * (int64_t)count)
        slots *= 2;
    free(v->slots);
    v->slots = memory_alloc_table(slots, sizeof *v->slots);
    v->slot_mask = (uint64_t)slots - 1;
    for (int64_t i = 0; i < slots; i++)
        v->slots[i].id = VOCAB_ABSENT;

    for (int32_t id = 0; id < count; id++) {
        struct text token = vocab_token(v, id);
        uint64_t key = key_of(token);
        *slot_for(v, token, key) = (struct vocab_slot){key, (int32_t)token.bytes, id};
        v->longest_bytes = max64(v->longest_bytes, token.bytes);
    }
}

int32_t vocab_find(const struct vocab *v, struct text token)
{
    return v->size == 0 ? VOCAB_ABSENT : slot_for(v, token, key_of(token))->id;
}

int32_t vocab_intern(struct vocab *v, struct text token)
{
    if (!v->slots || 2 * (uint64_t)v->size > v->slot_mask + 1)
        vocab_index(v, v->size);
    uint64_t key = key_of(token);
    struct vocab_slot *slot = slot_for(v, token, key);
    if (slot->id == VOCAB_ABSENT) {
        *slot = (struct vocab_slot){key, (int32_t)token.bytes, v->size};
        v->longest_bytes = max64(v->longest_bytes, token.bytes);
        vocab_append(v, token);
    }
    return slot->id;
}

void vocab_free(struct vocab *v)
{
    buffer_free(&v->strings);
    free(v->starts);
    free(v->slots);
    *v = (struct vocab){0};
}
