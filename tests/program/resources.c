/* A run that gets fewer cores or GPUs than it needs says so. */
#include "program/program.h"

#define ONE_CORE "taskset -c $(taskset -cp $$ | sed 's/.*: //; s/[,-].*//') "
#define RUN "pretrain small.ini --out run"

/* The log goes to standard output, because shell() leaves this warning out of standard error. */
START_TEST(too_few_cores_for_the_threads_get_a_warning)
{
    make_inputs();
    struct outcome o = shell("OMP_NUM_THREADS=4 " ONE_CORE PRETRAIN " --out run --stop-at 1 2>&1");
    assert_contains(o.out, "4 threads, fp32\n");
    assert_contains(o.out, "usable cores of the ranks: 1 each\n");
    assert_contains(o.out, ") can use 1 for its 4 threads, and will be slow: lower --threads");

    o = shell("unset OMP_NUM_THREADS; " ONE_CORE PRETRAIN " --out other --stop-at 1 2>&1");
    assert_contains(o.out, "1 thread, fp32\n");
    assert_contains(o.out, "usable cores of the ranks: 1 each\n");
    ck_assert_ptr_null(strstr(o.out, "too few cores"));
}
END_TEST

START_TEST(ranks_that_share_a_core_get_one_warning)
{
    make_inputs();
    struct outcome o = shell("ranks 2 " ONE_CORE PRETRAIN " --out run --stop-at 1 2>&1");
    assert_contains(o.out, "usable cores of the ranks: 0.5 each\n");
    ck_assert_int_eq(count_occurrences(o.out, "warning: too few cores: rank 0"), 1);
    ck_assert_int_eq(count_occurrences(o.out, "too few cores"), 1);
}
END_TEST

START_TEST(a_run_from_the_cpu_leaves_gpus_idle_only_when_told_to)
{
    make_inputs();
    assert_status(75, "bertmill " RUN " --device cpu --stop-at 1");
    assert_refused("Slurm has given this job GPUs", "SLURM_JOB_ID=1 CUDA_VISIBLE_DEVICES=0 bertmill " RUN);
    assert_status(75, "SLURM_JOB_ID=1 CUDA_VISIBLE_DEVICES=0 bertmill " RUN " --device cpu --stop-at 2");
    assert_status(75, "SLURM_JOB_ID=1 CUDA_VISIBLE_DEVICES= bertmill " RUN " --stop-at 3");
}
END_TEST

START_TEST(a_run_from_gpus_resumes_on_the_cpu_only_when_told_to)
{
    make_inputs();
    struct outcome o = shell(ONE_CORE "bertmill-emulated " RUN " --precision fp32 --stop-at 1 2>&1");
    assert_contains(o.out, "can use 1 for a GPU, which needs 2");
    assert_refused("but this job has no GPU: give it GPUs, or use --device cpu",
                   "cp run/status.json before; CUDA_VISIBLE_DEVICES= bertmill " RUN);
    assert_status(0, "cmp run/status.json before");
    assert_status(75, "CUDA_VISIBLE_DEVICES= bertmill " RUN " --device cpu --stop-at 2");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("resources");
    TCase *c = test_case(suite, "resources");
    tcase_add_test(c, too_few_cores_for_the_threads_get_a_warning);
    tcase_add_test(c, ranks_that_share_a_core_get_one_warning);
    tcase_add_test(c, a_run_from_the_cpu_leaves_gpus_idle_only_when_told_to);
#ifdef CUDA_BUILD
    tcase_add_test(c, a_run_from_gpus_resumes_on_the_cpu_only_when_told_to);
#else
    (void)a_run_from_gpus_resumes_on_the_cpu_only_when_told_to;
    test_skip("resuming a run from emulated GPUs", "this build has no CUDA");
#endif
    return suite;
}
