/* The sharded optimizer (ZeRO-1), and the collectives on either side of it. */
#include "cuda_backend.h"
#include "program/runs.h"

#include <stdlib.h>

/* Ranks 0 and 1 share a node, and so do 2 and 3, and so on. Each rank sees a single emulated GPU. */
#define IN_NODES_OF_2 \
    " env RANKS_PER_NODE=2" PRELOADED "sh -c 'BERTMILL_EMULATOR_GPUS=$" RANK_VARIABLE " exec \"$@\"' - "

/* Five ranks make nodes of different sizes, for which there is only one hop. */
static const struct {
    const char *launch, *arguments;
} patterns[] = {
    {"ranks 3", ""},
    {"ranks 3", "bf16"},
    {"ranks 2", "bf16 large"},
    {"ranks 6" IN_NODES_OF_2, ""},
    {"ranks 6" IN_NODES_OF_2, "bf16"},
    {"ranks 5" IN_NODES_OF_2, "bf16"},
};

START_TEST(the_collectives_are_exact_on_cpus)
{
    assert_status(0, "%s \"$build/tests/emulator/ranks\" cpu %s", patterns[_i].launch, patterns[_i].arguments);
}
END_TEST

START_TEST(the_collectives_are_exact_on_gpus)
{
    assert_status(0, "%s \"$build/tests/emulator/ranks\" %s", patterns[_i].launch, patterns[_i].arguments);
}
END_TEST

/* The model then has about forty buckets, whose slices cut through its tensors. */
#define SMALL_BUCKETS " --bucket-mb 0.01"
#define LAMB " --optimizer lamb --lr 5e-2,1e-2 --steps 40,8"

static const struct {
    const char *launch, *options;
    double tolerance;
} cpu_layouts[] = {
    {"ranks 3", SMALL_BUCKETS, FP32_TOLERANCE},
    {"ranks 3", "--bucket-mb 0", FP32_TOLERANCE},
    {"ranks 4" IN_NODES_OF_2, SMALL_BUCKETS " --micro-batch 2", FP32_TOLERANCE},
    {"ranks 4" IN_NODES_OF_2, SMALL_BUCKETS " --grad-comm bf16", BF16_TOLERANCE},
};

START_TEST(lamb_with_clipping_agrees_with_one_rank_however_it_is_sharded)
{
    make_inputs();
    assert_status(0, PRETRAIN LAMB " --clip 0.5 --out one");
    ck_assert_double_gt(metric("one", "train", "grad_norm").values[0], 0.5);
    assert_status(0, "%s " PRETRAIN LAMB " --clip 0.5 %s --out many", cpu_layouts[_i].launch, cpu_layouts[_i].options);
    assert_agree("many", "one", cpu_layouts[_i].tolerance);
}
END_TEST

#define MUON " --optimizer muon --lr 8e-3,2e-3 --steps 40,8"
#define STABLE_ADAMW " --optimizer stable-adamw --beta2 0.98 --steps 40,8"

/* A layer has six matrices, and the two heads have one each. So with one layer, one of nine ranks owns none. */
static const struct {
    const char *optimizer, *launch, *options;
    double tolerance;
} optimizer_layouts[] = {
    {MUON, "", "--micro-batch 3", FP32_TOLERANCE},
    {MUON, "ranks 2", "", FP32_TOLERANCE},
    {MUON, "ranks 3", SMALL_BUCKETS " --micro-batch 2", FP32_TOLERANCE},
    {MUON " --model one-layer.json", "ranks 9", "--bucket-mb 0.1", FP32_TOLERANCE},
    {MUON, "ranks 4" IN_NODES_OF_2, SMALL_BUCKETS " --grad-comm bf16", BF16_TOLERANCE},
    {STABLE_ADAMW, "ranks 2", "", FP32_TOLERANCE},
    {STABLE_ADAMW, "ranks 3", SMALL_BUCKETS " --micro-batch 2", FP32_TOLERANCE},
};

START_TEST(muon_and_stable_adamw_agree_with_one_rank_and_one_micro_batch)
{
    const char *optimizer = optimizer_layouts[_i].optimizer;
    make_inputs();
    assert_status(0, "sed 's/layers\": 2/layers\": 1/' model.json >one-layer.json");
    assert_status(0, PRETRAIN "%s --out one", optimizer);
    assert_status(0, "%s " PRETRAIN "%s %s --out many", optimizer_layouts[_i].launch, optimizer,
                  optimizer_layouts[_i].options);
    assert_agree("many", "one", optimizer_layouts[_i].tolerance);
}
END_TEST

