/* Training counts the words of the text, chooses an alphabet, and then merges frequent pairs of entries. */
#include "text/vocab_training.h"

#include "base/file.h"
#include "base/integer.h"
#include "base/log.h"
#include "tokenizer/pipeline.h"
#include "tokenizer/wordpiece.h"

#include <stdlib.h>

/*
 * The alphabet may grow to any size until it covers this share of the text's letters. Rarer letters are added only
 * while it fills less than a quarter of the vocabulary.
 */
#define TARGET_COVERAGE 0.9999
#define REQUIRED_COVERAGE 0.99

enum { PREFIX_BYTES = sizeof WORDPIECE_PREFIX - 1 };

/* Counting words */

/*
 * How often each word occurs, once the text is normalized and split as BERT's tokenizer does it. Starts as
 * {.tokenizer = ...}, and that tokenizer needs only the special tokens.
 */
struct word_counts {
    const struct tokenizer *tokenizer;
    struct vocab words;
    int64_t *counts, capacity; /* [words.size] */
};

static void word_counts_free(struct word_counts *c)
{
    vocab_free(&c->words);
    free(c->counts);
    *c = (struct word_counts){0};
}

static void word_counts_add(struct word_counts *c, struct text word, int64_t count)
{
    int32_t known = c->words.size, id = vocab_intern(&c->words, word);
    if (id == known) {
        c->counts = memory_reserve(c->counts, &c->capacity, id + 1, sizeof count);
        c->counts[id] = 0;
    }
    c->counts[id] += count;
}

static void take_word(void *context, struct text word)
{
    word_counts_add(context, word, 1);
}

static bool take_document(void *context, const struct document *d, struct error *err)
{
    enum { MAX_WORDS = 1 << 30 };
    struct word_counts *c = context;
    tokenizer_split_words(c->tokenizer, d->text, take_word, c);
    return c->words.size < MAX_WORDS || error_set(err, "the text has a billion different words: give a part of it");
}

/* Returns a sink that counts the words of each document. Words that are too long for the tokenizer are left out. */
static struct document_sink word_counts_sink(struct word_counts *c)
{
    return (struct document_sink){c, take_document};
}

/* Counts the words of the text. `counts` has an entry for each thread, and the totals are left in the first. */
static bool count_words(const struct reading_options *o, const struct sources *sources, struct word_counts *counts,
                        struct reading_totals *totals, struct error *err)
{
    struct document_sink *sinks = memory_alloc(o->threads, sizeof *sinks);
    for (int i = 0; i < o->threads; i++) {
        counts[i].tokenizer = counts->tokenizer;
        sinks[i] = word_counts_sink(&counts[i]);
    }
    struct world alone = world_alone();
    bool ok = texts_read(o, sources, sinks, &alone, totals, err);
    free(sinks);
    for (struct word_counts *c = counts + 1; c < counts + o->threads; word_counts_free(c++))
        for (int32_t word = 0; ok && word < c->words.size; word++)
            word_counts_add(counts, vocab_token(&c->words, word), c->counts[word]);
    return ok && (counts->words.size > 0 || texts_refuse_empty(o, totals, "text", err));
}

/* The alphabet */

/*
 * Removes the first character from `rest`, which is a part of `word`. Returns the character's vocabulary entry, which
 * has the prefix "##" inside a word, and is stored in `storage`.
 */
static struct text take_letter(struct text word, struct text *rest, char storage[8])
{
    const char *start = rest->data, *end = start;
    unicode_next(&end, start + rest->bytes);
    *rest = text_after(*rest, end - start);
    int64_t prefix_bytes = start == word.data ? 0 : PREFIX_BYTES;
    memcpy(storage, WORDPIECE_PREFIX, sizeof WORDPIECE_PREFIX);
    memcpy(storage + prefix_bytes, start, (size_t)(end - start));
    return (struct text){storage, prefix_bytes + (end - start)};
}

static void count_letters_of(struct word_counts *letters, struct text word, int64_t count)
{
    char storage[8];
    for (struct text rest = word; rest.bytes > 0;)
        word_counts_add(letters, take_letter(word, &rest, storage), count);
}

static void add_unseen_word(void *letters, struct text word)
{
    count_letters_of(letters, word, 0);
}

/*
 * A letter has one entry for the start of a word, and another for the inside. ASCII letters are candidates even if the
 * text lacks them.
 */
