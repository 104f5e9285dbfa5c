/*
 * A pretrained model, which the command line calls MODEL: a checkpoint file, a checkpoint in a run folder, or a Hugging
 * Face folder.
 */
#pragma once

#include "checkpoint/blocks.h"
#include "checkpoint/metadata.h"
#include "model/import.h"

/* Under this key, an export's config.json has the pretrained_sampling_options() of the run that it came from. */
#define CONFIG_SAMPLING_KEY "bertmill_sampling"

/* {0} stands for no model. */
struct pretrained_model {
    char *path; /* of the checkpoint or the folder */
    bool is_folder;
    bool is_bare_run;     /* the user named a run folder, and no step in it */
    bool is_unfinished;   /* its run has not ended, as far as can be told */
    bool drops_task_head; /* set by a caller that trains the model for another task */
    struct model_info info;
    struct contents contents;
    int64_t missing_embeddings; /* how many more entries a folder's tokenizer has than its model has embeddings */

    /* The run that made the model. For a Hugging Face folder, only some options are known and the rest is zero. */
    struct run_config run;
    struct train_state state;
    uint64_t fingerprint; /* of the checkpoint */
};

/*
 * Returns whether `path` is a bertmill run folder. Another program's folder may also have checkpoints/, so that alone
 * is not enough.
 */
bool pretrained_is_run_folder(const char *path);

/* Returns whether `path` is a Hugging Face folder with a config and weights, and is not also a run folder. */
bool pretrained_is_model_folder(const char *path);

/*
 * Collective. Finds the model, and reads and checks everything but the tensors' values. Call pretrained_close even
 * after a failure.
 */
bool pretrained_open(struct pretrained_model *p, const char *model, const struct world *world, struct error *err);
void pretrained_close(struct pretrained_model *p);

/* Collective. Like pretrained_open, but accepts `missing_embeddings`, for a caller that will add them. */
bool pretrained_open_to_resize(struct pretrained_model *p, const char *model, const struct world *world,
                               struct error *err);

/*
 * Returns a new object like `run.options`, but with only the options that determine the held-out samples, and only
 * their values in the latest stage.
 */
json_t *pretrained_sampling_options(const struct pretrained_model *p);

/*
 * Lists in `g->params` all the tensors that the model may hold; `contents` says which of them it does hold. The rest of
 * the graph is not meant to be used.
 */
void pretrained_list_tensors(const struct pretrained_model *p, struct graph *g);

/* Collective. Reads and checks the tensors' values without keeping them, and computes their fingerprint. */
bool pretrained_verify(const struct pretrained_model *p, uint64_t *fingerprint, const struct world *world,
                       struct error *err);

/* Like pretrained_verify, but not collective. It shows the visitor the weights, as they are stored. */
bool pretrained_visit_weights(const struct pretrained_model *p, struct block_visitor visitor, uint64_t *fingerprint,
                              struct error *err);

/*
 * Collective. Like pretrained_verify, but loads the values into `tensors`, which must hold zeros. They are the tensors
 * of `model`, which may have more positions or tokens than the pretrained model. Parts that the pretrained model lacks
 * are newly initialized. Only a checkpoint can fill the optimizer's sections, or a model with more layers.
 */
bool pretrained_load(const struct pretrained_model *p, const struct model_config *model,
                     const struct model_tensors *tensors, uint64_t seed, uint64_t *fingerprint,
                     const struct world *world, struct error *err);

/* Wraps the path of a checkpoint of `model` for pretrained_load. The result owns nothing, and must not be closed. */
struct pretrained_model pretrained_of_checkpoint(char *path, const struct model_config *model);

/* Logs which parts a run takes from the pretrained model, and which parts it initializes anew. */
void pretrained_announce(const struct pretrained_model *p, const struct params *params);
