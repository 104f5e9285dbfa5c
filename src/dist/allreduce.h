/* A non-blocking all-reduce of floats. One thread uses it, and calls no other collective meanwhile. */
#pragma once

#include "dist/world.h"

struct allreduce;

/* `w` must outlive it. */
struct allreduce *allreduce_open(const struct world *w);
void allreduce_close(struct allreduce *s);

/* Collective, and never waits. Sums `values` in place, with the same bits on every rank. */
void allreduce_start(struct allreduce *s, float *values, int64_t count);

/* An all-reduce advances only while it is polled, and is complete after allreduce_finish. */
void allreduce_poll(struct allreduce *s);
void allreduce_finish(struct allreduce *s);
