/* The pre-tokenizers, which split a normalized text into words. They have the names that tokenizer.json uses. */
#pragma once

#include "tokenizer/aligned_text.h"
#include "tokenizer/pattern.h"

enum { PRE_TOKENIZERS_MAX = 32 };

#define METASPACE_MARK "\u2581" /* SentencePiece's sign for a space */

enum pre_tokenizer_kind {
    PRE_TOKENIZER_BERT,
    PRE_TOKENIZER_WHITESPACE,
    PRE_TOKENIZER_WHITESPACE_SPLIT,
    PRE_TOKENIZER_PUNCTUATION,
    PRE_TOKENIZER_DIGITS,
    PRE_TOKENIZER_SPLIT,
    PRE_TOKENIZER_DELIMITER,
    PRE_TOKENIZER_METASPACE,
    PRE_TOKENIZER_BYTE_LEVEL,
};

/* What becomes of a delimiter. */
enum split_behavior {
    SPLIT_REMOVED,
    SPLIT_ISOLATED,
    SPLIT_MERGED_WITH_PREVIOUS,
    SPLIT_MERGED_WITH_NEXT,
    SPLIT_CONTIGUOUS
};

enum prefix_scheme { PREFIX_NEVER, PREFIX_ALWAYS, PREFIX_AT_TEXT_START };

/* Each kind uses only its own fields. */
struct pre_tokenizer {
    enum pre_tokenizer_kind kind;
    enum split_behavior behavior;
    struct pattern *pattern;
    bool inverts;              /* the delimiters are what the pattern does not match */
    char mark[5];              /* Metaspace's sign for a space, or the delimiter of CharDelimiterSplit */
    enum prefix_scheme prefix; /* when Metaspace or ByteLevel puts a space before a text that has none */
    bool splits;               /* whether Metaspace or ByteLevel also splits the text */
};

/* Starts as {0}. */
struct pre_tokenizers {
    struct pre_tokenizer steps[PRE_TOKENIZERS_MAX];
    int count;
};

/* Reads the "pre_tokenizer" of a tokenizer.json. */
bool pre_tokenizers_read(struct pre_tokenizers *p, const json_t *json, struct error *err);

/* These return JSON with every default filled in. */
json_t *pre_tokenizers_json(const struct pre_tokenizers *p);
json_t *pre_tokenizer_json(const struct pre_tokenizer *step);

void pre_tokenizers_free(struct pre_tokenizers *p);

/* Returns the first step of that kind, or NULL. */
const struct pre_tokenizer *pre_tokenizers_find(const struct pre_tokenizers *p, enum pre_tokenizer_kind kind);

/* Whether the step removes the spaces between words. */
bool pre_tokenizer_drops_spaces(const struct pre_tokenizer *step);

/* Where the words go, and a thread's memory for splitting. Set the first three fields, and start the rest as 0. */
struct splitting {
    void (*take)(void *context, struct aligned_view word);
    void *context;
    enum alignment alignment; /* PREFIX_AT_TEXT_START needs one */

    const struct pre_tokenizer *first, *end;
    struct aligned_text texts[PRE_TOKENIZERS_MAX], spelled;
    struct matcher *matcher;
};

/* Passes each word of the text to `take`. No word is empty. */
void pre_tokenizers_apply(const struct pre_tokenizers *p, struct aligned_view text, struct splitting *s);

void splitting_free(struct splitting *s);
