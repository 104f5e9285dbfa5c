/* What the readers and writers of a tokenizer's files share. */
#pragma once

#include "tokenizer/pipeline.h"

/* json.c */

/* Builds a tokenizer that still needs tokenizer_complete(). Returns NULL on failure. */
struct tokenizer *tokenizer_from_json(const json_t *root, struct error *err);

/* Reads one entry of "added_tokens". It replaces the flags of a token that was added before. */
bool tokenizer_read_added_token(struct tokenizer *t, const json_t *added, struct error *err);

/* post_processor.c */

bool post_processor_read(struct tokenizer *t, const json_t *json, struct error *err);
json_t *post_processor_json(const struct tokenizer *t);

/* classes.c */

/*
 * The pipelines that the classes of transformers build from a vocabulary. CLASS_GENERIC takes a tokenizer.json as it
 * is.
 */
enum class_kind { CLASS_GENERIC, CLASS_BERT, CLASS_ROBERTA, CLASS_ALBERT, CLASS_XLM_ROBERTA };

#define GENERIC_CLASS "PreTrainedTokenizerFast"

/* Returns the class that builds this tokenizer's normalizers, pre-tokenizers and kind of model. */
enum class_kind class_of_pipeline(const struct tokenizer *t);

/* Returns the name of the class with which transformers gives all the same ids as this completed tokenizer. */
const char *class_name_for_export(const struct tokenizer *t);

/* config.c */

/*
 * Applies a folder's settings, before tokenizer_complete(). Refuses, by name, any that bertmill does not implement.
 */
bool tokenizer_apply_config(struct tokenizer *t, const char *folder, bool *casing_is_stated, struct error *err);

/* Whether transformers would load the folder with XLM-R's class. */
bool folder_has_xlm_roberta_class(const char *folder);

/* config_tokens.c */

/* Adds a special_tokens_map.json to a tokenizer_config.json, as transformers does. */
void tokenizer_merge_special_tokens(json_t *config, json_t *map);

/*
 * Takes the roles and adds the tokens that are named in that config and in added_tokens.json, which may be NULL. Leaves
 * the config's tokens as plain strings. `class_builds` says that the config's roles overrule those of tokenizer.json.
 */
bool tokenizer_take_added_tokens(struct tokenizer *t, json_t *config, json_t *added, bool class_builds,
                                 struct error *err);

/* vocab_files.c: these return a tokenizer that still needs tokenizer_complete(), or NULL on failure. */

struct input;
struct tokenizer *vocab_txt_read(struct input *in, struct error *err);
struct tokenizer *merges_txt_read(const char *folder, struct error *err);

/* sentencepiece.c */

bool sentencepiece_is_model(const char *path);

/*
 * Returns a tokenizer that still needs tokenizer_complete(), or NULL on failure. `as_xlm_roberta` gives the pieces the
 * ids that they have in XLM-R.
 */
struct tokenizer *sentencepiece_read(const char *path, bool as_xlm_roberta, struct error *err);