static struct word_counts count_letters(const struct word_counts *words)
{
    struct word_counts letters = {0};
    for (int32_t word = 0; word < words->words.size; word++)
        count_letters_of(&letters, vocab_token(&words->words, word), words->counts[word]);
    for (int c = '!'; c <= '~'; c++)
        tokenizer_split_words(words->tokenizer, (struct text){(char[]){(char)c, (char)c}, 2}, add_unseen_word,
                              &letters);
    return letters;
}

static int most_frequent_first(const void *left, const void *right, void *context)
{
    const struct word_counts *c = context;
    int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
    if (c->counts[a] != c->counts[b])
        return c->counts[a] > c->counts[b] ? -1 : 1;
    return strcmp(vocab_token(&c->words, a).data, vocab_token(&c->words, b).data);
}

/* Adds the most frequent letters to `entries`. Returns the share of the text's letters that they cover. */
static double choose_alphabet(const struct word_counts *words, struct vocab *entries, int32_t size)
{
    struct word_counts letters = count_letters(words);
    int32_t *ranked = memory_alloc(letters.words.size, sizeof *ranked);
    double all = 0, covered = 0;
    for (int32_t i = 0; i < letters.words.size; i++) {
        ranked[i] = i;
        all += (double)letters.counts[i];
    }
    qsort_r(ranked, (size_t)letters.words.size, sizeof *ranked, most_frequent_first, &letters);
    for (int32_t i = 0; i < letters.words.size && entries->size < (covered < TARGET_COVERAGE * all ? size : size / 4);
         i++) {
        vocab_intern(entries, vocab_token(&letters.words, ranked[i]));
        covered += (double)letters.counts[ranked[i]];
    }
    free(ranked);
    word_counts_free(&letters);
    return covered / all;
}

/* Learning merges */

struct counted_word {
    int64_t first, count; /* where its ids start in `word_ids`, and how often the word occurs */
    int32_t length;
};

struct counted_pair {
    int32_t left, right;
    int64_t count;
    bool has_risen; /* its count has risen since it was last queued */
    int32_t *words; /* the words that contain the pair, or once did */
    int64_t word_count, capacity;
};

/* A pair with the count that it had when it was queued. */
struct heap_entry {
    int64_t count;
    int32_t pair;
};

struct merge_trainer {
    struct counted_word *words;
    int32_t *word_ids;

    struct vocab pair_index; /* numbers the pairs. The key is the bytes of `left` and `right` */
    struct counted_pair *pairs;
    int64_t pair_capacity;
    struct ids risen;

    struct heap_entry *heap;
    int64_t heap_size, heap_capacity;
};

/* The priority queue of pairs */

static bool has_priority(const struct merge_trainer *l, struct heap_entry a, struct heap_entry b)
{
    const struct counted_pair *p = &l->pairs[a.pair], *q = &l->pairs[b.pair];
    return a.count != b.count ? a.count > b.count : p->left != q->left ? p->left < q->left : p->right < q->right;
}

static void queue_pair(struct merge_trainer *l, int32_t pair)
{
    struct heap_entry entry = {l->pairs[pair].count, pair};
    if (entry.count <= 0)
        return;
    l->heap = memory_reserve(l->heap, &l->heap_capacity, l->heap_size + 1, sizeof entry);
    int64_t at = l->heap_size++;
    for (; at > 0 && has_priority(l, entry, l->heap[(at - 1) / 2]); at = (at - 1) / 2)
        l->heap[at] = l->heap[(at - 1) / 2];
    l->heap[at] = entry;
}

static struct heap_entry heap_pop(struct merge_trainer *l)
{
    struct heap_entry highest = l->heap[0], last = l->heap[--l->heap_size];
    int64_t at = 0;
    for (int64_t child = 1; child < l->heap_size; at = child, child = 2 * at + 1) {
        child += child + 1 < l->heap_size && has_priority(l, l->heap[child + 1], l->heap[child]);
        if (!has_priority(l, l->heap[child], last))
            break;
        l->heap[at] = l->heap[child];
    }
    l->heap[at] = last;
    return highest;
}

/*
 * Returns the most frequent pair, or -1 if none is left. A pair whose count has risen is queued again. An entry whose
 * count has fallen is corrected only when it reaches the top of the heap.
 */
static int32_t most_frequent_pair(struct merge_trainer *l)
{
    for (; l->risen.count > 0; l->risen.count--) {
        l->pairs[l->risen.items[l->risen.count - 1]].has_risen = false;
        queue_pair(l, l->risen.items[l->risen.count - 1]);
    }
    while (l->heap_size > 0) {
        struct heap_entry entry = heap_pop(l);
        if (entry.count == l->pairs[entry.pair].count)
            return entry.pair;
        queue_pair(l, entry.pair);
    }
    return -1;
}

