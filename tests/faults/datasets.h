/* A checkpoint as HDF5 itself shows it, apart from the program's own reader. */
#pragma once

#include <jansson.h>
#include <stdint.h>

enum { MAX_DATASETS = 256 };

struct extent {
    char name[160];
    int64_t offset, bytes;
};

struct extents {
    struct extent items[MAX_DATASETS];
    int count;
};

/* Where each dataset lies in the file. */
struct extents datasets_locate(const char *path);

/* How many tensors, of weights or of moments, differ in any bit. */
int datasets_count_changed_tensors(const char *path, const char *other);

/* Release it with json_decref(). */
json_t *datasets_read_metadata(const char *path);

/* Replaces the metadata, and its checksum with it. */
void datasets_forge_metadata(const char *path, const json_t *metadata);
