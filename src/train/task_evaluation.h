/* Evaluates a fine-tuning job on each of its dev files, and puts their scores together. */
#pragma once

#include "train/trainer.h"

#define DEV_FILES_KEY "dev_files"

/*
 * Collective. Runs the current weights on every dev file, and leaves the results with the evaluators. `result` gets the
 * first file's losses, and the requests of all the evaluations.
 */
bool task_evaluation_run(struct trainer *t, struct evaluation_result *result, struct error *err);

/* Makes the latest results of every dev file the run's best. */
void task_evaluation_keep_as_best(const struct job *job, int64_t step);

enum which_results { LATEST_RESULTS, BEST_RESULTS };

/*
 * Returns a new object with the first file's scores and its "loss". With several files, DEV_FILES_KEY has the overall
 * scores of each, by its name. It is for rank 0.
 */
json_t *task_evaluation_scores(const struct job *job, enum which_results which);

/* Returns the name of the score that picks the best checkpoint. */
const char *task_evaluation_metric(const struct job *job, json_t *scores);
