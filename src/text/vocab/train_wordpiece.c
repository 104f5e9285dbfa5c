/* Trains BERT's WordPiece: an alphabet of the frequent characters, and then merges. */
#include "text/vocab/merges.h"
#include "text/vocab/trainer.h"

#include <stdlib.h>

#define PREFIX "##"

/* BERT's tokenizer turns a longer word into [UNK]. */
enum { MAX_WORD_CHARS = 100 };

/*
 * The alphabet may grow to any size until it covers this share of the text's letters. Rarer letters are added only
 * while it fills less than a quarter of the vocabulary.
 */
#define TARGET_COVERAGE 0.9999
#define REQUIRED_COVERAGE 0.99

static json_t *describe(const struct trained_vocab *v, struct vocab_casing casing)
{
    json_t *normalizer =
        json_pack("{ss sb sb sb sb}", "type", "BertNormalizer", "clean_text", true, "handle_chinese_chars", true,
                  "strip_accents", casing.strip_accents, "lowercase", casing.lowercase);
    json_t *processor =
        json_pack("{ss s[si] s[si]}", "type", "BertProcessing", "sep", vocab_token(&v->entries, TRAINED_SEP).data,
                  TRAINED_SEP, "cls", vocab_token(&v->entries, TRAINED_CLS).data, TRAINED_CLS);
    json_t *decoder = json_pack("{ss ss sb}", "type", "WordPiece", "prefix", PREFIX, "cleanup", true);
    json_t *model = json_pack("{ss ss ss si so}", "type", "WordPiece", "unk_token",
                              vocab_token(&v->entries, TRAINED_UNKNOWN).data, "continuing_subword_prefix", PREFIX,
                              "max_input_chars_per_word", MAX_WORD_CHARS, "vocab", trained_ids_json(v));
    return json_pack("{so so s{ss} so so so}", "added_tokens", trained_added_tokens_json(v, false), "normalizer",
                     normalizer, "pre_tokenizer", "type", "BertPreTokenizer", "post_processor", processor, "decoder",
                     decoder, "model", model);
}

static void add_unseen_word(void *letters, struct text word)
{
    word_counts_add_letters(letters, word, 0, PREFIX);
}

/*
 * A letter has one entry for the start of a word, and another for the inside. ASCII letters are candidates even if the
 * text lacks them.
 */
static struct word_counts count_letters(const struct vocab_task *task)
{
    struct word_counts letters = word_counts_letters(task->words, PREFIX);
    for (int c = '!'; c <= '~'; c++)
        tokenizer_split_words(task->splitter, (struct text){(char[]){(char)c, (char)c}, 2}, add_unseen_word, &letters);
    return letters;
}

/* Adds the most frequent letters. */
static void choose_alphabet(struct trained_vocab *v, const struct vocab_task *task)
{
    struct word_counts letters = count_letters(task);
    int32_t *ranked = word_counts_rank(&letters);
    double all = 0, covered = 0;
    for (int32_t i = 0; i < letters.words.size; i++)
        all += (double)letters.counts[i];
    for (int32_t i = 0;
         i < letters.words.size && v->entries.size < (covered < TARGET_COVERAGE * all ? task->size : task->size / 4);
         i++) {
        vocab_intern(&v->entries, vocab_token(&letters.words, ranked[i]));
        covered += (double)letters.counts[ranked[i]];
    }
    v->letters = v->entries.size - TRAINED_SPECIALS;
    v->coverage = covered / all;
    free(ranked);
    word_counts_free(&letters);
}

static bool learn(struct trained_vocab *v, const struct vocab_task *task, struct error *err)
{
    choose_alphabet(v, task);
    if (v->coverage < REQUIRED_COVERAGE)
        return error_set(err, "--size %d has room for only %.1f%% of the text's characters: raise it", task->size,
                         100 * v->coverage);
    merges_learn(task->words, PREFIX, task->size, &v->entries, &v->merges);
    return true;
}

const struct vocab_trainer wordpiece_trainer = {
    .letters_name = "characters",
    .why_small = "every word is already one entry",
    .describe = describe,
    .learn = learn,
};
