/*
 * Turns text into token ids. A tokenizer is the pipeline of a tokenizer.json, and gives the ids that Hugging Face's
 * does.
 */
#pragma once

#include "base/memory.h"
#include "io/text.h"

#include <jansson.h>
#include <stdint.h>

enum choice { CHOICE_AUTO, CHOICE_NO, CHOICE_YES };

struct casing {
    enum choice lowercase, strip_accents;
};

/* `unknown` is -1 if the tokenizer can spell any text, and has no such token. */
struct special_ids {
    int32_t pad, unknown, cls, sep, mask;
};

/*
 * A growing list of ids, optionally with the span of text that each came from. Starts as {0} or {.wants_spans = true}.
 */
struct ids {
    int32_t *items;
    int64_t count, capacity;
    bool wants_spans;
    /* The spans are the offsets of Hugging Face's tokenizers. Otherwise no span starts or ends with a space. */
    bool as_tokenizers;
    struct byte_span *spans;
    int64_t span_capacity;
    struct text_encoder
        *encoder; /* the memory of tokenizer_encode(), which remembers words from one call to the next */
};

static inline void ids_append(struct ids *ids, int32_t id)
{
    if (ids->count == ids->capacity)
        ids->items = (int32_t *)memory_reserve(ids->items, &ids->capacity, ids->count + 1, sizeof id);
    ids->items[ids->count++] = id;
}

void ids_free(struct ids *ids);

/* A range of consecutive ids. */
struct token_range {
    int64_t start;
    int32_t length;
};

/*
 * `text` is the range of `ids` that encodes one text. Returns the part of it whose spans overlap `bytes` of that text.
 */
struct token_range ids_covering(const struct ids *ids, struct token_range text, struct byte_span bytes);

struct tokenizer;

/*
 * Loads a tokenizer.json, a vocab.txt, a SentencePiece model, or a folder of a tokenizer's files. Logs any setting that
 * it infers. Returns NULL on failure.
 */
struct tokenizer *tokenizer_load(const char *path, struct casing casing, struct error *err);

/* Parses the text of a tokenizer.json. Returns NULL on failure. */
struct tokenizer *tokenizer_parse(const char *json, struct casing casing, struct error *err);

void tokenizer_free(struct tokenizer *t);

/* Returns, as a new string, the tokenizer.json that corpora and checkpoints carry. Equal tokenizers give equal text. */
char *tokenizer_json(const struct tokenizer *t);

/*
 * The settings in a Hugging Face folder that do not affect the ids of a text. They belong to the model, and are not
 * part of tokenizer_json().
 */
struct tokenizer_folder {
    bool omits_types; /* the model is given type 0 for both texts of a pair */
    json_t *settings; /* further keys of tokenizer_config.json, such as "model_max_length"; may be NULL */
};

/* Returns those settings, which the tokenizer owns, or {0} if it was not loaded from a folder. */
struct tokenizer_folder tokenizer_folder_of(const struct tokenizer *t);

/* Writes tokenizer.json and tokenizer_config.json, and for BERT's pipeline also vocab.txt. */
bool tokenizer_export(const struct tokenizer *t, const char *folder, struct tokenizer_folder beside, struct error *err);

int32_t tokenizer_size(const struct tokenizer *t);
struct special_ids tokenizer_special_ids(const struct tokenizer *t);
const char *tokenizer_token(const struct tokenizer *t, int32_t id);

/*
 * Returns, as a new string, the text that the token stands for, without a leading space. If that is not valid UTF-8, it
 * returns the vocabulary entry.
 */
char *tokenizer_decode_token(const struct tokenizer *t, int32_t id);

/* A pair of texts is [CLS] A [SEP] B [SEP]. Some tokenizers put one more token before B, as RoBERTa's does. */
struct pair_layout {
    int32_t opener;                   /* that token's id, or -1 */
    int32_t opener_type, second_type; /* the token types of the opener, and of B and the last [SEP] */
};

struct pair_layout tokenizer_pair_layout(const struct tokenizer *t);

/* Whether a token shows if it starts a word. tokenizer_continuations() means nothing otherwise. */
bool tokenizer_marks_words(const struct tokenizer *t);

/* Returns a new array that says for each id whether the token continues a word, as "##ing" does. */
bool *tokenizer_continuations(const struct tokenizer *t);

/*
 * Whether a word that is encoded by itself needs a space before it to get the ids that it has within a sentence, as it
 * does with RoBERTa's byte-level BPE.
 */
bool tokenizer_needs_space_before_word(const struct tokenizer *t);

/* Makes a byte-level tokenizer put that space before every text, as add_prefix_space does. Others stay as they are. */
void tokenizer_add_prefix_space(struct tokenizer *t);

/* Appends the ids of UTF-8 text, without [CLS] or [SEP]. Spans are whole characters. Threads may share a tokenizer. */
void tokenizer_encode(const struct tokenizer *t, const char *text, int64_t bytes, struct ids *out);

/*
 * Calls `take` with each word that the tokenizer's model would split into pieces, after normalization and as the
 * pre-tokenizer spells it. Added tokens are left out, and so are words that are too long for WordPiece.
 */
void tokenizer_split_words(const struct tokenizer *t, struct text text, void (*take)(void *context, struct text word),
                           void *context);

/*
 * Whether a text always gives the same ids when it is cut at a space or after non-ASCII punctuation, and the parts are
 * encoded separately.
 */
bool tokenizer_splits_at_sentences(const struct tokenizer *t);
