/* A quantity over the steps of a run, in a fixed room: the longer the run, the more steps share a bin. */
#pragma once

#include <stdint.h>

enum { CURVE_BINS = 512 };

struct bin {
    int64_t count; /* the rest mean nothing while this is 0 */
    double step_sum, sum, min, max;
};

/* Starts as {0}. */
struct curve {
    int64_t first_step, steps_per_bin;
    struct bin bins[CURVE_BINS];
};

/* Steps come in rising order. A value that is not a finite float is left out. */
void curve_add(struct curve *c, int64_t step, double value);
