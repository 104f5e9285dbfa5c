/* Everything that the training loop is told. src/config has validated it, and the caller owns what it points to. */
#pragma once

#include "checkpoint/metadata.h"
#include "data/batch_ramp.h"
#include "data/sampler.h"
#include "dist/shards.h"
#include "hub/resume_point.h"
#include "model/extension.h"
#include "model/initialization.h"
#include "model/stacking.h"
#include "optim/lr_schedule.h"
#include "optim/optimizer.h"
#include "rundir/run_lock.h"
#include "train/evaluator.h"

/* An interval in steps or, if `steps` is 0, in seconds. If both are 0, the event never falls due. */
struct interval {
    int64_t steps;
    double seconds;
};

struct stage {
    /* NULL for a task. It is a part of the trainer state. Once the stage is done, its corpora need not be open. */
    struct mixture *mixture;
    struct sample_rules rules;
    struct lr_schedule schedule;
    int64_t batch; /* once the ramp is over */
    struct batch_ramp ramp;
    int64_t budget_tokens;           /* what schedule.steps was derived from, or 0 if it was given */
    int64_t micro_batch, accumulate; /* as the user asked for them; 0 for automatic */
    int64_t layers;                  /* how many of the model's layers it trains; 0 for all */
    int64_t window;                  /* the attention window; 0 keeps the previous stage's, or the model's */
    double rope_theta;               /* the rotary base of the global layers; 0 keeps it in the same way */
    int64_t last_step;               /* counted over the whole run */
};

enum { MAX_SKIPS = 32 };
struct step_range {
    int64_t first, last;
};

/*
 * A collective callback that writes a task's final outputs from its evaluators' best results. The run counts as
 * finished only after that.
 */
struct output_writer {
    bool (*write)(void *context, struct error *err); /* NULL if there is nothing to write */
    void *context;
};

struct job {
    const struct world *world;
    struct device *device;
    bool device_was_named; /* this command chose the device, and did not just inherit it from a checkpoint */
    const char *folder;    /* the run folder; NULL for a benchmark or check, which saves nothing */
    struct run_lock *run_lock;
    struct resume_point resume_point;
    struct run_config config; /* goes into each checkpoint */
    const char *recipe_text;  /* for recipe.ini */
    struct output_writer output_writer;

    struct evaluator *evaluators; /* one for each dev file; NULL unless the job fine-tunes for a task */
    int evaluator_count;
    const char *metric; /* the score of the first file that picks the best checkpoint; NULL for its first score */

    int stage_count;
    struct stage stages[MAX_STAGES];
    struct optimizer_settings optimizer;
    uint64_t seed;
    enum initialization initialization;
    enum choice recompute;
    bool autotunes;
    int64_t bucket_length; /* of the reduce-scatter and the all-gather, in elements; 0 for one bucket, or BUCKET_AUTO */
    enum precision gradient_precision; /* in which gradients travel between ranks: bf16, or else fp32 */

    struct interval checkpoint_every, eval_every, log_every;
    int64_t eval_samples; /* of each corpus. A task evaluates all its examples */
    int64_t keep, keep_every;
    int64_t stop_at;     /* 0 for never */
    double time_limit_s; /* 0 for none */
    int skip_count;
    struct step_range skips[MAX_SKIPS];
};

static inline int64_t stage_steps_before(const struct stage *s)
{
    return s->last_step - s->schedule.steps;
}

/* Returns the batch of `step`, which counts from 1 within the stage. */
static inline int64_t stage_batch(const struct stage *s, int64_t step)
{
    return ramp_batch(s->ramp, s->batch, step);
}

/* Returns how many of the stage's steps have been taken after the run's `step`. */
static inline int64_t stage_steps_taken(const struct stage *s, int64_t step)
{
    return max64(0, min64(s->schedule.steps, step - stage_steps_before(s)));
}

/* Returns the samples that the stage has yet to draw after the run's `step`. With 0, those are all its samples. */
static inline int64_t stage_samples_after(const struct stage *s, int64_t step)
{
    return ramp_samples(s->ramp, s->batch, s->schedule.steps) -
           ramp_samples(s->ramp, s->batch, stage_steps_taken(s, step));
}

/* Returns the number of layers that the stage trains, in a run whose model is `whole`. */
static inline int64_t stage_layers(const struct stage *s, const struct model_config *whole)
{
    return s->layers ? s->layers : whole->layers;
}

/* Turns the model of the stage before into the one that this stage trains. */
static inline bool stage_extend_model(const struct stage *s, const struct model_config *whole,
                                      struct model_config *model, struct error *err)
{
    *model = stacking_set_layers(*model, whole, stage_layers(s, whole));
    return model_extend(model, (struct extension){s->rules.seq_len, s->window, s->rules.special.pad, s->rope_theta},
                        err);
}

static inline int64_t job_last_step(const struct job *job)
{
    return job->stages[job->stage_count - 1].last_step;
}

/* Returns whether a run that lasts `seconds` saves any checkpoint before its final one. */
static inline bool job_saves_before_end(const struct job *job, double seconds)
{
    struct interval every = job->checkpoint_every;
    int64_t last = job_last_step(job);
    return job->stage_count > 1 || (job->keep_every && job->keep_every < last) || (every.steps && every.steps < last) ||
           (every.seconds > 0 && every.seconds < seconds);
}

/* A stage is done once its last step and the evaluation after that step have run. */
static inline bool stage_is_done(const struct stage *s, const struct train_state *state)
{
    return state->step > s->last_step || (state->step == s->last_step && !state->evaluation_due);
}

/* Returns the position in its stream that a stage will have reached at its end. */
static inline int64_t job_end_position(const struct job *job, const struct train_state *state, int stage)
{
    return state->stages[stage].position + stage_samples_after(&job->stages[stage], state->step);
}

/*
 * Returns the model that a stage trains, which is `model` as extended by the stages up to that one. src/config has
 * checked that those extensions are possible.
 */
static inline struct model_config job_model(const struct job *job, const struct model_info *model,
                                            const struct train_state *state, int stage)
{
    struct model_config config = model->config;
    struct error err;
    for (const struct stage *s = job->stages; s <= job->stages + stage; s++)
        require(stage_is_done(s, state) || stage_extend_model(s, model_first_config(model), &config, &err));
    return config;
}

static inline bool interval_is_due(struct interval every, int64_t step, double since_last_s)
{
    return every.steps ? step % every.steps == 0 : every.seconds > 0 && since_last_s >= every.seconds;
}
