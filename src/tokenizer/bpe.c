#include "tokenizer/bpe.h"

#include "base/integer.h"
#include "tokenizer/byte_level.h"
#include "tokenizer/unicode.h"

#include <stdlib.h>

enum { MAX_AFFIX_BYTES = 16 };

struct pair {
    int32_t left, right;
};

struct bpe {
    char prefix[MAX_AFFIX_BYTES + 1], suffix[MAX_AFFIX_BYTES + 1]; /* mark a word's later pieces, and its last one */
    bool fuses_unknowns;
    bool prefers_whole_words; /* a word that is a piece is not merged from its characters */
    bool spells_any_text;

    struct merge {
        struct pair pair;
        int32_t merged;
    } * merges; /* by rank */
    int32_t merge_count;
    struct vocab pairs; /* each entry is a struct pair */
    int32_t *ranks;     /* by entry of `pairs`. If a pair is listed twice, its last rank counts */
};

/* Merging */

/* A piece of a word, stored at the index of its first character. */
struct symbol {
    int32_t id; /* VOCAB_ABSENT once it has been merged into the previous symbol */
    int32_t bytes;
    int64_t previous, next;
};

/* A symbol that can be merged with the next one. The lowest rank is merged first, and among equals the leftmost. */
struct candidate {
    int32_t rank;
    int64_t place;
};

struct merging {
    const struct bpe *bpe;
    struct symbol *symbols;
    int64_t length;
    struct candidate *heap;
    int64_t count;
};

static bool goes_before(struct candidate a, struct candidate b)
{
    return a.rank != b.rank ? a.rank < b.rank : a.place < b.place;
}

static int32_t rank_at(const struct merging *j, int64_t place)
{
    if (place < 0 || j->symbols[place].next == j->length)
        return VOCAB_ABSENT;
    struct pair pair = {j->symbols[place].id, j->symbols[j->symbols[place].next].id};
    int32_t known = vocab_find(&j->bpe->pairs, (struct text){(const char *)&pair, sizeof pair});
    return known == VOCAB_ABSENT ? VOCAB_ABSENT : j->bpe->ranks[known];
}

static void push_candidate(struct merging *j, int64_t place)
{
    struct candidate c = {rank_at(j, place), place};
    if (c.rank == VOCAB_ABSENT)
        return;
    int64_t i = j->count++;
    for (; i > 0 && goes_before(c, j->heap[(i - 1) / 2]); i = (i - 1) / 2)
        j->heap[i] = j->heap[(i - 1) / 2];
    j->heap[i] = c;
}

static struct candidate pop_candidate(struct merging *j)
{
    struct candidate first = j->heap[0], last = j->heap[--j->count];
    int64_t i = 0;
    for (int64_t child = 1; child < j->count; i = child, child = 2 * i + 1) {
        child += child + 1 < j->count && goes_before(j->heap[child + 1], j->heap[child]);
        if (!goes_before(j->heap[child], last))
            break;
        j->heap[i] = j->heap[child];
    }
    j->heap[i] = last;
    return first;
}

static void merge_symbols(struct merging *j, struct candidate c)
{
    struct symbol *left = &j->symbols[c.place], *right = &j->symbols[left->next];
    *left = (struct symbol){j->bpe->merges[c.rank].merged, left->bytes + right->bytes, left->previous, right->next};
    right->id = VOCAB_ABSENT;
    if (left->next < j->length)
        j->symbols[left->next].previous = c.place;
    push_candidate(j, left->previous);
    push_candidate(j, c.place);
}

/* It uses a heap, since a "word" may be a megabyte long. Each merge removes one candidate and adds at most two. */
static void merge_all(struct merging *j)
{
    j->heap = memory_alloc(2 * j->length, sizeof *j->heap);
    for (int64_t i = 0; i < j->length; i++)
        push_candidate(j, i);
    while (j->count > 0) {
        struct candidate c = pop_candidate(j);
        if (rank_at(j, c.place) == c.rank)
            merge_symbols(j, c);
    }
    free(j->heap);
}

static void add_symbol(struct merging *j, int32_t id, int64_t bytes)
{
    j->symbols[j->length] = (struct symbol){id, (int32_t)bytes, j->length - 1, j->length + 1};
    j->length++;
}

static int32_t find_character(const struct subword_model *m, struct text word, int64_t start, int64_t end)
{
    const char *prefix = start > 0 ? m->bpe->prefix : "", *suffix = end == word.bytes ? m->bpe->suffix : "";
    if (!*prefix && !*suffix)
        return vocab_find(&m->vocab, (struct text){word.data + start, end - start});
    char key[2 * MAX_AFFIX_BYTES + 4];
    char *at = mempcpy(mempcpy(key, prefix, strlen(prefix)), word.data + start, (size_t)(end - start));
    at = mempcpy(at, suffix, strlen(suffix));
    return vocab_find(&m->vocab, (struct text){key, at - key});
}

