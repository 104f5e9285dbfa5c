#include "train/trainer.h"

#include "base/log.h"
#include "dist/watchdog.h"
#include "model/config_json.h"
#include "model/heads.h"
#include "optim/gradient_allreduce.h"
#include "rundir/run.h"
#include "train/micro_batch.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct state state_of(const struct trainer *t)
{
    const struct update_args *a = &t->optimizer.args;
    return (struct state){&t->graph.params, t->job->device,
                          .sections = {[SECTION_M] = a->m, [SECTION_V] = a->v, [SECTION_WEIGHTS] = a->p}};
}

static bool allocate_model(struct trainer *t, struct error *err)
{
    struct device *d = t->job->device;
    const struct params *p = &t->graph.params;
    int64_t bytes = weights_bytes(p, d->precision);
    if (t->job->only_evaluates)
        return (bytes <= d->backend->available_bytes(d) && weights_alloc(&t->weights, p, d)) ||
               error_set(err, "the model needs %s on each rank, which it does not have", format_bytes(bytes).text);
    return model_check_fit(p, d, &bytes, err) &&
           ((weights_alloc(&t->weights, p, d) && optimizer_open(&t->optimizer, t->job->optimizer, p, &t->weights)) ||
            error_fail(err, "the %s that the model needs were free a moment ago: see what else is taking memory",
                       format_bytes(bytes).text));
}

/* Returns whether the layout is the one that the record was made with. */
static bool adopt_layout(struct trainer *t)
{
    const struct job *job = t->job;
    struct run_layout old = t->record->layout, *now = &t->record->layout;
    *now = (struct run_layout){.ranks = job->world->size};
    snprintf(now->device, sizeof now->device, "%s, %s", job->device->description,
             precision_name(job->device->precision));
    world_broadcast(job->world, 0, now, sizeof *now);

    bool same = old.ranks == now->ranks && strcmp(old.device, now->device) == 0;
    if (!same && t->record->step > 0)
        log_info("layout changed from %d x %s to %d x %s: results will differ by rounding", old.ranks, old.device,
                 now->ranks, now->device);
    return same;
}

static void adopt_precision(struct trainer *t)
{
    struct loss_scale *scale = &t->record->loss_scale;
    if (t->job->device->precision != PRECISION_FP16)
        *scale = (struct loss_scale){0};
    else if (scale->factor <= 0)
        *scale = loss_scale_begin(t->job->stages[t->record->stage].batch);
}

static int64_t held_bytes(const struct trainer *t, const struct graph *g)
{
    return model_bytes(&g->params, t->job->device->precision);
}

static double full_step_flops(const struct stage *s, const struct graph *g)
{
    struct batch_counts one = {0};
    struct sample full = {.length = (int32_t)s->rules.seq_len, .targets = (int32_t)sample_max_targets(&s->rules)};
    batch_count(&one, &full, &s->rules);
    return (double)s->batch * batch_flops(&one, g);
}

static bool settle_stage(struct trainer *t, int index, const struct graph *g, bool same_layout, struct error *err)
{
    const struct job *job = t->job;
    const struct stage *stage = &job->stages[index];
    struct pass_size *settled = &t->record->stages[index].pass, stored = same_layout ? *settled : (struct pass_size){0};
    int64_t free_bytes =
        job->device->backend->available_bytes(job->device) + held_bytes(t, &t->graph) - held_bytes(t, g);
    if (!micro_batch_settle(&(struct sizing){job, stage, g, free_bytes}, stored, settled, err))
        return false;
    if (stored.micro_batch && stored.micro_batch != settled->micro_batch)
        log_info("layout changed from micro-batch %" PRId64 " to %" PRId64
                 " in stage %d: results will differ by rounding",
                 stored.micro_batch, settled->micro_batch, index + 1);
    t->checkpoint_bytes = max64(t->checkpoint_bytes, checkpoint_bytes(&g->params, t->record));

    struct batch_layout layout = stage_layout(job, stage, settled->micro_batch);
    return world_agree(job->world, plan_check_kernels(g, job->device, batch_capacity(&stage->rules, &layout), err),
                       err);
}

