/* 16-bit training under the emulator: the loss scale, and what each kind of GPU gets. */
#include "cuda_backend.h"
#include "program/runs.h"

#include <math.h>

#define EMULATED "bertmill-emulated pretrain small.ini"
#define FP16 EMULATED " --precision fp16 --seq-len 32 --batch 8 --lr 1e-3 --warmup 1 --eval-samples 2"

/* The GEMMs that compute an input's gradient: four in each of two layers, and four in the heads. */
enum { BACKWARD_GEMMS = 12, FIRST_SCALE = 8 * 256 };

#define HUNDRED_STEPS " --seq-len 32 --steps 100 --batch 8 --lr 1e-3 --warmup 5 --eval-every 0"

START_TEST(a_hundred_steps_in_either_16_bits_agree_with_fp32)
{
    make_inputs();
    assert_status(0, EMULATED HUNDRED_STEPS " --precision fp32 --out fp32");
    for (enum precision p = PRECISION_BF16; p <= PRECISION_FP16; p++) {
        assert_status(0, EMULATED HUNDRED_STEPS " --precision %s --out %s", precision_name(p), precision_name(p));
        assert_agree(precision_name(p), "fp32", BF16_TOLERANCE);
    }
}
END_TEST

/* Autotuning would meet the planted overflow first, and take it for a wrong kernel. */
#define UNTUNED_FP16 FP16 " --no-autotune"
#define OVERFLOW_ON_RANK_1 \
    "ranks_and_last 1 '" UNTUNED_FP16 " %s' 'env BERTMILL_EMULATOR_OVERFLOW=%d " UNTUNED_FP16 " %s'"

/* The ranks compare their weights before they stop, so a run that ends well has skipped on both. */
START_TEST(an_overflow_on_one_rank_makes_all_skip_and_halve_the_scale)
{
    const char *whole = "--steps 5 --log-every 1 --out whole",
               *broken = "--steps 5 --log-every 1 --stop-at 3 --checkpoint-every 1 --out broken";
    make_inputs();
    struct outcome o = shell(OVERFLOW_ON_RANK_1, whole, 2 * BACKWARD_GEMMS + 5, whole);
    ck_assert_msg(o.status == 0, "%s", tail(o.err));
    assert_contains(o.err, "step 3 overflowed fp16");
    ck_assert_msg(!strstr(o.err, "loss nan"), "%s", tail(o.err));
    struct series scales = metric("whole", "train", "loss_scale"), norms = metric("whole", "train", "grad_norm");
    for (int step = 1; step <= 5; step++) {
        ck_assert_double_eq(scales.values[step - 1], step <= 3 ? FIRST_SCALE : FIRST_SCALE / 2);
        ck_assert_int_eq(isnan(norms.values[step - 1]) != 0, step == 3);
    }

    assert_status(75, OVERFLOW_ON_RANK_1, broken, 2 * BACKWARD_GEMMS + 5, broken);
    assert_status(0, "bertmill export broken:2 --out a && bertmill export broken:3 --out b && same_model a b");
    assert_status(0, "ranks 2 bertmill-emulated pretrain --checkpoint-every 30m --out broken\n"
                     "cmp broken/checkpoints/step-00000005.h5 whole/checkpoints/step-00000005.h5");
}
END_TEST

START_TEST(a_model_that_grows_in_16_bits_follows_the_cpu_and_resumes)
{
    make_inputs();
    const char *run = "pretrain small.ini --layers 1,auto --steps 2,2 --seq-len 32 --batch 4 --lr 1e-2 --warmup 0 "
                      "--optimizer adamw --schedule constant --eval-samples 2 --no-autotune";
    assert_status(0, "bertmill %s --device cpu --out cpu", run);
    assert_status(0, "ranks 2 bertmill-emulated %s --precision bf16 --out whole", run);
    assert_status(75, "ranks 2 bertmill-emulated %s --precision bf16 --stop-at 2 --out run", run);
    assert_status(0, "ranks 2 bertmill-emulated pretrain --stop-at 0 --out run");
    assert_identical("run", "whole");
    struct series found = metric("whole", "train", "grad_norm"), wanted = metric("cpu", "train", "grad_norm");
    for (int i = 0; i < 4; i++)
        ck_assert_double_eq_tol(found.values[i] / wanted.values[i], 1, BF16_TOLERANCE);
}
END_TEST

START_TEST(overflows_at_the_lowest_scale_end_the_run_as_diverged)
{
    enum { HALVINGS = 11, SKIPS = 10 };
    make_inputs();
    struct outcome o = shell("env BERTMILL_EMULATOR_OVERFLOW=1 BERTMILL_EMULATOR_OVERFLOWS=1000 " UNTUNED_FP16
                             " --steps 50 --eval-every 0 --out run");
    ck_assert_msg(o.status == 3, "status %d: %s", o.status, tail(o.err));
    assert_contains(tail(o.err), "no loss scale helps");
    assert_state("run", "diverged", HALVINGS + SKIPS, 1);
    ck_assert_double_eq(metric("run", "train", "loss_scale").values[HALVINGS + SKIPS - 1], 1);
}
END_TEST

