/* Runs a graph on a device. Nothing is allocated after runner_open. */
#pragma once

#include "graph/plan.h"
#include "graph/weights.h"

/* A callback before each op of a forward pass, which reads no weights at `end` or above. */
struct weight_gate {
    void (*await)(void *context, int64_t end);
    void *context;
};

struct runner {
    const struct graph *graph;
    struct device *device;
    const struct weights *weights;
    struct plan plan;
    char *arena;
    int64_t *value_offsets;     /* by id: where each was last written */
    struct loss_totals *totals; /* [MAX_LOSSES], on the device */
    int64_t *settled_from;      /* by node: once it has run backward, the gradients from this offset on are final */
    float gradient_scale;       /* multiplies every gradient; starts at 1, and is set before the forward pass */
    /* optional profile: if set, each op is waited for and its time is added, by node and direction */
    double (*node_s)[2];
    struct weight_gate gate; /* optional: for weights that are still on their way from other ranks */
    const struct feed *feed; /* of the last forward pass */
    bool is_training;        /* a backward pass follows the last forward pass */
};

/* Call runner_close even after a failure. */
bool runner_open(struct runner *r, const struct graph *g, const struct weights *w, struct capacity capacity,
                 enum activation_policy activation_policy, struct error *err);
void runner_close(struct runner *r);

/* Runs the forward pass, and adds to the loss totals. It changes no gradient, and no backward pass may follow. */
void runner_evaluate(struct runner *r, const struct feed *feed);

/*
 * Runs the forward pass of training, and adds to the loss totals. It already adds some gradients to weights->grads, and
 * runner_backward must follow to add the rest. `feed` must last until then.
 */
void runner_forward(struct runner *r, const struct feed *feed);

/* A callback after each op of a backward pass. No later op of that pass writes a gradient at `offset` or above. */
struct gradient_watcher {
    void (*settled)(void *context, int64_t offset);
    void *context;
};

/* Adds the remaining gradients of the last forward pass to weights->grads. `watcher` may be NULL. */
void runner_backward(const struct runner *r, const struct gradient_watcher *watcher);

/* Runs one op, forward or backward. */
void runner_visit(const struct runner *r, const struct visit *v);

/* Gives the device the runner's scratch area, for a kernel outside the graph. A forward pass does so by itself. */
void runner_use_scratch(const struct runner *r);

/* Waits for the last forward pass, and copies all the rows of one of its outputs to the host, as floats. */
void runner_download(const struct runner *r, struct value v, float *to);

/* Downloads the loss totals and resets them to 0. They are valid after the device's wait(). */
void runner_take_totals(const struct runner *r, struct loss_totals totals[MAX_LOSSES]);

/*
 * These return device addresses, or NULL for what is absent. The arena is reused, so an address holds its value only
 * while some op still needs it.
 */
void *runner_value(const struct runner *r, struct value v);
void *runner_gradient(const struct runner *r, struct value v);
struct gradient runner_input_gradient(const struct runner *r, const struct node *n, int input);
struct weight runner_weight(const struct runner *r, struct param p);
/* For an op's `working_params`. In 16 bits it leaves out the master copy, which is stale outside this rank's shard. */
struct weight runner_working_weight(const struct runner *r, struct param p);
