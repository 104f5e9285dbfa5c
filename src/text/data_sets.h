/*
 * Tells the data in a folder from what comes with it. A data set, such as one from a hub, has a README, metadata and
 * scripts, which must not become training text, and it may have splits for validation and testing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum data_split { SPLIT_NONE, SPLIT_TRAIN, SPLIT_VALIDATION, SPLIT_TEST, DATA_SPLITS };

struct data_set_file {
    const char *path;
    int64_t bytes;
    bool is_wanted; /* the result of data_set_choose */
};

struct data_set {
    const char *folder; /* with which every path starts */
    bool is_from_hub;   /* the folder is a download from a hub, or a part of one */
    /* The split that a task needs. For text it is SPLIT_NONE, which takes all that is not held out. */
    enum data_split split;
    struct data_set_file *files; /* in order, including the hidden files and folders */
    int64_t count;
};

/* Decides which files to read, and logs what it leaves out. Of any other folder, it takes all that is not hidden. */
void data_set_choose(const struct data_set *d);
