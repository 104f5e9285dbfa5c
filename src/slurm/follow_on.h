/* A follow-on job is the new job that a run submits for itself where Slurm will not requeue the old one. */
#pragma once

#include "slurm/allocation.h"

/* Adds the options of sbatch that ask for this job's resources, queue and limits again. */
void follow_on_options(struct words *options, const struct job_info *info, const struct allocation *a);

/* Copies a job script without its #SBATCH lines for resources: sbatch refuses two ways of asking for one thing. */
bool follow_on_copy_script(const char *script, const char *copy, struct error *err);

/*
 * Submits `script`, which is followed by its arguments, to start once this job has ended, and to append to its log.
 * Returns the new job's id, or 0 after sbatch has said why not. This process then has no SLURM_ variables left.
 */
int64_t follow_on_submit(const struct job_info *info, const struct allocation *a, const struct words *script,
                         const char *first_job);

/* In a follow-on job, the id of the job that the user submitted. In any other, NULL. */
const char *follow_on_first_job(void);

/* Refuses a follow-on job that was given less or more than the first job. Any other job passes. */
bool follow_on_check(const struct allocation *a, struct error *err);
