/* What evaluate, predict and embed share: opening a model and running it over examples. Both are collective. */
#pragma once

#include "config/task_options.h"
#include "train/inference.h"

/* Starts as {.options = ..., .world = ...}, with the options complete. Call inference_close even after a failure. */
struct inference {
    const struct options *options;
    const struct world *world;
    struct pretrained_model model;
    struct tokenizer *tokenizer;
    json_t *adopted_settings; /* of a task that has adopted the model */
    struct task_set set;
    struct evaluator evaluator; /* holds the results of a task's examples */
    struct scores scores;       /* the losses, and the counts of samples and tokens */
};

bool inference_open(struct inference *in, const char *model, struct error *err);
void inference_close(struct inference *in);

/* Whether the model has a task, or is to be used as an embedding model. Otherwise it is only pretrained. */
bool inference_has_task(const struct inference *in);

/* Fills a request for the task from the model and the options. The caller sets the purpose and the input. */
bool inference_make_request(struct inference *in, const struct task *task, struct task_request *r, struct error *err);

/* Runs the model on a file of its task, which is fill-mask for a pretrained model. `path` is NULL for --text. */
bool inference_run_file(struct inference *in, enum purpose purpose, const char *path, struct error *err);

/* Runs the model on the held-out samples of a corpus. */
bool inference_run_corpus(struct inference *in, const struct mixture *mixture, struct sample_rules rules,
                          struct error *err);

/* Fails unless the model has an MLM head, and no head of an unknown kind. */
bool inference_check_mlm_head(const struct inference *in, struct error *err);
