/*
 * CoSENT, the loss for scored pairs. Of any two pairs in the global batch, the one with the higher score should have
 * the higher cosine. With s = cosine / temperature, the loss is log(1 + the sum of exp(s_lower - s_higher) over all of
 * those).
 */
#pragma once

#include "dist/world.h"
#include "train/embedding/batch_vectors.h"

struct scored_pair {
    double similarity; /* s above. cosent_loss replaces it by the derivative of the loss with respect to it */
    double score;      /* NaN for a place that holds no pair */
};

/* Returns the loss. It sorts the pairs' scores, and so takes O(count log count) time, and not the square. */
double cosent_loss(struct scored_pair *pairs, int64_t count);

/* Collective. Returns one size's term of the global batch's loss, and adds to the gradients of this rank's vectors. */
double cosent_run(const struct batch_vectors *v, struct vector_part part, const struct world *world);
