/*
 * Keeps those contents of a Hugging Face folder that bertmill does not use, but that an export must still have: the
 * harmless keys of its configs, and the files of sentence-transformers. They form a JSON object that travels in struct
 * model_info, through runs and extensions; docs/models.md says what each export keeps. NULL means that nothing is
 * inherited.
 */
#pragma once

#include "model/config.h"

/*
 * Reads what is to be inherited from a folder. Returns a new reference, or NULL on failure. `model` is the folder's
 * model, as parsed from `config`.
 */
json_t *inherited_read(const char *folder, const struct model_config *model, const json_t *config,
                       const json_t *tokenizer_settings, struct error *err);

/* Adds to an export's config.json the inherited keys that it lacks and that are still valid for `model`. */
void inherited_add_config(const json_t *inherited, const struct model_config *model, json_t *config);

/*
 * Returns a new object with the keys for an export's tokenizer_config.json. `task_length` is the sequence length of
 * fine-tuning, or 0.
 */
json_t *inherited_tokenizer_settings(const json_t *inherited, const struct model_config *model, int64_t task_length);

/* Whether a file of this name is inherited, and is still valid for `model`. */
bool inherited_has_file(const json_t *inherited, const struct model_config *model, const char *name);

/* Parses an inherited JSON file. Returns a new reference, or NULL on failure. */
json_t *inherited_parse_file(const json_t *inherited, const char *name, struct error *err);

/* Writes the inherited files that are still valid for `model` into an export's staging folder. */
bool inherited_write_files(const json_t *inherited, const struct model_config *model, int64_t task_length,
                           const char *folder, struct error *err);
