/* Expands the files and folders on a command line into a list of input files. */
#pragma once

#include "dist/world.h"
#include "text/data_sets.h"

enum { SOURCE_PIPE = -1 };

struct source {
    char *path;
    bool named;    /* the user named the file. Otherwise it was found in a folder */
    int64_t bytes; /* the size on disk, or SOURCE_PIPE for an input that can be read only once */
};

/* Starts as {0}. */
struct sources {
    struct source *items;
    int64_t count, capacity;
};

/*
 * Appends a file, "-", or the files below a folder, sorted by the bytes of their names. Links are followed. Within a
 * folder, names that start with a dot are left out, and so is what text/data_sets.h says is not a data set's training
 * text. A folder with no files is refused.
 */
bool sources_add(struct sources *s, const char *path, struct error *err);

/* Appends the files of one split of the data set in a folder. */
bool sources_add_split(struct sources *s, const char *folder, enum data_split split, struct error *err);

/* Describes what a command writes, and how to recognise the files that an earlier run wrote. */
struct output_kind {
    const char *noun;
    bool (*is_whole)(const char *path);
    bool (*is_partial)(const char *path); /* NULL if a partial file cannot be recognised */
};

/*
 * Checks that `out` and its partial file may be overwritten, and creates their folder. Refuses a device, a pipe, one of
 * the inputs, and an existing `out` of another kind. An output that an earlier run left in a folder of inputs is not
 * refused, but removed from the list.
 */
bool sources_prepare_output(struct sources *s, const char *out, struct output_kind kind, struct error *err);

/* Collective. Sends rank 0's list to the other ranks, so that only one rank has to walk the file system. */
void sources_broadcast(struct sources *s, const struct world *world);

void sources_free(struct sources *s);
