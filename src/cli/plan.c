#include "base/log.h"
#include "checkpoint/checkpoint.h"
#include "cli/command.h"
#include "cli/output/result.h"
#include "config/resolve.h"
#include "config/stages.h"
#include "io/json.h"
#include "model/heads.h"
#include "planner/forecast.h"
#include "train/mixture_table.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TABLE_ROWS = 24, TABLE_NODES = 128 };

struct run_estimate {
    struct job job;
    struct model_info model;
    struct train_state state;
    struct graph graphs[MAX_STAGES];
    const struct params *params; /* of the last stage, whose model is the largest */
    struct machine machine;
    int node_size;
    bool has_data;

    /* The scaling table, sorted by number of nodes. The first row is for one node, and `asked` is the requested row. */
    struct row {
        int nodes;
        struct forecast forecast;
    } rows[MAX_TABLE_ROWS], *asked;
    int row_count;
};

/*
 * A CPU's measured speed and memory are one rank's share of a node, so they hold only for the layout that was measured.
 */
static bool check_as_measured(const struct machine *m, const struct options *o, struct error *err)
{
    const char *path = option(o, OPT_DOCTOR)->text;
    const struct option_value *device = option(o, OPT_DEVICE), *precision = option(o, OPT_PRECISION);
    if (!device->is_auto && m->is_gpu != (strcmp(device->text, "cuda") == 0))
        return error_set(err, "%s was measured on another device: run doctor again with --device %s", path,
                         device->text);
    if (precision->count != PRECISION_AUTO && precision->count != m->device.precision)
        return error_set(err, "%s was measured in %s: run doctor again with --precision %s", path,
                         precision_name(m->device.precision), precision->text);

    int64_t node_size = option(o, OPT_GPUS_PER_NODE)->count, threads = option(o, OPT_THREADS)->count;
    char words[32];
    snprintf(words, sizeof words, ", %" PRId64 " thread", threads);
    bool same = (!node_size || node_size == m->node_size) && (!threads || strstr(m->device.description, words));
    return m->is_gpu || same ||
           error_set(err, "%s was measured with %d x %s on a node: run doctor again with the ranks and threads wanted",
                     path, m->node_size, m->device.description);
}

static bool choose_machine(struct machine *m, const struct options *o, bool names_gpu, struct error *err)
{
    enum precision precision = (enum precision)option(o, OPT_PRECISION)->count;
    double network_bits = 1e9 * option(o, OPT_NETWORK_GBPS)->real;
    if (!option_is_set(o, OPT_DOCTOR)) {
        if (strcmp(option(o, OPT_DEVICE)->text, "cpu") == 0)
            return error_set(err, "there is no data sheet for a CPU: save the output of bertmill doctor --json, and "
                                  "give that file as --doctor");
        return machine_from_data_sheet(m, (int)option(o, OPT_GPU)->count, precision, network_bits, err);
    }
    if (names_gpu)
        return error_set(err, "--gpu and --doctor both say what the device is: give only one");
    const char *path = option(o, OPT_DOCTOR)->text;
    json_t *json = json_read_file(path, err);
    bool ok = json && (machine_from_doctor(m, json, network_bits, err) || error_context(err, "%s", path));
    json_decref(json);
    return ok && check_as_measured(m, o, err);
}

static bool add_row(struct run_estimate *p, int nodes, struct error *err)
{
    struct row *r = &p->rows[p->row_count];
    r->nodes = nodes;
    bool ok = forecast_make(&r->forecast, p->job, p->graphs, p->machine, nodes, p->node_size, p->has_data, err);
    p->row_count += ok;
    return ok;
}

/*
 * Adds a row for `asked` nodes, and for each power of two at which every rank still gets a sequence. A power of two at
 * which the job does not fit in memory is left out.
 */
static bool make_rows(struct run_estimate *p, int asked, struct error *err)
{
    int64_t min_batch = INT64_MAX;
    for (int i = 0; i < p->job.stage_count; i++)
        min_batch = min64(min_batch, p->job.stages[i].batch);
    struct error ignored;
    int nodes = 1;
    for (; nodes < asked; nodes *= 2)
        add_row(p, nodes, &ignored);
    p->asked = &p->rows[p->row_count];
    if (!add_row(p, asked, err))
        return false;
    for (nodes *= nodes == asked ? 2 : 1; nodes <= TABLE_NODES && (int64_t)nodes * p->node_size <= min_batch;
         nodes *= 2)
        add_row(p, nodes, &ignored);
    return true;
}

