#include "tokenizer/added_tokens.h"

#include "base/integer.h"

#include <stdlib.h>

void added_tokens_put(struct added_tokens *a, struct text content, struct added_token token)
{
    int32_t index = vocab_intern(&a->contents, content);
    a->items = memory_reserve(a->items, &a->capacity, a->contents.size, sizeof token);
    a->items[index] = token;
}

const struct added_token *added_tokens_find(const struct added_tokens *a, const char *content)
{
    int32_t index = vocab_find(&a->contents, text_of(content));
    return index == VOCAB_ABSENT ? NULL : &a->items[index];
}

bool added_tokens_hold_white_space(const struct added_tokens *a)
{
    for (const char *at = a->contents.strings.data, *end = at ? at + a->contents.strings.length : at; at < end;)
        if (unicode_is_white(unicode_next(&at, end)))
            return true;
    return false;
}

/* Whether `second` can start within `first`. */
static bool starts_within(struct text first, struct text second)
{
    for (int64_t at = 0; at < first.bytes; at++)
        if (memcmp(first.data + at, second.data, (size_t)min64(first.bytes - at, second.bytes)) == 0)
            return true;
    return false;
}

static bool overlaps_normalized_token(const struct added_tokens *a, struct text content)
{
    for (int32_t i = 0; i < a->contents.size; i++)
        if (a->items[i].normalized && (starts_within(content, vocab_token(&a->contents, i)) ||
                                       starts_within(vocab_token(&a->contents, i), content)))
            return true;
    return false;
}

/*
 * Without a normalizer, the flag `normalized` only decides which of two tokens that overlap is found. Keeping the flags
 * is always right, so they are kept if there are too many pairs to compare.
 */
static bool flags_matter(const struct added_tokens *a, const struct normalizers *n)
{
    enum { MAX_PAIRS = 10 * 1000 * 1000 };
    int64_t normalized = 0;
    for (int32_t i = 0; i < a->contents.size; i++)
        normalized += a->items[i].normalized;
    if (n->count > 0 || normalized == 0 || (a->contents.size - normalized) * a->contents.size > MAX_PAIRS ||
        added_tokens_hold_white_space(a))
        return true;
    for (int32_t i = 0; i < a->contents.size; i++)
        if (a->items[i].single_word ||
            (!a->items[i].normalized && overlaps_normalized_token(a, vocab_token(&a->contents, i))))
            return true;
    return false;
}

/* Of tokens that are equal after normalization, the one with the lowest id is found. */
static void index_token(struct added_tokens *a, struct added_token_index *index, struct text key, int32_t token)
{
    int32_t *found = trie_add(&index->trie, key);
    if (*found == VOCAB_ABSENT || a->items[token].id < a->items[*found].id)
        *found = token;
    for (int second = 0; second < 256; second++)
        index->starts[(uint8_t)key.data[0] | second << 8] |= key.bytes == 1 || second == (uint8_t)key.data[1];
}

/* Flags that do not matter are cleared, so that equal tokenizers give equal JSON. */
void added_tokens_index(struct added_tokens *a, const struct normalizers *n)
{
    bool keeps_flags = flags_matter(a, n);
    struct normalizing memory = {0};
    for (int32_t i = 0; i < a->contents.size; i++) {
        struct aligned_view key = {.text = vocab_token(&a->contents, i)};
        a->items[i].normalized &= keeps_flags;
        if (a->items[i].normalized)
            key = normalizers_apply(n, key, ALIGN_NOTHING, &memory);
        if (key.text.bytes > 0)
            index_token(a, &a->indexes[a->items[i].normalized], key.text, i);
    }
    normalizing_free(&memory);
}

static bool is_whole_word(struct text text, int64_t start, int64_t end)
{
    const char *before = text.data + start, *after = text.data + end;
    return (start == 0 || !unicode_is_in_word(unicode_previous(&before, text.data))) &&
           (end == text.bytes || !unicode_is_in_word(unicode_next(&after, text.data + text.bytes)));
}

/* Returns the first place from `start` on at which a token may start, or else the text's length. */
static int64_t next_candidate(const struct added_token_index *index, struct text text, int64_t start)
{
    const uint8_t *data = (const uint8_t *)text.data;
    while (start + 1 < text.bytes && !index->starts[data[start] | data[start + 1] << 8])
        start++;
    return start + 1 == text.bytes && !index->starts[data[start]] ? text.bytes : start;
}

const struct added_token *added_tokens_next(const struct added_tokens *a, struct added_token_search *s)
{
    const struct added_token_index *index = &a->indexes[s->normalized];
    if (trie_is_empty(&index->trie))
        return NULL;
    for (int64_t start = s->from; (start = next_candidate(index, s->text, start)) < s->text.bytes; start++) {
        const struct added_token *token = NULL;
        struct trie_search longest = TRIE_START;
        for (int32_t i; (i = trie_next(&index->trie, text_after(s->text, start), &longest)) != VOCAB_ABSENT;)
            token = &a->items[i];
        if (!token)
            continue;
        s->from = start + longest.bytes;
        if (token->single_word && !is_whole_word(s->text, start, s->from)) {
            start = s->from - 1;
            continue;
        }
        /* White space that the token before has absorbed is not absorbed again. */
        int64_t unused = min64(s->found.end, start);
        if (token->lstrip)
            start = unused + unicode_trim_end((struct text){s->text.data + unused, start - unused}).bytes;
        struct text rest = text_after(s->text, s->from);
        s->found = (struct byte_span){start, s->text.bytes - (token->rstrip ? unicode_trim_start(rest) : rest).bytes};
        return token;
    }
    return NULL;
}

void added_tokens_free(struct added_tokens *a)
{
    vocab_free(&a->contents);
    free(a->items);
    trie_free(&a->indexes[0].trie);
    trie_free(&a->indexes[1].trie);
}
