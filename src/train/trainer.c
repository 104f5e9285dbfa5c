#include "train/trainer.h"

#include "base/clock.h"
#include "base/log.h"
#include "dist/watchdog.h"
#include "model/config_json.h"
#include "model/heads.h"
#include "rundir/run.h"
#include "train/autotune.h"
#include "train/micro_batch.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct model_tensors tensors_of(const struct trainer *t)
{
    const struct update_args *a = &t->optimizer.args;
    return (struct model_tensors){&t->graph.params, t->job->device,
                                  .sections = {[SECTION_M] = a->m, [SECTION_V] = a->v, [SECTION_WEIGHTS] = a->p},
                                  .shards = &t->allreduce.shards};
}

static bool allocate_model(struct trainer *t, struct error *err)
{
    struct device *d = t->job->device;
    const struct params *p = &t->graph.params;
    if (!model_check_fit(t->job, p, 0, err))
        return false;
    bool has_weights = weights_alloc(&t->weights, p, d);
    t->allreduce = (struct gradient_allreduce){&t->weights, shards_make(p->length, t->job->bucket_length, d->world),
                                               .sent_as = t->job->gradient_precision};
    return (has_weights && optimizer_open(&t->optimizer, t->job->optimizer, p, &t->weights, &t->allreduce.shards)) ||
           error_fail(err, "the %s that the model needs were free a moment ago: see what else is taking memory",
                      format_bytes(model_bytes(t->job, p)).text);
}

/* Stores this job's layout in the state. Returns whether it equals the one that the checkpoint was saved with. */
static bool update_layout(struct trainer *t)
{
    const struct job *job = t->job;
    struct run_layout old = t->state->layout, *now = &t->state->layout;
    *now = (struct run_layout){.ranks = job->world->size};
    const struct world *w = job->world;
    char hops[32] = "";
    if (w->regular_node_size > 1 && w->regular_node_size < w->size)
        snprintf(hops, sizeof hops, ", %d on each node", w->regular_node_size);
    snprintf(now->device, sizeof now->device, "%s, %s%s%s", job->device->description,
             precision_name(job->device->precision), hops,
             w->size > 1 && job->gradient_precision == PRECISION_BF16 ? ", gradients sent as bf16" : "");
    world_broadcast(job->world, 0, now, sizeof *now);

    bool same = old.ranks == now->ranks && strcmp(old.device, now->device) == 0;
    if (!same && t->state->step > 0)
        log_info("layout changed from %d x %s to %d x %s: results will differ by rounding", old.ranks, old.device,
                 now->ranks, now->device);
    return same;
}

static void update_loss_scale(struct trainer *t)
{
    struct loss_scale *scale = &t->state->loss_scale;
    const struct stage *s = &t->job->stages[t->state->stage];
    if (t->job->device->precision != PRECISION_FP16)
        *scale = (struct loss_scale){0};
    else if (scale->factor <= 0)
        *scale = loss_scale_begin(stage_batch(s, stage_steps_taken(s, t->state->step) + 1));
}

/* Returns what a model takes of the device's memory. On a CPU, that includes the snapshot for its checkpoints. */
static int64_t held_bytes(const struct trainer *t, const struct graph *g)
{
    const struct backend *b = t->job->device->backend;
    bool holds_snapshot = b->alloc_host == b->alloc && t->saver.snapshot.can_copy;
    return model_bytes(t->job, &g->params) + (holds_snapshot ? snapshot_bytes(&g->params, t->job->world->size) : 0);
}

static double full_sample_flops(const struct stage *s, const struct graph *g)
{
    struct batch_counts one = {0};
    struct sample full = {.length = (int32_t)s->rules.seq_len, .targets = (int32_t)sample_max_targets(&s->rules)};
    batch_count(&one, &full, &s->rules);
    return batch_flops(&one, g);
}

struct model_config trainer_stage_model(const struct trainer *t, int stage)
{
    return job_model(t->job, t->model, t->state, stage);
}

struct graph trainer_whole_graph(const struct trainer *t)
{
    const struct model_config *first = &t->model->first_config;
    struct model_config model = stacking_set_layers(t->model->config, first, first->layers);
    struct graph graph = {0};
    model_describe(&graph, &model, t->job->stages[0].rules.pairs);
    return graph;
}

