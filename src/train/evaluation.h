/* Runs a model forward over held-out samples or a task's examples, during training or on its own. */
#pragma once

#include "data/loader.h"
#include "train/evaluator.h"
#include "train/executor.h"
#include "train/scores.h"

struct evaluation_data {
    const struct mixture *mixture; /* NULL for a task */
    struct evaluator *evaluator;   /* NULL for corpora. It has the examples, and gets their results */
    struct sample_rules rules;
    int64_t max_samples; /* of each corpus, unless there are many */
};

/* {0} is an evaluation that is not open. */
struct evaluation {
    struct evaluation_data data;
    struct mixer mixer;
    struct loader *loader;
    struct scores *corpus_scores; /* [mixer.count] from the last run. A corpus without held-out text has no samples */
};

/* Not collective. Call evaluation_close even after a failure. */
bool evaluation_open(struct evaluation *e, struct evaluation_data data, struct batch_layout layout, struct device *d,
                     struct error *err);
void evaluation_close(struct evaluation *e);

struct evaluation_result {
    struct scores scores; /* for a mixture, the means of its corpora's scores by their weights */
    unsigned requests;    /* with REQUEST_ABANDON if the evaluation was cut short */
};

/*
 * Collective. Every call evaluates the same samples. `head_scores` is the output of a task's head in the runner's
 * graph.
 */
struct evaluation_result evaluation_run(struct evaluation *e, struct executor *x, struct value head_scores);

/* Returns how many of the corpora have a held-out part. */
int evaluation_count_held_out(const struct mixture *m);

/* A single document gives no random pairs, so a model that never says "random" would have an NSP accuracy of 100. */
static inline bool evaluation_lacks_pairs(const struct corpus *corpus, const struct sample_rules *rules)
{
    return rules->pairs == PAIRS_NEXT && corpus->holdout.documents == 1;
}
