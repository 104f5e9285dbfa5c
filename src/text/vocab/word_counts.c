#include "text/vocab/word_counts.h"

#include <stdlib.h>

void word_counts_add(struct word_counts *c, struct text word, int64_t count)
{
    int32_t known = c->words.size, id = vocab_intern(&c->words, word);
    if (id == known) {
        c->counts = memory_reserve(c->counts, &c->capacity, id + 1, sizeof count);
        c->counts[id] = 0;
    }
    c->counts[id] += count;
}

void word_counts_free(struct word_counts *c)
{
    vocab_free(&c->words);
    free(c->counts);
    *c = (struct word_counts){0};
}

static int most_frequent_first(const void *left, const void *right, void *context)
{
    const struct word_counts *c = context;
    int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
    if (c->counts[a] != c->counts[b])
        return c->counts[a] > c->counts[b] ? -1 : 1;
    return strcmp(vocab_token(&c->words, a).data, vocab_token(&c->words, b).data);
}

int32_t *word_counts_rank(const struct word_counts *c)
{
    int32_t *ranked = memory_alloc(c->words.size, sizeof *ranked);
    for (int32_t i = 0; i < c->words.size; i++)
        ranked[i] = i;
    qsort_r(ranked, (size_t)c->words.size, sizeof *ranked, most_frequent_first, (void *)c);
    return ranked;
}

/* Reading text */

/* What one thread has counted. */
struct word_counter {
    const struct tokenizer *splitter;
    struct word_counts counts;
};

static void take_word(void *counts, struct text word)
{
    if (word.bytes > 0)
        word_counts_add(counts, word, 1);
}

static bool check_size(const struct word_counts *c, struct error *err)
{
    return c->words.strings.length < INT32_MAX ||
           error_set(err, "the different words of the text add up to over 2 GB: give a part of the text");
}

static bool take_document(void *context, const struct document *d, struct error *err)
{
    struct word_counter *c = context;
    tokenizer_split_words(c->splitter, d->text, take_word, &c->counts);
    return check_size(&c->counts, err);
}

bool word_counts_read(struct word_counts *counts, const struct tokenizer *splitter, const struct reading_options *o,
                      const struct sources *sources, struct reading_totals *totals, struct error *err)
{
    struct word_counter *counters = memory_alloc(o->threads, sizeof *counters);
    struct document_sink *sinks = memory_alloc(o->threads, sizeof *sinks);
    for (int i = 0; i < o->threads; i++) {
        counters[i].splitter = splitter;
        sinks[i] = (struct document_sink){&counters[i], take_document};
    }
    struct world alone = world_alone();
    bool ok = texts_read(o, sources, sinks, &alone, totals, err);
    *counts = counters->counts;
    for (int i = 1; i < o->threads; i++) {
        struct word_counts *more = &counters[i].counts;
        for (int32_t word = 0; ok && word < more->words.size; word++)
            word_counts_add(counts, vocab_token(&more->words, word), more->counts[word]);
        word_counts_free(more);
        ok = ok && check_size(counts, err);
    }
    free(sinks);
    free(counters);
    return ok && (counts->words.size > 0 || texts_refuse_empty(o, totals, "text", err));
}

/* Letters */

struct text word_take_letter(struct text word, struct text *rest, const char *prefix, struct letter_storage *storage)
{
    struct text letter = {rest->data, first_char_bytes(rest->data)};
    *rest = text_after(*rest, letter.bytes);
    if (letter.data == word.data || !*prefix)
        return letter;
    char *end = mempcpy(mempcpy(storage->bytes, prefix, strlen(prefix)), letter.data, (size_t)letter.bytes);
    return (struct text){storage->bytes, end - storage->bytes};
}

void word_counts_add_letters(struct word_counts *letters, struct text word, int64_t count, const char *prefix)
{
    struct letter_storage storage;
    for (struct text rest = word; rest.bytes > 0;)
        word_counts_add(letters, word_take_letter(word, &rest, prefix, &storage), count);
}

struct word_counts word_counts_letters(const struct word_counts *words, const char *prefix)
{
    struct word_counts letters = {0};
    for (int32_t word = 0; word < words->words.size; word++)
        word_counts_add_letters(&letters, vocab_token(&words->words, word), words->counts[word], prefix);
    return letters;
}
