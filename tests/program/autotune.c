/* Autotuning in whole runs under the emulator, whose GEMM algorithms round differently and have nominal times. */
#include "checkpoint/checkpoint.h"
#include "cuda_backend.h"
#include "program/runs.h"

#include <stdio.h>
#include <stdlib.h>

/* The second stage has more rows than the first, and so GEMMs of its own. */
#define RECIPE " small.ini --steps 2,2 --batch 4,3 --warmup 1 --eval-samples 2 "
#define START " bertmill-emulated pretrain" RECIPE
#define ONE_STAGE START "--seq-len 32 --steps 2 --batch 5 --lr 1e-3 "
#define RESUME " bertmill-emulated pretrain "

#define SECOND_WINS " env BERTMILL_EMULATOR_ALGORITHMS=100,50,70 "
#define THIRD_WINS " env BERTMILL_EMULATOR_ALGORITHMS=100,70,50 "
#define FUSION_WINS " env BERTMILL_EMULATOR_FUSED_TIME=50 "
#define UNTIMED " BERTMILL_EMULATOR_TIMING=0 "

/* Every choice in the run's checkpoint of that step is for this algorithm. Returns how many there are. */
static int64_t assert_chosen(const char *run, int step, int algorithm)
{
    char name[64];
    snprintf(name, sizeof name, "%s/checkpoints/step-%08d.h5", run, step);
    struct world world = world_alone();
    struct checkpoint_metadata m;
    struct error err;
    assert_ok(checkpoint_read_metadata(scratch_path(name), &m, &world, &err), &err);
    int64_t count = m.state.tuning.count;
    for (int64_t i = 0; i < count; i++)
        ck_assert_int_eq(m.state.tuning.choices[i].kernel.algorithm, algorithm);
    metadata_free(&m);
    return count;
}

static void assert_logs(struct outcome o, int status, const char *part)
{
    ck_assert_msg(o.status == status, "status %d: %s", o.status, tail(o.err));
    assert_contains(o.err, part);
}

static double last_grad_norm(const char *run)
{
    struct series norms = metric(run, "train", "grad_norm");
    return norms.values[norms.count - 1];
}

START_TEST(a_resume_repeats_its_bits_though_timing_would_now_choose_otherwise)
{
    make_inputs();
    assert_logs(shell(SECOND_WINS START "--precision fp32 --out whole"), 0, "which saves 50.0% of");
    assert_status(0, THIRD_WINS START "--precision fp32 --out other");
    ck_assert_int_gt(assert_chosen("other", 4, 3), 0);
    ck_assert_double_ne(last_grad_norm("other"), last_grad_norm("whole"));

    assert_status(75, SECOND_WINS START "--precision fp32 --stop-at 1 --out broken");
    ck_assert_int_eq(assert_chosen("broken", 1, 2), assert_chosen("whole", 4, 2));
    assert_status(75, THIRD_WINS UNTIMED RESUME "--stop-at 3 --out broken");
    assert_logs(shell(THIRD_WINS UNTIMED RESUME "--out broken"), 0, "keeping the kernels that autotuning chose for");
    assert_identical("broken", "whole");

    assert_status(0, THIRD_WINS UNTIMED RESUME "--fork whole:2 --out fork");
    assert_status(0, "bertmill export fork --out a && bertmill export whole --out b && same_model a b");
}
END_TEST

START_TEST(without_autotuning_nothing_is_timed_and_fresh_runs_are_identical)
{
    make_inputs();
    assert_status(0, SECOND_WINS UNTIMED START "--no-autotune --out one");
    assert_status(75, THIRD_WINS UNTIMED START "--no-autotune --stop-at 1 --out another");
    assert_status(0, THIRD_WINS UNTIMED RESUME "--out another");
    assert_identical("one", "another");
    ck_assert_int_eq(assert_chosen("one", 4, 0), 0);
    assert_fails(STATUS_FAILED, "something was timed", SECOND_WINS UNTIMED START "--out tuned");
}
END_TEST

