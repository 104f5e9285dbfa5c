/* What a run holds on its device, and how that is set up and restored. Every function is collective. */
#pragma once

#include "data/loader.h"
#include "graph/runner.h"
#include "rundir/stopping.h"
#include "train/health.h"
#include "train/saver.h"

struct trainer {
    const struct job *job;
    struct record *record; /* where the run stands */
    struct graph graph;
    struct value scores; /* of a task's head */
    struct weights weights;
    struct optimizer optimizer;
    struct saver saver;
    struct deadline deadline;
    double pass_s; /* how long the last pass took */
    bool is_gauged;
    double gemm_flops_per_s;       /* of all the ranks together; 0 until it is measured */
    double allreduce_bytes_per_s;  /* as timed at the start; may be 0 */
    int64_t checkpoint_bytes;      /* of the stage whose model is largest */
    double step_flops[MAX_STAGES]; /* with sequences of full length */
    struct culprit culprit;        /* on rank 0, while steps are being skipped */

    /* The stage that is open. */
    int stage;
    struct runner runner;
    struct sampler sampler, eval_sampler;
    struct lookahead *lookahead;
    struct loader *loader;
    const struct error *damage; /* what either loader has found in the corpus; NULL for nothing */
    struct loader *eval_loader; /* NULL without a held-out part */
    double frequency_loss;      /* of its corpus, on rank 0; 0 until it is wanted */
};

/*
 * Allocates the model, settles the micro-batch of each remaining stage, and then loads the job's resume point, or
 * without one draws the first weights. It writes nothing. Call trainer_close even after a failure.
 */
bool trainer_open(struct trainer *t, const struct job *job, struct record *record, struct error *err);
void trainer_close(struct trainer *t);

/* Whether that stage trains a longer model than the one that is open. Not collective. */
bool trainer_must_extend(const struct trainer *t, int stage);

/*
 * Closes the stage that was open, and starts reading this one's samples from where the record stands. A model that must
 * be extended is read anew from the run's checkpoint of this step, so that two are never in memory at once.
 */
bool trainer_open_stage(struct trainer *t, int stage, struct error *err);

/* Replaces the weights by those of the run's checkpoint of that step. Training cannot go on from there. */
bool trainer_recall_weights(struct trainer *t, int64_t step, struct error *err);
