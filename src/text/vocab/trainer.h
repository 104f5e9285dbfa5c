/* What the trainer of each type of vocabulary provides, and the parts of a tokenizer.json that the types share. */
#pragma once

#include "text/vocab/word_counts.h"

/* Every trained vocabulary begins with these special tokens, under BERT's names. */
enum { TRAINED_PAD, TRAINED_UNKNOWN, TRAINED_CLS, TRAINED_SEP, TRAINED_MASK, TRAINED_SPECIALS };

enum { BYTE_VALUES = 256 };

struct vocab_casing {
    bool lowercase, strip_accents;
};

struct trained_vocab {
    struct vocab entries;
    struct ids merges; /* the left and the right id of each merge, in the order in which they were learned */
    double *scores;    /* each entry's log probability, once a Unigram vocabulary is trained; otherwise NULL */
    int32_t letters;   /* how many entries are a single letter */
    double coverage;   /* the share of the text's letters that have an entry */
};

/* Returns a vocabulary of only the special tokens. */
struct trained_vocab trained_vocab_begin(void);
void trained_vocab_free(struct trained_vocab *v);

struct vocab_task {
    const struct word_counts *words;
    const struct tokenizer *splitter; /* made those words */
    int32_t size;
    int threads;
};

struct vocab_trainer {
    int32_t min_size;         /* the entries that it adds whatever the text, or 0 */
    const char *letters_name; /* what the summary calls its letters */
    const char *why_small;    /* why a vocabulary can end up below its size */

    /* Adds the entries for bytes, which follow the special tokens whatever the text. NULL if there are none. */
    void (*add_bytes)(struct trained_vocab *v);

    /* Returns the tokenizer.json of a vocabulary, which may not have learned anything yet. */
    json_t *(*describe)(const struct trained_vocab *v, struct vocab_casing casing);

    /* Adds all further entries. The result depends neither on the threads nor on the order of the words.
     */
    bool (*learn)(struct trained_vocab *v, const struct vocab_task *task, struct error *err);
};

extern const struct vocab_trainer wordpiece_trainer, bpe_trainer, unigram_trainer;

/* Parts of a tokenizer.json. Each function returns a new reference. */

/* The special tokens. With `mask_takes_space`, [MASK] stands for a word together with the space before it. */
json_t *trained_added_tokens_json(const struct trained_vocab *v, bool mask_takes_space);

/* NFC, after any lowercasing and stripping of accents. */
json_t *trained_normalizer_json(struct vocab_casing casing);

/* BERT's template: "[CLS] A [SEP]", and "[CLS] A [SEP] B [SEP]" with token type 1 from B on. */
json_t *trained_template_json(const struct trained_vocab *v);

/* An object that gives each entry's id. */
json_t *trained_ids_json(const struct trained_vocab *v);
