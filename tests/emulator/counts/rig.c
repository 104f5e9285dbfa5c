#include "emulator/counts/rig.h"

#include "cuda_backend.h"
#include "data/synthetic.h"
#include "model/family.h"
#include "train/autotune.h"

void rig_open(struct rig *r, const struct model_config *model, struct rig_batch batch)
{
    struct error err;
    *r = (struct rig){.world = world_alone(), .model.config = *model};
    r->job = (struct job){
        .world = &r->world,
        .device = cuda_backend()->open(&(struct device_request){&r->world, PRECISION_BF16, 1}, &err),
        .stage_count = 1,
        .stages[0] = {.mixture = &r->state.stages[0].mixture,
                      .batch = batch.samples,
                      .accumulate = batch.micro_batches,
                      .last_step = 2},
        .optimizer = {OPTIMIZER_LAMB, .beta1 = 0.9, .beta2 = 0.999, .epsilon = 1e-6, .clip = 1},
        .bucket_length = 1 << 16,
    };
    struct stage *s = r->job.stages;
    s->schedule = (struct lr_schedule){.decay = DECAY_CONSTANT, .peak = 1e-4, .steps = 2};
    s->rules = (struct sample_rules){(int)batch.length, family_of(model)->nsp_head ? PAIRS_NEXT : PAIRS_NONE,
                                     .mask_rate = 0.15, .vocabulary = (int)model->vocabulary,
                                     .shuffle = DEFAULT_SHUFFLE_SIZES};
    synthetic_open(&r->corpus, &s->rules);
    *s->mixture = mixture_of_corpus(&r->corpus, s->rules.shuffle);
    if (!r->job.device || !trainer_open(&r->trainer, &r->job, &r->model, &r->state, &err) ||
        !trainer_open_stage(&r->trainer, 0, &err))
        fatal("%s", err.message);
}

void rig_fuse_epilogues(struct rig *r)
{
    struct device *d = r->job.device;
    struct capacity capacity = r->trainer.executor.runner.plan.capacity;
    struct gemm_list gemms = {0};
    gemm_list_add_stage(&gemms, &r->trainer.graph, d, capacity);
    for (int64_t i = 0; i < gemms.count; i++)
        tuning_add(&r->state.tuning,
                   (struct gemm_choice){gemms.items[i].shape, .kernel = {gemms.items[i].shape.epilogue, 1}});
    autotune_use(&r->state.tuning, d, &r->trainer.graph, capacity);
    gemm_list_free(&gemms);
}

struct runner *rig_feed(struct rig *r)
{
    struct runner *runner = &r->trainer.executor.runner;
    runner->feed = loader_next(r->trainer.loader)->feeds;
    r->job.device->backend->use_scratch(r->job.device, runner->arena, runner->plan.scratch_bytes);
    return runner;
}

void rig_visit(const struct runner *runner, const struct node *n, enum direction direction)
{
    struct visit visit = runner->plan.graph_schedule.visits[n - runner->graph->nodes];
    visit.direction = direction;
    runner_visit(runner, &visit);
}

const struct node *next_attention(const struct graph *g, const struct node *n)
{
    for (; n < g->nodes + g->node_count; n++)
        if (n->op->work == WORK_ATTENTION || n->op->work == WORK_RELATIVE_ATTENTION)
            return n;
    return NULL;
}