START_TEST(a_run_can_go_on_in_another_precision)
{
    make_inputs();
    assert_status(75, FP16 " --steps 3 --stop-at 1 --out run");
    assert_status(75, "bertmill-emulated pretrain --precision bf16 --stop-at 2 --out run");
    assert_status(0, "bertmill-emulated pretrain --precision fp16 --out run");
    for (int step = 1; step <= 3; step++)
        assert_status(step == 2 ? 1 : 0, "json-tool get kind=train step=%d loss_scale <run/metrics.jsonl", step);
    assert_steps("run", 3);
}
END_TEST

static const struct {
    const char *settings, *options;
    int status;
    const char *says[2], *never_says;
} machines[] = {
    {"SM=90", "", 0, {", bf16\n", "finished"}, "plain tiled"},
    {"SM=90", "--precision fp16", 0, {", fp16\n", "finished"}, "plain tiled"},
    {"SM=90", "--precision fp32", 0, {"plain tiled kernel", "needs bf16 or fp16"}, "warning"},
    {"SM=90", "--model odd.json", 0, {"plain tiled kernel", "heads of size 32, 64 or 128"}, "warning"},
    {"SM=70", "--model wide.json", 0, {", fp16\n", "needs sm_80 or later"}, "warning"},
    {"SM=75", "", 0, {", fp16\n", "plain tiled kernel"}, "warning"},
    {"CODE=75", "", 0, {", fp16\n", "plain tiled kernel"}, "warning"},
    {"SM=75", "--precision bf16", 2, {"CUDA has no bf16", "use --precision fp16"}, "step 1"},
    {"CODE=75", "--precision bf16", 2, {"this build has no bf16", "use --precision fp16"}, "step 1"},
    {"SM=75", "--model wide.json", 2, {"heads of size 128 are too large", "at most 64"}, "step 1"},
    {"EPILOGUES=0", "", 0, {"cannot add a bias within the GEMM from 64 to 192", "finished"}, "warning"},
    {"NO_ALGORITHM=128", "", 2, {"no algorithm in bf16", "another --precision"}, "step 1"},
    {"MEMORY_MB=40", "", 1, {"needs 67.1 MB to start, and 41.9 MB", "nvidia-smi"}, "step 1"},
    {"MEMORY_MB=80",
     "--model bert-mini",
     2,
     {"its optimizer need 66.4 MB on each rank, and 45.1 MB", "--model"},
     "step 1"},
    {"MEMORY_MB=80", "--batch 999 --micro-batch 999", 2, {"is free", "use --micro-batch auto"}, "step 1"},
};

START_TEST(each_gpu_gets_the_kernels_that_it_can_run_and_the_log_says_which)
{
    make_inputs();
    struct outcome o = shell("sed 's/heads\": 2/heads\": 4/' model.json >odd.json\n"
                             "sed 's/heads\": 2/heads\": 1/; s/: 64/: 128/' model.json >wide.json\n"
                             "env BERTMILL_EMULATOR_%s " EMULATED " --steps 2 --batch 2 --warmup 1 --eval-samples 0 "
                             "%s --out run",
                             machines[_i].settings, machines[_i].options);
    ck_assert_msg(o.status == machines[_i].status, "status %d: %s", o.status, tail(o.err));
    ck_assert_msg(count_occurrences(o.err, machines[_i].says[0]) == 1, "%s", tail(o.err));
    assert_contains(o.err, machines[_i].says[1]);
    ck_assert_msg(!strstr(o.err, machines[_i].never_says), "%s", tail(o.err));
}
END_TEST

START_TEST(the_oldest_gpu_decides_the_precision_of_all)
{
    const char *run = EMULATED " --steps 2 --batch 2 --warmup 1 --eval-samples 0 --out run";
    make_inputs();
    struct outcome o = shell("ranks_and_last 1 '%s' 'env BERTMILL_EMULATOR_SM=70 %s'", run, run);
    ck_assert_msg(o.status == 0, "%s", tail(o.err));
    assert_contains(o.err, ", fp16\n");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("precisions");
    if (!cuda_backend()) {
        test_skip("runs in 16 bits", "this build has no CUDA toolkit");
        return suite;
    }
    if (wants_long_tests("a hundred steps in 16 bits"))
        tcase_add_test(test_case(suite, "agreement"), a_hundred_steps_in_either_16_bits_agree_with_fp32);
    TCase *scale = test_case(suite, "scale"), *kinds = test_case(suite, "machines");
    tcase_add_test(scale, an_overflow_on_one_rank_makes_all_skip_and_halve_the_scale);
    tcase_add_test(scale, overflows_at_the_lowest_scale_end_the_run_as_diverged);
    tcase_add_test(scale, a_run_can_go_on_in_another_precision);
    tcase_add_test(test_case(suite, "stacking"), a_model_that_grows_in_16_bits_follows_the_cpu_and_resumes);
    tcase_add_loop_test(kinds, each_gpu_gets_the_kernels_that_it_can_run_and_the_log_says_which, 0, COUNT_OF(machines));
    tcase_add_test(kinds, the_oldest_gpu_decides_the_precision_of_all);
    return suite;
}
