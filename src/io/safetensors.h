/* The safetensors format: a little-endian length, a JSON table of the tensors, and their bytes. */
#pragma once

#include "base/error.h"

#include <stdint.h>

#define SAFETENSORS_FILE "model.safetensors" /* in a Hugging Face folder */

/* The dimensions past the third are not kept. Those past `rank` are 0. */
struct shape {
    int rank;
    int64_t sizes[3];
};

/* `cols` is 0 for a vector. With `pieces`, the last dimension is split into so many. */
struct shape shape_of(int64_t rows, int64_t cols, int pieces);

struct safetensor {
    const char *name;
    struct shape shape;
    const float *values;
};

/* Replaces `path` whole or not at all. */
bool safetensors_write(const char *path, const struct safetensor *tensors, int64_t count, struct error *err);
