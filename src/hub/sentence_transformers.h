/*
 * The files that make a Hugging Face folder a sentence-transformers model: its modules, pooling, length and prompts.
 * bertmill reads them into the settings of the task embed, which docs/formats.md describes, and writes them from those.
 */
#pragma once

#include "checkpoint/model_info.h"

#define EMBED_TASK_NAME "embed"

/* Whether the model has the files of sentence-transformers, and they still describe it. */
bool sentence_transformers_describes(const struct model_info *model);

/*
 * Gives any model the head and the settings of an embedding model. Those are its own if it was fine-tuned as one, or
 * else those of its sentence-transformers files, or else mean pooling. *settings is a new object, or NULL after a
 * failure. A module or a setting that bertmill does not implement is refused by name.
 */
bool sentence_transformers_adopt(const struct model_info *model, struct head *head, json_t **settings,
                                 struct error *err);

/* Writes the files of a model that was fine-tuned as an embedding model. */
bool sentence_transformers_write(const struct model_info *model, const char *folder, struct error *err);
