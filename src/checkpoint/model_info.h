/* What travels with a model's weights, whether they are in a checkpoint or in a Hugging Face folder. */
#pragma once

#include "model/config.h"

#include <stdlib.h>

/* The struct owns what its pointers point to. */
struct model_info {
    struct model_config config;
    char *tokenizer_json;
    json_t *task;      /* what the model's task has stored: see task/task.h. NULL for a model without a task's head */
    json_t *inherited; /* see hub/inherited.h. NULL unless the model stems from a Hugging Face folder */

    /* Where the weights come from. */
    uint64_t parent;                  /* the fingerprint of the model that training started from, or 0 */
    json_t *mean_of;                  /* NULL unless merge wrote the model: see docs/formats.md */
    struct model_config first_config; /* before any stage changed the model. It has 0 layers until a run begins */
    bool globals_are_random;          /* a Longformer's projections for global tokens have never been trained */
    unsigned absent_parts; /* a bit for each enum part that extend or merge found absent. Those tensors mean nothing */
};

/* Returns the model that the run was given, with all its layers, whether or not the run has begun. */
static inline const struct model_config *model_first_config(const struct model_info *model)
{
    return model->first_config.layers ? &model->first_config : &model->config;
}

/* Returns the name of the model's task, or NULL for a model without a task's head. */
static inline const char *model_task_name(const struct model_info *model)
{
    return json_string_value(json_object_get(model->task, "name"));
}

/* The sequence length at which the model was fine-tuned, or 0 if that is not known. */
static inline int64_t model_task_seq_len(const struct model_info *model)
{
    return json_integer_value(json_object_get(model->task, "seq_len"));
}

static inline void model_set_task_seq_len(struct model_info *model, int64_t seq_len)
{
    json_object_set_new(model->task, "seq_len", json_integer(seq_len));
}

static inline void model_info_free(struct model_info *model)
{
    free(model->tokenizer_json);
    json_decref(model->task);
    json_decref(model->inherited);
    json_decref(model->mean_of);
    *model = (struct model_info){0};
}