/* Counting pairs */

static struct counted_pair *pair_of(struct merge_trainer *l, int32_t left, int32_t right)
{
    const int32_t key[] = {left, right};
    int32_t known = l->pair_index.size,
            pair = vocab_intern(&l->pair_index, (struct text){(const char *)key, sizeof key});
    if (pair == known) {
        l->pairs = memory_reserve(l->pairs, &l->pair_capacity, pair + 1, sizeof *l->pairs);
        l->pairs[pair] = (struct counted_pair){.left = left, .right = right};
    }
    return &l->pairs[pair];
}

static void count_pair(struct merge_trainer *l, int32_t word, int32_t left, int32_t right)
{
    struct counted_pair *p = pair_of(l, left, right);
    p->count += l->words[word].count;
    p->words = memory_reserve(p->words, &p->capacity, p->word_count + 1, sizeof word);
    p->words[p->word_count++] = word;
    if (!p->has_risen)
        ids_append(&l->risen, (int32_t)(p - l->pairs));
    p->has_risen = true;
}

static void uncount_pair(struct merge_trainer *l, int32_t word, int32_t left, int32_t right)
{
    pair_of(l, left, right)->count -= l->words[word].count;
}

/*
 * Splits each word into letters, and counts their pairs. A word with a letter outside the alphabet will be [UNK], so it
 * is not counted.
 */
static void split_words(struct merge_trainer *l, const struct word_counts *counts, const struct vocab *entries)
{
    l->words = memory_alloc(counts->words.size, sizeof *l->words);
    l->word_ids = memory_alloc(counts->words.strings.length, sizeof *l->word_ids);
    for (int32_t i = 0; i < counts->words.size; i++) {
        struct counted_word *w = &l->words[i];
        *w = (struct counted_word){.first = counts->words.starts[i], .count = counts->counts[i]};
        int32_t *ids = l->word_ids + w->first;
        bool is_known = true;
        char storage[8];
        for (struct text word = vocab_token(&counts->words, i), rest = word; is_known && rest.bytes > 0;)
            is_known = (ids[w->length++] = vocab_find(entries, take_letter(word, &rest, storage))) != VOCAB_ABSENT;
        for (int32_t k = 1; is_known && k < w->length; k++)
            count_pair(l, i, ids[k - 1], ids[k]);
    }
}

/* Merging */

static void merge_in_word(struct merge_trainer *l, int32_t word, int32_t left, int32_t right, int32_t merged)
{
    struct counted_word *w = &l->words[word];
    int32_t *ids = l->word_ids + w->first, kept = 0;
    for (int32_t i = 0; i < w->length; i++) {
        if (i + 1 == w->length || ids[i] != left || ids[i + 1] != right) {
            ids[kept++] = ids[i];
            continue;
        }
        uncount_pair(l, word, left, right);
        if (kept > 0) {
            uncount_pair(l, word, ids[kept - 1], left);
            count_pair(l, word, ids[kept - 1], merged);
        }
        if (++i + 1 < w->length) {
            uncount_pair(l, word, right, ids[i + 1]);
            count_pair(l, word, merged, ids[i + 1]);
        }
        ids[kept++] = merged;
    }
    w->length = kept;
}

static void merge_pair(struct merge_trainer *l, int32_t pair, struct vocab *entries)
{
    struct counted_pair p = l->pairs[pair];
    l->pairs[pair] = (struct counted_pair){p.left, p.right, .count = p.count};
    char *text =
        string_format("%s%s", vocab_token(entries, p.left).data, vocab_token(entries, p.right).data + PREFIX_BYTES);
    int32_t merged = vocab_intern(entries, text_of(text));
    for (int64_t i = 0; i < p.word_count; i++)
        merge_in_word(l, p.words[i], p.left, p.right, merged);
    free(text);
    free(p.words);
}

/*
 * Grows `entries`, which holds the alphabet, until it has `size` entries or every word is one entry. As in Hugging
 * Face's WordPiece trainer, each new entry merges the two that are adjacent most often. Ties go to the pair of earlier
 * entries, so the order of the words does not matter.
 */
