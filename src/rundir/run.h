/* The files of a run folder. Nothing here is collective: during training, only rank 0 calls these functions. */
#pragma once

#include "base/error.h"

#include <stdint.h>

#define RUN_RECIPE "recipe.ini"
#define RUN_STATUS "status.json"
#define RUN_METRICS "metrics.jsonl"
#define RUN_RESULTS "results.json"
#define RUN_PREDICTIONS "predictions.json"
#define RUN_FURTHER_PREDICTIONS "predictions-%d.json" /* of the dev file with that number, from 2 */
#define RUN_CHECKPOINTS "checkpoints"
#define RUN_LOCK "lock"
#define RUN_STOP "stop"
#define RUN_PROBE "step-0.h5.partial" /* briefly created among the checkpoints, to test the disk quota */

/* Returns the path of a step's checkpoint, as a new string. */
char *run_checkpoint_path(const char *folder, int64_t step);

/* The steps that have a checkpoint, in ascending order. Release `steps` with free(). */
struct checkpoint_list {
    int64_t *steps;
    int64_t count;
};

/*
 * A folder that does not exist gives an empty list. One that cannot be read is an error, so that a run does not start
 * again from step 1 by mistake.
 */
bool run_list_checkpoints(const char *folder, struct checkpoint_list *list, struct error *err);

/* Creates the folder for checkpoints if need be, and deletes the partial files that an interrupted save left in it. */
bool run_clear_partial_files(const char *folder, struct error *err);

/* Adds ".damaged" to the names of the checkpoints after `step`, so that they are neither used nor deleted. */
bool run_mark_damaged_after(const char *folder, int64_t step, struct error *err);

bool run_write_recipe(const char *folder, const char *text, struct error *err);
