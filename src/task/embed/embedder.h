/* How an embedding model turns a text into a vector: its own settings, as far as no option overrides them. */
#pragma once

#include "task/task.h"

enum text_role { TEXT_QUERY, TEXT_DOCUMENT };

/* Returns the head with the pooling that the request asks for, or else `own`. */
struct head embedder_head(const struct task_request *r, struct head own);

/* Returns the prefix of the texts in this role. It may be empty, and lasts as long as the request. */
const char *embedder_prefix(const struct task_request *r, enum text_role role);

/* Returns the prompt of that name, or the default prompt for NULL. Fails if the model has no such prompt. */
bool embedder_find_prompt(const json_t *settings, const char *name, const char **prefix, struct error *err);

/* Refuses a setting of the model that would change the vectors of texts with this prefix, and that bertmill lacks. */
bool embedder_check(const struct task_request *r, const char *prefix, struct error *err);

/* Refuses to score a model that compares its vectors in another way than by their cosine. */
bool embedder_check_similarity(const struct task_request *r, struct error *err);

/* Stores a new model's settings: those of its pretrained model, changed by the options. */
bool embedder_store_settings(const struct task_request *r, struct error *err);

/* Returns how many of the `width` dimensions the model's vectors keep. */
int64_t embedder_size(const json_t *settings, int64_t width);

/* Returns the temperature and the Matryoshka sizes that the settings hold. */
struct vector_loss embedder_loss(const json_t *settings, int64_t width);
