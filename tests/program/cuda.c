/* Whole runs on the CUDA backend: under the emulator, and on a GPU where there is one. */
#include "cuda_backend.h"
#include "program/runs.h"

#include <stdio.h>

static const struct {
    const char *program, *options;
    double tolerance;
} runs[] = {
    {"ranks 2 bertmill-emulated", "--accumulate 2", BF16_TOLERANCE},
    {"ranks 3 bertmill-emulated", "--precision fp32", FP32_TOLERANCE},
    {"bertmill", "--accumulate 2", BF16_TOLERANCE},
    {"bertmill", "--precision fp32", FP32_TOLERANCE},
};

enum { FIRST_ON_A_GPU = 2 };

/* With three ranks, one is idle in the second stage. */
#define RECIPE "pretrain small.ini --batch 13,2"

START_TEST(a_two_stage_run_agrees_with_the_cpus)
{
    make_inputs();
    assert_status(0, "bertmill " RECIPE " --device cpu --out cpu");
    struct outcome o = shell("%s " RECIPE " %s --out cuda", runs[_i].program, runs[_i].options);
    ck_assert_msg(o.status == 0, "%s", tail(o.err));
    ck_assert_msg(!strstr(o.err, " x CPU"), "--device auto passed over a GPU");
    assert_contains(o.err, runs[_i].tolerance == BF16_TOLERANCE ? ", bf16\n" : ", fp32\n");
    assert_agree("cuda", "cpu", runs[_i].tolerance);
}
END_TEST

START_TEST(a_stopped_run_ends_as_an_unbroken_one)
{
    make_inputs();
    const char *options = "--device cuda --optimizer lamb --steps 3,3 --warmup 1 --eval-samples 2 --no-autotune";
    assert_status(0, "%s " RECIPE " %s --out whole", runs[_i].program, options);
    assert_status(75, "%s " RECIPE " %s --stop-at 2 --out broken", runs[_i].program, options);
    assert_status(0, "%s pretrain --out broken", runs[_i].program);
    assert_identical("broken", "whole");
}
END_TEST

/* Two fresh runs may be tuned differently, so the resumed run goes back to a checkpoint of the unbroken one. */
START_TEST(a_tuned_run_repeats_its_steps_from_a_checkpoint)
{
    make_inputs();
    assert_status(0,
                  "export BERTMILL_EMULATOR_ALGORITHMS=100,50\n"
                  "%s " RECIPE " --device cuda --steps 3,1 --warmup 1 --eval-samples 2 --keep-every 2 --out whole &&\n"
                  "cp -R whole broken && rm broken/checkpoints/step-0000000[34].h5 &&\n"
                  "BERTMILL_EMULATOR_ALGORITHMS=50,100 && %s pretrain --out broken",
                  runs[_i].program, runs[_i].program);
    assert_state("broken", "finished", 4, 2);
    assert_identical("broken", "whole");
}
END_TEST

START_TEST(one_rank_needs_no_nccl)
{
    make_inputs();
    assert_status(0, "export BERTMILL_EMULATOR_COMMUNICATORS=0 BERTMILL_EMULATOR_MISSING=libnccl.so.2\n"
                     "bertmill-emulated " RECIPE " --steps 2,1 --warmup 1 --eval-samples 2 --out run &&\n"
                     "ranks 1 bertmill-emulated evaluate run --data corpus.h5 --eval-samples 2 &&\n"
                     "bertmill-emulated predict run --text 'a [MASK]'");
}
END_TEST

static void add_tests(TCase *c, int first, int end)
{
    tcase_add_loop_test(c, a_two_stage_run_agrees_with_the_cpus, first, end);
    tcase_add_loop_test(c, a_stopped_run_ends_as_an_unbroken_one, first, first + 1);
    tcase_add_loop_test(c, a_tuned_run_repeats_its_steps_from_a_checkpoint, first, first + 1);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("cuda");
    if (!cuda_backend()) {
        test_skip("runs on the CUDA backend", "this build has no CUDA toolkit");
        return suite;
    }
    TCase *emulated = test_case(suite, "emulated");
    add_tests(emulated, 0, FIRST_ON_A_GPU);
    tcase_add_test(emulated, one_rank_needs_no_nccl);
    struct error reason;
    if (cuda_device_count(&reason) > 0)
        add_tests(test_case(suite, "gpu"), FIRST_ON_A_GPU, COUNT_OF(runs));
    else
        printf("SKIPPED: runs on a real GPU: %s\n", reason.message);
    return suite;
}
