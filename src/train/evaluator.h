/* The interface through which a task is evaluated, so that src/train needs to know nothing about any task. */
#pragma once

#include "data/sampler.h"
#include "graph/runner.h"

#include <jansson.h>

struct evaluator {
    const struct examples *examples;
    int64_t result_floats; /* the number of floats in one result. An example has one result, or one for each tag */
    void *context;
    /*
     * Reduces an example's scores[the head's rows, outputs] to its results, which start as zeros. It is called on the
     * rank that ran the example.
     */
    void (*postprocess)(const void *context, int64_t example, const float *scores, float *result);
    /*
     * Computes the task's metrics, on rank 0, as a new JSON object. By default, the first metric decides which
     * evaluation is the best. It may also tune the task's settings. It gives a "loss" only if the model's graph
     * computes none.
     */
    json_t *(*assess)(void *context, const float *results);
    const char *name; /* of the examples' file, where a job has several */

    /* The remaining fields are outputs. */
    float *results, *best_results; /* [results, result_floats], of the latest evaluation and of the run's best */
    int64_t best_step;             /* the step of best_results; 0 if an earlier job ran the best evaluation */
    double loss, best_loss;
    double autotuning_s, training_s, evaluation_s; /* only a job's first evaluator counts these */
};

/* Allocates the results. The caller sets the first five fields beforehand. */
void evaluator_open(struct evaluator *e);
void evaluator_close(struct evaluator *e);

/* Returns the address of an example's first result in e->results. */
float *evaluator_result(const struct evaluator *e, int64_t example);

/*
 * An evaluation calls evaluator_clear, then evaluator_take_micro_batch after each forward pass, and at last
 * evaluator_gather, which is collective.
 */
void evaluator_clear(const struct evaluator *e);
void evaluator_take_micro_batch(const struct evaluator *e, const struct runner *r, struct value scores,
                                const struct sample *samples);
void evaluator_gather(const struct evaluator *e, const struct world *world);

bool evaluator_is_finite(const struct evaluator *e);
void evaluator_keep_as_best(struct evaluator *e, int64_t step);

/* Whether a lower value of this score is the better one. */
bool metric_is_minimized(const char *metric);
