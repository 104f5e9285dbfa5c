/* The trainer state: how far a run has come. The training loop advances it, and a resumed job starts from it. */
#pragma once

#include "checkpoint/run_config.h"
#include "checkpoint/tuning.h"
#include "data/mixture.h"
#include "optim/loss_scale.h"

enum { UNKNOWN_UPDATES = -1 };

/* How a stage's micro-batches fit into a rank's memory. */
struct micro_batch_size {
    int64_t sequences; /* the number of full-length sequences; 0 until the size has been chosen */
    bool recomputes;   /* whether activation checkpointing is used */
};

struct stage_state {
    int64_t position; /* the samples that have been taken from the stage's stream */
    struct micro_batch_size micro_batch;
    struct mixture mixture; /* owned. A task does not use it */
    int64_t steps;          /* those that a budget in tokens became; 0 if the stage's length is given in steps */
    int64_t token_offset;   /* the tokens drawn, less position x the mean length, if a resume changed that length */
};

/* The ranks and devices that ran the job. Rounding depends on them, as it does on the build and the micro-batch. */
struct run_layout {
    int ranks;
    char device[320]; /* the device's description, with its threads and precision */
};

/* The evaluation of a task that has the best score so far. The checkpoint of its step is kept. */
struct best_evaluation {
    int64_t step; /* 0 if there is none */
    double score;
};

struct train_state {
    int64_t step;             /* the last completed step, or 0. A checkpoint of step 0 is from extend or merge */
    int stage;                /* the stage that `step` belongs to, counted from 0 */
    int64_t updates;          /* the optimizer's steps in that stage; skipped steps do not count */
    int64_t earlier_updates;  /* those in the stages before it; UNKNOWN_UPDATES if the checkpoint does not say */
    int64_t skipped_in_a_row; /* consecutive skips up to `step`, except those that only lowered the loss scale */
    int64_t tokens;           /* the tokens trained on so far */
    bool evaluation_due;      /* the evaluation after `step` has not been completed */
    bool finished;
    struct stage_state stages[MAX_STAGES];
    struct loss_scale loss_scale;
    struct run_layout layout;
    struct tuning tuning; /* owned */
    struct best_evaluation best;
    json_t *kept_steps; /* owned: an array of the steps whose checkpoints are never deleted */
};

static inline void train_state_free(struct train_state *state)
{
    json_decref(state->kept_steps);
    for (int i = 0; i < MAX_STAGES; i++)
        mixture_free(&state->stages[i].mixture);
    tuning_free(&state->tuning);
    *state = (struct train_state){0};
}