static void learn_merges(const struct word_counts *counts, struct vocab *entries, int32_t size)
{
    struct merge_trainer l = {0};
    split_words(&l, counts, entries);
    for (int32_t pair = 0; entries->size < size && (pair = most_frequent_pair(&l)) >= 0;)
        merge_pair(&l, pair, entries);

    for (int32_t pair = 0; pair < l.pair_index.size; pair++)
        free(l.pairs[pair].words);
    vocab_free(&l.pair_index);
    free(l.pairs);
    free(l.risen.items);
    free(l.heap);
    free(l.word_ids);
    free(l.words);
}

/* The whole training */

static struct tokenizer *create_with_specials(const struct vocab_request *r)
{
    char *json = string_format(
        "{\"normalizer\": {\"type\": \"BertNormalizer\", \"lowercase\": %s, \"strip_accents\": %s}, \"pre_tokenizer\": "
        "{\"type\": \"BertPreTokenizer\"}, \"model\": {\"max_input_chars_per_word\": %d, \"vocab\": {\"[PAD]\": 0, "
        "\"[UNK]\": 1, \"[CLS]\": 2, \"[SEP]\": 3, \"[MASK]\": 4}}}",
        r->lowercase ? "true" : "false", r->strip_accents ? "true" : "false", WORDPIECE_DEFAULT_WORD_CHARS);
    struct error err;
    struct tokenizer *t = tokenizer_parse(json, (struct casing){0}, &err);
    require(t);
    free(json);
    return t;
}

static bool is_tokenizer_json(const char *path)
{
    struct error ignored;
    json_t *json = json_read_file(path, &ignored);
    bool is = json_object_get(json_object_get(json, "model"), "vocab");
    json_decref(json);
    return is;
}

static bool check_out(struct sources *s, const char *out, struct error *err)
{
    if (!*out || path_is_folder(out) || text_ends_with(text_of(out), "/") || text_ends_with(text_of(out), ".txt"))
        return error_set(err, "--out %s must name a JSON file, such as tokenizer.json", out);
    return sources_prepare_output(s, out, (struct output_kind){"tokenizer", .is_whole = is_tokenizer_json}, err);
}

/*
 * A different tokenizer is not replaced without --overwrite, because a model may have been trained with it, or somebody
 * may have published or edited it.
 */
static bool check_replaceable(const struct vocab_request *r, const char *json, struct error *err)
{
    struct buffer old = {0};
    bool ok = r->overwrite || !path_exists(r->out) ||
              (file_read(r->out, JSON_MAX_FILE_BYTES, &old, err) && strcmp(old.data, json) == 0);
    buffer_free(&old);
    return ok ||
           error_set(err, "%s is another tokenizer, so it was kept: choose another --out, or add --overwrite", r->out);
}

static bool learn(const struct vocab_request *r, const struct word_counts *words, struct tokenizer *t,
                  const struct reading_totals *totals, struct error *err)
{
    int32_t specials = t->model.vocab.size;
    double coverage = choose_alphabet(words, &t->model.vocab, r->size);
    if (coverage < REQUIRED_COVERAGE)
        return error_set(err, "--size %d has room for only %.1f%% of the text's characters: raise it", r->size,
                         100 * coverage);
    int32_t letters = t->model.vocab.size - specials;
    learn_merges(words, &t->model.vocab, r->size);
    t->model.pieces = t->model.vocab.size;
    char *json = tokenizer_json(t);
    bool ok = check_replaceable(r, json, err) && file_replace(r->out, json, (int64_t)strlen(json), err);
    free(json);
    if (!ok)
        return false;

    log_info("wrote %s from %s of text with %s different words", r->out, format_bytes(totals->bytes).text,
             format_count(words->words.size).text);
    log_info("  %-9s %s, of which %s are single characters, covering %.3f%% of the text", "entries",
             format_count(t->model.pieces).text, format_count(letters).text, 100 * coverage);
    texts_log_omissions(totals);
    if (t->model.pieces < r->size)
        log_warning("the vocabulary is smaller than --size %d, because every word is already one entry: give more text",
                    r->size);
    return true;
}

bool vocab_train(const struct vocab_request *r, struct error *err)
{
    struct tokenizer *t = create_with_specials(r);
    struct sources sources = {0};
    struct reading_totals totals;
    struct word_counts *counts = memory_alloc(r->reading.threads, sizeof *counts);
    counts->tokenizer = t;
    bool ok = texts_list(&r->reading, &sources, err) && check_out(&sources, r->out, err) &&
              count_words(&r->reading, &sources, counts, &totals, err) && learn(r, counts, t, &totals, err);
    word_counts_free(counts);
    free(counts);
    sources_free(&sources);
    tokenizer_free(t);
    return ok;
}
