/* Sums of floats over the ranks that go on beside other work. One thread uses them, and calls no other collective
 * meanwhile. */
#pragma once

#include "dist/world.h"

struct sums;

/* `w` outlives them. */
struct sums *sums_open(const struct world *w);
void sums_close(struct sums *s);

/* Collective, and never waits. Sums `values` in place, with the same bits on every rank. */
void sums_start(struct sums *s, float *values, int64_t count);

/* Sums advance only while they are polled, and are complete after finish. */
void sums_poll(struct sums *s);
void sums_finish(struct sums *s);
