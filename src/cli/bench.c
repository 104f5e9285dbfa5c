#include "base/log.h"
#include "cli/command.h"
#include "cli/output/result.h"
#include "config/devices.h"
#include "config/resolve.h"
#include "config/stages.h"
#include "optim/microbenchmark.h"
#include "train/benchmark.h"
#include "train/micro_batch.h"

#include <inttypes.h>
#include <math.h>

/* A recipe's batch size is meant for a cluster. On a few ranks one step would take minutes or days, so it is capped. */
static void shrink_batch(struct stage *s, const struct job *job)
{
    enum { MICRO_BATCHES = 4 };
    int64_t tokens = world_min(job->world, job->device->max_useful_tokens);
    if (s->accumulate)
        s->micro_batch = ceil_div(ceil_div(s->batch, job->world->size), s->accumulate);
    s->accumulate = 0;
    int64_t micro_batch = s->micro_batch ? s->micro_batch : max64(1, tokens / s->rules.seq_len);
    int64_t max = MICRO_BATCHES * micro_batch * job->world->size;
    if (s->batch <= max)
        return;
    log_info("timing steps of %s sequence%s, instead of %s: give --batch to choose the size", format_count(max).text,
             max == 1 ? "" : "s", format_count(s->batch).text);
    s->batch = max;
}

/* Lengthens each stage by the extra steps that the benchmark runs without timing them. It times full batches only. */
static void fit_stages(struct job *job, bool keep_batch)
{
    job->eval_samples = 0;
    job->skip_count = 0;
    for (int i = 0; i < job->stage_count; i++) {
        struct stage *s = &job->stages[i];
        s->ramp = (struct batch_ramp){0};
        s->schedule.steps += BENCHMARK_EXTRA_STEPS;
        s->last_step += (int64_t)BENCHMARK_EXTRA_STEPS * (i + 1);
        if (!keep_batch)
            shrink_batch(s, job);
    }
}

static json_t *ops_json(const struct benchmark *b)
{
    json_t *ops = json_object();
    for (const struct op_time *op = b->ops; op < b->ops + b->op_count; op++)
        json_object_set_new(ops, op->name,
                            json_pack("{sf sf sf}", "forward_s", op->seconds[FORWARD], "backward_s",
                                      op->seconds[BACKWARD], "max_s", op->max_s));
    return ops;
}

static json_t *kernels_json(const struct benchmark *b)
{
    json_t *kernels = json_array();
    for (const struct kernel_time *k = b->kernels; k && k < b->kernels + b->kernel_count; k++)
        json_array_append_new(kernels, json_pack("{ss sI sf so*}", "name", k->name, "launches", (json_int_t)k->launches,
                                                 "seconds", k->seconds, "tflops",
                                                 k->flops > 0 ? json_real(k->flops / k->seconds / 1e12) : NULL));
    return kernels;
}

static json_t *stage_json(const struct trainer *t, const struct benchmark *b, double gemm_flops_per_s)
{
    const struct stage *s = &t->job->stages[t->stage];
    struct batch_layout layout = trainer_stage_layout(t, t->stage);
    /* clang-format off */
    return json_pack("{sI sI sI sI sI sI sb sI sf sf sf sf so sI sI sf sf so so}",
        "parameters", (json_int_t)params_total(&t->graph.params),
        "layers", (json_int_t)t->model->config.layers,
        "seq_len", (json_int_t)s->rules.seq_len,
        "batch", (json_int_t)s->batch,
        "micro_batch", (json_int_t)layout.micro_batch,
        "accumulation", (json_int_t)batch_max_micro_batches(&layout),
        "recompute", t->state->stages[t->stage].micro_batch.recomputes,
        "steps", (json_int_t)b->steps,
        "step_s", b->step_s,
        "tokens_per_s", b->tokens_per_s,
        "model_tflops", b->flops_per_s / 1e12,
        "gemm_tflops", gemm_flops_per_s / 1e12,
        "gemm_share", gemm_flops_per_s > 0 ? json_real(b->flops_per_s / gemm_flops_per_s) : json_null(),
        "peak_memory_bytes", (json_int_t)b->used_bytes,
        "activation_bytes", (json_int_t)t->executor.runner.plan.arena_bytes,
        "data_wait_s", b->data_wait_s,
        "comm_wait_s", b->comm_wait_s,
        "ops", ops_json(b),
        "kernels", kernels_json(b));
    /* clang-format on */
}

static void print_kernels(const struct benchmark *b)
{
    double all_s = 0;
    for (const struct kernel_time *k = b->kernels; k < b->kernels + b->kernel_count; k++)
        all_s += k->seconds;
    printf("\n%10s %7s %9s %8s  %s\n", "ms", "share", "launches", "TFLOP/s", "kernel");
    for (const struct kernel_time *k = b->kernels; k < b->kernels + b->kernel_count; k++) {
        printf("%10.3f %6.1f%% %9" PRId64, 1e3 * k->seconds, 100 * k->seconds / all_s, k->launches);
        if (k->flops > 0)
            printf(" %8.4g  %s\n", k->flops / k->seconds / 1e12, k->name);
        else
            printf(" %8s  %s\n", "", k->name);
    }
}

