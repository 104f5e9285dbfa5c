#include "train/inference.h"

#include "base/log.h"
#include "dist/watchdog.h"
#include "model/heads.h"
#include "train/micro_batch.h"

#include <math.h>
#include <stdlib.h>

struct loaded_model {
    struct inference_request request;
    struct model_config config;
    struct evaluation_data data;
    struct graph graph;
    struct weights weights;
    struct executor executor;
    struct batch_layout layout;
    struct value head_scores;
};

static bool allocate_weights(struct loaded_model *m, struct error *err)
{
    struct device *d = m->request.device;
    int64_t bytes = weights_bytes(&m->graph.params, d->precision);
    return (bytes <= d->backend->available_bytes(d) && weights_alloc(&m->weights, &m->graph.params, d)) ||
           error_set(err, "the model needs %s on each rank, which is more than is free", format_bytes(bytes).text);
}

static bool load_weights(struct loaded_model *m, struct error *err)
{
    const struct inference_request *r = &m->request;
    struct model_tensors tensors = {&m->graph.params, r->device, .sections[SECTION_WEIGHTS] = m->weights.values};
    uint64_t fingerprint = 0;
    if (!pretrained_load(r->model, &m->config, &tensors, 0, &fingerprint, r->world, err))
        return false;
    weights_refresh(&m->weights);
    return true;
}

static bool choose_layout(const struct loaded_model *m, struct batch_layout *layout, struct error *err)
{
    const struct inference_request *r = &m->request;
    struct sizing sizing = {
        .world = r->world,
        .device = r->device,
        .graph = &m->graph,
        .rules = &m->data.rules,
        .batch = r->batch,
        .micro_batch = r->micro_batch,
        .is_forward_only = true,
        .free_bytes = r->device->backend->available_bytes(r->device),
    };
    struct micro_batch_size size;
    if (!micro_batch_choose(&sizing, (struct micro_batch_size){0}, &size, err) ||
        !micro_batch_check_kernels(&sizing, size, err))
        return false;
    *layout = micro_batch_layout(r->world, r->batch, size);
    return true;
}

/* A head without weights needs none of the model's. But it does need Funnel's decoder, which a folder may lack. */
static bool check_parts(const struct loaded_model *m, struct error *err)
{
    const struct pretrained_model *p = m->request.model;
    for (const struct tensor *t = m->graph.params.tensors; t < m->graph.params.tensors + m->graph.params.count; t++)
        if (t->reached && !p->contents.has[part_of(t)])
            return error_set(err, "%s has no %s: fine-tune it first", p->path, part_name(part_of(t)));
    return true;
}

struct loaded_model *inference_load(const struct inference_request *request, struct error *err)
{
    const struct world *world = request->world;
    struct loaded_model *m = memory_alloc(1, sizeof *m);
    *m = (struct loaded_model){*request, request->model->info.config, request->data, .executor = executor_make(world)};
    m->data.rules.levels = model_levels(&m->config);
    if (m->data.evaluator) {
        m->data.rules.examples = m->data.evaluator->examples;
        m->config.head = m->data.rules.examples->head;
    }
    watchdog_enter("setting up the model", 0);
    m->head_scores = model_describe(&m->graph, &m->config, m->data.rules.pairs).scores;
    if ((!head_gives_vectors(m->config.head) || check_parts(m, err)) &&
        world_agree(world, allocate_weights(m, err), err) && choose_layout(m, &m->layout, err) &&
        load_weights(m, err) &&
        world_agree(world,
                    runner_open(&m->executor.runner, &m->graph, &m->weights, batch_capacity(&m->data.rules, &m->layout),
                                KEEP_NOTHING, err),
                    err)) {
        watchdog_enter("evaluating", 0);
        return m;
    }
    inference_unload(m);
    return NULL;
}

void inference_unload(struct loaded_model *m)
{
    if (!m)
        return;
    runner_close(&m->executor.runner);
    weights_free(&m->weights);
    graph_free(&m->graph);
    free(m);
}

static bool check_result(const struct loaded_model *m, struct evaluation_result result, struct error *err)
{
    if (!executor_check_corpus(&m->executor, result.requests, err))
        return false;
    if (result.requests & REQUEST_ABANDON)
        return error_fail(err, "the evaluation was stopped before its end: run the command again");
    return isfinite(result.scores.loss) ||
           error_fail(err, "the model's outputs are not finite%s",
                      m->request.device->precision == PRECISION_FP16 ? " in fp16: use another --precision" : "");
}

/* Collective on the executor's world. */
static bool evaluate(struct loaded_model *m, struct evaluation_data data, struct batch_layout layout,
                     struct scores *scores, struct error *err)
{
    struct evaluation evaluation;
    bool ok = world_agree(m->executor.world, evaluation_open(&evaluation, data, layout, m->request.device, err), err);
    struct evaluation_result result =
        ok ? evaluation_run(&evaluation, &m->executor, m->head_scores) : (struct evaluation_result){0};
    *scores = result.scores;
    ok = ok && check_result(m, result, err);
    evaluation_close(&evaluation);
    return ok;
}

bool inference_run(const struct inference_request *request, struct scores *scores, struct error *err)
{
    struct loaded_model *m = inference_load(request, err);
    bool ok = m && evaluate(m, m->data, m->layout, scores, err);
    inference_unload(m);
    return ok;
}

bool inference_run_alone(struct loaded_model *m, struct evaluator *evaluator, struct error *err)
{
    struct world alone = world_alone();
    struct evaluation_data data = {NULL, evaluator, m->data.rules, evaluator->examples->count};
    struct batch_layout layout = {batch_rank_samples(&m->layout), m->layout.micro_batch, .ranks = 1};
    m->executor.world = &alone;
    bool ok = evaluate(m, data, layout, &(struct scores){0}, err);
    m->executor.world = m->request.world;
    return ok;
}
