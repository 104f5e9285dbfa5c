/* Checks every op, forward and backward: a GPU against the CPU, and the CPU against a float64 reference. */
#include "doctor/checks.h"

#include "base/log.h"
#include "dist/resources.h"
#include "dist/watchdog.h"
#include "opcheck/verdict.h"

#include <stdlib.h>

/* Sequence lengths around the edges of a tile of 64 rows. */
#define RAGGED .lengths = {1, 65, 63}

/* BERT-large's shapes, and one with a ragged width for each op. Cases of the same kind must be adjacent. */
static const struct op_case cases[] = {
    {&embed_kind, "1,024 wide", RAGGED, .cols = 1024, .entries = {1100, 512, 2}},
    {&embed_kind, "136 wide", .lengths = {512, 512, 77}, .cols = 136, .entries = {3001, 7}},
    {&linear_kind, "1,024 to 3,072", RAGGED, .cols = 1024, .outputs = 3072, .bias = true},
    {&linear_kind, "1,024 to 1,024", .lengths = {33}, .cols = 1024, .outputs = 1024},
    {&linear_kind, "1,024 to 4,096", .lengths = {17}, .cols = 1024, .outputs = 4096},
    {&linear_kind, "4,096 to 1,024", .lengths = {17}, .cols = 4096, .outputs = 1024},
    {&linear_kind, "1,024 to 30,528", .lengths = {3}, .cols = 1024, .outputs = 30528},
    {&linear_kind, "1,024 to 8", .lengths = {5}, .cols = 1024, .outputs = 8},
    {&linear_kind, "40 to 136", .lengths = {1021}, .cols = 40, .outputs = 136, .bias = true},
    {&feed_forward_kind, "GELU within the GEMMs", RAGGED, .cols = 128, .outputs = 512, .fuses = {true, true}},
    {&feed_forward_kind, "separate GELU", .lengths = {33}, .cols = 40, .outputs = 136},
    {&activation_kind, "GELU, 4,096 wide", RAGGED, .cols = 4096, .bias = true},
    {&activation_kind, "tanh GELU", RAGGED, .cols = 136, .function = ACTIVATION_GELU_TANH, .bias = true},
    {&activation_kind, "tanh", .lengths = {9}, .cols = 1024, .function = ACTIVATION_TANH, .bias = true},
    {&activation_kind, "ReLU", .lengths = {9}, .cols = 768, .function = ACTIVATION_RELU},
    {&activation_kind, "gated GELU", RAGGED, .cols = 2624, .gated = true},
    {&dropout_kind, "1,024 wide", RAGGED, .cols = 1024, .dropout = 0.1},
    {&dropout_kind, "136 wide", RAGGED, .cols = 136, .dropout = 0.1},
    {&norm_kind, "plain, 1,024 wide", RAGGED, .cols = 1024, .bias = true},
    {&norm_kind, "with a residual, 1,024 wide", RAGGED, .cols = 1024, .residual = true, .input_bias = true,
     .bias = true, .dropout = 0.1},
    {&norm_kind, "136 wide", .lengths = {4099}, .cols = 136, .residual = true, .bias = true, .sum_is_used = true},
    {&rotary_kind, "16 heads of 64", RAGGED, .heads = 16, .head_size = 64},
    {&rotary_kind, "8,192 positions", .lengths = {8192}, .heads = 1, .head_size = 8},
    {&attention_kind, "16 heads of 64", RAGGED, .heads = 16, .head_size = 64, .dropout = 0.1, .bias = true},
    {&attention_kind, "no dropout", .lengths = {128, 47}, .heads = 1, .head_size = 64, .bias = true},
    {&attention_kind, "161 tokens, no dropout", .lengths = {161}, .heads = 1, .head_size = 64},
    {&attention_kind, "511 and 129 tokens", .lengths = {511, 129}, .heads = 1, .head_size = 64, .dropout = 0.1,
     .bias = true},
    {&attention_kind, "heads of 32", .lengths = {2, 129}, .heads = 2, .head_size = 32},
    {&attention_kind, "heads of 128", .lengths = {65, 17}, .heads = 2, .head_size = 128, .dropout = 0.1},
    {&attention_kind, "heads of 26", RAGGED, .heads = 4, .head_size = 26, .dropout = 0.1},
    {&attention_kind, "a window", .lengths = {333}, .heads = 1, .head_size = 64, .window = 128},
    {&attention_kind, "a window and global tokens", .lengths = {333, 65}, .globals = {9, 1}, .heads = 1,
     .head_size = 64, .window = 128, .dropout = 0.1},
    {&relative_attention_kind, "two heads of 64", RAGGED, .heads = 2, .head_size = 64, .stride = 1, .dropout = 0.1},
    {&relative_attention_kind, "pooled queries", .lengths = {261, 9}, .heads = 1, .head_size = 32, .stride = 2,
     .pools = true},
    {&relative_attention_kind, "heads of 24", .lengths = {70, 9}, .heads = 2, .head_size = 24, .stride = 1,
     .dropout = 0.1},
    {&resample_kind, "pooling", RAGGED, .cols = 1024, .stride = 2, .pools = true},
    {&resample_kind, "upsampling", RAGGED, .cols = 136, .stride = 4, .residual = true},
    {&mean_kind, "1,024 wide", RAGGED, .cols = 1024},
    {&gather_kind, "1,024 wide", .lengths = {63, 2}, .cols = 1024, .source_rows = 324},
    {&gather_kind, "136 wide", .lengths = {1}, .cols = 136, .source_rows = 129},
    {&cross_entropy_kind, "30,522 classes", .lengths = {21}, .cols = 30528, .classes = 30522},
    {&cross_entropy_kind, "two classes", RAGGED, .cols = 8, .classes = 2},
    {&sample_kind, "30,522 classes", .lengths = {21}, .cols = 30528, .classes = 30522},
    {&task_loss_kind, "spans", RAGGED, .cols = 8, .classes = 2, .loss_kind = LOSS_COLUMN_SOFTMAX},
    {&task_loss_kind, "three classes", .lengths = {33}, .cols = 8, .classes = 3, .loss_kind = LOSS_ROW_SOFTMAX},
    {&task_loss_kind, "35 labels", .lengths = {33}, .cols = 40, .classes = 35, .loss_kind = LOSS_BINARY_CROSS_ENTROPY},
    {&task_loss_kind, "a value", .lengths = {33}, .cols = 8, .classes = 1},
    {&ranking_kind, "300 candidates", .lengths = {33}, .cols = 64, .outputs = 304, .classes = 300},
};