START_TEST(muon_and_stable_adamw_resume_exactly_and_on_other_ranks)
{
    const char *optimizer = _i ? STABLE_ADAMW : MUON " --muon-momentum 0.9 --adam-lr-scale 0.5";
    make_inputs();
    assert_status(0, "ranks 2 " PRETRAIN "%s --out whole", optimizer);
    assert_status(75, "ranks 2 " PRETRAIN "%s --stop-at 5 --out broken", optimizer);
    assert_status(0, "cp -r broken moved; ranks 2 bertmill pretrain --out broken");
    assert_identical("broken", "whole");
    assert_status(0, "ranks 3 bertmill pretrain" SMALL_BUCKETS " --out moved");
    assert_agree("moved", "whole", FP32_TOLERANCE);
}
END_TEST

START_TEST(another_optimizer_on_the_command_line_drops_a_recipes_options_for_muon)
{
    make_inputs();
    assert_status(0, "printf 'muon-momentum = 0.8\\nadam-lr-scale = 2\\n' >>small.ini");
    assert_status(75, PRETRAIN STABLE_ADAMW " --stop-at 1 --out dropped");
    assert_status(75, PRETRAIN MUON " --stop-at 1 --out kept");
    assert_status(0, "grep -x 'muon-momentum *= 0.95' dropped/recipe.ini && "
                     "grep -x 'muon-momentum *= 0.8' kept/recipe.ini && grep -x 'adam-lr-scale *= 2' kept/recipe.ini");
    assert_refused("add --optimizer muon", PRETRAIN STABLE_ADAMW " --muon-momentum 0.8 --out new");
}
END_TEST

START_TEST(an_optimizer_has_its_own_defaults_and_options)
{
    make_inputs();
    assert_status(75, PRETRAIN STABLE_ADAMW " --stop-at 1 --out stable");
    assert_status(75, PRETRAIN STABLE_ADAMW " --clip 1 --stop-at 1 --out clipped");
    assert_status(75, PRETRAIN MUON " --stop-at 1 --out muon");
    assert_status(0, "grep -x 'clip *= 0' stable/recipe.ini && grep -x 'clip *= 1' clipped/recipe.ini && "
                     "grep -x 'clip *= 1' muon/recipe.ini");
    assert_status(0, "bertmill export muon --out m && grep 'optimizer *= muon' m/README.md && "
                     "bertmill export stable --out s && ! grep muon s/README.md");
    assert_refused("add --optimizer muon", PRETRAIN " --muon-momentum 0.9 --out new");
    assert_refused("add --optimizer muon",
                   "bertmill pretrain --adam-lr-scale 2 --allow-change adam-lr-scale --out stable");
    assert_refused("cannot continue from Muon",
                   "bertmill pretrain --optimizer adamw --allow-change optimizer --out muon");
    assert_status(75, "bertmill pretrain --optimizer muon --allow-change optimizer --stop-at 2 --out stable");
    assert_status(0, "grep -x 'clip *= 0' stable/recipe.ini");
    assert_status(75, "bertmill pretrain --clip 1 --allow-change optimizer,clip --stop-at 3 --out stable");
    assert_status(0, "grep -x 'clip *= 1' stable/recipe.ini");
}
END_TEST

START_TEST(a_resume_on_other_nodes_says_that_the_rounding_changes)
{
    make_inputs();
    assert_status(75, "ranks 4 " PRETRAIN " --stop-at 1 --out run");
    assert_fails(75, ", 2 on each node: results will differ by rounding",
                 "ranks 4" IN_NODES_OF_2 PRETRAIN " --stop-at 2 --out run");
}
END_TEST

