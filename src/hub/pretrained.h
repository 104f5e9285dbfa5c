/* What users call a MODEL: a checkpoint, a run's, or a Hugging Face folder. */
#pragma once

#include "checkpoint/blocks.h"
#include "checkpoint/record.h"
#include "model/import.h"

/* Under this key, an export's config.json has record_sampling_options() of the run that it came from. */
#define CONFIG_SAMPLING_KEY "bertmill_sampling"

/* {0} is none. */
struct pretrained_model {
    char *path; /* of the checkpoint or the folder */
    bool is_folder;
    bool is_bare_run;     /* it was named as RUN, which says nothing of the step */
    bool is_unfinished;   /* as far as can be told, its run is */
    bool drops_task_head; /* set by a user of it that has another task */
    struct record record; /* a folder has only the model, task, tokenizer, `inherited` and some of the recipe */
    struct contents contents;
};

/* A folder of another's may have a checkpoints/ too. */
bool pretrained_is_run_folder(const char *path);

/* Collective. Checks all but the tensors' values. Call pretrained_close even after a failure. */
bool pretrained_open(struct pretrained_model *s, const char *model, const struct world *world, struct error *err);
void pretrained_close(struct pretrained_model *s);

/* All the tensors that it may hold; `contents` says which it does. Only the graph's `params` are of use. */
void pretrained_list_tensors(const struct pretrained_model *s, struct graph *g);

/* Collective. Reads and checks the values, and gives a fingerprint of them. */
bool pretrained_verify(const struct pretrained_model *s, uint64_t *fingerprint, const struct world *world,
                       struct error *err);

/*
 * Collective. The same, into a state that holds zeros. It is that of `model`, which may extend the source's, and whose
 * other parts start fresh. Only a checkpoint has the optimizer's sections.
 */
bool pretrained_load(const struct pretrained_model *s, const struct model_config *model, const struct state *state,
                     uint64_t seed, uint64_t *fingerprint, const struct world *world, struct error *err);

/* Stands for a checkpoint of this model, for pretrained_load. It owns nothing, and needs no closing. */
struct pretrained_model pretrained_of_checkpoint(char *path, const struct model_config *model);

/* Says what a run gets from it, and what not. */
void pretrained_announce(const struct pretrained_model *s, const struct params *params);
