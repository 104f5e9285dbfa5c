/* The losses and accuracies of a training step or of an evaluation. */
#pragma once

#include "data/batch.h"

/* Means over all ranks. A loss that has no targets is 0. */
struct scores {
    struct batch_counts counts;
    double losses[LOSS_COUNT], accuracies[LOSS_COUNT]; /* accuracies from 0 to 100 */
    double loss;                                       /* the weighted sum of `losses` */
    double replaced;                                   /* the share of the tokens that ELECTRA's generator changed */
};

/* `totals` and `counts` are those of all ranks together. */
struct scores scores_from_totals(const struct loss_totals totals[MAX_LOSSES], struct batch_counts counts);

/*
 * Returns the sums of the corpora's counts, and the means of their scores by the mixture's weights. Each mean is over
 * the corpora that have that score. If none of those has any weight, they count equally.
 */
struct scores scores_of_mixture(const struct scores of_corpora[], const struct mixture *m);

/* The loss of a discriminator that knows only the share of replaced tokens. */
double scores_base_rate_loss(const struct scores *s);