START_TEST(gradients_sent_as_bf16_round_differently_and_resume_exactly)
{
    make_inputs();
    assert_status(0, "ranks 3 " PRETRAIN SMALL_BUCKETS " --out fp32");
    assert_status(0, "ranks 3 " PRETRAIN SMALL_BUCKETS " --grad-comm bf16 --out whole");
    ck_assert_double_ne(metric("whole", "train", "grad_norm").values[0],
                        metric("fp32", "train", "grad_norm").values[0]);
    assert_status(75, "ranks 3 " PRETRAIN SMALL_BUCKETS " --grad-comm bf16 --stop-at 7 --out broken");
    assert_status(0, "ranks 3 bertmill pretrain --out broken");
    assert_identical("broken", "whole");
}
END_TEST

#define SKIPPING " bertmill pretrain --skip-steps 6-8"

/*
 * Both kinds of save collect the shards. A skipped batch changes no tensor, so the next save must hold the same ones.
 */
START_TEST(a_checkpoint_passes_unchanged_through_other_ranks_and_buckets)
{
    make_inputs();
    assert_status(75, PRETRAIN " --stop-at 5 --out one");
    assert_status(0, "cp -r one many");
    assert_status(75, "ranks 3" SKIPPING SMALL_BUCKETS " --checkpoint-every 1 --stop-at 7 --out many");
    assert_status(75, "ranks 4" SKIPPING " --bucket-mb 0.1 --stop-at 8 --out many");
    assert_status(0, "set -e; for run in one many; do" SKIPPING " --micro-batch 2 --out $run; "
                     "bertmill export $run --out $run.hf; done; same_model one.hf many.hf");
}
END_TEST

#define EMULATED " bertmill-emulated pretrain small.ini --seq-len 32 --batch 5 --warmup 1 --eval-samples 2 "

/* The op tests cannot see a missing wait between the two streams, since they have only one rank. */
START_TEST(gpus_get_the_same_bits_under_every_stream_mask)
{
    const char *options = _i == 0   ? "--optimizer adamw"
                          : _i == 1 ? "--optimizer lamb --grad-comm bf16"
                                    : "--optimizer muon";
    make_inputs();
    for (int mask = 0; mask < 4; mask++) {
        assert_status(0,
                      "rm -rf run; ranks 3 env BERTMILL_EMULATOR_EAGER=%d" EMULATED SMALL_BUCKETS
                      " --steps 4 --lr 1e-3 --micro-batch 1 --eval-every 2 %s --out %s",
                      mask, options, mask ? "run" : "lazy");
        if (mask)
            assert_identical("run", "lazy");
    }
}
END_TEST

/* Only fp32 agrees closely enough to show a wrong trust ratio. Funnel's attention reads weights in both precisions. */
static const struct {
    const char *options;
    double tolerance;
} gpu_runs[] = {
    {"--optimizer lamb --lr 5e-2 --precision fp32", FP32_TOLERANCE},
    {"--lr 4e-3 --grad-comm bf16", BF16_TOLERANCE},
    {"--lr 4e-3 --model funnel.json --objective mlm", BF16_TOLERANCE},
    {"--optimizer muon --lr 8e-3 --precision fp32", FP32_TOLERANCE},
    {"--optimizer muon --lr 8e-3 --precision fp16 --model funnel.json --objective mlm", BF16_TOLERANCE},
    {"--optimizer stable-adamw --lr 4e-3 --precision fp32", FP32_TOLERANCE},
};

/* Rank 4 owns none of the seven matrices, and its shard holds nothing but embeddings, so it has no messages. */
START_TEST(gpus_without_a_part_in_muon_do_not_hold_up_the_others)
{
    const char *run =
        EMULATED " --model one-layer.json --objective mlm --optimizer muon --lr 8e-3 --precision fp32 --steps 3";
    make_inputs();
    assert_status(0, "sed 's/layers\": 2/layers\": 1/' model.json >one-layer.json");
    assert_status(0, "%s --out one", run);
    assert_status(0, "ranks 9" IN_NODES_OF_2 "%s --out many", run);
    double expected = metric("one", "train", "grad_norm").values[2];
    ck_assert_double_eq_tol(metric("many", "train", "grad_norm").values[2], expected, FP32_TOLERANCE * expected);
}
END_TEST

