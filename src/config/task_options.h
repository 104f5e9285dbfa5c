/* What the options of finetune, evaluate and predict say alike about reading a task's files. */
#pragma once

#include "config/options.h"
#include "task/task.h"

/* The published recipes. NULL for an option that the task leaves at its usual default. */
const char *task_default(const struct task *task, enum option_id id);

/* A new string with those of every task, or NULL. */
char *task_describe_defaults(enum option_id id);

/* A whole number that the options give, or else the settings under this key, or else `otherwise`. */
int64_t task_setting(const struct options *o, enum option_id id, const json_t *settings, const char *key,
                     int64_t otherwise);

/* Refuses an option that the task would ignore, or with NULL any task's. */
bool task_check_options(const struct task *task, const struct options *o, struct error *err);

/* Fills in all but the purpose, the input and the length. */
bool task_request_from(struct task_request *r, const struct task *task, const struct options *o,
                       const struct record *record, const struct tokenizer *tokenizer, struct error *err);

/* Collective. Every rank reads the file, and must find the same in it. */
bool task_read_on_all(struct task_set *s, const struct task *task, const struct task_request *r,
                      const struct world *world, struct error *err);

/* Logs what in these scores calls for a second look. */
void task_warn_of(const json_t *scores);
