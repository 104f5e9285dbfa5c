/* What a run tells the terminal. */
#pragma once

#include "train/step.h"

struct progress {
    bool on_terminal;
    double stage_start_s, last_line_s, last_bar_s;
    int64_t stage_steps; /* taken in this stage by this process */

    /* Since the last line. */
    struct progress_sums {
        int64_t finite_steps, tokens, samples;
        int64_t computed_tokens, computed_samples; /* without those of --skip-steps */
        double generator_loss, discriminator_loss, discriminator_accuracy;
        double loss, flops, step_s, data_wait_s, comm_wait_s;
    } sums;
};

/* Collective. The model, the ranks with their cores, and the table of stages. */
void progress_print_plan(const struct trainer *t);

/* At the start of each stage. */
struct progress progress_begin(const struct trainer *t);

/* Prints a line when one is due, or if `force`. A terminal has a bar below the lines. */
void progress_add_step(struct progress *p, const struct trainer *t, const struct step_result *result, bool force);

/* `task_scores` may be NULL. */
void progress_print_evaluation(struct trainer *t, const struct scores *scores, json_t *task_scores);