START_TEST(gpus_agree_with_one_gpu_and_resume_exactly)
{
    const char *options = gpu_runs[_i].options;
    const char *run = EMULATED SMALL_BUCKETS " --steps 40";
    make_inputs();
    scratch_file("funnel.json", "{\"model_type\": \"funnel\", \"block_sizes\": [1, 1], \"num_decoder_layers\": 1, "
                                "\"d_model\": 64, \"n_head\": 2, \"d_head\": 32, \"d_inner\": 128}");
    assert_status(0, "%s %s --out one", run, options);
    assert_status(0, "ranks 4" IN_NODES_OF_2 "%s %s --out whole", run, options);
    assert_training_agrees("whole", "one", gpu_runs[_i].tolerance);
    assert_status(75, "ranks 4" IN_NODES_OF_2 "%s %s --stop-at 9 --out broken", run, options);
    assert_status(0, "ranks 4" IN_NODES_OF_2 "%s %s --out broken", run, options);
    assert_identical("broken", "whole");
}
END_TEST

static double bytes_sent_by_rank_0(const char *options, int steps)
{
    static const char report[] = "emulator: rank 0 sent ";
    struct outcome o = shell("rm -rf run; ranks 4 env BERTMILL_EMULATOR_TRAFFIC=1" EMULATED
                             "--model bert-mini --lr 1e-3 --steps %d %s --out run",
                             steps, options);
    ck_assert_msg(o.status == 0 && strstr(o.err, report), "%s", tail(o.err));
    return strtod(strstr(o.err, report) + strlen(report), NULL);
}

static const struct {
    const char *options;
    double bytes;
} traffic[] = {{"--precision bf16", 6}, {"--precision bf16 --grad-comm bf16", 4}, {"--precision fp32", 8}};

/* A rank sends nothing for the quarter that it owns. The 2% are for padding, and for the fp32 biases and norms. */
START_TEST(a_step_sends_the_documented_bytes_for_each_parameter)
{
    make_inputs();
    double step_bytes = bytes_sent_by_rank_0(traffic[_i].options, 3) - bytes_sent_by_rank_0(traffic[_i].options, 2);
    double parameters = number_in(shell("bertmill inspect run --json").out, "parameters");
    ck_assert_double_eq_tol(step_bytes / (0.75 * parameters), traffic[_i].bytes, 0.02 * traffic[_i].bytes);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sharding");
    TCase *cpus = test_case(suite, "cpus");
    tcase_add_loop_test(cpus, the_collectives_are_exact_on_cpus, 0, COUNT_OF(patterns));
    tcase_add_loop_test(cpus, lamb_with_clipping_agrees_with_one_rank_however_it_is_sharded, 0, COUNT_OF(cpu_layouts));
    tcase_add_test(cpus, a_resume_on_other_nodes_says_that_the_rounding_changes);
    tcase_add_test(cpus, gradients_sent_as_bf16_round_differently_and_resume_exactly);
    tcase_add_test(cpus, a_checkpoint_passes_unchanged_through_other_ranks_and_buckets);
    TCase *optimizers = test_case(suite, "optimizers");
    tcase_add_loop_test(optimizers, muon_and_stable_adamw_agree_with_one_rank_and_one_micro_batch, 0,
                        COUNT_OF(optimizer_layouts));
    tcase_add_loop_test(optimizers, muon_and_stable_adamw_resume_exactly_and_on_other_ranks, 0, 2);
    TCase *options = test_case(suite, "options");
    tcase_add_test(options, an_optimizer_has_its_own_defaults_and_options);
    tcase_add_test(options, another_optimizer_on_the_command_line_drops_a_recipes_options_for_muon);
    if (!cuda_backend()) {
        test_skip("the sharded optimizer on emulated GPUs", "this build has no CUDA toolkit");
        return suite;
    }
    tcase_add_loop_test(test_case(suite, "collectives"), the_collectives_are_exact_on_gpus, 0, COUNT_OF(patterns));
    tcase_add_loop_test(test_case(suite, "streams"), gpus_get_the_same_bits_under_every_stream_mask, 0, 3);
    tcase_add_loop_test(test_case(suite, "gpus"), gpus_agree_with_one_gpu_and_resume_exactly, 0, COUNT_OF(gpu_runs));
    tcase_add_test(test_case(suite, "owners"), gpus_without_a_part_in_muon_do_not_hold_up_the_others);
    tcase_add_loop_test(test_case(suite, "traffic"), a_step_sends_the_documented_bytes_for_each_parameter, 0,
                        COUNT_OF(traffic));
    return suite;
}
