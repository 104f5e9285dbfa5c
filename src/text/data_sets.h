/*
 * Tells the data in a folder from what comes with it. A data set, such as one from a hub, has a README, metadata and
 * scripts, which must not become training text, and it may have splits for validation and testing.
 */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum data_split { SPLIT_NONE, SPLIT_TRAIN, SPLIT_VALIDATION, SPLIT_TEST, DATA_SPLITS };

struct data_set_file {
    const char *path;
    int64_t bytes;
    bool is_wanted; /* the result of data_set_choose */
};

struct data_set {
    const char *folder; /* with which every path starts */
    bool is_from_hub;   /* data_set_marks_hub is true for one of the folder's own entries */
    /* For a task's examples, the split that is needed. For text it is SPLIT_NONE, and takes all that is not held out.
     */
    enum data_split split;
    struct data_set_file *files; /* in order, including the hidden files and folders */
    int64_t count;
};

/* Whether this file or folder shows that its own folder is a download from a data set hub. */
bool data_set_marks_hub(const char *path);

/* Fails if `path` is the "snapshots" folder of a hub's cache, whose parent holds every file twice. */
bool data_set_check_not_cache(const char *path, struct error *err);

/* Decides which files to read, and logs what it leaves out. Of any other folder, it takes all that is not hidden. */
void data_set_choose(const struct data_set *d);
