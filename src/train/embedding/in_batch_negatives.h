/*
 * The loss for pairs without scores: each anchor must pick its partner from all the partners and hard negatives of the
 * global batch. The ranks all-gather those candidates. Each rank then scores its own anchors against them, a chunk at a
 * time, so no rank holds the square of the batch. A reduce-scatter returns the candidates' gradients to their ranks.
 */
#pragma once

#include "graph/runner.h"
#include "train/embedding/batch_vectors.h"

struct negatives_sizes {
    int64_t width;      /* of a vector */
    int64_t slice;      /* the places for one rank's candidates */
    int64_t count;      /* the places of all the ranks */
    int64_t chunk_rows; /* how many anchors are scored at once */
};

/* {0} is closed. */
struct in_batch_negatives {
    struct device *device;
    struct negatives_sizes sizes;
    int own_slice;
    char *memory;             /* on the device; `args` points into it */
    struct ranking_args args; /* for a whole chunk, at the full width */
    /* These are on the host. */
    struct ranking_key *own_keys, *keys_by_rank;
    float *staging;  /* [chunk_rows, width] */
    int32_t *labels; /* [chunk_rows] */
};

/* Returns the memory that the loss takes on the device. */
int64_t negatives_bytes(const struct sample_rules *rules, const struct batch_layout *layout, const struct device *d);

/* Returns false if there is no memory. Call negatives_close even after a failure. */
bool negatives_open(struct in_batch_negatives *n, const struct sample_rules *rules, const struct batch_layout *layout,
                    struct device *d);
void negatives_close(struct in_batch_negatives *n);

/* Collective. Gives every rank the keys of all the candidates. Call it for each batch, before negatives_run. */
void negatives_begin_batch(const struct in_batch_negatives *n, const struct batch_vectors *v);

/*
 * Collective. Adds one size's term of the loss to the runner's totals, and to the gradients of this rank's vectors.
 * The runner must have given the device its scratch area.
 */
void negatives_run(const struct in_batch_negatives *n, const struct batch_vectors *v, struct vector_part part,
                   const struct runner *r);