struct batch_layout trainer_stage_layout(const struct trainer *t, int stage)
{
    return micro_batch_layout(t->job->world, t->job->stages[stage].batch, t->state->stages[stage].micro_batch);
}

static bool size_stage(struct trainer *t, int index, const struct graph *g, bool same_layout, struct error *err)
{
    const struct job *job = t->job;
    if (!world_agree(job->world, model_check_fit(job, &g->params, held_bytes(t, &t->graph), err), err))
        return false;
    struct micro_batch_size *chosen = &t->state->stages[index].micro_batch;
    struct micro_batch_size stored = same_layout ? *chosen : (struct micro_batch_size){0};
    int64_t free_bytes =
        job->device->backend->available_bytes(job->device) + held_bytes(t, &t->graph) - held_bytes(t, g);
    struct sizing sizing = sizing_of_stage(job, &job->stages[index], g, free_bytes);
    if (!micro_batch_choose(&sizing, stored, chosen, err))
        return false;
    if (stored.sequences && stored.sequences != chosen->sequences)
        log_info("layout changed from micro-batch %" PRId64 " to %" PRId64
                 " in stage %d: results will differ by rounding",
                 stored.sequences, chosen->sequences, index + 1);
    t->checkpoint_bytes = max64(t->checkpoint_bytes, checkpoint_bytes(&g->params, t->model));
    return micro_batch_check_kernels(&sizing, *chosen, err);
}

static struct graph stage_graph(const struct trainer *t, int stage)
{
    struct model_config model = trainer_stage_model(t, stage);
    struct graph graph = {0};
    model_describe(&graph, &model, t->job->stages[0].rules.pairs);
    return graph;
}

/* Chooses the micro-batch of every remaining stage now, so that one that cannot run is refused before training. */
static bool size_stages(struct trainer *t, struct error *err)
{
    bool same_layout = update_layout(t), ok = true;
    for (int i = 0; ok && i < t->job->stage_count; i++) {
        struct graph graph = stage_graph(t, i);
        t->sample_flops[i] = full_sample_flops(&t->job->stages[i], &graph);
        ok = stage_is_done(&t->job->stages[i], t->state) || size_stage(t, i, &graph, same_layout, err);
        graph_free(&graph);
    }
    return ok;
}

static struct capacity stage_capacity(const struct trainer *t, int stage)
{
    struct batch_layout layout = trainer_stage_layout(t, stage);
    return batch_capacity(&t->job->stages[stage].rules, &layout);
}

static int first_stage_to_do(const struct job *job, const struct train_state *state)
{
    int stage = 0;
    while (stage < job->stage_count - 1 && stage_is_done(&job->stages[stage], state))
        stage++;
    return stage;
}

/* Tunes every remaining stage now, so that one budget covers them all, and each checkpoint has all the choices. */
static bool tune_stages(struct trainer *t, struct error *err)
{
    const struct job *job = t->job;
    double start_s = clock_now_s();
    struct gemm_list gemms = {0};
    struct autotune_request request = {job->device, job->autotunes ? &gemms : NULL,
                                       .deadline_s = t->executor.deadline.at_s, .has_trained = t->state->step > 0};
    for (int i = 0, first = first_stage_to_do(job, t->state); i < job->stage_count; i++) {
        if (t->state->stages[i].micro_batch.sequences <= 0)
            continue;
        struct graph graph = stage_graph(t, i);
        gemm_list_add_stage(i < first ? &request.past_gemms : &gemms, &graph, job->device, stage_capacity(t, i));
        graph_free(&graph);
    }
    bool ok = autotune_run(&t->state->tuning, &request, &t->stop_causes, err);
    gemm_list_free(&gemms);
    gemm_list_free(&request.past_gemms);
    if (job->evaluators && t->state->tuning.device)
        job->evaluators->autotuning_s = clock_now_s() - start_s;
    return ok;
}

static struct model_tensors weights_of(const struct trainer *t)
{
    return (struct model_tensors){&t->graph.params, t->job->device, .sections[SECTION_WEIGHTS] = t->weights.values};
}