/* Makes one symbol for each character of a word, or for each byte of a character that falls back to bytes. */
static void add_characters(const struct subword_model *m, struct text word, struct merging *j)
{
    bool follows_unknown = false;
    for (int64_t start = 0, end = 0; start < word.bytes; start = end) {
        end = start + unicode_char_bytes(word.data[start]);
        int32_t id = find_character(m, word, start, end);
        bool is_unknown = id == VOCAB_ABSENT && !subword_has_bytes(m, (struct text){word.data + start, end - start});
        if (is_unknown && follows_unknown && m->bpe->fuses_unknowns)
            j->symbols[j->length - 1].bytes += (int32_t)(end - start);
        else if (is_unknown || id != VOCAB_ABSENT)
            add_symbol(j, is_unknown ? m->unknown : id, end - start);
        else
            for (int64_t i = start; i < end; i++)
                add_symbol(j, m->byte_ids[(uint8_t)word.data[i]], 1);
        follows_unknown = is_unknown;
    }
}

static void split_word(const struct subword_model *m, struct text word, struct word_pieces *out)
{
    int32_t whole = m->bpe->prefers_whole_words ? vocab_find(&m->vocab, word) : VOCAB_ABSENT;
    if (whole != VOCAB_ABSENT) {
        word_pieces_add(out, whole, 0, word.bytes);
        return;
    }
    struct merging j = {.bpe = m->bpe, .symbols = memory_alloc(word.bytes, sizeof *j.symbols)};
    add_characters(m, word, &j);
    merge_all(&j);
    for (int64_t i = 0, start = 0; i < j.length; start += j.symbols[i].bytes, i = j.symbols[i].next)
        word_pieces_add(out, j.symbols[i].id, start, start + j.symbols[i].bytes);
    free(j.symbols);
}

/* Setting up */

/* Whether every byte that UTF-8 uses has a piece, either as its letter or to fall back to. */
static bool spells_any_text(const struct subword_model *m)
{
    bool has_affixes = *m->bpe->prefix || *m->bpe->suffix, has_letters = m->is_byte_level && !has_affixes,
         has_bytes = true;
    for (int byte = 0; byte <= 0xF4; byte++) {
        if (byte == 0xC0 || byte == 0xC1)
            continue;
        char utf8[4];
        has_letters &= vocab_find(&m->vocab, unicode_encode(byte_level_letter((uint8_t)byte), utf8)) != VOCAB_ABSENT;
        has_bytes &= m->byte_ids[byte] != VOCAB_ABSENT;
    }
    return has_letters || has_bytes;
}

static bool complete(struct subword_model *m, struct error *err)
{
    /* In a byte-level vocabulary, every entry but the bytes and a few reserved ones is the result of a merge. */
    enum { MAX_UNMERGED = 256 + 1024 };
    struct bpe *bpe = m->bpe;
    bpe->spells_any_text = spells_any_text(m);
    if (m->is_byte_level && bpe_is_plain(m) && m->pieces - bpe->merge_count > MAX_UNMERGED)
        return error_set(err, "it has %d merges for %d entries: are the merges cut short?", bpe->merge_count,
                         m->pieces);
    return bpe->spells_any_text || (m->unknown_name && m->unknown != VOCAB_ABSENT && m->unknown < m->pieces) ||
           error_set(err,
                     "its BPE model would drop the characters that its vocabulary lacks: %sname an entry of the "
                     "vocabulary, such as [UNK], as the model's \"unk_token\"",
                     m->is_byte_level ? "train it with initial_alphabet=ByteLevel.alphabet(), or " : "");
}

/* A merge is ["a", "b"], or in older files "a b". */
static bool add_merge(struct subword_model *m, const json_t *merge, struct buffer *both)
{
    struct bpe *bpe = m->bpe;
    struct text left = text_of(""), right = left;
    const char *line = json_string_value(merge), *space = line ? strchr(line, ' ') : NULL;
    if (space) {
        left = (struct text){line, space - line};
        right = text_of(space + 1);
    } else if (json_is_string(json_array_get(merge, 0)) && json_is_string(json_array_get(merge, 1))) {
        left = text_of(json_string_value(json_array_get(merge, 0)));
        right = text_of(json_string_value(json_array_get(merge, 1)));
    }
    struct text ending = text_after(right, min64((int64_t)strlen(bpe->prefix), right.bytes));
    both->length = 0;
    buffer_append(both, left.data, left.bytes);
    buffer_append(both, ending.data, ending.bytes);
    struct pair pair = {vocab_find(&m->vocab, left), vocab_find(&m->vocab, right)};
    int32_t merged = vocab_find(&m->vocab, (struct text){both->data, both->length});
    bpe->ranks[vocab_intern(&bpe->pairs, (struct text){(const char *)&pair, sizeof pair})] = bpe->merge_count;
    bpe->merges[bpe->merge_count++] = (struct merge){pair, merged};
    return pair.left != VOCAB_ABSENT && pair.right != VOCAB_ABSENT && merged != VOCAB_ABSENT;
}

