/* The supervisor's work within one allocation: it starts the ranks, watches them, and acts on how they ended. */
#pragma once

#include "base/log.h"
#include "slurm/program.h"
#include "slurm/submission.h"

struct supervisor {
    /* Settled at the start. */
    char *id, *name; /* of the job; they differ in an array */
    int64_t requeues;
    const char *first_job; /* the id of the job that the user submitted */
    const char *script, *program;
    struct words arguments;
    int64_t max_restarts;
    struct launcher launcher;
    struct program_facts facts;
    struct allocation allocation;

    struct job_info info; /* the controller's latest answer */
    bool job_is_ending;
    struct submission submission;
    int64_t attempt_before; /* in status.json, before the latest start */
    double deadline_s;      /* the job's time limit, in seconds since 1970 */
};

/* Writes a line of the job's log. */
#define SAY(s, format, ...) log_info("job %s: " format, (s)->name, __VA_ARGS__)

/* These return the job's exit status. The first is for a command without a run folder. */
int attempts_run_once(struct supervisor *s);
int attempts_run_with_restarts(struct supervisor *s);

/* Ends the run for good, and removes what its submission has kept. */
int attempts_end_run(struct supervisor *s, enum status status, const char *message);
