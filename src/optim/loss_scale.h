/* fp16 has too few exponents for gradients, so the loss is multiplied by a power of two that follows them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct loss_scale {
    double factor;      /* 0 in the other precisions */
    int64_t good_steps; /* since it last changed */
};

struct loss_scale loss_scale_begin(int64_t batch);

/* After a step whose gradient was finite. */
void loss_scale_raise_in_time(struct loss_scale *s);

/* After one that overflowed. False if there is no scale, or it is at its floor: the fault is then the model's. */
bool loss_scale_lower(struct loss_scale *s);

static inline double loss_scale_factor(struct loss_scale s)
{
    return s.factor > 0 ? s.factor : 1;
}
