/*
 * Trains a Unigram language model, as SentencePiece does (Kudo, 2018). It starts from many frequent substrings, and
 * then alternates between fitting their probabilities by EM and pruning the least useful, until few enough are left.
 * A character that has no piece is encoded by byte tokens, so no text is unknown.
 */
#include "text/vocab/lattice.h"
#include "text/vocab/trainer.h"

#include "base/integer.h"
#include "io/utf8.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* U+2581, which stands for a space. */
#define SPACE_MARK "\xe2\x96\x81"

/*
 * These characters always have a piece. The bytes of the space mark would not decode to a space. The others spell the
 * byte tokens, and without them a "<0x41>" in the text would be taken for that token, and decode to "A".
 */
#define ESSENTIAL_LETTERS SPACE_MARK "<x>0123456789ABCDEF"
enum { ESSENTIAL_COUNT = 20, BYTE_TOKEN_CHARS = 6, FIXED_ENTRIES = TRAINED_SPECIALS + BYTE_VALUES };

/*
 * The most frequent characters are never pruned, since other text will use them in other words. They are kept until
 * they cover this share of the text, or are half of the pieces. Rarer characters compete with the longer pieces.
 */
#define KEPT_COVERAGE 0.9995

enum { MIN_SEEDS = 1000000, SEEDS_PER_ENTRY = 4, EM_ITERATIONS = 2 };

/* The share of the pieces that survives a round of pruning. */
#define SURVIVING_SHARE 0.75

/* The tokenizer.json */

static json_t *describe(const struct trained_vocab *v, struct vocab_casing casing)
{
    json_t *pieces = json_array();
    for (int32_t id = 0; id < v->entries.size; id++)
        json_array_append_new(pieces,
                              json_pack("[s f]", vocab_token(&v->entries, id).data, v->scores ? v->scores[id] : 0.0));
    json_t *metaspace = json_pack("{ss ss ss sb}", "type", "Metaspace", "replacement", SPACE_MARK, "prepend_scheme",
                                  "first", "split", true);
    json_t *decoder = json_pack("{ss s[{ss s{ss} ss} {ss} {ss} {ss ss si si}]}", "type", "Sequence", "decoders", "type",
                                "Replace", "pattern", "String", SPACE_MARK, "content", " ", "type", "ByteFallback",
                                "type", "Fuse", "type", "Strip", "content", " ", "start", 1, "stop", 0);
    json_t *model = json_pack("{ss si so sb}", "type", "Unigram", "unk_id", TRAINED_UNKNOWN, "vocab", pieces,
                              "byte_fallback", true);
    return json_pack("{so so so so so so}", "added_tokens", trained_added_tokens_json(v, true), "normalizer",
                     trained_normalizer_json(casing), "pre_tokenizer", metaspace, "post_processor",
                     trained_template_json(v), "decoder", decoder, "model", model);
}

static void add_bytes(struct trained_vocab *v)
{
    for (unsigned byte = 0; byte < BYTE_VALUES; byte++) {
        char token[sizeof "<0xFF>"];
        snprintf(token, sizeof token, "<0x%02X>", byte);
        vocab_intern(&v->entries, text_of(token));
    }
}

/* The pieces in training */

struct candidates {
    struct vocab pieces;
    int32_t kept;   /* the first pieces are characters that are never pruned */
    double *counts; /* [pieces.size]: how often each is expected to be used */
};

static void candidates_free(struct candidates *c)
{
    vocab_free(&c->pieces);
    free(c->counts);
}

/* Adds the characters to `seeds`, and returns how many of them are never pruned. Those come first. */
static int32_t seed_letters(struct word_counts *seeds, const struct word_counts *letters, int32_t room)
{
    word_counts_add_letters(seeds, text_of(ESSENTIAL_LETTERS), 0, "");
    int32_t *ranked = word_counts_rank(letters), kept = ESSENTIAL_COUNT;
    double all = 0, covered = 0;
    for (int32_t i = 0; i < letters->words.size; i++)
        all += (double)letters->counts[i];
    for (int32_t i = 0; i < letters->words.size; i++) {
        struct text letter = vocab_token(&letters->words, ranked[i]);
        if (*letter.data) /* a NUL is left to its byte token */
            word_counts_add(seeds, letter, letters->counts[ranked[i]]);
        if (covered < KEPT_COVERAGE * all && seeds->words.size <= room / 2)
            kept = seeds->words.size;
        covered += (double)letters->counts[ranked[i]];
    }
    free(ranked);
    return kept;
}

/* Hugging Face's decoder takes any entry of this form for a byte token, even "<0xff>". */
static bool looks_like_byte_token(struct text piece)
{
    return piece.bytes == BYTE_TOKEN_CHARS && text_starts_with(piece, "<0x") && text_ends_with(piece, ">");
}

/* The first pieces are all characters and the frequent substrings, but for any that pass for a fixed entry. */
static struct candidates seed(const struct vocab_task *task, const struct word_counts *letters,
                              const struct vocab *fixed)
{
    struct word_counts seeds = {0};
    struct candidates c = {.kept = seed_letters(&seeds, letters, task->size - FIXED_ENTRIES)};
    substrings_find(task->words, (int32_t)max64(MIN_SEEDS, SEEDS_PER_ENTRY * (int64_t)task->size), &seeds);
    c.counts = memory_alloc(seeds.words.size, sizeof *c.counts);
    for (int32_t i = 0; i < seeds.words.size; i++) {
        struct text piece = vocab_token(&seeds.words, i);
        if (vocab_find(fixed, piece) != VOCAB_ABSENT || looks_like_byte_token(piece))
            continue;
        c.counts[c.pieces.size] = (double)seeds.counts[i];
        vocab_append(&c.pieces, piece);
    }
    word_counts_free(&seeds);
    return c;
}

