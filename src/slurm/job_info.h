/*
 * What `scontrol show job --details` says of one job. Its display changes between releases of Slurm, so a missing field
 * is never an error here, and allocation.h checks whatever is built from it.
 */
#pragma once

#include "slurm/words.h"

#include <jansson.h>

/* Starts as {0}, which has no fields. */
struct job_info {
    json_t *fields;         /* each name with its text */
    struct words node_gres; /* the generic resources that each group of like nodes holds for the job */
};

/* Reads the record of job `id` from the display, which for an array may have several. False if it has none. */
bool job_info_parse(struct job_info *info, const char *display, const char *id);

/* Replaces `info` with the controller's answer. A busy one is asked again, until `patience_s` seconds have passed. */
bool job_info_query(struct job_info *info, const char *id, int patience_s);

/* NULL if the field is missing or unset. */
const char *job_info_text(const struct job_info *info, const char *name);
bool job_info_is(const struct job_info *info, const char *name, const char *text);

/* The number that the field starts with, or 0. */
int64_t job_info_number(const struct job_info *info, const char *name);

/* A new string by which Slurm's commands know this job alone: in an array, a task's id may also be the array's. */
char *job_info_name(const struct job_info *info);

void job_info_free(struct job_info *info);

/* The seconds until the job's time limit, from squeue: INFINITY if it has none, and NAN if squeue does not say. */
double job_info_seconds_left(const char *id);

/* The same from Slurm's text for a duration, which is [[DAYS-]HOURS:]MINUTES:SECONDS or UNLIMITED. */
double job_info_parse_duration(const char *text);