static void print_stage(const struct trainer *t, const struct benchmark *b, double gemm_flops_per_s)
{
    const struct stage *s = &t->job->stages[t->stage];
    printf("\n%s x %" PRId64 " tokens in micro-batches of %" PRId64 "%s, the median of %" PRId64 " step%s\n",
           format_count(s->batch).text, s->rules.seq_len, t->state->stages[t->stage].micro_batch.sequences,
           t->state->stages[t->stage].micro_batch.recomputes ? " with activation checkpointing" : "", b->steps,
           b->steps == 1 ? "" : "s");
    if (t->model->config.layers < t->model->first_config.layers)
        printf("with %" PRId64 " of the model's %" PRId64 " layers\n", t->model->config.layers,
               t->model->first_config.layers);
    printf("%s tokens/s, %.4g TFLOP/s, %.0f%% of the GEMM rate of %.4g TFLOP/s, %s of memory\n",
           format_count(llround(b->tokens_per_s)).text, b->flops_per_s / 1e12, 100 * b->flops_per_s / gemm_flops_per_s,
           gemm_flops_per_s / 1e12, format_bytes(b->used_bytes).text);
    printf("a step takes %.1f ms, and waits %.1f ms for data and %.1f ms for other ranks\n\n", 1e3 * b->step_s,
           1e3 * b->data_wait_s, 1e3 * b->comm_wait_s);

    double all_s = 0;
    for (const struct op_time *op = b->ops; op < b->ops + b->op_count; op++)
        all_s += op->seconds[FORWARD] + op->seconds[BACKWARD];
    printf("%-14s %10s %10s %7s %13s\n", "ms", "forward", "backward", "share", "slowest rank");
    for (const struct op_time *op = b->ops; op < b->ops + b->op_count; op++)
        printf("%-14s %10.2f %10.2f %6.1f%% %13.2f\n", op->name, 1e3 * op->seconds[FORWARD],
               1e3 * op->seconds[BACKWARD], 100 * (op->seconds[FORWARD] + op->seconds[BACKWARD]) / all_s,
               1e3 * op->max_s);
    if (b->kernels)
        print_kernels(b);
    fflush(stdout);
}

static bool time_stages(struct trainer *t, const struct options *o, double gemm_flops_per_s, json_t *stages,
                        struct error *err)
{
    for (int i = 0; i < t->job->stage_count; i++) {
        const struct stage *s = &t->job->stages[i];
        t->state->step = stage_steps_before(s);
        if (!trainer_open_stage(t, i, err))
            return false;
        struct benchmark b;
        bool ok = benchmark_run(&b, t, s->schedule.steps - BENCHMARK_EXTRA_STEPS, option(o, OPT_DURATION)->real, err);
        if (ok)
            json_array_append_new(stages, stage_json(t, &b, gemm_flops_per_s));
        if (ok && t->job->world->rank == 0 && !option_is_on(o, OPT_JSON))
            print_stage(t, &b, gemm_flops_per_s);
        benchmark_free(&b);
        if (!ok)
            return false;
    }
    return true;
}

/* The first stage's figures are repeated at the top level, since most jobs have only one stage. */
static void print_json(const struct trainer *t, json_t *stages, const struct options *o)
{
    json_t *result = json_pack("{si ss ss}", "ranks", t->job->world->size, "device", t->job->device->description,
                               "precision", precision_name(t->job->device->precision));
    json_object_update(result, json_array_get(stages, 0));
    json_object_set(result, "stages", stages);
    result_print(result, o);
}

static bool bench(const struct job *job, struct model_info *model, struct train_state *state, const struct options *o,
                  struct error *err)
{
    double gemm_flops_per_s = measure_gemm_flops_per_s(job->device, job->world, 1);
    world_sum(job->world, &gemm_flops_per_s, 1);
    bool is_rank_0 = job->world->rank == 0, as_json = option_is_on(o, OPT_JSON);
    struct trainer t;
    json_t *stages = json_array();
    bool ok = trainer_open(&t, job, model, state, err) &&
              (!t.stop_causes || error_fail(err, "a signal stopped the benchmark before its first step"));
    if (ok && is_rank_0 && !as_json) {
        struct graph whole = trainer_whole_graph(&t);
        printf("%s parameters on %d x %s\n", format_count(params_total(&whole.params)).text, job->world->size,
               state->layout.device);
        graph_free(&whole);
    }
    ok = ok && time_stages(&t, o, gemm_flops_per_s, stages, err);
    if (ok && is_rank_0 && as_json)
        print_json(&t, stages, o);
    json_decref(stages);
    trainer_close(&t);
    return ok;
}

static enum status run(struct arguments *a, const struct world *world, struct error *err)
{
    const struct options *o = &a->options;
    bool keep_batch = option_is_set(o, OPT_BATCH);
    struct job job = {.world = world};
    struct model_info model = {0};
    struct train_state state = {0};
    struct corpora corpora = {0};
    if (resolve_dry_run(a, 1000000, &job, &model, &state, err) && stages_make(&job, &corpora, o, &model, &state, err))
        job.device = devices_open(o, world, err);
    bool ok = job.device;
    if (ok) {
        fit_stages(&job, keep_batch);
        ok = bench(&job, &model, &state, o, err);
        job.device->backend->close(job.device);
    }
    corpora_close(&corpora);
    run_config_free(&job.config);
    model_info_free(&model);
    train_state_free(&state);
    return ok ? STATUS_FINISHED : err->status;
}

const struct command bench_command = {
    .name = "bench",
    .id = BENCH,
    .usage = "[RECIPE] [options] [--json]",
    .summary =
        "Time training steps on synthetic tokens, or on --data. It accepts every option of pretrain except --fork",
    .example = "mpirun -n 8 bertmill bench bert-large",
    .max_operands = 1,
    .parallel = true,
    .run = run,
};
