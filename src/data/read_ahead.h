/*
 * Read-ahead. A background thread reads and verifies each window of the shuffle before its samples are needed. It reads
 * in large requests, into the page cache that a node's ranks share, and those ranks divide the window among them.
 * Each corpus of a mixture has windows of its own. Nothing waits for the thread: a sample that is needed sooner is
 * read on demand.
 */
#pragma once

#include "data/mixture.h"

/* The part of a stage's training stream that is still to come. */
struct stream_range {
    const struct mixture *mixture; /* NULL if there is no such stage */
    struct sample_rules rules;
    uint64_t seed;
    int64_t first, end;
};

struct read_ahead;

/* Starts the thread. Towards the end of `now`, it also reads the start of `next`. */
struct read_ahead *read_ahead_open(struct stream_range now, struct stream_range next);
void read_ahead_close(struct read_ahead *l);

/* Tells the thread that the samples from `position` on are about to be used. */
void read_ahead_move(struct read_ahead *l, int64_t position);

/* Waits until the thread has finished reading for the last position that it was told. */
void read_ahead_wait(struct read_ahead *l);
