/*
 * Writes metrics.jsonl, and the same values as TensorBoard events. Only rank 0 opens the files. The other ranks keep a
 * struct of {0}, for which the functions write nothing.
 */
#pragma once

#include "rundir/tensorboard.h"
#include "train/step.h"

#include <stdio.h>

struct metrics {
    FILE *file;
    struct tensorboard_writer events;
    int64_t attempt;
    const char *kind;      /* of the line that is being made */
    const char *file_name; /* the corpus or dev file whose object within that line is being made, or NULL */
    bool hides_events;     /* that corpus is not among those that TensorBoard shows */
    struct buffer line;
    bool warned, warned_of_events;
};

/* Keeps the lines up to `step` and drops the rest, so that after a resume each step still appears once. */
bool metrics_open(struct metrics *m, const char *folder, int64_t step, bool evaluation_due, int64_t attempt,
                  struct error *err);
void metrics_close(struct metrics *m);

/* These append one line. If that fails they warn, once, and let training go on. */
void metrics_write_step(struct metrics *m, const struct trainer *t, const struct step_result *result);
void metrics_write_evaluation(struct metrics *m, const struct trainer *t, const struct scores *scores,
                              json_t *task_scores);

/*
 * Flushes the files to disk. Call it before a checkpoint, since a resumed job will not write the earlier lines again.
 */
void metrics_sync(struct metrics *m);

/* Returns a new reference to the last line of this kind, or NULL if there is none. */
json_t *metrics_read_last(const char *folder, const char *kind);

/* Like metrics_read_last, but ignores the lines after `step`. */
json_t *metrics_read_until(const char *folder, const char *kind, int64_t step);
