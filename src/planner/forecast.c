#include "planner/forecast.h"

#include "checkpoint/snapshot.h"
#include "train/micro_batch.h"
#include "train/stragglers.h"

#include <math.h>

/*
 * Memory use as measured with OpenBLAS. The first size covers its packing buffers and the heap. The second is for the
 * GEMM microbenchmark that runs at the first check for stragglers.
 */
#define CPU_BUFFER_BYTES (INT64_C(52) << 20)
#define CPU_BENCHMARK_BYTES (INT64_C(36) << 20)

/* Counts the rows of the stage's first samples, which are taken as typical of all. No token is read. */
static struct batch_counts count_samples(const struct job *job, int index, double *epochs)
{
    enum { SAMPLES = 4096 };
    const struct stage *s = &job->stages[index];
    struct mixer mixer;
    mixer_open_training(&mixer, s->mixture, s->rules, job->seed);
    struct batch_counts counts = {0};
    for (int64_t position = 0; position < SAMPLES; position++) {
        struct sample sample = mixer_at(&mixer, position);
        batch_count(&counts, &sample, &s->rules);
    }
    mixer_close(&mixer);
    int64_t epoch_samples = 0;
    for (int i = 0; i < s->mixture->count; i++)
        epoch_samples += s->mixture->sources[i].weight > 0 ? s->mixture->sources[i].epoch_samples : 0;
    *epochs = (double)stage_samples_after(s, 0) / (double)epoch_samples;
    return counts;
}

static void add_steps(struct step_time *sum, struct step_time step, int64_t count)
{
    for (int part = 0; part < STEP_PART_COUNT; part++)
        sum->parts_s[part] += step.parts_s[part] * (double)count;
}

/* A small batch uses the ranks less well, so a ramp is timed in several parts, each at the batch in its middle. */
static struct step_time time_all_steps(const struct stage_forecast *f, const struct job *job, const struct stage *s,
                                       const struct machine *m, struct step_shape shape)
{
    enum { RAMP_PARTS = 16 };
    int64_t growing = min64(s->schedule.steps, max64(0, s->ramp.steps - 1));
    struct step_time sum = {0};
    add_steps(&sum, f->step, s->schedule.steps - growing);
    for (int64_t part = 0; part < RAMP_PARTS; part++) {
        int64_t first = growing * part / RAMP_PARTS, end = growing * (part + 1) / RAMP_PARTS;
        if (first == end)
            continue;
        shape.layout = micro_batch_layout(job->world, stage_batch(s, (first + end) / 2 + 1), f->micro_batch);
        add_steps(&sum, step_time_estimate(job, m, &shape), end - first);
    }
    return sum;
}

static bool forecast_stage(struct stage_forecast *f, const struct job *job, int index, const struct graph *g,
                           struct machine *m, struct error *err)
{
    const struct stage *s = &job->stages[index];
    m->held_bytes = 0;
    if (!model_check_fit(job, &g->params, 0, err))
        return false;
    m->held_bytes = model_bytes(job, &g->params);
    struct sizing sizing = sizing_of_stage(job, s, g, job->device->backend->available_bytes(job->device));
    if (!micro_batch_choose(&sizing, (struct micro_batch_size){0}, &f->micro_batch, err) ||
        !micro_batch_bytes(&sizing, f->micro_batch, &f->memory_bytes, err))
        return false;
    f->memory_bytes += m->held_bytes + m->library_bytes;
    struct batch_layout layout = micro_batch_layout(job->world, s->batch, f->micro_batch);
    f->accumulation = batch_max_micro_batches(&layout);
    struct plan plan;
    bool ok = plan_make(&plan, g, job->device, batch_capacity(&s->rules, &layout), KEEP_NOTHING, err);
    f->logits_bytes = plan.logits_bytes;
    plan_free(&plan);

    struct batch_counts counts = count_samples(job, index, &f->epochs);
    double measured = mixture_sample_tokens(s->mixture);
    double sample_tokens = measured > 0 ? measured : (double)counts.tokens / (double)counts.samples;
    f->tokens_per_step = sample_tokens * (double)s->batch;
    f->tokens = sample_tokens * (double)stage_samples_after(s, 0);
    struct step_shape shape = {g, layout, s->rules.seq_len, counts, micro_batch_policy(f->micro_batch)};
    f->step = step_time_estimate(job, m, &shape);
    f->all_steps = time_all_steps(f, job, s, m, shape);
    return ok;
}

static void add_host_memory(struct forecast *f, const struct job *job, const struct graph *g, const struct machine *m)
{
    int64_t bytes = snapshot_bytes(&g->params, job->world->size);
    bool fits = m->is_gpu || (double)bytes <= SNAPSHOT_MAX_SHARE * (double)m->memory_bytes;
    f->snapshot_bytes = fits && job_saves_before_end(job, f->seconds) ? bytes : 0;
    for (struct stage_forecast *s = f->stages; s < f->stages + job->stage_count; s++) {
        s->memory_bytes += m->is_gpu ? 0
                                     : f->snapshot_bytes + CPU_BUFFER_BYTES +
                                           (f->seconds > STRAGGLER_CHECK_EVERY_S ? CPU_BENCHMARK_BYTES : 0);
        f->memory_bytes = max64(f->memory_bytes, s->memory_bytes);
    }
}

bool forecast_make(struct forecast *f, struct job job, const struct graph graphs[], struct machine m, int nodes,
                   int node_size, bool has_data, struct error *err)
{
    struct world world = world_hypothetical(nodes, node_size);
    job.world = &world;
    job.device = &m.device;
    m.device.world = &world;
    *f = (struct forecast){0};
    struct step_time all_steps = {0};
    for (int i = 0; i < job.stage_count; i++) {
        if (!forecast_stage(&f->stages[i], &job, i, &graphs[i], &m, err))
            return false;
        f->stages[i].epochs = has_data ? f->stages[i].epochs : NAN;
        add_steps(&all_steps, f->stages[i].all_steps, 1);
    }
    f->seconds = step_time_total_s(&all_steps);
    f->exposed_s = step_time_exposed_s(&all_steps);
    f->limit = step_time_limit(&all_steps);
    add_host_memory(f, &job, &graphs[job.stage_count - 1], &m);
    return true;
}
