/* Counts what a layer of BERT-large, and a whole step, ask of a GPU in bf16, and compares that with the minimum. */
#include "cuda_backend.h"
#include "data/synthetic.h"
#include "emulator/counts/counter.h"
#include "support/support.h"
#include "train/autotune.h"
#include "train/step.h"

#include <stdio.h>

enum { LENGTH = 128, BATCH = 4, MAX_BYTES_A_TOKEN = 120000 };

struct rig {
    struct world world;
    struct corpus corpus;
    struct job job;
    struct model_info model;
    struct train_state state;
    struct trainer trainer;
};

/* The model has two layers, since the last layer does less work than the others. */
static void rig_open(struct rig *r, int64_t hidden, int64_t micro_batches, enum activation activation)
{
    struct error err;
    struct model_config model = {
        .layers = 2,
        .hidden = hidden,
        .heads = hidden / 64,
        .ffn = 4 * hidden,
        .vocabulary = 1000,
        .positions = LENGTH,
        .token_types = 2,
        .activation = activation,
        .norm_epsilon = 1e-12,
        .init_deviation = 0.02,
        .hidden_dropout = 0.1,
        .attention_dropout = 0.1,
    };
    *r = (struct rig){.world = world_alone(), .model.config = model};
    r->job = (struct job){
        .world = &r->world,
        .device = cuda_backend()->open(&(struct device_request){&r->world, PRECISION_BF16, 1}, &err),
        .stage_count = 1,
        .stages[0] = {.corpus = &r->corpus, .batch = BATCH, .accumulate = micro_batches, .last_step = 2},
        .optimizer = {OPTIMIZER_LAMB, .beta1 = 0.9, .beta2 = 0.999, .epsilon = 1e-6, .clip = 1},
        .bucket_length = 1 << 16,
    };
    struct stage *s = r->job.stages;
    s->schedule = (struct lr_schedule){.decay = DECAY_CONSTANT, .peak = 1e-4, .steps = 2};
    s->rules = (struct sample_rules){LENGTH, PAIRS_NEXT, .mask_rate = 0.15, .vocabulary = 1000,
                                     .shuffle = DEFAULT_SHUFFLE_SIZES};
    synthetic_open(&r->corpus, &s->rules);
    assert_ok(r->job.device && trainer_open(&r->trainer, &r->job, &r->model, &r->state, &err) &&
                  trainer_open_stage(&r->trainer, 0, &err),
              &err);
}

static struct counts since(struct counts before)
{
    struct counts now = counter_read();
    return (struct counts){now.launches - before.launches,
                           now.gemms - before.gemms,
                           now.bytes - before.bytes,
                           now.shared_transactions - before.shared_transactions,
                           now.conflicts - before.conflicts,
                           now.host_waits - before.host_waits,
                           now.allocations - before.allocations};
}

static int64_t row_bytes(const struct graph *g, struct value v)
{
    return v.id ? graph_value(g, v).cols * (graph_value(g, v).statistic ? 4 : 2) : 0;
}

/* Returns the bytes per token that the op must move: each value once. GEMMs count as 0, being up to cuBLASLt. */
static int64_t min_bytes(const struct graph *g, const struct node *n, enum direction direction)
{
    int64_t bytes = 0;
    for (int k = 0; k < MAX_INPUTS; k++)
        bytes += row_bytes(g, n->inputs[k]) * (direction == FORWARD ? 1 : 1 + n->op->keeps_input[k]);
    for (int k = 0; k < MAX_OUTPUTS && n->outputs[k].id; k++)
        bytes += row_bytes(g, n->outputs[k]) *
                 (direction == FORWARD ? 1 : n->op->keeps_output[k] + (graph_value(g, n->outputs[k]).last_user >= 0));
    return n->op->work == WORK_GEMM ? 0 : bytes;
}

static const struct node *next_attention(const struct node *n)
{
    while (n->op->work != WORK_ATTENTION)
        n++;
    return n;
}

/*
 * Prints a layer's counts under that label, after those of each op if asked to, and returns its bytes per token. The
 * nodes from one attention to the next hold each of a layer's ops once. The earlier nodes run to fill their inputs.
 */
static double count_layer(struct rig *r, const char *label, bool prints_ops)
{
    struct runner *runner = &r->trainer.executor.runner;
    const struct graph *g = runner->graph;
    const struct node *first = next_attention(g->nodes), *end = next_attention(first + 1);
    runner->feed = loader_next(r->trainer.loader)->feeds;
    r->job.device->backend->use_scratch(r->job.device, runner->arena, runner->plan.scratch_bytes);
    const struct visit *forward = runner->plan.graph_schedule.visits;
    for (int64_t i = 0; i < first - g->nodes; i++)
        runner_visit(runner, &forward[i]);

    double tokens = (double)runner->feed->rows[ROWS_TOKENS].count;
    struct counts start = counter_read();
    int64_t least = 0;
    if (prints_ops)
        printf("%-20s %8s %8s %11s %8s %13s %9s\n", "", "kernels", "GEMMs", "bytes/token", "least", "transactions",
               "conflicts");
    for (int64_t i = 0; i < 2 * (end - first); i++) {
        enum direction direction = i < end - first ? FORWARD : BACKWARD;
        const struct node *n = direction == FORWARD ? first + i : end - 1 - (i - (end - first));
        struct counts before = counter_read();
        struct visit visit = forward[n - g->nodes];
        visit.direction = direction;
        runner_visit(runner, &visit);
        struct counts c = since(before);
        least += min_bytes(g, n, direction);
        if (prints_ops)
            printf("%-11s %-8s %8ld %8ld %11.0f %8ld %13ld %9ld\n", n->op->name,
                   direction == FORWARD ? "forward" : "backward", (long)c.launches, (long)c.gemms,
                   (double)c.bytes / tokens, (long)min_bytes(g, n, direction), (long)c.shared_transactions,
                   (long)c.conflicts);
        /* Each 128 bytes of Q, K and V take one transaction on their way in, and another for ldmatrix. */
        if (n->op->work == WORK_ATTENTION)
            ck_assert_double_ge((double)c.shared_transactions,
                                2 * tokens * (double)graph_value(g, n->inputs[0]).cols * 2 / 128);
        ck_assert_double_ge((double)c.bytes / tokens, (double)min_bytes(g, n, direction));
    }
    struct counts all = since(start);
    printf("%-20s %8ld %8ld %11.0f %8ld %13ld %9ld\n", label, (long)all.launches, (long)all.gemms,
           (double)all.bytes / tokens, (long)least, (long)all.shared_transactions, (long)all.conflicts);
    ck_assert_int_eq(all.conflicts, 0);
    return (double)all.bytes / tokens;
}

