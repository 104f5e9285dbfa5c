/* One optimizer step, and one evaluation. Both are collective, and give every rank the same result. */
#pragma once

#include "train/trainer.h"

/* What one rank's clock or signals call for, as bits, beside those of enum cause. Once any rank asks, all do it. */
enum request {
    REQUEST_SAVE = 1 << CAUSE_COUNT,
    REQUEST_EVALUATE = REQUEST_SAVE << 1,
    REQUEST_COMPARE = REQUEST_SAVE << 2,
    REQUEST_TIME_TO_SAVE = REQUEST_SAVE << 3, /* it is still at work on the last save */
    REQUEST_ABANDON = REQUEST_SAVE << 4,      /* it has dropped some passes, so the result counts for nothing */
    REQUEST_REVIEW = REQUEST_SAVE << 5,       /* of the ranks' pace */
    REQUEST_DAMAGE = REQUEST_SAVE << 6,       /* it has found the corpus damaged, and so abandons its passes too */
};
enum { REQUEST_BITS = CAUSE_COUNT + 7 };

/* Asked for this rank's requests as late in the step as possible. {0} has none. */
struct requester {
    unsigned (*requests)(const void *context);
    const void *context;
};

/* Means over all ranks. A loss with no targets is 0. */
struct scores {
    struct batch_counts counts;
    double losses[LOSS_COUNT], accuracies[LOSS_COUNT]; /* accuracies from 0 to 100 */
    double loss;                                       /* the weighted sum of `losses` */
    double replaced;                                   /* the share of the tokens that a generator has changed */
};

/* The loss of a discriminator that knows only that share. */
double scores_base_rate_loss(const struct scores *s);

struct step_result {
    struct scores scores;
    double rate, grad_norm;
    double loss_scale; /* 0 for none */
    bool skipped;
    bool overflowed;                         /* it was skipped, and has lowered the loss scale */
    bool passed_over;                        /* by --skip-steps; it is then skipped, and has NaN for its scores */
    double step_s, data_wait_s, comm_wait_s; /* the waits are means over the ranks */
    double flops;
    double own_flops, own_busy_s; /* this rank's share of them, and its time without the waits */
    double update_s;              /* this rank's optimizer's; true only while the runner times its ops */
    unsigned requests;
};

/* Takes the step after record->step, and advances the record. After REQUEST_ABANDON, the run must stop. */
struct step_result step_train(struct trainer *t, struct requester requester);

/* Collective. If the requests hold REQUEST_DAMAGE, every rank fails with the message of one that found it. */
bool step_check_corpus(const struct trainer *t, unsigned requests, struct error *err);

/* The stage must have an eval_loader. Only `scores` and `requests` are set, and an evaluator's results. */
struct step_result step_evaluate(struct trainer *t);
