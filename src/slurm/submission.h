/*
 * What outlives an allocation. A submission is one sbatch by the user, with all its requeues and follow-on jobs. It
 * keeps a copy of the program and a small record in RUN/.job-ID, where ID is that of its first job.
 */
#pragma once

#include "slurm/restart.h"

struct submission_record {
    int64_t command; /* a hash of the arguments: one job may run several commands in one folder */
    int64_t starts;  /* of the program */
    struct progress_count progress;
    int64_t has_run;     /* 1 once a start has written status.json, which shows that the launcher works */
    int64_t preempted;   /* 1 once preempted: from 24.05 on, Slurm may then requeue the job whenever it ends */
    int64_t last_job;    /* the id of the job that made the last start */
    int64_t follow_on;   /* the id of the last follow-on job, or 0 */
    int64_t exit_status; /* once the run has ended for good; -1 until then */
};

struct submission {
    const char *run; /* the run folder */
    char *folder;
    char *link; /* a link to `folder` in the working folder, by which job.sbatch finds the copy of the program */
    struct submission_record record;
};

struct submission submission_locate(const char *run, const char *first_job);

/* Whether `program` is the submission's own copy. */
bool submission_holds(const struct submission *s, const char *program);

/* Removes what an earlier job with the same id has left. */
void submission_clear(const struct submission *s);

/* False if there is no record. */
bool submission_load(struct submission *s);

/* Once the record exists, this succeeds on a full disk too. */
bool submission_save(const struct submission *s);

/*
 * Returns the path of the submission's copy of `program`, as a new string, and makes the copy if there is none. If it
 * cannot, or the copy does not run, returns NULL.
 */
char *submission_keep_program(const struct submission *s, const char *program);

/* If the link cannot be made, job.sbatch starts the original program, which then hands over to the copy. */
void submission_make_link(const struct submission *s);
void submission_remove_link(const struct submission *s);

/*
 * Removes everything, and then the run folder if it is empty, and exits with `status`. With `job_may_return`, the
 * record stays and gives that status. Returns only if there is no shell to do the removing.
 */
void submission_end(struct submission *s, enum status status, bool job_may_return);

void submission_free(struct submission *s);
