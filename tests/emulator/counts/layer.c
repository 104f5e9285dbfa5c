/* Counts what a layer of BERT-large, and a whole step, ask of a GPU in bf16, and compares that with the minimum. */
#include "cuda_backend.h"
#include "emulator/counts/counter.h"
#include "emulator/counts/rig.h"
#include "support/support.h"

#include <stdio.h>
#include <stdlib.h>

enum { LENGTH = 128, BATCH = 4, MAX_BYTES_A_TOKEN = 104000 };

/* The model has two layers, since the last layer does less work than the others. */
static void open_bert(struct rig *r, int64_t hidden, int64_t micro_batches, enum activation activation)
{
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
    rig_open(r, &model, (struct rig_batch){LENGTH, BATCH, micro_batches});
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

/*
 * Prints a layer's counts under that label, after those of each op if asked to, and returns its bytes per token. The
 * nodes from one attention to the next hold each of a layer's ops once. The earlier nodes run to fill their inputs.
 */
static double count_layer(struct rig *r, const char *label, bool prints_ops)
{
    const struct runner *runner = rig_feed(r);
    const struct graph *g = runner->graph;
    const struct node *first = next_attention(g, g->nodes), *end = next_attention(g, first + 1);
    for (const struct node *n = g->nodes; n < first; n++)
        rig_visit(runner, n, FORWARD);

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
        rig_visit(runner, n, direction);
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

/* The counter cannot see TMA's and wgmma's use of shared memory, so the GPU is one without Hopper's own kernels. */
static void open_bert_large(struct rig *r, enum activation activation)
{
    setenv("BERTMILL_EMULATOR_SM", "80", 1);
    open_bert(r, 1024, 1, activation);
}

START_TEST(a_layer_moves_at_most_104_kB_a_token_outside_gemms)
{
    static struct rig r;
    open_bert_large(&r, ACTIVATION_GELU);
    ck_assert_double_le(count_layer(&r, "a layer", true), MAX_BYTES_A_TOKEN);
}
END_TEST

/* Of the five matrices that GELU's kernels read or write, one is still read for the bias's gradient. */
START_TEST(a_fused_gelu_takes_four_matrices_out_of_that)
{
    static struct rig r;
    open_bert_large(&r, ACTIVATION_GELU_TANH);
    rig_fuse_epilogues(&r);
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
    open_bert(&r, 128, _i, ACTIVATION_GELU);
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
    tcase_add_test(test_case(suite, "layer"), a_layer_moves_at_most_104_kB_a_token_outside_gemms);
    tcase_add_test(test_case(suite, "fused"), a_fused_gelu_takes_four_matrices_out_of_that);
    tcase_add_loop_test(test_case(suite, "step"), a_step_waits_once_and_allocates_nothing, 1, 3);
    tcase_add_test(test_case(suite, "rotary"), rotary_moves_only_the_queries_and_keys);
    add_counter_tests(suite);
    return suite;
}
