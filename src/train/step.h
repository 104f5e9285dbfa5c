/* One optimizer step of data-parallel training. */
#pragma once

#include "train/trainer.h"

/* A callback that returns this rank's requests. It is called as late in the step as possible. {0} requests nothing. */
struct requester {
    unsigned (*requests)(const void *context);
    const void *context;
};

struct step_result {
    struct scores scores;
    const int64_t *corpus_tokens; /* by corpus, if the stage has several. It is valid until the next step */
    double learning_rate, grad_norm;
    double loss_scale;                       /* 0 for none */
    bool skipped;                            /* the weights were not updated */
    bool overflowed;                         /* the step was skipped, and has lowered fp16's loss scale */
    bool skipped_by_user;                    /* with --skip-steps; its scores are NaN */
    double step_s, data_wait_s, comm_wait_s; /* the waits are means over the ranks */
    double flops;
    double own_flops, own_busy_s; /* this rank's share of the FLOPs, and its time without the waits */
    double update_s;              /* the time of this rank's optimizer; valid only while the runner times its ops */
    unsigned requests;
};

/*
 * Collective. Takes the step after t->state->step, and advances the state. Every rank gets the same scores and
 * requests. After REQUEST_ABANDON the state is as it was, and the run must stop.
 */
struct step_result step_train(struct trainer *t, struct requester requester);
