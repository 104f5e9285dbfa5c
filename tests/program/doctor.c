/* bertmill doctor passes a sound allocation, and on a faulty one names every fault in one run. */
#include "cuda_backend.h"
#include "program/program.h"

#include <jansson.h>

static json_t *parse(const struct outcome *o)
{
    json_t *json = json_loads(o->out, 0, NULL);
    ck_assert_msg(json, "not JSON: %s %s", tail(o->out), tail(o->err));
    return json;
}

/* How many checks have this name and status, and these words in their detail. */
static int count_checks(const json_t *json, const char *name, const char *status, const char *words)
{
    const json_t *checks = json_object_get(json, "checks");
    int count = 0;
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const char *its_name = NULL, *its_status = NULL, *detail = NULL;
        ck_assert(json_unpack(json_array_get(checks, i), "{ss ss ss}", "name", &its_name, "status", &its_status,
                              "detail", &detail) == 0);
        count += strcmp(its_name, name) == 0 && strcmp(its_status, status) == 0 && strstr(detail, words);
    }
    return count;
}

#define assert_check(json, o, name, status, words) \
    ck_assert_msg(count_checks(json, name, status, words) == 1, "no one %s check is %s with \"%s\": %s", name, status, \
                  words, tail((o).err))

enum { TICK_US = 100000 };

/*
 * On the simulated clock, everything that is timed takes exactly one tick. A tick is so long that the microbenchmarks
 * stay at their smallest sizes, so each rate is a known amount of work divided by the tick.
 */
static void assert_simulated_rates(const json_t *json)
{
    static const struct {
        const char *key;
        double work;
    } rates[] = {
        {"gemm_flops_per_s", 2.0 * 512 * 1024 * 4096},
        {"memory_bytes_per_s", 2.0 * 1024 * 1024 * sizeof(float)}, /* each value is read and written */
        {"disk_write_bytes_per_s", 256 << 20},
    };
    for (int i = 0; i < COUNT_OF(rates); i++) {
        double expected = rates[i].work / (TICK_US * 1e-6);
        ck_assert_double_eq_tol(json_number_value(json_object_get(json, rates[i].key)), expected, 1e-6 * expected);
    }
}

START_TEST(a_cpu_passes_and_nothing_is_left_behind)
{
    struct outcome o =
        shell("mkdir disk; env CLOCK_TICK_US=%d" PRELOADED "bertmill doctor --device cpu --dir disk --json", TICK_US);
    json_t *json = parse(&o);
    ck_assert_msg(o.status == 0 && json_is_true(json_object_get(json, "ok")), "%s", tail(o.err));
    assert_check(json, o, "ops", "ok", "16 of 16 match float64");
    assert_check(json, o, "training", "ok", "20 steps of AdamW");
    assert_check(json, o, "training", "ok", "20 steps of Muon");
    assert_check(json, o, "batch-size", "ok", "1,024 x 64 tokens in fp32: one micro-batch matches 64 small ones");
    assert_contains(o.err, MPI_NAME);
    assert_simulated_rates(json);
    ck_assert_double_gt(json_number_value(json_object_get(json, "disk_free_bytes")), 1e6);
    json_decref(json);
    assert_status(0, "rmdir disk");
    assert_refused("--dir disk is not a folder", "bertmill doctor --dir disk");
}
END_TEST

#define DOCTOR " bertmill-emulated doctor --json --dir /proc"

