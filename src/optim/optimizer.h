/* LAMB, as NVIDIA's apex has it, and PyTorch's AdamW. backend/update.h has the formulas. */
#pragma once

#include "graph/weights.h"

enum optimizer_kind { OPTIMIZER_LAMB, OPTIMIZER_ADAMW };

struct optimizer_settings {
    enum optimizer_kind kind;
    double weight_decay, beta1, beta2, epsilon, clip;
};

struct optimizer {
    struct optimizer_settings settings;
    struct device *device;
    struct update_args args; /* owns m, v and the tables */
};

int64_t optimizer_bytes(const struct params *p);

/* The offset of some element that the optimizer reads. */
int64_t optimizer_first_offset(const struct params *p);

/* Moments start at 0. False if there is no room; call optimizer_close either way. */
bool optimizer_open(struct optimizer *o, struct optimizer_settings settings, const struct params *p,
                    const struct weights *w);
void optimizer_close(struct optimizer *o);

/* The gradients of later updates are this many times too large: a power of two. It starts at 1. */
void optimizer_expect_scale(struct optimizer *o, double scale);

/*
 * Takes update number `t`, from 1, and clears the gradients. *grad_norm, before clipping, is there after the device's
 * wait(). If it is not finite, weights and moments are untouched.
 */
void optimizer_update(struct optimizer *o, double rate, int64_t t, double *grad_norm);
