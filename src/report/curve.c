#include "report/curve.h"

#include "base/integer.h"

#include <float.h>
#include <math.h>

static struct bin merge(struct bin a, struct bin b)
{
    if (a.count == 0 || b.count == 0)
        return a.count ? a : b;
    return (struct bin){a.count + b.count, a.step_sum + b.step_sum, a.sum + b.sum, fmin(a.min, b.min),
                        fmax(a.max, b.max)};
}

static void widen_bins(struct curve *c)
{
    for (int64_t i = 0; i < CURVE_BINS; i++)
        c->bins[i] = i < CURVE_BINS / 2 ? merge(c->bins[2 * i], c->bins[2 * i + 1]) : (struct bin){0};
    c->steps_per_bin *= 2;
}

void curve_add(struct curve *c, int64_t step, double value)
{
    if (!(fabs(value) <= FLT_MAX))
        return;
    if (c->steps_per_bin == 0) {
        c->first_step = step;
        c->steps_per_bin = 1;
    }
    int64_t offset = max64(0, step - c->first_step);
    while (offset / c->steps_per_bin >= CURVE_BINS)
        widen_bins(c);
    struct bin *bin = &c->bins[offset / c->steps_per_bin];
    *bin = merge(*bin, (struct bin){1, (double)step, value, value, value});
}
