/* The metrics of an embedding model, which all compare vectors by their cosine. */
#pragma once

#include "data/examples.h"

#include <jansson.h>

struct pair_results {
    const struct examples *texts; /* one example for each text */
    const struct example_group *pairs;
    int64_t count;        /* of the pairs */
    const float *vectors; /* [texts, the head's outputs] */
    int64_t size;         /* how many leading dimensions the model keeps */
};

/* Returns the cosine of a pair's first two texts, in their first `size` dimensions. */
double pair_cosine(const struct pair_results *r, int64_t pair, int64_t size);

/* Returns a new object of metrics, with the main one first. It has the "loss" of the whole file as a single batch. */
json_t *pairs_score(const struct pair_results *r);
