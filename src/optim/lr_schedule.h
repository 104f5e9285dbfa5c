/* The learning rate within one stage. */
#pragma once

#include <stdint.h>

enum decay { DECAY_LINEAR, DECAY_POLY, DECAY_COSINE, DECAY_CONSTANT };

struct lr_schedule {
    enum decay decay;
    double peak, power;
    int64_t steps;
    double warmup_steps; /* a share of the stage need not be a whole number of them */
};

/* `step` counts from 1 within the stage. */
double lr_schedule_rate(const struct lr_schedule *s, int64_t step);
