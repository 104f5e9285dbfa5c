/*
 * Runs a problem on a device, forward and backward, as harshly as backend/ops.h allows. Memory that has not been
 * written holds NaN. Before the backward kernel, the scratch area and every value that is not "kept" are filled with
 * NaN too.
 */
#pragma once

#include "opcheck/pool.h"
#include "opcheck/problem.h"

/* By operand: an output's value, or the gradient of an input or a weight. */
struct results {
    struct numbers of[MAX_OPERANDS];
};

/*
 * Bit i of `adding` is set if the kernel should add to an existing gradient of operand i. Fails if the device refuses
 * the case, or writes past a buffer. Call results_free either way.
 */
bool trial_run(const struct problem *p, struct device *d, unsigned adding, struct results *results, struct error *err);
void results_free(struct results *r);

/* What the files in kinds/ need to call a kernel. Pointers are to device memory, and NULL for what is absent. */
struct trial {
    const struct problem *problem;
    struct device *device;
    struct pool pool;
    unsigned adding;
    bool overran;
    struct rows rows, subsets[MAX_SUBSETS];
    const int32_t *indices[MAX_EMBED_TABLES];
    const float *targets;
    void *dropout_mask; /* of attention */
    void *values[MAX_OPERANDS], *gradients[MAX_OPERANDS];
    struct weight weights[MAX_OPERANDS];
};

static inline struct gradient trial_gradient(const struct trial *t, int operand)
{
    return (struct gradient){t->gradients[operand], t->adding >> operand & 1};
}

/* Copies a matrix of the operand's shape on the device, for a kernel that overwrites its input. */
void trial_copy(const struct trial *t, int operand, void *to, const void *from);

#define CALL_KERNEL(t, name, direction, args) \
    ((direction) == FORWARD ? (t)->device->backend->name##_forward \
                            : (t)->device->backend->name##_backward)((t)->device, args)
