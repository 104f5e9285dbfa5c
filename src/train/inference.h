/* Loads a model and evaluates it once, outside any run. */
#pragma once

#include "hub/pretrained.h"
#include "train/evaluation.h"

struct inference_request {
    const struct world *world;
    struct device *device;
    const struct pretrained_model *model;
    struct evaluation_data data;
    int64_t batch;       /* the samples that all ranks together load at once */
    int64_t micro_batch; /* 0 for automatic */
};

/* Collective. Fails if the model's outputs are not finite. A task's results are left with its evaluator. */
bool inference_run(const struct inference_request *request, struct scores *scores, struct error *err);

/* For a caller whose examples come in parts. */
struct loaded_model;

/* Collective. The request's examples give only the head, and may be none. Returns NULL on failure. */
struct loaded_model *inference_load(const struct inference_request *request, struct error *err);
void inference_unload(struct loaded_model *m);

/* Not collective. Runs all the evaluator's examples on this rank. They must have the head that the model was loaded
 * with. */
bool inference_run_alone(struct loaded_model *m, struct evaluator *evaluator, struct error *err);
