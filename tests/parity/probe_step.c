/* It runs on the CPU, whose memory the host can read as it is. */
#include "cpu/cpu.h"
#include "data/batch.h"
#include "graph/runner.h"
#include "hub/pretrained.h"
#include "io/safetensors.h"
#include "model/heads.h"
#include "parity/probe.h"

#include <stdio.h>
#include <stdlib.h>

enum { MICRO_BATCH = 3 };

struct step {
    bool backward;
    struct pretrained_model source;
    struct graph graph;
    struct model_outputs model;
    struct weights weights;
    struct runner runner;
    struct batch batch;
    struct buffer logits[LOSS_COUNT], sampled_ids;
};

static bool load_model(struct step *s, const char *model, bool nsp, const struct device_request *request,
                       struct error *err)
{
    if (!pretrained_open(&s->source, model, request->world, err))
        return false;
    s->model = model_describe(&s->graph, &s->source.info.config, nsp);
    s->graph.max_chunk_bytes = INT64_MAX;                  /* one chunk then holds all the logits */
    s->model.logits[LOSS_DISCRIMINATOR] = s->model.scores; /* these have their bias */
    struct device *cpu = cpu_backend()->open(request, err);
    require(cpu && weights_alloc(&s->weights, &s->graph.params, cpu));
    struct model_tensors state = {&s->graph.params, cpu, .sections[SECTION_WEIGHTS] = s->weights.values};
    uint64_t fingerprint = 0;
    return pretrained_load(&s->source, &s->source.info.config, &state, 0, &fingerprint, request->world, err);
}

static void keep_logits(struct step *s, const struct feed *feed)
{
    for (int loss = 0; loss < LOSS_COUNT; loss++) {
        struct value logits = s->model.logits[loss];
        struct value_info info = graph_value(&s->graph, logits);
        if (logits.id)
            buffer_append(&s->logits[loss], runner_value(&s->runner, logits),
                          feed->rows[info.row_set].count * info.cols * (int64_t)sizeof(float));
    }
    const int32_t *ids = runner_value(&s->runner, s->model.sampled_ids);
    for (int64_t i = 0; ids && i < feed->rows[ROWS_TOKENS].count; i++)
        buffer_append(&s->sampled_ids, &(float){(float)ids[i]}, sizeof(float));
}

/* Training overwrites the logits, so they come from an evaluation of their own, which uses no memory twice. */
static bool find_logits(struct step *s, struct capacity capacity, struct error *err)
{
    if (!runner_open(&s->runner, &s->graph, &s->weights, capacity, KEEP_EVERYTHING, err))
        return false;
    for (const struct feed *feed = s->batch.feeds; feed < s->batch.feeds + s->batch.micro_batches; feed++) {
        runner_evaluate(&s->runner, feed);
        keep_logits(s, feed);
    }
    return true;
}

static bool find_gradients(struct step *s, struct capacity capacity, struct error *err)
{
    runner_close(&s->runner);
    if (!runner_open(&s->runner, &s->graph, &s->weights, capacity, KEEP_NEEDED, err))
        return false;
    for (const struct feed *feed = s->batch.feeds; feed < s->batch.feeds + s->batch.micro_batches; feed++) {
        runner_forward(&s->runner, feed);
        runner_backward(&s->runner, NULL);
    }
    return true;
}

static bool run_batch(struct step *s, struct sampler *sampler, int64_t count, struct error *err)
{
    sampler->rules.levels = model_levels(&s->source.info.config);
    sampler->rules.replaces = model_has_generator(&s->source.info.config);
    struct batch_layout layout = {.samples = count, .micro_batch = MICRO_BATCH, .ranks = 1};
    void *memory = memory_alloc(batch_max_bytes(&sampler->rules, &layout), 1);
    batch_open(&s->batch, &sampler->rules, layout, memory, memory);
    batch_fill(&s->batch, sampler, 0, count, false);
    struct capacity capacity = batch_capacity(&sampler->rules, &layout);
    return find_logits(s, capacity, err) && (!s->backward || find_gradients(s, capacity, err));
}

static bool write_tensors(const struct step *s, const char *out, struct error *err)
{
    static const char *const names[LOSS_COUNT] = {
        [LOSS_MLM] = "mlm", [LOSS_NSP] = "nsp", [LOSS_DISCRIMINATOR] = "discriminator"};
    const struct params *p = &s->graph.params;
    struct safetensor *tensors = memory_alloc(p->count + LOSS_COUNT + 1, sizeof *tensors), *next = tensors;
    for (const struct tensor *t = p->tensors; s->backward && t < p->tensors + p->count; t++)
        *next++ = (struct safetensor){t->name, shape_of(t->rows, t->cols, t->heads), s->weights.grads + t->offset};
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        if (s->logits[loss].length > 0)
            *next++ = (struct safetensor){
                names[loss],
                shape_of(s->batch.counts.targets[loss], graph_value(&s->graph, s->model.logits[loss]).cols, 0),
                (const float *)s->logits[loss].data};
    if (s->sampled_ids.length > 0)
        *next++ = (struct safetensor){"sampled_ids", {1, {s->batch.counts.tokens}}, (const float *)s->sampled_ids.data};
    bool ok = safetensors_write(out, tensors, next - tensors, err);
    free(tensors);
    return ok;
}

static void print_losses(const struct step *s)
{
    struct loss_totals totals[MAX_LOSSES];
    runner_take_totals(&s->runner, totals);
    const float *scales = s->batch.feeds[0].loss_scales;
    printf("{\"mlm\": %.17g, \"nsp\": %.17g, \"passes\": %d}\n", scales[LOSS_MLM] * totals[LOSS_MLM].loss,
           scales[LOSS_NSP] * totals[LOSS_NSP].loss, (int)s->batch.micro_batches);
}

static void step_free(struct step *s)
{
    struct device *cpu = s->weights.device;
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        buffer_free(&s->logits[loss]);
    buffer_free(&s->sampled_ids);
    free(s->batch.host);
    batch_close(&s->batch);
    runner_close(&s->runner);
    weights_free(&s->weights);
    graph_free(&s->graph);
    pretrained_close(&s->source);
    if (cpu)
        cpu->backend->close(cpu);
}

bool write_step(const char *model, struct sampler *s, int64_t count, bool backward, const char *out, struct error *err)
{
    struct world world = world_alone();
    struct device_request request = {&world, PRECISION_FP32, .threads = 1};
    struct step step = {.backward = backward};
    bool ok = load_model(&step, model, s->rules.pairs, &request, err) && run_batch(&step, s, count, err) &&
              write_tensors(&step, out, err);
    if (ok)
        print_losses(&step);
    step_free(&step);
    return ok;
}
