/* The options for reading a task's files, which finetune, evaluate and predict share. */
#pragma once

#include "config/options.h"
#include "task/tasks.h"

/* Applies the task's defaults to the options that a new fine-tuning run was not given. */
void task_apply_defaults(const struct task *task, struct options *o);

/* A new string with each task's default for the option, or NULL if none has one. */
char *task_describe_defaults(enum option_id id);

/*
 * Returns the tasks' names as a new string, such as "a, b and c" for a `conjunction` of " and ". With `only_scorable`,
 * it lists only the tasks that bertmill score supports.
 */
char *task_list_names(bool only_scorable, const char *conjunction);

/* Refuses a task-specific option that this task would ignore. If `task` is NULL, it refuses all of them. */
bool task_check_options(const struct task *task, const struct options *o, struct error *err);

/* Fills the request from the options alone, as bertmill score needs it. The caller sets the purpose and the input. */
bool task_request_without_model(struct task_request *r, const struct task *task, const struct options *o,
                                struct error *err);

/* Fills the request from the options and the model. The caller sets the purpose, the input and the sequence length. */
bool task_request_from(struct task_request *r, const struct task *task, const struct options *o,
                       const struct model_info *model, const struct tokenizer *tokenizer, struct error *err);

/* Collective. Calls task_read on all the ranks. Several ranks refuse a pipe, which only one of them could read. */
bool task_read_on_all(struct task_set *s, const struct task *task, const struct task_request *r,
                      const struct world *world, struct error *err);

/* Warns if the scores show that the model predicts the same thing for every example. */
void task_warn_of(const json_t *scores, const struct options *o);
