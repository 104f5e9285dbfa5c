/* The vectors of a rank's share of a batch, on the host, and the gradient of an embedding loss with respect to them. */
#pragma once

#include "data/batch.h"

struct batch_vectors {
    const struct batch *batch;
    const struct examples *examples;
    int64_t width;
    float *values;    /* [texts, width], with the texts of batch->drawn in turn */
    float *gradients; /* the same. With a single size, a text's gradient replaces its value */
    double scale;     /* of the gradients: the loss scale of fp16, or 1 */
};

/*
 * The loss is a sum over sizes, and each term sees the first `size` numbers of every vector, scaled to a length of 1.
 */
struct vector_part {
    int64_t size;
    bool is_first; /* the first term sets the gradients, and the others add to them */
};

/* Writes a text's unit vector to unit[part.size]. */
void vectors_unit(const struct batch_vectors *v, int64_t text, struct vector_part part, float *unit);

/* Takes `factor` x dunit[part.size] as the gradient of a text's unit vector. Call it once for each text and part. */
void vectors_add_gradient(const struct batch_vectors *v, int64_t text, struct vector_part part, const float *dunit,
                          double factor);
