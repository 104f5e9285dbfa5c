/* A stage's mixture as a part of a checkpoint's metadata. docs/formats.md lists the keys. */
#pragma once

#include "data/mixture.h"

#include <jansson.h>

json_t *stored_mixture_json(const struct mixture *m);

/* Returns false if the JSON is not a valid mixture for a stage at `position`. Call mixture_free in either case. */
bool stored_mixture_parse(struct mixture *m, json_t *json, int64_t position);

/* Returns the mixture that a stage of sampler version 1 amounts to. Its corpus has no name, size or epoch length. */
struct mixture stored_mixture_of_version_1(int stage, uint64_t fingerprint, struct shuffle_sizes shuffle);
