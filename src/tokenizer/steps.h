/* What the normalizer, the pre-tokenizer and the post-processor share in a tokenizer.json: each is a list of steps. */
#pragma once

#include "io/json.h"

/*
 * Returns a new array of the steps in `json`, which is null, a single step, or a Sequence that lists more under `key`.
 */
json_t *steps_flatten(const json_t *json, const char *key);

/* Does the reverse, and takes over `steps`. */
json_t *steps_join(json_t *steps, const char *key);

/* Returns the index of `name` among `names`. Otherwise it returns -1, and the error names the feature and lists them.
 */
int steps_choose(const char *feature, const char *name, const char *const *names, int count, struct error *err);
