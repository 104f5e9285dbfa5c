/* The files of --dev, and the score on the first of them that picks the best checkpoint. */
#pragma once

#include "config/task_options.h"

/* Starts as {0}. The arrays have `count` items. */
struct dev_files {
    int count;
    char **paths;
    struct task_set *sets;
    struct evaluator *evaluators;
    json_t *names; /* an array of the files' names or, if two of those are equal, of their paths from a shared folder */
};

/* Lists the files without reading them. Call dev_files_close even after a failure. */
bool dev_files_list(struct dev_files *d, const struct options *o, struct error *err);

/* Collective. Reads the listed files for scoring, as `r` describes, and opens their evaluators. */
bool dev_files_read(struct dev_files *d, const struct task *task, struct task_request r, const struct world *world,
                    struct error *err);
void dev_files_close(struct dev_files *d);

/* Whether every file of --dev exists on this rank. */
bool dev_files_exist(const struct options *o);

/* Returns a hash of the examples of all the files. */
uint64_t dev_files_fingerprint(const struct dev_files *d);

/* Fails, and lists the scores that the first file has, unless `metric` is one of them. */
bool dev_files_check_metric(const struct dev_files *d, const char *metric, struct error *err);
