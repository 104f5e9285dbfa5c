/* The counts behind precision, recall and F1. */
#pragma once

struct confusion {
    double hits, predicted, actual;
};

/* A share of nothing is 0, as in scikit-learn and seqeval. */
static inline double percent(double part, double whole)
{
    return whole > 0 ? 100 * part / whole : 0;
}

static inline double confusion_f1(struct confusion c)
{
    return percent(2 * c.hits, c.predicted + c.actual);
}

static inline struct confusion confusion_sum(struct confusion a, struct confusion b)
{
    return (struct confusion){a.hits + b.hits, a.predicted + b.predicted, a.actual + b.actual};
}
