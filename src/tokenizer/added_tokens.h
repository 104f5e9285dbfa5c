/* Added tokens, such as [MASK] or a field's own words, which are found in a text before the rest is split into words.
 */
#pragma once

#include "tokenizer/normalizers.h"
#include "tokenizer/trie.h"

enum { ADDED_TOKEN_MAX_BYTES = 1000 };

struct added_token {
    int32_t id;
    bool special;
    bool lstrip, rstrip; /* it absorbs the white space before it, or after it */
    bool single_word;    /* it does not count within a word */
    bool normalized;     /* it is normalized itself, and is found in the normalized text between the others */
};

/* Starts as {0}. */
struct added_tokens {
    struct vocab contents; /* entry i is the text of items[i] */
    struct added_token *items;
    int64_t capacity;

    /* added_tokens_index() derives this. The array is indexed by `normalized`. */
    struct added_token_index {
        struct trie trie;
        bool starts[1 << 16]; /* the pairs of bytes that such a token can start with. The first byte is the low one */
    } indexes[2];
};

/* Adds a token, or replaces the one that has this text. */
void added_tokens_put(struct added_tokens *a, struct text content, struct added_token token);

/* Returns the token that has this text, or NULL. */
const struct added_token *added_tokens_find(const struct added_tokens *a, const char *content);

/* Whether any token holds white space. */
bool added_tokens_hold_white_space(const struct added_tokens *a);

/* Makes the tokens ready for added_tokens_next(). */
void added_tokens_index(struct added_tokens *a, const struct normalizers *n);

/* Starts as {.text = ..., .normalized = ...}. */
struct added_token_search {
    struct text text;
    bool normalized;
    int64_t from;
    struct byte_span found; /* the last token, with any white space that it absorbed */
};

/* Returns the next token whose flag equals `normalized`, or NULL. Of several that start together, the longest wins. */
const struct added_token *added_tokens_next(const struct added_tokens *a, struct added_token_search *s);

void added_tokens_free(struct added_tokens *a);