static double hours_of(const struct run_estimate *p, int stage)
{
    return step_time_total_s(&p->asked->forecast.stages[stage].all_steps) / 3600;
}

static double rank_hours(const struct run_estimate *p, const struct row *r)
{
    return r->forecast.seconds / 3600 * r->nodes * p->node_size;
}

static double efficiency(const struct run_estimate *p, const struct row *r)
{
    return rank_hours(p, p->rows) / rank_hours(p, r);
}

static json_t *parts_json(const struct step_time *t)
{
    json_t *parts = json_object();
    for (enum step_part part = 0; part < STEP_PART_COUNT; part++)
        json_object_set_new(parts, step_part_name(part), json_real(t->parts_s[part]));
    return parts;
}

static json_t *row_json(const struct run_estimate *p, const struct row *r)
{
    /* clang-format off */
    return json_pack("{si sf sf sf sf ss}",
        "nodes", r->nodes,
        "hours", r->forecast.seconds / 3600,
        "gpu_hours", rank_hours(p, r),
        "efficiency", efficiency(p, r),
        "comm_wait_share", r->forecast.exposed_s / r->forecast.seconds,
        "limit", step_part_name(r->forecast.limit));
    /* clang-format on */
}

/* Returns NULL unless the stage has several corpora. */
static json_t *corpora_json(const struct run_estimate *p, int stage)
{
    const struct mixture *m = p->job.stages[stage].mixture;
    int64_t end = job_end_position(&p->job, &p->state, stage);
    json_t *corpora = mixture_has_several(m) ? json_object() : NULL;
    for (int i = 0; corpora && i < m->count; i++) {
        const struct mixture_source *s = &m->sources[i];
        double tokens = (double)(mixture_place(m, i, end) - mixture_place(m, i, 0)) * s->sample_tokens;
        json_object_set_new(corpora, s->name,
                            json_pack("{sf sI sI sf}", "weight", s->weight, "size", (json_int_t)s->tokens, "tokens",
                                      (json_int_t)llround(tokens), "epochs", mixture_epochs(m, i, end)));
    }
    return corpora;
}

static json_t *stage_json(const struct run_estimate *p, int i)
{
    const struct stage *s = &p->job.stages[i];
    const struct stage_forecast *f = &p->asked->forecast.stages[i];
    /* clang-format off */
    return json_pack("{sI sI sI sI sf sI sf sI sI sI sb sI sI sf so sf so sf sf ss sf sf sf so*}",
        "layers", (json_int_t)stage_layers(s, &p->model.config),
        "seq_len", (json_int_t)s->rules.seq_len,
        "steps", (json_int_t)s->schedule.steps,
        "batch", (json_int_t)s->batch,
        "tokens", round(f->tokens),
        "ramp_steps", (json_int_t)s->ramp.steps,
        "warmup_steps", s->schedule.warmup_steps,
        "start_batch", (json_int_t)stage_batch(s, 1),
        "micro_batch", (json_int_t)f->micro_batch.sequences,
        "accumulation", (json_int_t)f->accumulation,
        "recompute", f->micro_batch.recomputes,
        "memory_bytes", (json_int_t)f->memory_bytes,
        "logits_bytes", (json_int_t)f->logits_bytes,
        "tokens_per_step", f->tokens_per_step,
        "epochs", isnan(f->epochs) ? json_null() : json_real(f->epochs),
        "step_s", step_time_total_s(&f->step),
        "step_parts_s", parts_json(&f->step),
        "comm_s", f->step.communication_s,
        "comm_wait_s", step_time_exposed_s(&f->step),
        "limit", step_part_name(step_time_limit(&f->step)),
        "tokens_per_s", f->tokens_per_step / step_time_total_s(&f->step),
        "hours", hours_of(p, i),
        "gpu_hours", hours_of(p, i) * p->asked->nodes * p->node_size,
        "corpora", corpora_json(p, i));
    /* clang-format on */
}

