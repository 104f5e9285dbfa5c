/* The table of tasks. Each task has a folder of its own, and docs/extending.md says how to add one. */
#pragma once

#include "task/task.h"

extern const struct task squad_task, record_task, classify_task, tag_task, embed_task;

/* The tasks that a model can be fine-tuned on, and then NULL. */
extern const struct task *const tasks[];

/* Predicts masked tokens with a pretrained model. It is not in the table, since nothing is fine-tuned on it. */
extern const struct task fill_mask_task;

/* Looks in the table. Returns NULL if there is no such task. */
const struct task *task_find(const char *name);
