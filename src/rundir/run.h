/* The files of a run folder. Nothing here is collective; in training, rank 0 calls it. */
#pragma once

#include "base/error.h"

#include <stdint.h>

#define RUN_RECIPE "recipe.ini"
#define RUN_STATUS "status.json"
#define RUN_METRICS "metrics.jsonl"
#define RUN_RESULTS "results.json"
#define RUN_PREDICTIONS "predictions.json"
#define RUN_CHECKPOINTS "checkpoints"
#define RUN_LOCK "lock"
#define RUN_STOP "stop"
#define RUN_PROBE "step-0.h5.partial" /* among the checkpoints, for a moment, to try the quota */

/* A new string. */
char *run_checkpoint_path(const char *folder, int64_t step);

/* The steps that have a checkpoint, in rising order. Release `steps` with free(). */
struct checkpoint_list {
    int64_t *steps;
    int64_t count;
};

/* A folder that does not exist has none. One that cannot be read is an error, not a reason to start afresh. */
bool run_list_checkpoints(const char *folder, struct checkpoint_list *list, struct error *err);

/* Makes the folder for checkpoints if need be, and clears away what a dead save left in it. */
bool run_clear_partial_files(const char *folder, struct error *err);

/* Renames the checkpoints after `step`, which were found damaged, so that they are neither used nor deleted. */
bool run_set_aside_after(const char *folder, int64_t step, struct error *err);

bool run_write_recipe(const char *folder, const char *text, struct error *err);
