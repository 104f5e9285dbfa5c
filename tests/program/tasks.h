/* Small tasks that a small model learns in a moment. */
#pragma once

#include "program/runs.h"

enum { DEV_ROWS = 101 };

/*
 * Makes `base`, a run that has hardly begun to pretrain, and for each task NAME-train and NAME-dev: single, multi,
 * value, squad (of which a third have no answer), record and tags.
 */
void make_tasks(void);

/* The start of a command: for the task, with the files of that name. Further options and --out follow. */
#define FINETUNE "bertmill finetune %s --device cpu --from base --train %s-train --dev %s-dev --lr 2e-3 --batch 16"
