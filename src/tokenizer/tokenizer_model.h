/* The inside of a tokenizer, for the files that read, write and run it. */
#pragma once

#include "io/json.h"
#include "tokenizer/tokenizer.h"
#include "tokenizer/unicode.h"
#include "tokenizer/vocab.h"

/* A token that is found in the text before it is cut into words, such as [MASK]. */
struct added_token {
    int32_t id;
    bool special;
    bool takes_spaces_before, takes_spaces_after;
    bool normalized; /* it is looked for after normalization, between the others. Only these may hold a space */
};

struct tokenizer {
    const struct tokenizer_model *tokenizer_model;
    struct vocab vocab;
    int32_t pieces; /* the first entries, which words are made of; any others are added tokens only */
    struct normalization normalization;
    struct added_token *added_tokens;
    int64_t added_token_count, added_token_capacity;

    /* What its files say beside the ids of a text. */
    struct {
        bool is_json, truncates_left;
        bool lacks_framing, has_one_type; /* of the post_processor */
        int64_t cls, sep;                 /* the ids that the post_processor gives them, or VOCAB_ABSENT */
    } file;
    struct tokenizer_folder folder;

    /* Only the tokenizer model's own is not NULL. */
    struct wordpiece *wordpiece;
    struct bpe *bpe;
    struct unigram *unigram;

    /* What tokenizer_complete() derives. */
    struct special_ids special;
    struct added_token_starts {
        bool first[256], second[256]; /* the bytes that an added token may begin with */
    } starts[2];                      /* by `normalized` */
};

struct special_names {
    const char *pad, *unknown, *cls, *sep, *mask;
};

/* A way of cutting text into pieces. */
struct tokenizer_model {
    const char *model_type; /* in a tokenizer.json */
    const char *class_name; /* transformers' */
    struct special_names names;
    bool keeps_spaces; /* they are part of the pieces */
    bool doubles_separator;
    bool has_normalized_added_tokens;

    /* Makes the tokenizer model's own part of a tokenizer, and frees it. */
    void (*open)(struct tokenizer *t);
    void (*close)(struct tokenizer *t);
    /* Takes the pieces and the settings from a tokenizer.json. Names any feature that it lacks. */
    bool (*read)(struct tokenizer *t, const json_t *root, struct error *err);
    /* Once the pieces can be found. */
    bool (*complete)(struct tokenizer *t, struct error *err);
    /* Adds to a tokenizer.json all that follows its "added_tokens". */
    void (*write)(const struct tokenizer *t, json_t *root);

    /* Whether `class_name` would build another tokenizer than this one. NULL for never. */
    bool (*differs_from_class)(const struct tokenizer *t);

    /* Text that holds no added token. Spans count from its start. */
    void (*encode)(const struct tokenizer *t, struct text text, struct ids *out);
    bool (*continues_word)(struct text piece);
    /* Gives the text of a piece. NULL if that is the piece. */
    bool (*spell)(const struct tokenizer *t, struct text piece, struct buffer *text);
};

/* The second is WordPiece with Funnel's names for the special tokens. */
extern const struct tokenizer_model wordpiece_model, angled_wordpiece_model, bpe_model, composing_bpe_model,
    unigram_model;

/* What tells the second BPE from the first. */
#define COMPOSING_NORMALIZER "NFC"

/* transformers' class that takes a tokenizer.json as it is. */
#define GENERIC_CLASS "PreTrainedTokenizerFast"

/* tokenizer.c */

/* The class in which transformers gives this tokenizer's ids. */
const char *tokenizer_class_name(const struct tokenizer *t);

/* Says where the last id comes from, if that is wanted. */
static inline void ids_locate_last(struct ids *ids, struct byte_span span)
{
    if (!ids->wants_spans)
        return;
    ids->spans = memory_reserve(ids->spans, &ids->span_capacity, ids->count, sizeof span);
    ids->spans[ids->count - 1] = span;
}

/* With no entries. */
struct tokenizer *tokenizer_create(const struct tokenizer_model *tokenizer_model);

/* Otherwise frees it, and gives NULL. */
struct tokenizer *tokenizer_keep_if(bool ok, struct tokenizer *t);

/* Appends an entry that no text yields, to keep the place of an id that has no token. */
void tokenizer_append_unused(struct vocab *v);

void tokenizer_add_token(struct tokenizer *t, struct added_token added_token);

/* Makes a tokenizer whose other fields are set ready to encode. Fails if a special token is missing. */
bool tokenizer_complete(struct tokenizer *t, struct error *err);

/* Returns the text before the first added token in `rest`, and removes both. The id is absent if no token is there. */
struct text tokenizer_take_plain(const struct tokenizer *t, struct text *rest, bool normalized,
                                 int32_t *added_token_id);

/* Appends the ids of the added tokens of that kind, and has `encode` append those of the text between them. */
typedef void text_encoder(const struct tokenizer *t, struct text text, struct ids *out);
void tokenizer_encode_between(const struct tokenizer *t, struct text text, bool normalized, text_encoder *encode,
                              struct ids *out);

/* tokenizer_json.c */

/* Not yet complete. NULL on failure. */
struct tokenizer *tokenizer_from_json(const json_t *root, struct error *err);

bool tokenizer_expect(const char *feature, const char *found, const char *supported, struct error *err);
bool tokenizer_expect_flag(const json_t *object, const char *key, bool supported, struct error *err);

/* From an object of tokens and their ids. */
bool tokenizer_read_pieces(struct tokenizer *t, json_t *entries, struct error *err);
json_t *tokenizer_pieces_json(const struct tokenizer *t);

/* From an entry of "added_tokens". */
bool tokenizer_read_added_token(struct tokenizer *t, const json_t *added, struct error *err);

/* That it frames texts as BERT does. Unless `needs_types`, both texts of a pair may have type 0. */
bool tokenizer_check_framing(struct tokenizer *t, const json_t *root, bool needs_types, struct error *err);
json_t *tokenizer_framing_json(const struct tokenizer *t, const char *type);

/* tokenizer_config.c: takes a folder's settings, before the tokenizer is complete. Names any that bertmill lacks. */
bool tokenizer_apply_config(struct tokenizer *t, const char *folder, bool *casing_is_stated, struct error *err);

/* tokenizer_added.c */

/* Adds a special_tokens_map.json to a tokenizer_config.json, as transformers does. */
void tokenizer_merge_special_tokens(json_t *config, json_t *map);

/* From that config and from added_tokens.json, which may be NULL. Leaves the config's tokens as plain strings. */
bool tokenizer_take_added_tokens(struct tokenizer *t, json_t *config, json_t *added, struct error *err);

/* bpe.c: RoBERTa's vocab.json and merges.txt, as a tokenizer.json. NULL on failure. */
json_t *bpe_read_files(const char *vocab_path, const char *merges_path, struct error *err);

/* sentencepiece.c: a SentencePiece model. Not yet complete; NULL on failure. */
bool sentencepiece_is_model(const char *path);
struct tokenizer *sentencepiece_read(const char *path, struct error *err);
