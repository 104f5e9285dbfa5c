/*
 * The resume rules: which options may change when a run resumes or forks. The option table marks those that may not as
 * FIXED. Nothing here is collective.
 *
 * The files that options name are compared where they are opened: the model in models.c, the corpora in stages.c, and a
 * task's examples in task_data.c. hub/resume_point.c picks the checkpoint to resume from.
 */
#pragma once

#include "config/options.h"
#include "train/job.h"

/* Refuses a name in --allow-change that is no option, or that cannot change. */
bool resume_check_allow_change(const struct options *o, struct error *err);

bool resume_allows_change(const struct options *o, enum option_id id);

/* Parses a checkpoint's options, and gives the default to those that did not exist when it was written. */
bool resume_read_stored_options(struct options *stored, const struct run_config *config, struct error *err);

/*
 * Fills what `given` leaves out from `stored`. An option that decides the result must be the same in both, unless
 * --allow-change names it, and then the change is logged.
 */
bool resume_apply_stored_options(struct options *given, const struct options *stored, int stages, struct error *err);

/* Sets the error which says that this option may not change, and returns false. */
bool resume_refuse_change(const struct options *given, const struct options *stored, enum option_id id,
                          struct error *err);

/* Returns the steps of a stage that the run has begun, whether its options give those or a budget in tokens. */
int64_t resume_stored_steps(const struct options *stored, const struct train_state *state, int stage);

/*
 * Refuses to change the steps of a finished stage, since that would shift the schedule of the current one, or its
 * layers, since the run would then misstate how its model grew.
 */
bool resume_check_past_stages(const struct options *now, const struct options *stored, const struct train_state *state,
                              struct error *err);

/*
 * Checks that the run's step still lies in its current stage, and sets state->finished if all the stages are done. Call
 * it once the job has its stages.
 */
bool resume_fit_stages(struct job *job, const struct options *o, struct train_state *state, struct error *err);
