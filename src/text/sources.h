/* The files that a command line's files and folders stand for. */
#pragma once

#include "dist/world.h"

enum { SOURCE_PIPE = -1 };

struct source {
    char *path;
    bool named;    /* by the user, as opposed to found in a folder */
    int64_t bytes; /* as it is stored; SOURCE_PIPE for what can be read only once */
};

/* Starts as {0}. */
struct sources {
    struct source *items;
    int64_t count, capacity;
};

/*
 * Appends a file, "-", or the files below a folder, sorted by the bytes of their names. Links are followed. Within a
 * folder, names that start with a dot are left out. A folder with no files is refused.
 */
bool sources_add(struct sources *s, const char *path, struct error *err);

/* What a command writes, and how to know an earlier run's files. */
struct output_kind {
    const char *noun;
    bool (*is_whole)(const char *path);
    bool (*is_partial)(const char *path); /* NULL if that cannot be told */
};

/*
 * Checks that `out` and its partial file may be overwritten, and makes their folder. Refuses a device, a pipe, a
 * source, and an `out` of another kind. What an earlier run left in a folder of inputs is taken off the list instead.
 */
bool sources_make_way(struct sources *s, const char *out, struct output_kind kind, struct error *err);

/* Collective. The other ranks get rank 0's list, which spares the file system a walk by each. */
void sources_share(struct sources *s, const struct world *world);

void sources_free(struct sources *s);