/* By rank 0's times the second algorithm would win, and by the sum of both the third, which is wrong on rank 1. */
START_TEST(ranks_agree_on_what_is_right_on_all_and_fastest_over_all)
{
    make_inputs();
    struct outcome o = shell("ranks_and_last 1 'env BERTMILL_EMULATOR_ALGORITHMS=100,10,20,50" ONE_STAGE "--out run' "
                             "'env BERTMILL_EMULATOR_ALGORITHMS=100,150,20w,50,1" ONE_STAGE "--out run'");
    assert_logs(o, 0, "whose results were wrong or not repeatable");
    ck_assert_int_gt(assert_chosen("run", 2, 4), 0);
}
END_TEST

static const struct {
    const char *start, *resume, *says;
    int algorithm;
} changes[] = {
    {"", THIRD_WINS "BERTMILL_EMULATOR_CUBLASLT=120000" RESUME, "with cuBLASLt 12.0.0 in bf16: results will differ", 3},
    {"", THIRD_WINS "BERTMILL_EMULATOR_SM=80" RESUME, "and this is emulated GPU (sm_80", 3},
    {"", THIRD_WINS "BERTMILL_EMULATOR_MULTIPROCESSORS=3" RESUME, ", 3 multiprocessors)", 3},
    {"", THIRD_WINS RESUME "--precision fp16", "in fp16: results will differ", 3},
    {"", " env BERTMILL_EMULATOR_ALGORITHMS=100,50k,40" RESUME, "are no longer offered: results will differ", 3},
    {"", " env BERTMILL_EMULATOR_ALGORITHMS=100,50w,70" RESUME, "now fail their check: results will differ", 3},
    {"", RESUME, "no longer offered", 0},
    {"", THIRD_WINS UNTIMED RESUME "--no-autotune", "--no-autotune drops the kernels", 0},
    {"", SECOND_WINS RESUME "--micro-batch 2", " other GEMMs", 2},
    /* As from a release that did not tune. */
    {"--no-autotune", THIRD_WINS RESUME "--autotune", "ran with other kernels: results will differ", 3},
};

START_TEST(a_resume_tunes_again_when_the_choices_no_longer_hold)
{
    make_inputs();
    assert_status(75, SECOND_WINS ONE_STAGE "%s --stop-at 1 --out run", changes[_i].start);
    assert_logs(shell("%s --out run", changes[_i].resume), 0, changes[_i].says);
    ck_assert(assert_chosen("run", 2, changes[_i].algorithm) > 0 || strstr(changes[_i].resume, "--no-autotune"));
}
END_TEST

#define ON_SM_80 " env BERTMILL_EMULATOR_SM=80" SECOND_WINS

START_TEST(the_choices_belong_to_the_kinds_of_gpu_and_not_to_their_number)
{
    make_inputs();
    assert_status(75, "ranks 2" SECOND_WINS ONE_STAGE "--steps 3 --micro-batch 2 --stop-at 1 --out run");
    struct outcome o = shell(SECOND_WINS RESUME "--stop-at 2 --out run");
    assert_logs(o, 75, "keeping the kernels");
    ck_assert_msg(!strstr(o.err, "autotuning again"), "%s", tail(o.err));
    o = shell("ranks_and_last 1 '" SECOND_WINS RESUME "--out run' '" ON_SM_80 RESUME "--out run'");
    assert_logs(o, 0, "autotuning again");
    assert_contains(o.err, " in bf16 and emulated GPU (sm_");
}
END_TEST

#define UNREPEATABLE " env BERTMILL_EMULATOR_ALGORITHMS=100r,50 "

START_TEST(a_wrong_default_stops_a_new_run_and_a_resume)
{
    make_inputs();
    assert_fails(STATUS_FAILED, "rows: check this machine with bertmill doctor", UNREPEATABLE ONE_STAGE "--out run");
    assert_status(75, SECOND_WINS ONE_STAGE "--stop-at 1 --out run");
    assert_fails(STATUS_FAILED, "the default kernel gives wrong or unrepeatable", UNREPEATABLE RESUME "--out run");
    assert_status(0, UNREPEATABLE RESUME "--no-autotune --out run");
}
END_TEST

