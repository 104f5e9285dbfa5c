/*
 * Reads each window of the shuffle before its samples are wanted, on a thread of its own: in large requests, into the
 * page cache that a node's ranks share, and verifies it. Nothing waits for it. A sample that comes too early is read on
 * demand.
 */
#pragma once

#include "data/sampler.h"

/* The part of a stage's training stream that is still to come. */
struct route {
    const struct corpus *corpus; /* NULL if there is no such stage */
    struct sample_rules rules;
    uint64_t seed;
    int stage;
    int64_t first, end;
};

struct lookahead;

/* Towards the end of `now`, it reads the start of `next`. */
struct lookahead *lookahead_open(struct route now, struct route next);
void lookahead_close(struct lookahead *l);

/* The samples from `position` on are about to be used. */
void lookahead_move(struct lookahead *l, int64_t position);

/* Waits until it has read all that it wants to. */
void lookahead_wait(struct lookahead *l);