static json_t *estimate_json(const struct run_estimate *p)
{
    json_t *stages = json_array(), *scaling = json_array();
    for (int i = 0; i < p->job.stage_count; i++)
        json_array_append_new(stages, stage_json(p, i));
    for (const struct row *r = p->rows; r < p->rows + p->row_count; r++)
        json_array_append_new(scaling, row_json(p, r));
    const struct forecast *f = &p->asked->forecast;
    /* clang-format off */
    return json_pack("{sI sI ss? ss si si ss sI sI sf sf ss so so}",
        "parameters", (json_int_t)params_total(p->params),
        "checkpoint_bytes", (json_int_t)checkpoint_bytes(p->params, &p->model),
        "device", p->machine.device.description,
        "precision", precision_name(p->machine.device.precision),
        "nodes", p->asked->nodes,
        "ranks", p->asked->nodes * p->node_size,
        "rates", p->machine.is_measured ? "measured" : "nominal",
        "memory_bytes", (json_int_t)f->memory_bytes,
        "snapshot_bytes", (json_int_t)f->snapshot_bytes,
        "hours", f->seconds / 3600,
        "gpu_hours", rank_hours(p, p->asked),
        "limit", step_part_name(f->limit),
        "stages", stages,
        "scaling", scaling);
    /* clang-format on */
}

static void print_stages(const struct run_estimate *p, const char *unit)
{
    printf("\nstage  seq-len      steps    batch  micro-batch  accumulation    memory    logits  tokens/step  epochs   "
           "  hours "
           "%10s\n",
           unit);
    for (int i = 0; i < p->job.stage_count; i++) {
        const struct stage *s = &p->job.stages[i];
        const struct stage_forecast *f = &p->asked->forecast.stages[i];
        char epochs[16] = "?";
        if (p->has_data)
            snprintf(epochs, sizeof epochs, f->epochs < 999 ? "%.3g" : "%.0f", f->epochs);
        printf("%5d%9" PRId64 "%11s%9s%13" PRId64 "%14" PRId64 "%10s%10s%13s %7s%10.2f%11.1f\n", i + 1,
               s->rules.seq_len, format_count(s->schedule.steps).text, format_count(s->batch).text,
               f->micro_batch.sequences, f->accumulation, format_bytes(f->memory_bytes).text,
               format_bytes(f->logits_bytes).text, format_count(llround(f->tokens_per_step)).text, epochs,
               hours_of(p, i), hours_of(p, i) * p->asked->nodes * p->node_size);
    }
    for (int i = 0; i < p->job.stage_count; i++)
        if (p->asked->forecast.stages[i].micro_batch.recomputes)
            printf("Stage %d recomputes its activations (activation checkpointing).\n", i + 1);
    for (int i = 0; i < p->job.stage_count; i++)
        if (stage_layers(&p->job.stages[i], &p->model.config) < p->model.config.layers)
            printf("Stage %d trains %" PRId64 " of the model's %" PRId64 " layers.\n", i + 1, p->job.stages[i].layers,
                   p->model.config.layers);
    for (const struct stage *s = p->job.stages; s < p->job.stages + p->job.stage_count; s++)
        if (s->ramp.steps)
            printf("The batch of stage %d grows from %s over the first %s steps.\n", (int)(s - p->job.stages) + 1,
                   format_count(s->ramp.first_batch).text, format_count(s->ramp.steps).text);
    if (!p->has_data)
        puts("Every sequence is assumed to be full. Give --data to count the real tokens and the epochs.");
}

static void print_mixtures(const struct run_estimate *p)
{
    for (int i = 0; i < p->job.stage_count; i++) {
        const struct mixture *m = p->job.stages[i].mixture;
        if (!mixture_has_several(m))
            continue;
        struct mixture_table table = mixture_table_make(m, 0, job_end_position(&p->job, &p->state, i), NULL);
        char *text = mixture_table_text(&table);
        printf("\nThe mixture of stage %d, with its tokens in that stage and its epochs since the start:\n%s", i + 1,
               text);
        free(text);
    }
}

static void print_steps(const struct run_estimate *p)
{
    puts("\nstage   step ms   compute  few tokens  bandwidth   latency  sampling  limited by");
    for (int i = 0; i < p->job.stage_count; i++) {
        const struct step_time *t = &p->asked->forecast.stages[i].step;
        printf("%5d%10.1f%10.1f%12.1f%11.1f%10.1f%10.1f  %s\n", i + 1, 1e3 * step_time_total_s(t),
               1e3 * t->parts_s[STEP_COMPUTE], 1e3 * t->parts_s[STEP_FEW_TOKENS], 1e3 * t->parts_s[STEP_BANDWIDTH],
               1e3 * t->parts_s[STEP_LATENCY], 1e3 * t->parts_s[STEP_SAMPLING], step_part_name(step_time_limit(t)));
    }
}

static void print_scaling(const struct run_estimate *p, const char *unit)
{
    printf("\nnodes     hours %10s  efficiency  exposed communication  limited by\n", unit);
    for (const struct row *r = p->rows; r < p->rows + p->row_count; r++)
        printf("%5d%10.2f%11.1f%11.0f%%%22.0f%%  %s\n", r->nodes, r->forecast.seconds / 3600, rank_hours(p, r),
               100 * efficiency(p, r), 100 * r->forecast.exposed_s / r->forecast.seconds,
               step_part_name(r->forecast.limit));
}