/* The signal follows the search's first line at once, and the search has hundreds of kernels to check and to time. */
START_TEST(a_signal_during_the_search_pauses_before_the_first_step)
{
    make_inputs();
    struct outcome o = shell("mkfifo log\n"
                             "BERTMILL_EMULATOR_ALGORITHMS=100,50,70,70,70,70,70,70 \"$build/tests/bertmill-emulated\" "
                             "pretrain" RECIPE "--out run 2>log &\n"
                             "while read -r line; do\n"
                             "    case $line in *'GEMMs, for up to'*) kill -TERM $! ;; esac\n"
                             "    echo \"$line\" >&2\n"
                             "done <log\n"
                             "wait $!");
    assert_logs(o, 75, "autotuning was interrupted");
    assert_state("run", "paused", 0, 1);
    assert_status(0, SECOND_WINS START "--out run");
    assert_status(0, SECOND_WINS START "--out whole");
    assert_status(0, "cmp run/checkpoints/step-00000004.h5 whole/checkpoints/step-00000004.h5");
}
END_TEST

START_TEST(inspect_counts_the_choices_and_a_resume_on_the_cpu_drops_them)
{
    make_inputs();
    assert_status(75, SECOND_WINS ONE_STAGE "--stop-at 1 --out run");
    int count = (int)assert_chosen("run", 1, 2);
    struct outcome o = shell("bertmill inspect run --json");
    assert_json_has(o.out, "{\"autotuned\": {\"gemms\": %d, \"with_chosen_kernel\": %d}}", count, count);
    assert_contains(o.out, "emulated GPU (sm_90, 2 multiprocessors)");
    assert_logs(shell("bertmill pretrain --device cpu --out run"), 0, "results will differ by rounding");
    assert_json_has(shell("bertmill inspect run --json").out, "{\"autotuned\": null}");
}
END_TEST

/* The simulated clock, which serves only a program of that name, moves on by 0.1 s each time that it is read. */
START_TEST(tuning_ends_within_its_budget_and_is_not_taken_up_again)
{
    make_inputs();
    struct outcome o = shell("ln -s \"$build/tests/bertmill-emulated\" bertmill\n" SECOND_WINS
                             "CLOCK_TICK_US=100000" PRELOADED "./bertmill pretrain" RECIPE "--stop-at 1 --out run");
    assert_logs(o, 75, "which will keep the default for the rest of the run");
    char *rest = NULL;
    long tuned = strtol(strstr(o.err, "autotuned ") + strlen("autotuned "), &rest, 10),
         all = strtol(rest + strlen(" of "), NULL, 10),
         left = strtol(strstr(o.err, "no time to tune ") + strlen("no time to tune "), NULL, 10);
    ck_assert_msg(tuned > 0 && left > 0 && tuned + left == all, "%s", o.err);
    ck_assert_double_eq_tol(strtod(strstr(o.err, " GEMMs in ") + strlen(" GEMMs in "), NULL), 45, 2);
    assert_status(0, SECOND_WINS UNTIMED RESUME "--out run");
}
END_TEST

START_TEST(bench_tunes_too)
{
    make_inputs();
    const char *bench = "bertmill-emulated bench small.ini --seq-len 32 --steps 1 --batch 2 --lr 1e-4 --warmup 0";
    assert_logs(shell(SECOND_WINS "%s", bench), 0, "got another kernel");
    struct outcome o = shell(SECOND_WINS "%s --no-autotune", bench);
    ck_assert_msg(o.status == 0 && !strstr(o.err, "autotun"), "%s", tail(o.err));
}
END_TEST

#define FUNNEL \
    "\"model_type\": \"funnel\", \"block_sizes\": [1, 1], \"d_model\": 64, \"n_head\": 2, \"d_head\": 32, " \
    "\"d_inner\": 128, \"vocab_size\": 1000, \"activation_dropout\": "

