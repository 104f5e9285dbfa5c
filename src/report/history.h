/* A run's history, read from its folder. Nothing is written there, so this is safe while a job is running. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdint.h>

enum { CURVE_BINS = 512 };

/* What a curve can be plotted against. */
enum x_axis { BY_STEP, BY_TOKENS, BY_TIME, X_AXIS_COUNT };

/* How far a run has come, on each axis. The time is in seconds, and leaves out the waits between attempts. */
struct run_progress {
    double along[X_AXIS_COUNT];
};

struct bin {
    int64_t count; /* the other fields are meaningless while this is 0 */
    double sum, min, max;
    struct run_progress progress_sum;
};

/*
 * One quantity over the steps of a run, downsampled to a fixed number of bins, so that a longer run has more steps in
 * each bin. Starts as {0}.
 */
struct curve {
    int64_t first_step, steps_per_bin;
    struct bin bins[CURVE_BINS];
};

enum quantity { TRAINING_LOSS, HELD_OUT_LOSS, LEARNING_RATE, GRADIENT_NORM, TOKENS_PER_S, QUANTITY_COUNT };

enum time_use { COMPUTING, WAITING_FOR_DATA, WAITING_FOR_RANKS, EVALUATING, BETWEEN_STEPS, TIME_USE_COUNT };

/* Consecutive steps that belong to one stage, belong to one attempt, or were all skipped. */
struct period {
    int64_t number; /* of the stage or the attempt */
    int64_t first_step, last_step, seq_len;
    double tokens, step_s;       /* the tokens of a skipped step do not count */
    double start_time, end_time; /* in seconds since 1970 */
    struct run_progress first;   /* after the first step */
};

struct periods {
    struct period *items;
    int64_t count, capacity;
};

/* One corpus of the run's mixtures. The last three numbers are from its last evaluation, and NaN without one. */
struct corpus_history {
    const char *name; /* a key of `corpus_indices` */
    double tokens;    /* those of a skipped step do not count */
    double weight, epochs, mlm_loss;
    struct curve held_out_loss;
};

struct history {
    const char *name;
    json_t *status;
    json_t *evaluation; /* the last evaluation, or the best once fine-tuning has finished; NULL for none */
    json_t *results;    /* results.json, once fine-tuning has finished; otherwise NULL */
    int64_t best_step;  /* 0 for none */
    json_t *recipe;     /* an object from each option's name to its text */
    struct curve curves[QUANTITY_COUNT];
    struct periods stages, jobs, skips;
    struct corpus_history *corpora; /* sorted by their tokens, the most first */
    int64_t corpus_count, corpus_capacity;
    json_t *corpus_indices; /* while the metrics are read, an object from each corpus's name to its index */
    double seconds[TIME_USE_COUNT];
    struct run_progress start, end; /* before the first step of the metrics, and after the last */
    double earlier_tokens;          /* those before a fork, which no `progress` includes */
    bool lacks_earlier_tokens;      /* it is a fork, and no checkpoint says how many those were */
};

/* `h` must start as {0}, and be freed even after a failure. A damaged line of metrics is left out, with a warning. */
bool history_read(struct history *h, const char *folder, struct error *err);
void history_free(struct history *h);

/* Returns the name of the score that picked a finished fine-tuning run's best checkpoint, and NULL for other runs. */
const char *history_metric(const struct history *h);

/* Removes from the runs' names the folder that they all begin with, and returns the length of its path. */
int history_shorten_names(struct history *runs, int count);