/* All stages now, so that a later one that cannot run is refused before the first has cost anything. */
static bool settle_stages(struct trainer *t, struct error *err)
{
    bool same_layout = adopt_layout(t), ok = true;
    for (int i = 0; ok && i < t->job->stage_count; i++) {
        struct model_config model = job_model(t->job, t->record, i);
        struct graph graph = {0};
        model_describe(&graph, &model, t->job->stages[0].rules.pairs);
        t->step_flops[i] = full_step_flops(&t->job->stages[i], &graph);
        ok = stage_is_done(&t->job->stages[i], t->record) || settle_stage(t, i, &graph, same_layout, err);
        graph_free(&graph);
    }
    return ok;
}

static struct state weights_of(const struct trainer *t)
{
    return (struct state){&t->graph.params, t->job->device, .sections[SECTION_WEIGHTS] = t->weights.values};
}

/* With no checkpoint, it draws the weights. */
static bool load_state(struct trainer *t, char *checkpoint, const struct model_config *stored, struct error *err)
{
    const struct job *job = t->job;
    const struct model_config *model = &t->record->model;
    struct state all = state_of(t), weights = weights_of(t);
    if (!checkpoint) {
        blocks_draw(&weights, job->seed, model->init_deviation, job->world);
        t->record->globals_are_random = family_of(model)->global_suffix;
        return true;
    }
    if (model_config_equal(stored, model))
        return checkpoint_load(checkpoint, &all, job->world, err);
    extension_announce(stored, model);
    struct pretrained_model source = pretrained_of_checkpoint(checkpoint, stored);
    return pretrained_load(&source, model, &all, job->seed, &(uint64_t){0}, job->world, err);
}

static bool fill_state(struct trainer *t, const struct model_config *stored, struct error *err)
{
    const struct job *job = t->job;
    const struct pretrained_model *source = &job->resume_point.source;
    struct state weights = weights_of(t);
    if (job->resume_point.checkpoint || !source->path)
        return load_state(t, job->resume_point.checkpoint, stored, err);
    extension_announce(&source->record.model, &t->record->model);
    return pretrained_load(source, &t->record->model, &weights, job->seed, &t->record->parent, job->world, err) ||
           (!job->only_evaluates && error_context(err, "--from"));
}

/* Makes the stage's model the record's, with a state of zeros. */
static bool open_model(struct trainer *t, int stage, struct error *err)
{
    t->record->model = job_model(t->job, t->record, stage);
    t->scores = model_describe(&t->graph, &t->record->model, t->job->stages[0].rules.pairs).scores;
    return world_agree(t->job->world, allocate_model(t, err), err);
}

static void open_saver(struct trainer *t)
{
    struct state state = state_of(t);
    if (t->job->folder)
        saver_open(&t->saver, t->job, &state);
}

static void close_model(struct trainer *t)
{
    saver_close(&t->saver);
    optimizer_close(&t->optimizer);
    weights_free(&t->weights);
    graph_free(&t->graph);
}

static int first_stage_to_do(const struct job *job, const struct record *record)
{
    int stage = 0;
    while (stage < job->stage_count - 1 && stage_is_done(&job->stages[stage], record))
        stage++;
    return stage;
}

bool trainer_open(struct trainer *t, const struct job *job, struct record *record, struct error *err)
{
    *t = (struct trainer){.job = job, .record = record};
    struct model_config stored = record->model;
    if (record->step == 0)
        record->first_model = stored;
    watchdog_enter("setting up the model", 0);
    if (!open_model(t, first_stage_to_do(job, record), err) ||
        !(job->only_evaluates || gradient_allreduce_check(&t->weights, job->world, &t->allreduce_bytes_per_s, err)))
        return false;
    t->checkpoint_bytes = checkpoint_bytes(&t->graph.params, record);
    adopt_precision(t);
    open_saver(t);
    if (!settle_stages(t, err) || !fill_state(t, &stored, err))
        return false;
    t->deadline =
        job->folder ? deadline_make(job->time_limit_s, t->checkpoint_bytes) : (struct deadline){.at_s = INFINITY};
    weights_refresh(&t->weights);
    return true;
}

