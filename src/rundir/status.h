/* RUN/status.json. Nothing here is collective. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdint.h>

#define STATUS_FINISHED_REASON "the last step is done"

struct run_status {
    const char *state, *reason;
    int64_t step, steps;
    int64_t saved_step; /* of the newest checkpoint; 0 for none */
    int64_t attempt;
};

/* A failure is only a warning: it must not cost the training that it reports on. */
void status_write(const char *folder, struct run_status status);

/* A new reference, or NULL if there is none that bertmill wrote. */
json_t *status_read(const char *folder);

/* Refuses a run folder of a later format. Any other folder passes. */
bool status_check_version(const char *folder, struct error *err);

/* As status_read, with a message for a folder that is not a run, or is of a later format. */
json_t *status_require(const char *folder, struct error *err);

/* These take NULL, and then give 0 and false. */
int64_t status_number(const json_t *status, const char *key);
bool status_is(const json_t *status, const char *state);
bool status_is_from_job(const json_t *status, int64_t slurm_job_id);

/* The number of the attempt that is about to begin. */
int64_t status_next_attempt(const char *folder);

/* Refuses a folder without checkpoints in which starting at step 1 would overwrite something of value. */
bool status_check_unused(const char *folder, struct error *err);
