/*
 * The internals of a tokenizer, for the files that read, write and run it. Every kind of tokenizer file is read into
 * this one description, whose parts are those of a tokenizer.json.
 */
#pragma once

#include "tokenizer/added_tokens.h"
#include "tokenizer/pre_tokenizers.h"
#include "tokenizer/subword.h"
#include "tokenizer/tokenizer.h"

enum token_role { ROLE_PAD, ROLE_UNKNOWN, ROLE_CLS, ROLE_SEP, ROLE_MASK, ROLE_COUNT };

/* What the post-processor does. */
struct post_processor {
    bool has_template, has_pair_template; /* in the file. bertmill supplies a missing one */
    enum { OPENER_NONE, OPENER_SEP, OPENER_CLS } opener;
    int32_t opener_type, second_type;
    int64_t cls, sep; /* the ids that the template gives these tokens */
    bool trims_offsets;
    bool keeps_prefix_space; /* the offsets of a text's first token are not trimmed by one space */
};

struct tokenizer {
    struct added_tokens added;
    struct normalizers normalizers;
    struct pre_tokenizers pre_tokenizers;
    struct subword_model model;
    struct post_processor post_processor;
    json_t *decoder;              /* as the file has it, or NULL */
    char *role_names[ROLE_COUNT]; /* the special tokens that the files name, or NULL */

    /* Facts about its files that do not affect the ids of a text. */
    enum { FROM_TOKENIZER_JSON, FROM_VOCAB_TXT, FROM_MERGES_TXT, FROM_SENTENCEPIECE } source;
    bool truncates_left;
    struct tokenizer_folder folder;

    /* tokenizer_complete() derives the remaining fields. */
    int32_t role_ids[ROLE_COUNT];
    int32_t supplied_tokens;       /* the last entries, which are special tokens that the files lacked */
    struct bert_words *bert_words; /* NULL unless the fast path for BERT's pipeline applies */
    uint64_t serial;               /* differs from that of every other tokenizer in the process */
};

/* tokenizer.c */

/* Returns `t` if `ok`. Otherwise it frees `t` and returns NULL. */
struct tokenizer *tokenizer_keep_if(bool ok, struct tokenizer *t);

/* Returns the id of an added token or a piece, or VOCAB_ABSENT. */
int32_t tokenizer_find(const struct tokenizer *t, const char *content);

/* Whether the pre-tokenizer is that one step. */
static inline bool tokenizer_splits_only_by(const struct tokenizer *t, enum pre_tokenizer_kind kind)
{
    return t->pre_tokenizers.count == 1 && t->pre_tokenizers.steps[0].kind == kind;
}

/* Makes a tokenizer whose description has been read ready to encode. */
bool tokenizer_complete(struct tokenizer *t, struct error *err);

/* special_tokens.c */

/* The keys of tokenizer_config.json, such as "pad_token". */
extern const char *const tokenizer_role_keys[ROLE_COUNT];

/* Records that the files give this token the role. */
void tokenizer_name_role(struct tokenizer *t, enum token_role role, const char *name);

/* Returns the name that the role's token has if the files name none. The vocabulary may lack it. */
const char *tokenizer_usual_name(const struct tokenizer *t, enum token_role role);

/* Returns the name that the files give the role's token, or else the usual one. */
const char *tokenizer_role_name(const struct tokenizer *t, enum token_role role);

/* Sets `role_ids`, and makes those tokens added tokens. Appends the ones that are needed and missing. */
bool tokenizer_find_special_tokens(struct tokenizer *t, struct error *err);