/* Loads the weights and moments from a checkpoint of the model `stored`. With NULL it initializes the weights. */
static bool load_tensors(struct trainer *t, char *checkpoint, const struct model_config *stored, struct error *err)
{
    const struct job *job = t->job;
    const struct model_config *model = &t->model->config;
    struct model_tensors all = tensors_of(t), weights = weights_of(t);
    if (!checkpoint) {
        blocks_init_weights(&weights, (struct initializer){job->initialization, model, job->seed}, job->world);
        t->model->globals_are_random = family_of(model)->global_suffix;
        return true;
    }
    if (model_config_equal(stored, model))
        return checkpoint_load(checkpoint, &all, job->world, err);
    extension_announce(stored, model);
    struct pretrained_model pretrained = pretrained_of_checkpoint(checkpoint, stored);
    return pretrained_load(&pretrained, model, &all, job->seed, &(uint64_t){0}, job->world, err);
}

static bool fill_tensors(struct trainer *t, const struct model_config *stored, struct error *err)
{
    const struct job *job = t->job;
    const struct pretrained_model *pretrained = &job->resume_point.pretrained;
    struct model_tensors weights = weights_of(t);
    if (job->resume_point.checkpoint || !pretrained->path)
        return load_tensors(t, job->resume_point.checkpoint, stored, err);
    extension_announce(&pretrained->info.config, &t->model->config);
    return pretrained_load(pretrained, &t->model->config, &weights, job->seed, &t->model->parent, job->world, err) ||
           error_context(err, "--from");
}

/* Makes this model the current one, and allocates its tensors as zeros. */
static bool open_model(struct trainer *t, struct model_config model, struct error *err)
{
    t->model->config = model;
    t->head_scores = model_describe(&t->graph, &t->model->config, t->job->stages[0].rules.pairs).scores;
    return world_agree(t->job->world, allocate_model(t, err), err);
}

static void open_saver(struct trainer *t)
{
    struct model_tensors tensors = tensors_of(t);
    if (t->job->folder)
        saver_open(&t->saver, t->job, &tensors);
}

static void close_model(struct trainer *t)
{
    saver_close(&t->saver);
    t->allreduce = (struct gradient_allreduce){0};
    optimizer_close(&t->optimizer);
    weights_free(&t->weights);
    graph_free(&t->graph);
}

bool trainer_open(struct trainer *t, const struct job *job, struct model_info *model, struct train_state *state,
                  struct error *err)
{
    *t = (struct trainer){.job = job, .model = model, .state = state, .executor = executor_make(job->world)};
    struct model_config stored = model->config;
    model->first_config = *model_first_config(model);
    watchdog_enter("setting up the model", 0);
    /* A fork may have to save its parent's step, so it keeps that step's model until it opens a stage. */
    struct model_config first =
        job->resume_point.is_fork ? stored : trainer_stage_model(t, first_stage_to_do(job, state));
    if (!open_model(t, first, err) || !gradient_allreduce_check(&t->allreduce, &t->allreduce_bytes_per_s, err))
        return false;
    optimizer_warm_up(&t->optimizer, &t->graph.params);
    t->checkpoint_bytes = checkpoint_bytes(&t->graph.params, model);
    update_loss_scale(t);
    open_saver(t);
    if (!size_stages(t, err) || !fill_tensors(t, &stored, err))
        return false;
    if (job->folder)
        t->executor.deadline = deadline_make(job->time_limit_s, t->checkpoint_bytes);
    weights_refresh(&t->weights);
    return tune_stages(t, err);
}

bool trainer_must_extend(const struct trainer *t, int stage)
{
    struct model_config model = trainer_stage_model(t, stage);
    return !model_config_equal(&model, &t->model->config);
}

static bool extend_for_stage(struct trainer *t, struct error *err)
{
    struct model_config stored = t->model->config;
    close_model(t);
    char *path = t->job->folder ? run_checkpoint_path(t->job->folder, t->state->step) : NULL;
    bool ok = open_model(t, trainer_stage_model(t, t->stage), err) && load_tensors(t, path, &stored, err);
    free(path);
    if (ok) {
        open_saver(t);
        weights_refresh(&t->weights);
    }
    return ok;
}

static void close_stage(struct trainer *t)
{
    gradient_allreduce_finish_gather(&t->allreduce);
    loader_close(t->loader);
    evaluation_close(&t->evaluation);
    gradient_cache_close(&t->gradient_cache);
    read_ahead_close(t->read_ahead);
    t->loader = NULL;
    t->read_ahead = NULL;
    t->unigram_loss = 0;
    mixer_close(&t->mixer);
    runner_close(&t->executor.runner);
}

