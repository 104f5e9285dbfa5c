/* All that a checkpoint knows beside its tensors. docs/formats.md describes the JSON that it is stored as. */
#pragma once

#include "data/order.h"
#include "model/config.h"
#include "optim/loss_scale.h"

enum { MAX_STAGES = 16, UNKNOWN_UPDATES = -1 };

/* How a rank's passes fit its memory. */
struct pass_size {
    int64_t micro_batch; /* 0 until it is settled */
    bool recomputes;
};

struct stage_record {
    uint64_t data_fingerprint;
    int64_t position; /* samples taken from the stage's stream */
    struct pass_size pass;
};

/* What rounding depends on, beside the build and the micro-batch. */
struct run_layout {
    int ranks;
    char device[320]; /* with its threads and precision */
};

/* A task's evaluation with the highest score so far. Its checkpoint is kept. */
struct best {
    int64_t step; /* 0 for none */
    double score;
    uint64_t dev_fingerprint;
};

struct record {
    int64_t step;             /* a checkpoint at step 0 is from bertmill extend, and has weights alone */
    int64_t updates;          /* the optimizer's steps in the stage of `step`; skipped steps do not count */
    int64_t earlier_updates;  /* those in the stages before it; UNKNOWN_UPDATES if the checkpoint does not say */
    int64_t skipped_in_a_row; /* up to and including `step`; without those that only lowered the loss scale */
    int64_t tokens;           /* trained on so far */
    int stage;                /* that `step` was in, from 0 */
    bool evaluation_due;      /* the one after `step` was abandoned */
    bool finished;
    uint64_t parent;      /* the fingerprint of the model that this run began from, or 0 */
    uint64_t fingerprint; /* of the checkpoint that this record was read from; not stored */

    int stage_count;
    struct stage_record stages[MAX_STAGES];
    struct loss_scale loss_scale;
    struct shuffle_sizes shuffle;
    struct run_layout layout;
    struct model_config model;
    struct model_config first_model; /* before any stage extended it; it has no layers until a run begins */
    bool globals_are_random;         /* a Longformer's projections for global tokens were drawn, and never trained */
    unsigned absent_parts; /* bits by enum part: heads that an extended model lacked, and whose tensors mean nothing */
    struct best best;
    json_t *task;         /* its settings; owned, and NULL in pretraining */
    json_t *kept_steps;   /* an array of those whose checkpoints are kept for good; owned */
    json_t *recipe;       /* each option's name, with its values as an array of strings; owned */
    json_t *inherited;    /* see hub/inherited.h; owned, and NULL unless the model stems from a folder */
    char *tokenizer_json; /* owned, and stored apart from the rest */
};

/* As files and messages give it. */
struct fingerprint_text {
    char text[17];
};
struct fingerprint_text fingerprint_text(uint64_t fingerprint);

/* A new string, without the tokenizer. */
char *record_text(const struct record *r);

/* Leaves the tokenizer NULL. Call record_free even after a failure. */
bool record_parse(struct record *r, const char *text, struct error *err);

/* A new object like `recipe`, with only the options that decide the held-out samples, at their latest values. */
json_t *record_sampling_options(const struct record *r);

void record_free(struct record *r);
