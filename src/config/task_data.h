/* Builds a fine-tuning job from its resolved options: its examples, its head and its single stage. */
#pragma once

#include "config/dev_files.h"
#include "train/job.h"

/* Starts as {0}. */
struct task_data {
    struct tokenizer *tokenizer;
    struct task_set train;
    struct dev_files dev;
    double reading_s;

    /* The caller sets these. */
    bool changes_metric;      /* a resumed run is given another --metric */
    struct head adopted_head; /* what a new run's task has made of the pretrained model, if the task adopts models */
    json_t *adopted_settings; /* owned */
};

/*
 * Collective. Fills the job. A new run takes its head and its task's settings from the training set. A resumed run
 * checks that the files are unchanged. The dev file may set --metric. Call task_data_close even after a failure.
 */
bool task_data_make(struct task_data *d, const struct task *task, struct job *job, struct options *o,
                    struct model_info *model, struct train_state *state, struct error *err);
void task_data_close(struct task_data *d);