/*
 * Estimates a case's host memory. Only a weight matrix is large: a trial holds five float64 copies, plus the device's.
 */
static int64_t host_bytes(const struct op_case *c)
{
    return 7 * c->cols * c->outputs * (int64_t)sizeof(double);
}

/* Running a GEMM that has no algorithm is fatal, so this asks the device first. */
static bool check_algorithms(const struct op_case *c, struct device *own, struct error *err)
{
    int64_t rows = 0, count = c->kind == &feed_forward_kind ? 2 : c->kind == &linear_kind;
    for (int i = 0; i < MAX_SEQUENCES; i++)
        rows += c->lengths[i];
    struct linear_shape shapes[] = {{rows, c->cols, c->outputs, .bias = c->bias},
                                    {rows, c->outputs, c->cols, .bias = false}};
    return count == 0 || own->backend->check_kernels(own, &(struct op_limits){0}, shapes, count, err);
}

static bool compare_with_cpu(struct verdict *v, const struct problem *p, const struct results *got, struct device *cpu,
                             struct error *err)
{
    struct results expected;
    bool ok = trial_run(p, cpu, 0, &expected, err);
    if (ok)
        verdict_against_cpu(v, p, got, &expected);
    results_free(&expected);
    return ok;
}

static void compare_with_float64(struct verdict *v, const struct problem *p, const struct results *got)
{
    p->c->kind->reference(p);
    verdict_on_outputs(v, p, got);
    struct derivatives derivatives = derivatives_make(p);
    verdict_on_gradients(v, p, got, &derivatives);
    derivatives_free(&derivatives);
}

/* A size that the device refuses, such as large heads on a T4, is no failure, since training refuses it too. */
static bool try_case(const struct op_case *c, struct device *own, struct device *cpu, struct verdict *v,
                     struct error *err)
{
    char *name = string_format("%s (%s) in %s", c->kind->name, c->name, precision_name(own->precision));
    error_set_current_check(name);
    watchdog_enter("checking the ops", 0);
    struct problem p = problem_make(c, own->precision);
    struct results got;
    bool ok = trial_run(&p, own, 0, &got, err);
    if (ok && own->backend == cpu->backend)
        compare_with_float64(v, &p, &got);
    else if (ok)
        ok = compare_with_cpu(v, &p, &got, cpu, err);
    results_free(&got);
    problem_free(&p);
    error_set_current_check(NULL);
    free(name);
    return ok || err->status == STATUS_BAD_INPUT;
}

static bool try_kind(const struct op_kind *kind, struct device *own, struct device *cpu, int64_t room_bytes,
                     double *worst, struct error *err)
{
    struct verdict v = {0};
    for (const struct op_case *c = cases; c < cases + COUNT_OF(cases); c++)
        if (c->kind == kind && host_bytes(c) <= room_bytes &&
            !(check_algorithms(c, own, err) && try_case(c, own, cpu, &v, err)))
            return false;
    if (!verdict_passes(&v))
        return error_fail(err, "%s", v.text);
    *worst = v.worst > *worst ? v.worst : *worst;
    return true;
}

void check_kernels(const struct examination *e, struct device *own, struct device *cpu)
{
    const char *precision = precision_name(own->precision);
    int kinds = 0, passed = 0;
    double worst = 0;
    int64_t room_bytes = world_min(e->world, resources_memory_bytes(e->world));
    for (const struct op_case *c = cases; c < cases + COUNT_OF(cases); c++) {
        if (host_bytes(c) > room_bytes)
            findings_add(e->findings, "ops", GRADE_SKIPPED, "%s (%s) in %s needs %s of host memory, and a rank has %s",
                         c->kind->name, c->name, precision, format_bytes(host_bytes(c)).text,
                         format_bytes(room_bytes).text);
        if (c > cases && c->kind == c[-1].kind)
            continue;
        struct error err;
        kinds++;
        if (world_agree(e->world, try_kind(c->kind, own, cpu, room_bytes, &worst, &err), &err))
            passed++;
        else
            findings_add(e->findings, "ops", GRADE_FAILED,
                         "in %s: %s. Do not train in %s here. If every node fails alike, the fault is bertmill's or a "
                         "library's: report it with this output",
                         precision, err.message, precision);
    }
    if (passed > 0)
        findings_add(e->findings, "ops", GRADE_OK,
                     "in %s, %d of %d match %s, forward and backward, within %.0f%% of the tolerance", precision,
                     passed, kinds, is_on_gpus(e) ? "the CPU" : "float64", 100 * worst);
}
