/* Sets up and restores what a run holds on its device. Functions are collective unless noted. */
#pragma once

#include "optim/gradient_allreduce.h"
#include "train/embedding/gradient_cache.h"
#include "train/evaluation.h"
#include "train/health.h"
#include "train/saver.h"

struct trainer {
    const struct job *job;
    struct model_info *model;
    struct train_state *state;
    struct graph graph;
    struct value head_scores; /* the output of a task's head */
    struct weights weights;
    struct gradient_allreduce allreduce;
    struct optimizer optimizer;
    struct saver saver;
    bool has_measured_gemm;
    double gemm_flops_per_s;           /* of all the ranks together; 0 until it is measured */
    double allreduce_bytes_per_s;      /* the bandwidth measured at the start; may be 0 */
    int64_t checkpoint_bytes;          /* the size of a checkpoint in the stage with the largest model */
    double sample_flops[MAX_STAGES];   /* the FLOPs of one sequence of full length in each stage */
    unsigned stop_causes;              /* those that cut autotuning short. If there are any, no stage may be opened. */
    struct nonfinite_tensor nonfinite; /* set on rank 0 while steps are being skipped */

    /* The stage that is open. */
    int stage;
    struct executor executor;
    struct mixer mixer;
    struct read_ahead *read_ahead;
    struct loader *loader;
    struct gradient_cache gradient_cache; /* open only for an embedding model */
    struct evaluation evaluation;         /* not open if the stage has no held-out samples */
    double unigram_loss;                  /* the corpora's unigram baseline, on rank 0; 0 until it is needed */
};

/*
 * Allocates the model and chooses the micro-batch of each remaining stage. It then loads the job's resume point, or
 * without one initializes the weights, and autotunes those stages. It writes no files. Call trainer_close even after a
 * failure.
 */
bool trainer_open(struct trainer *t, const struct job *job, struct model_info *model, struct train_state *state,
                  struct error *err);
void trainer_close(struct trainer *t);

/* The model that this stage trains. Not collective. */
struct model_config trainer_stage_model(const struct trainer *t, int stage);

/* Returns a new graph of the open model with all its layers, even if it has only some so far. Not collective. */
struct graph trainer_whole_graph(const struct trainer *t);

/* How this rank's share of that stage's batch is cut into micro-batches. Not collective. */
struct batch_layout trainer_stage_layout(const struct trainer *t, int stage);

/* Whether that stage's model differs from the open one in layers, positions, window or rotary base. Not collective. */
bool trainer_must_extend(const struct trainer *t, int stage);

/*
 * Closes the stage that was open, and starts reading this one's samples from where the run stands. A model that must
 * be extended is read anew from the run's checkpoint of this step, so that two are never in memory at once.
 */
bool trainer_open_stage(struct trainer *t, int stage, struct error *err);

/* Opens the evaluation of another of a task's dev files. Only one is open at a time, so more take no more memory. */
bool trainer_select_evaluator(struct trainer *t, struct evaluator *evaluator, struct error *err);

/* Evaluates the current weights. The stage's evaluation must be open. */
struct evaluation_result trainer_evaluate(struct trainer *t);

/* Replaces the weights by those in the run's checkpoint of that step. Only evaluation may follow, and no training. */
bool trainer_load_weights(struct trainer *t, int64_t step, struct error *err);

/* Fails, naming a rank, unless every rank computes with the same weights. */
bool trainer_compare_ranks(const struct trainer *t, struct error *err);
