/* The normalizers, which change a text before it is split into words. They have the names that tokenizer.json uses. */
#pragma once

#include "tokenizer/charsmap.h"
#include "tokenizer/pattern.h"
#include "tokenizer/unicode.h"

enum normalizer_kind {
    NORMALIZER_BERT,
    NORMALIZER_NFC,
    NORMALIZER_NFD,
    NORMALIZER_NFKC,
    NORMALIZER_NFKD,
    NORMALIZER_LOWERCASE,
    NORMALIZER_STRIP_ACCENTS,
    NORMALIZER_STRIP,
    NORMALIZER_REPLACE,
    NORMALIZER_PREPEND,
    NORMALIZER_PRECOMPILED,
    NORMALIZER_NMT,
};

/* Each kind uses only its own fields. */
struct normalizer {
    enum normalizer_kind kind;
    struct normalization bert;
    bool bert_cleans;
    bool strips_left, strips_right;
    struct pattern *pattern; /* what Replace replaces */
    char *content;           /* what Replace or Prepend puts in */
    struct charsmap charsmap;
};

/* Starts as {0}. */
struct normalizers {
    struct normalizer *steps;
    int64_t count, capacity;
};

/* Reads the "normalizer" of a tokenizer.json. */
bool normalizers_read(struct normalizers *n, const json_t *json, struct error *err);

/* Returns a new array of the steps, with every default filled in. */
json_t *normalizers_json(const struct normalizers *n);

void normalizers_free(struct normalizers *n);

/* Whether BertNormalizer is the only step. */
bool normalizers_are_berts(const struct normalizers *n);

/* Returns whether any step lowercases, strips accents, or makes each Han character a word. */
struct normalization normalizers_casing(const struct normalizers *n);

/*
 * Changes BertNormalizer's settings, if that is the only step. Otherwise it replaces the steps that lowercase and strip
 * accents by ALBERT's, which come before SentencePiece's own normalization.
 */
void normalizers_set_casing(struct normalizers *n, struct normalization casing);

/* A thread's memory for normalizing. Starts as {0}. */
struct normalizing {
    struct aligned_text texts[2];
    struct matcher *matcher;
};

/* Returns the normalized text, which is valid until `memory` is used again. */
struct aligned_view normalizers_apply(const struct normalizers *n, struct aligned_view text, enum alignment alignment,
                                      struct normalizing *memory);

void normalizing_free(struct normalizing *memory);