/* The M step of EM. */
static void set_probabilities(const struct candidates *c, double *probabilities)
{
    double total = 0;
    for (int32_t i = 0; i < c->pieces.size; i++)
        total += c->counts[i];
    for (int32_t i = 0; i < c->pieces.size; i++)
        probabilities[i] = fmax(c->counts[i] / total, MIN_PIECE_PROBABILITY);
}

/* Pruning */

static int highest_first(const void *left, const void *right, void *values)
{
    int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
    const double *v = values;
    return v[a] != v[b] ? v[a] > v[b] ? -1 : 1 : a - b;
}

/* Returns the numbers below `count` as a new array, in descending order of their values. */
static int32_t *rank_by(const double *values, int32_t count)
{
    int32_t *ranked = memory_alloc(count, sizeof *ranked);
    for (int32_t i = 0; i < count; i++)
        ranked[i] = i;
    qsort_r(ranked, (size_t)count, sizeof *ranked, highest_first, (void *)values);
    return ranked;
}

/*
 * Drops the least useful pieces, and leaves at least `room`. A piece is worth the tokens that it saves: its expected
 * count, times the extra tokens that its text would take without it.
 */
static void prune(struct candidates *c, const struct piece_model *m, int32_t room, int threads)
{
    double *savings = memory_alloc(m->count, sizeof *savings);
    int64_t used = 0;
#pragma omp parallel for num_threads(threads) schedule(static, 1024) reduction(+ : used)
    for (int32_t i = 0; i < m->count; i++) {
        savings[i] =
            i < c->kept ? INFINITY : c->counts[i] * (lattice_tokens_without(m, vocab_token(&c->pieces, i), i) - 1);
        used += savings[i] >= 0.5;
    }
    int32_t survivors = (int32_t)max64(room, min64(used, (int64_t)(SURVIVING_SHARE * m->count)));
    int32_t *ranked = rank_by(savings, m->count);
    struct candidates fewer = {.kept = c->kept, .counts = memory_alloc(survivors, sizeof *fewer.counts)};
    for (int32_t i = 0; i < survivors; i++) {
        vocab_append(&fewer.pieces, vocab_token(&c->pieces, ranked[i]));
        fewer.counts[i] = c->counts[ranked[i]];
    }
    candidates_free(c);
    *c = fewer;
    free(ranked);
    free(savings);
}

/* Fits the pieces' counts by EM, and prunes if there are more pieces than `room`. Returns whether it pruned. */
static bool train_round(struct candidates *c, const struct vocab_task *task, int32_t room)
{
    double *probabilities = memory_alloc(c->pieces.size, sizeof *probabilities);
    struct piece_model m = {piece_trie_build(&c->pieces), c->pieces.size, probabilities};
    set_probabilities(c, probabilities);
    for (int i = 0; i < EM_ITERATIONS; i++) {
        lattice_expect(&m, task->words, task->threads, c->counts);
        set_probabilities(c, probabilities);
    }
    bool prunes = m.count > room;
    if (prunes)
        prune(c, &m, room, task->threads);
    piece_trie_free(&m.trie);
    free(probabilities);
    return prunes;
}

/* The result */

/*
 * Appends the pieces, the most likely first. Scores are multiples of 2^-12, which every JSON parser reads exactly and
 * every tokenizer adds exactly, so that all of them choose the same split.
 */
static void add_entries(struct trained_vocab *v, const struct candidates *c)
{
    enum { SCORE_UNITS = 1 << 12 };
    double total = 0;
    for (int32_t i = 0; i < c->pieces.size; i++)
        total += fmax(c->counts[i], 1);
    v->scores = memory_alloc(FIXED_ENTRIES + c->pieces.size, sizeof *v->scores);
    int32_t *ranked = rank_by(c->counts, c->pieces.size);
    for (int32_t i = 0; i < c->pieces.size; i++) {
        v->scores[vocab_intern(&v->entries, vocab_token(&c->pieces, ranked[i]))] =
            round(SCORE_UNITS * log(fmax(c->counts[ranked[i]], 1) / total)) / SCORE_UNITS;
    }
    /* A tokenizer also matches the fixed entries against the text, so they must be less likely than their spelling. */
    for (int32_t id = 0; id < FIXED_ENTRIES; id++)
        v->scores[id] = floor(BYTE_TOKEN_CHARS * v->scores[v->entries.size - 1]) - 1;
    free(ranked);
}

static void measure_coverage(struct trained_vocab *v, const struct word_counts *letters)
{
    double all = 0, covered = 0;
    for (int32_t i = 0; i < letters->words.size; i++) {
        all += (double)letters->counts[i];
        if (vocab_find(&v->entries, vocab_token(&letters->words, i)) != VOCAB_ABSENT)
            covered += (double)letters->counts[i];
    }
    v->coverage = covered / all;
    for (int32_t id = FIXED_ENTRIES; id < v->entries.size; id++)
        v->letters += utf8_count(vocab_token(&v->entries, id)) == 1;
}

static bool learn(struct trained_vocab *v, const struct vocab_task *task, struct error *err)
{
    (void)err;
    struct word_counts letters = word_counts_letters(task->words, "");
    struct candidates c = seed(task, &letters, &v->entries);
    while (train_round(&c, task, task->size - FIXED_ENTRIES))
        continue;
    add_entries(v, &c);
    measure_coverage(v, &letters);
    candidates_free(&c);
    word_counts_free(&letters);
    return true;
}

const struct vocab_trainer unigram_trainer = {
    .min_size = FIXED_ENTRIES + ESSENTIAL_COUNT,
    .letters_name = "characters",
    .why_small = "no other part of a word occurs twice",
    .add_bytes = add_bytes,
    .describe = describe,
    .learn = learn,
};