static void print_estimate(const struct run_estimate *p)
{
    const struct machine *m = &p->machine;
    const char *unit = m->is_gpu ? "GPU-hours" : "rank-hours";
    printf("model       %s parameters, and %s in each checkpoint\n", format_count(params_total(p->params)).text,
           format_bytes(checkpoint_bytes(p->params, &p->model)).text);
    printf("ranks       %d node%s x %d x %s, in %s\n", p->asked->nodes, p->asked->nodes == 1 ? "" : "s", p->node_size,
           m->device.description, precision_name(m->device.precision));
    printf("rates       %s\n            %.4g TFLOP/s, %.0f GB/s of memory; links of %.3g GB/s in a node, and %.3g GB/s "
           "between nodes\n",
           m->source, m->gemm_flops / 1e12, m->memory_bandwidth / 1e9, m->within_node_bandwidth / 1e9,
           m->between_nodes_bandwidth / 1e9);
    struct world asked = world_hypothetical(p->asked->nodes, p->node_size);
    struct shards shards = shards_make(p->params->length, p->job.bucket_length, &asked);
    if (asked.size > 1)
        printf("gradients   sent as %s, in buckets of %.4g MiB\n", precision_name(p->job.gradient_precision),
               (double)(shards.bucket_length * (int64_t)sizeof(float)) / (1 << 20));
    double tokens = 0;
    for (int i = 0; i < p->job.stage_count; i++)
        tokens += p->asked->forecast.stages[i].tokens;
    printf("tokens      %s in all\n", format_count(llround(tokens)).text);
    printf("estimate    %s of steps, %.1f %s; evaluations, restarts and the queue come on top\n",
           format_duration(p->asked->forecast.seconds).text, rank_hours(p, p->asked), unit);
    print_stages(p, unit);
    print_mixtures(p);
    print_steps(p);
    print_scaling(p, unit);
}

static bool estimate(struct run_estimate *p, const struct options *o, bool names_gpu, struct error *err)
{
    if (!choose_machine(&p->machine, o, names_gpu, err))
        return false;
    for (int i = 0; i < p->job.stage_count; i++) {
        struct model_config model = job_model(&p->job, &p->model, &p->state, i);
        model_describe(&p->graphs[i], &model, p->job.stages[0].rules.pairs);
        p->params = &p->graphs[i].params;
    }
    p->has_data = option_is_set(o, OPT_DATA);
    const struct option_value *nodes = option(o, OPT_NODES), *node_size = option(o, OPT_GPUS_PER_NODE);
    p->node_size = node_size->is_auto ? p->machine.node_size : (int)node_size->count;
    if (!make_rows(p, nodes->is_auto ? p->machine.nodes : (int)nodes->count, err))
        return false;
    mixture_warn_of_repeats(&p->job, &p->state);
    if (option_is_on(o, OPT_JSON))
        result_print(estimate_json(p), o);
    else
        print_estimate(p);
    return true;
}

static enum status run(struct arguments *a, const struct world *world, struct error *err)
{
    const struct options *o = &a->options;
    bool names_gpu = option_is_set(o, OPT_GPU);
    struct run_estimate *p = memory_alloc(1, sizeof *p);
    p->job.world = world;
    struct corpora corpora = {0};
    bool ok = resolve_dry_run(a, 1000, &p->job, &p->model, &p->state, err) &&
              stages_make(&p->job, &corpora, o, &p->model, &p->state, err) && estimate(p, o, names_gpu, err);
    for (int i = 0; i < MAX_STAGES; i++)
        graph_free(&p->graphs[i]);
    corpora_close(&corpora);
    run_config_free(&p->job.config);
    model_info_free(&p->model);
    train_state_free(&p->state);
    free(p);
    return ok ? STATUS_FINISHED : err->status;
}

const struct command plan_command = {
    .name = "plan",
    .id = PLAN,
    .usage = "[RECIPE] [options] --nodes N --gpus-per-node G --gpu h100 [--json]",
    .summary = "Estimate a run's memory, time and scaling without running it. It accepts every option of pretrain "
               "except --fork",
    .example = "bertmill plan bert-large --data wiki.h5 --nodes 8 --gpus-per-node 4 --gpu h100",
    .max_operands = 1,
    .run = run,
};