bool trainer_must_extend(const struct trainer *t, int stage)
{
    struct model_config model = job_model(t->job, t->record, stage);
    return !model_config_equal(&model, &t->record->model);
}

static bool extend_for_stage(struct trainer *t, struct error *err)
{
    struct model_config stored = t->record->model;
    close_model(t);
    char *path = t->job->folder ? run_checkpoint_path(t->job->folder, t->record->step) : NULL;
    bool ok = open_model(t, t->stage, err) && load_state(t, path, &stored, err);
    free(path);
    if (ok) {
        open_saver(t);
        weights_refresh(&t->weights);
    }
    return ok;
}

static void close_stage(struct trainer *t)
{
    loader_close(t->loader);
    loader_close(t->eval_loader);
    lookahead_close(t->lookahead);
    t->loader = t->eval_loader = NULL;
    t->lookahead = NULL;
    t->frequency_loss = 0;
    sampler_close(&t->sampler);
    sampler_close(&t->eval_sampler);
    runner_close(&t->runner);
}

void trainer_close(struct trainer *t)
{
    close_stage(t);
    close_model(t);
}

static struct route route_of(const struct trainer *t, int index)
{
    if (index == t->job->stage_count)
        return (struct route){0};
    const struct stage *s = &t->job->stages[index];
    int64_t first = t->record->stages[index].position, steps = min64(s->schedule.steps, s->last_step - t->record->step);
    return (struct route){s->corpus, s->rules, t->job->seed, index, first, first + steps * s->batch};
}

static bool open_training(struct trainer *t, const struct stage *stage, struct batch_layout layout, struct error *err)
{
    sampler_open_training(&t->sampler, stage->corpus, stage->rules, t->job->seed, t->stage);
    if (stage->corpus)
        t->lookahead = lookahead_open(route_of(t, t->stage), route_of(t, t->stage + 1));
    t->loader = loader_open((struct loader_request){&t->sampler, layout, t->job->device, true, t->lookahead}, err);
    return t->loader;
}

static bool open_evaluation(struct trainer *t, const struct stage *stage, struct batch_layout layout, struct error *err)
{
    const struct job *job = t->job;
    if ((stage->corpus && stage->corpus->holdout.documents == 0) || job->eval_samples == 0)
        return true;
    struct sample_rules rules = stage->rules;
    rules.examples = job->evaluator ? job->evaluator->examples : NULL;
    sampler_open_holdout(&t->eval_sampler, stage->corpus, rules);
    layout.samples = min64(layout.samples, job->eval_samples);
    t->eval_loader = loader_open((struct loader_request){&t->eval_sampler, layout, job->device, false, NULL}, err);
    return t->eval_loader;
}

static bool open_stage(struct trainer *t, struct error *err)
{
    const struct stage *stage = &t->job->stages[t->stage];
    struct pass_size pass = t->record->stages[t->stage].pass;
    struct batch_layout layout = stage_layout(t->job, stage, pass.micro_batch);
    return runner_open(&t->runner, &t->graph, &t->weights, batch_capacity(&stage->rules, &layout),
                       pass_activation_policy(t->job, pass), err) &&
           (t->job->only_evaluates || open_training(t, stage, layout, err)) && open_evaluation(t, stage, layout, err);
}

bool trainer_open_stage(struct trainer *t, int stage, struct error *err)
{
    watchdog_enter("opening a stage", 0);
    close_stage(t);
    t->stage = stage;
    if ((trainer_must_extend(t, stage) && !extend_for_stage(t, err)) ||
        !world_agree(t->job->world, open_stage(t, err), err))
        return false;
    struct route route = route_of(t, stage);
    if (t->loader)
        loader_start(t->loader, route.first, route.end);
    return true;
}

bool trainer_recall_weights(struct trainer *t, int64_t step, struct error *err)
{
    struct state weights = weights_of(t);
    char *path = run_checkpoint_path(t->job->folder, step);
    bool ok = checkpoint_load(path, &weights, t->job->world, err);
    weights_refresh(&t->weights);
    free(path);
    return ok;
}
