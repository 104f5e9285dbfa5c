/* Pearson's and Spearman's correlations between the keys and the values of some items. */
#pragma once

#include "task/threshold.h"

/* Sums of products of deviations from the mean, where x is an item's key and y is its value. */
struct moments {
    double xx, yy, xy;
};

struct moments moments_of(const struct ranked *pairs, int64_t count);

/* Returns Pearson's correlation from -100 to 100, or 0 if either side is constant. */
double correlation_of(struct moments m);

/* Returns Spearman's in the same way. It overwrites the items. */
double rank_correlation(struct ranked *pairs, int64_t count);

/* Sorts the items, and replaces each key by its rank from 1. Equal keys all get the mean of their ranks. */
void rank_in_place(struct ranked *items, int64_t count);