void trainer_close(struct trainer *t)
{
    close_stage(t);
    close_model(t);
}

static struct stream_range stream_range_of(const struct trainer *t, int index)
{
    if (index == t->job->stage_count)
        return (struct stream_range){0};
    const struct stage *s = &t->job->stages[index];
    return (struct stream_range){s->mixture, s->rules, t->job->seed, t->state->stages[index].position,
                                 job_end_position(t->job, t->state, index)};
}

static bool open_training(struct trainer *t, const struct stage *stage, struct batch_layout layout, struct error *err)
{
    mixer_open_training(&t->mixer, stage->mixture, stage->rules, t->job->seed);
    if (stage->mixture)
        t->read_ahead = read_ahead_open(stream_range_of(t, t->stage), stream_range_of(t, t->stage + 1));
    t->loader = loader_open(
        (struct loader_request){&t->mixer, layout, t->job->device, true, t->read_ahead, t->job->world}, err);
    return t->loader && gradient_cache_open(&t->gradient_cache, &stage->rules, &layout, t->job->device, err);
}

/* `evaluator` is NULL in pretraining. */
static bool open_evaluation(struct trainer *t, struct evaluator *evaluator, struct error *err)
{
    const struct stage *stage = &t->job->stages[t->stage];
    int64_t samples = evaluator ? evaluator->examples->count : t->job->eval_samples;
    if ((stage->mixture && evaluation_count_held_out(stage->mixture) == 0) || samples == 0)
        return true;
    struct evaluation_data data = {stage->mixture, evaluator, stage->rules, samples};
    return evaluation_open(&t->evaluation, data, trainer_stage_layout(t, t->stage), t->job->device, err);
}

static bool open_stage(struct trainer *t, struct error *err)
{
    const struct stage *stage = &t->job->stages[t->stage];
    struct batch_layout layout = trainer_stage_layout(t, t->stage);
    struct capacity capacity = stage_capacity(t, t->stage);
    autotune_use(&t->state->tuning, t->job->device, &t->graph, capacity);
    if (!runner_open(&t->executor.runner, &t->graph, &t->weights, capacity,
                     micro_batch_policy(t->state->stages[t->stage].micro_batch), err))
        return false;
    t->executor.runner.gate = gradient_allreduce_gate(&t->allreduce);
    return open_training(t, stage, layout, err) && open_evaluation(t, t->job->evaluators, err);
}

bool trainer_open_stage(struct trainer *t, int stage, struct error *err)
{
    watchdog_enter("opening a stage", 0);
    close_stage(t);
    t->stage = stage;
    if ((trainer_must_extend(t, stage) && !extend_for_stage(t, err)) ||
        !world_agree(t->job->world, open_stage(t, err), err))
        return false;
    const struct stage *s = &t->job->stages[stage];
    loader_start_steps(t->loader, t->state->stages[stage].position, s->ramp, stage_steps_taken(s, t->state->step),
                       s->schedule.steps);
    return true;
}

bool trainer_select_evaluator(struct trainer *t, struct evaluator *evaluator, struct error *err)
{
    if (t->evaluation.data.evaluator == evaluator)
        return true;
    evaluation_close(&t->evaluation);
    return world_agree(t->job->world, open_evaluation(t, evaluator, err), err);
}

struct evaluation_result trainer_evaluate(struct trainer *t)
{
    watchdog_enter("evaluating", t->state->step);
    gradient_allreduce_finish_gather(&t->allreduce);
    return evaluation_run(&t->evaluation, &t->executor, t->head_scores);
}

bool trainer_load_weights(struct trainer *t, int64_t step, struct error *err)
{
    gradient_allreduce_finish_gather(&t->allreduce);
    struct model_tensors weights = weights_of(t);
    char *path = run_checkpoint_path(t->job->folder, step);
    bool ok = checkpoint_load(path, &weights, t->job->world, err);
    weights_refresh(&t->weights);
    free(path);
    return ok;
}

bool trainer_compare_ranks(const struct trainer *t, struct error *err)
{
    gradient_allreduce_finish_gather(&t->allreduce);
    return health_compare_ranks(&t->graph.params, &t->weights, err);
}