START_TEST(a_layer_moves_at_most_120_kB_a_token_outside_gemms)
{
    static struct rig r;
    rig_open(&r, 1024, 1, ACTIVATION_GELU);
    ck_assert_double_le(count_layer(&r, "a layer", true), MAX_BYTES_A_TOKEN);
}
END_TEST

/* Makes the choices that autotuning would make if every fused epilogue were the faster. */
static void fuse_epilogues(struct rig *r)
{
    struct device *d = r->job.device;
    struct capacity capacity = r->trainer.executor.runner.plan.capacity;
    struct gemm_list gemms = {0};
    gemm_list_add_stage(&gemms, &r->trainer.graph, d, capacity);
    for (int64_t i = 0; i < gemms.count; i++)
        tuning_add(&r->state.tuning, (struct gemm_choice){gemms.items[i].shape, {gemms.items[i].shape.epilogue, 1}});
    autotune_use(&r->state.tuning, d, &r->trainer.graph, capacity);
    gemm_list_free(&gemms);
}

/* Of the five matrices that GELU's kernels read or write, one is still read for the bias's gradient. */
START_TEST(a_fused_gelu_takes_four_matrices_out_of_that)
{
    static struct rig r;
    rig_open(&r, 1024, 1, ACTIVATION_GELU_TANH);
    fuse_epilogues(&r);
    ck_assert_double_le(count_layer(&r, "a layer, fused", false), MAX_BYTES_A_TOKEN - 4 * 4096 * 2);
}
END_TEST

/* Returns the bytes that a kernel moves for each token of ModernBERT-large's queries, keys and values. */
static double rotary_bytes(struct device *d, void (*kernel)(struct device *d, const struct rotary_args *a))
{
    void *qkv = device_alloc_zeros(d, LENGTH * 3L * 1024 * 2);
    int32_t *positions = device_alloc_zeros(d, LENGTH * (int64_t)sizeof *positions);
    struct counts before = counter_read();
    kernel(d, &(struct rotary_args){{LENGTH, .positions = positions}, 16, 64, 10000, qkv, qkv});
    double bytes = (double)since(before).bytes / LENGTH;
    d->backend->free(d, qkv);
    d->backend->free(d, positions);
    return bytes;
}

START_TEST(rotary_moves_only_the_queries_and_keys)
{
    struct error err;
    struct world world = world_alone();
    struct device *d = cuda_backend()->open(&(struct device_request){&world, PRECISION_BF16, 1}, &err);
    assert_ok(d, &err);
    double bytes = rotary_bytes(d, d->backend->rotary_forward) + rotary_bytes(d, d->backend->rotary_backward);
    printf("rotary in a layer of ModernBERT-large, forward and backward: %.0f bytes a token\n", bytes);
    /* Each direction reads and writes 2 x 1,024 numbers of 2 bytes. The positions add a little. */
    const double least = 2 * 2 * 2 * 1024 * 2;
    ck_assert(bytes >= least && bytes < 1.01 * least);
    d->backend->close(d);
}
END_TEST

START_TEST(a_step_waits_once_and_allocates_nothing)
{
    static struct rig r;
    rig_open(&r, 128, _i, ACTIVATION_GELU);
    for (int step = 1; step <= 2; step++) {
        struct counts before = counter_read();
        step_train(&r.trainer, (struct requester){0});
        struct counts c = since(before);
        printf("a step of 2 layers x 128 in %d micro-batches: %ld kernels, %ld GEMMs, %ld host waits, %.1f MB, "
               "%ld conflicts in %ld transactions\n",
               _i, (long)c.launches, (long)c.gemms, (long)c.host_waits, (double)c.bytes / 1e6, (long)c.conflicts,
               (long)c.shared_transactions);
        ck_assert_int_eq(c.host_waits, 1);
        ck_assert_int_eq(c.allocations, 0);
    }
}
END_TEST

Suite *test_suite(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    Suite *suite = suite_create("counts");
    tcase_add_test(test_case(suite, "layer"), a_layer_moves_at_most_120_kB_a_token_outside_gemms);
    tcase_add_test(test_case(suite, "fused"), a_fused_gelu_takes_four_matrices_out_of_that);
    tcase_add_loop_test(test_case(suite, "step"), a_step_waits_once_and_allocates_nothing, 1, 3);
    tcase_add_test(test_case(suite, "rotary"), rotary_moves_only_the_queries_and_keys);
    add_counter_tests(suite);
    return suite;
}