static bool read_merges(struct subword_model *m, const json_t *merges, struct error *err)
{
    m->bpe->merges = memory_alloc((int64_t)json_array_size(merges), sizeof *m->bpe->merges);
    m->bpe->ranks = memory_alloc((int64_t)json_array_size(merges), sizeof *m->bpe->ranks);
    struct buffer both = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(merges); i++)
        ok =
            add_merge(m, json_array_get(merges, i), &both) ||
            error_set(err, "merge %zu does not join two entries into a third: are the merges those of this vocabulary?",
                      i + 1);
    buffer_free(&both);
    return ok;
}

static bool read_affix(const struct subword_model *m, const json_t *json, const char *key, char *affix,
                       struct error *err)
{
    const char *value = json_string_at(json, key, "");
    if (strlen(value) > MAX_AFFIX_BYTES)
        return error_set(err, "its %s must have at most %d bytes", key, MAX_AFFIX_BYTES);
    if (*value && m->falls_back_to_bytes)
        return error_set(
            err, "BPE with both byte_fallback and a %s is not supported: make the tokenizer with one of them", key);
    memcpy(affix, value, strlen(value) + 1);
    return true;
}

static bool read_json(struct subword_model *m, const json_t *json, struct error *err)
{
    m->bpe = memory_alloc(1, sizeof *m->bpe);
    m->bpe->fuses_unknowns = json_flag_at(json, "fuse_unk", false);
    m->bpe->prefers_whole_words = json_flag_at(json, "ignore_merges", false);
    m->falls_back_to_bytes = json_flag_at(json, "byte_fallback", false);
    if (json_number_value(json_object_get(json, "dropout")) > 0)
        return error_set(err, "BPE's \"dropout\" is not supported, since text is tokenized only once: make it null");
    return read_affix(m, json, "continuing_subword_prefix", m->bpe->prefix, err) &&
           read_affix(m, json, "end_of_word_suffix", m->bpe->suffix, err) &&
           subword_read_vocab(m, json_object_get(json, "vocab"), err) &&
           read_merges(m, json_object_get(json, "merges"), err);
}

const char *bpe_prefix(const struct bpe *bpe)
{
    return bpe->prefix;
}

bool bpe_is_plain(const struct subword_model *m)
{
    const struct bpe *bpe = m->bpe;
    return !*bpe->prefix && !*bpe->suffix && !bpe->prefers_whole_words && !m->falls_back_to_bytes;
}

bool bpe_spells_any_text(const struct bpe *bpe)
{
    return bpe->spells_any_text;
}

static json_t *write_json(const struct subword_model *m)
{
    const struct bpe *bpe = m->bpe;
    json_t *json = json_pack("{ss}", "type", "BPE"), *merges = json_array();
    if (!bpe->spells_any_text) {
        json_object_set_new(json, "unk_token", json_string(vocab_token(&m->vocab, m->unknown).data));
        json_object_set_new(json, "fuse_unk", json_boolean(bpe->fuses_unknowns));
    }
    if (*bpe->prefix)
        json_object_set_new(json, "continuing_subword_prefix", json_string(bpe->prefix));
    if (*bpe->suffix)
        json_object_set_new(json, "end_of_word_suffix", json_string(bpe->suffix));
    if (m->falls_back_to_bytes)
        json_object_set_new(json, "byte_fallback", json_true());
    if (bpe->prefers_whole_words)
        json_object_set_new(json, "ignore_merges", json_true());
    for (const struct merge *merge = bpe->merges; merge < bpe->merges + bpe->merge_count; merge++)
        json_array_append_new(merges, json_pack("[ss]", vocab_token(&m->vocab, merge->pair.left).data,
                                                vocab_token(&m->vocab, merge->pair.right).data));
    json_object_set_new(json, "vocab", subword_vocab_json(m));
    json_object_set_new(json, "merges", merges);
    return json;
}

static void close_bpe(struct subword_model *m)
{
    vocab_free(&m->bpe->pairs);
    free(m->bpe->merges);
    free(m->bpe->ranks);
    free(m->bpe);
}

const struct subword_algorithm bpe_algorithm = {"BPE", read_json, complete, write_json, close_bpe, split_word};
