/* What a run folder tells of its run. It only reads, so a job may be at work there. */
#pragma once

#include "base/error.h"
#include "report/curve.h"

#include <jansson.h>

enum quantity { TRAINING_LOSS, HELD_OUT_LOSS, RATE, GRADIENT_NORM, TOKENS_PER_S, QUANTITY_COUNT };

enum time_use { COMPUTING, WAITING_FOR_DATA, WAITING_FOR_RANKS, EVALUATING, BETWEEN_STEPS, ACTIVITY_COUNT };

/* Steps in a row that have something in common. */
struct period {
    int64_t number; /* of the stage or the attempt */
    int64_t first_step, last_step, seq_len;
    double tokens, step_s;       /* the tokens of a skipped step do not count */
    double start_time, end_time; /* in seconds since 1970 */
};

struct periods {
    struct period *items;
    int64_t count, capacity;
};

struct history {
    const char *name;
    json_t *status;
    json_t *evaluation; /* the last, or the best once fine-tuning has finished; NULL for none */
    int64_t best_step;  /* 0 for none */
    json_t *recipe;     /* strings, by option */
    struct curve curves[QUANTITY_COUNT];
    struct periods stages, jobs, skips;
    double seconds[ACTIVITY_COUNT];
};

/* `h` starts as {0}, and is to be freed even after a failure. A damaged line is left out, with a warning. */
bool history_read(struct history *h, const char *folder, struct error *err);
void history_free(struct history *h);