static const struct {
    const char *config, *options;
    bool is_fused;
} gelus[] = {
    {"\"hidden_act\": \"gelu_new\"", "", true},
    {"\"hidden_act\": \"gelu_new\"", "--no-autotune", false},
    {"\"hidden_act\": \"gelu\"", "", false},
    {"\"model_type\": \"modernbert\", \"hidden_activation\": \"gelu_new\", \"mlp_bias\": true, \"mlp_dropout\": 0", "",
     false},
    {FUNNEL "0", "", true},
    {FUNNEL "0.1", "", false},
};

START_TEST(only_a_tanh_gelu_directly_between_two_gemms_is_fused)
{
    char *config = string_format("{%s%s}", strstr(gelus[_i].config, "funnel") ? "" : SIZES ", \"vocab_size\": 1000, ",
                                 gelus[_i].config);
    scratch_file("gelu.json", config);
    free(config);
    struct outcome o = shell(
        FUSION_WINS "bertmill-emulated bench --model gelu.json --objective mlm --seq-len 32 --steps 1 --batch 2 %s",
        gelus[_i].options);
    ck_assert_msg(o.status == 0, "%s", tail(o.err));
    ck_assert_int_eq(strstr(o.out, " + bias + GELU\n") != NULL, gelus[_i].is_fused);
    ck_assert_int_eq(strstr(o.out, " + GELU gradient\n") != NULL, gelus[_i].is_fused);
}
END_TEST

START_TEST(a_run_with_a_fused_gelu_agrees_with_the_cpu_and_resumes_exactly)
{
    const char *recipe = "pretrain small.ini --model gelu.json --seq-len 32 --steps 24 --batch 8 --lr 4e-3 --warmup 3";
    make_inputs();
    scratch_file("gelu.json", "{" SIZES ", \"hidden_act\": \"gelu_new\"}");
    assert_status(0, "bertmill %s --device cpu --out cpu", recipe);
    assert_logs(shell(FUSION_WINS "bertmill-emulated %s --keep-every 22 --out whole", recipe), 0,
                "GELU is fused in 4 of the new kernels");
    assert_agree("whole", "cpu", BF16_TOLERANCE);
    assert_status(0, "cp -R whole broken && rm broken/checkpoints/step-00000024.h5 &&\n"
                     "BERTMILL_EMULATOR_FUSED_TIME=900" RESUME "--recompute --out broken &&\n"
                     "bertmill export broken --out a && bertmill export whole --out b && same_model a b");
    assert_state("broken", "finished", 24, 2);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("autotune");
    if (!cuda_backend()) {
        test_skip("autotuning on emulated GPUs", "this build has no CUDA toolkit");
        return suite;
    }
    TCase *c = test_case(suite, "autotune");
    tcase_add_test(c, a_resume_repeats_its_bits_though_timing_would_now_choose_otherwise);
    tcase_add_test(c, without_autotuning_nothing_is_timed_and_fresh_runs_are_identical);
    tcase_add_test(c, ranks_agree_on_what_is_right_on_all_and_fastest_over_all);
    tcase_add_loop_test(c, a_resume_tunes_again_when_the_choices_no_longer_hold, 0, COUNT_OF(changes));
    tcase_add_test(c, tuning_ends_within_its_budget_and_is_not_taken_up_again);
    tcase_add_test(c, the_choices_belong_to_the_kinds_of_gpu_and_not_to_their_number);
    tcase_add_test(c, a_wrong_default_stops_a_new_run_and_a_resume);
    tcase_add_test(c, a_signal_during_the_search_pauses_before_the_first_step);
    tcase_add_test(c, inspect_counts_the_choices_and_a_resume_on_the_cpu_drops_them);
    tcase_add_test(c, bench_tunes_too);
    c = test_case(suite, "gelu");
    tcase_add_loop_test(c, only_a_tanh_gelu_directly_between_two_gemms_is_fused, 0, COUNT_OF(gelus));
    tcase_add_test(c, a_run_with_a_fused_gelu_agrees_with_the_cpu_and_resumes_exactly);
    return suite;
}