/* Rank 1 has broken tensor cores, shares rank 0's GPU, and is bound to one core. */
START_TEST(one_run_names_a_broken_op_a_shared_gpu_too_few_cores_and_a_bad_folder)
{
    struct outcome o = shell("core=$(taskset -cp $$ | sed 's/.*[ ,-]//'); export BERTMILL_EMULATOR_GPUS=3\n"
                             "ranks_and_last 1 'env BERTMILL_EMULATOR_SM=75" DOCTOR "' \"taskset -c $core env "
                             "BERTMILL_EMULATOR_BROKEN_MMA=1" DOCTOR "\"");
    json_t *json = parse(&o);
    ck_assert_msg(o.status == 1 && json_is_false(json_object_get(json, "ok")), "%s", tail(o.err));
    ck_assert_int_eq(count_checks(json, "ops", "failed", "in fp16: on rank 1 ("), 2);
    assert_check(json, o, "ops", "failed", "): attention (");
    assert_check(json, o, "ops", "failed", "): relative_attention (");
    assert_check(json, o, "ops", "ok", "in fp16, 14 of 16 match the CPU");
    assert_check(json, o, "ops", "ok", "in fp32, 16 of 16 match the CPU");
    assert_check(json, o, "ops", "skipped", "no bf16");
    assert_check(json, o, "likeness", "warning", "rank 1");
    assert_check(json, o, "cores", "failed", "--cpus-per-gpu");
    assert_check(json, o, "ranks", "failed", "2 ranks would share one GPU");
    ck_assert_int_eq(count_checks(json, "training", "ok", "") + count_checks(json, "training", "failed", ""), 4);
    assert_check(json, o, "disk", "failed", "cannot write in /proc");
    json_decref(json);
}
END_TEST

/* Timings and cores are left out: they depend on what else this machine is doing. */
START_TEST(two_sound_gpus_compute_and_sum_correctly)
{
    struct outcome o = shell("ranks 2 bertmill-emulated doctor --json");
    json_t *json = parse(&o);
    ck_assert_msg(count_checks(json, "ops", "ok", "16 of 16 match the CPU") == 3, "%s", tail(o.err));
    assert_check(json, o, "training", "ok", "LAMB in bf16");
    assert_check(json, o, "training", "ok", "of AdamW in bf16");
    assert_check(json, o, "training", "ok", "StableAdamW in bf16");
    assert_check(json, o, "training", "ok", "Muon in bf16");
    assert_check(json, o, "batch-size", "ok", "1,024 x 64 tokens in bf16");
    assert_check(json, o, "ranks", "ok", ", NCCL 2.");
    assert_contains(o.err, "GPU 1 at 0000:01:00: emulated GPU (sm_90");
    ck_assert_double_gt(json_number_value(json_object_get(json, "sums_within_node_bytes_per_s")), 0);
    ck_assert_double_gt(json_number_value(json_object_get(json, "disk_write_bytes_per_s")), 0);
    json_decref(json);
}
END_TEST

/* An H100's multiprocessors give its default micro-batch, which the emulator would take most of an hour over. */
START_TEST(an_h100_gets_every_large_micro_batch_or_the_memory_that_it_lacks)
{
    struct outcome o = shell("BERTMILL_EMULATOR_MULTIPROCESSORS=132 BERTMILL_EMULATOR_MEMORY_MB=1024 "
                             "bertmill-emulated doctor --json");
    json_t *json = parse(&o);
    assert_check(json, o, "batch-size", "ok", "a narrow BERT, 1,024 x 64 tokens in bf16");
    assert_check(json, o, "batch-size", "ok", "a narrow BERT, 1,024 x 64 tokens in fp32");
    assert_check(json, o, "batch-size", "skipped", "BERT-large's layers, 512 x 128 tokens");
    assert_check(json, o, "batch-size", "skipped", "BERT-large's layers, 128 x 512 tokens");
    assert_check(json, o, "batch-size", "skipped", "ModernBERT-large's layers, 8 x 8,192 tokens");
    assert_check(json, o, "batch-size", "skipped", "Funnel's layers, 128 x 512 tokens");
    /* One chunk of logits takes 2 GB. */
    assert_check(json, o, "batch-size", "skipped", "250,002, 512 x 128 tokens in bf16 cannot run here: it needs 2.");
    json_decref(json);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("doctor");
    tcase_add_test(test_case(suite, "cpu"), a_cpu_passes_and_nothing_is_left_behind);
    if (!cuda_backend()) {
        test_skip("doctor on emulated GPUs", "this build has no CUDA toolkit");
        return suite;
    }
    if (!wants_long_tests("doctor on emulated GPUs"))
        return suite;
    TCase *c = test_case(suite, "emulated");
    tcase_add_test(c, one_run_names_a_broken_op_a_shared_gpu_too_few_cores_and_a_bad_folder);
    tcase_add_test(c, an_h100_gets_every_large_micro_batch_or_the_memory_that_it_lacks);
    tcase_add_test(c, two_sound_gpus_compute_and_sum_correctly);
    return suite;
}
