/* TensorBoard's event files, which mirror metrics.jsonl. Each job writes one, in the run folder. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>

struct events {
    int file;                                          /* a descriptor, or -1 after a failure to open */
    struct buffer tag, scalar, summary, event, record; /* kept, so that steps allocate nothing */
};

/* Cuts from earlier jobs' files what metrics_open drops, and begins a new one. A failure sets errno. */
bool tensorboard_open(struct events *e, const char *folder, int64_t step, bool evaluation_due);
void tensorboard_close(struct events *e);

/* Its tag is kind/name and the suffix, such as train/mlm_loss. */
void tensorboard_add_scalar(struct events *e, const char *kind, const char *name, const char *suffix, double value);

/* Writes the scalars that were added as one event, and forgets them. A failure sets errno. */
bool tensorboard_write(struct events *e, int64_t step, double time_s);
