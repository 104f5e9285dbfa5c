/* Autotuning of single GEMMs, under the emulator's nominal times. tests/program/autotune.c has whole runs. */
#include "emulator/tests/tuning.h"

#include "base/clock.h"
#include "cuda_backend.h"
#include "opcheck/pool.h"
#include "ops/target.h"
#include "train/autotune.h"
#include "train/gemm_contest.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 1024, INPUTS = 40, OUTPUTS = 72 };

#define SHAPE(role, epilogue) \
    { \
        role, epilogue, ROWS, INPUTS, OUTPUTS \
    }
#define PLAIN SHAPE(GEMM_OUTPUT, EPILOGUE_NONE)
#define BIASED SHAPE(GEMM_OUTPUT, EPILOGUE_BIAS)
#define DWEIGHT SHAPE(GEMM_WEIGHT_GRADIENT, EPILOGUE_NONE)
#define DX SHAPE(GEMM_INPUT_GRADIENT, EPILOGUE_NONE)
#define GELU SHAPE(GEMM_OUTPUT, EPILOGUE_GELU)
#define DGELU SHAPE(GEMM_INPUT_GRADIENT, EPILOGUE_GELU_GRADIENT)

static struct error err;

static struct device *open_gpu(enum precision precision, const char *algorithms)
{
    setenv("BERTMILL_EMULATOR_ALGORITHMS", algorithms, 1);
    return target_open(&(struct target){.backend = cuda_backend(), .precision = precision, .threads = 1});
}

static const struct {
    struct gemm_shape shape;
    const char *algorithms;
    struct gemm_kernel winner;
    int wrong, refused;
    const char *fused_time;
} contests[] = {
    {PLAIN, "100,90,70,80", {EPILOGUE_NONE, 3}, .wrong = 0},
    {DWEIGHT, "100,90,70,80", {EPILOGUE_NONE, 3}, .wrong = 0},
    {DX, "100,90,70,80", {EPILOGUE_NONE, 3}, .wrong = 0},
    {BIASED, "100,90,70,80", {EPILOGUE_BIAS, 3}, .wrong = 0},
    {PLAIN, "100,99,120", {0}, .wrong = 0},
    {PLAIN, "100,100,100,100,100,100,100,90,10", {EPILOGUE_NONE, 8}, .wrong = 0},
    {BIASED, "100", {EPILOGUE_NONE, 1}, .fused_time = "300"},
    {BIASED, "100,50", {EPILOGUE_NONE, 2}, .fused_time = "300"},
    /* The second algorithm is the fastest, and has a fault. */
    {PLAIN, "100,10w,80", {EPILOGUE_NONE, 3}, .wrong = 1},
    {DWEIGHT, "100,10w,80", {EPILOGUE_NONE, 3}, .wrong = 1},
    {DX, "100,10w", {0}, .wrong = 1},
    {BIASED, "100,10w,80", {EPILOGUE_BIAS, 3}, .wrong = 2},
    {PLAIN, "100,10r,80", {EPILOGUE_NONE, 3}, .wrong = 1},
    {DWEIGHT, "100,10r,80", {EPILOGUE_NONE, 3}, .wrong = 1},
    {PLAIN, "100,10s,80", {EPILOGUE_NONE, 3}, .wrong = 1},
    {PLAIN, "100,10i,80", {EPILOGUE_NONE, 3}, .refused = 1},
    {DX, "100,10a,80", {EPILOGUE_NONE, 3}, .wrong = 1},
    {BIASED, "100,10e,80", {EPILOGUE_NONE, 2}, .wrong = 1},
    {DX, "100,10an,80", {EPILOGUE_NONE, 3}, .wrong = 1},
    {GELU, "100,10g", {EPILOGUE_BIAS, 2}, .wrong = 1},
    {DGELU, "100,10g", {EPILOGUE_NONE, 2}, .wrong = 1},
    /* These are right, but cuBLASLt would refuse them for fewer rows. */
    {PLAIN, "100,10n", {EPILOGUE_NONE, 2}, .wrong = 0},
    {PLAIN, "100,10l", {EPILOGUE_NONE, 2}, .wrong = 0},
    {GELU, "100", {EPILOGUE_GELU, 1}, .wrong = 0},
    {DGELU, "100,50", {EPILOGUE_GELU_GRADIENT, 2}, .fused_time = "90"},
    {GELU, "100", {EPILOGUE_NONE, 1}, .fused_time = "300"},
    {DGELU, "100", {0}, .fused_time = "300"},
    {GELU, "100,10x", {EPILOGUE_BIAS, 2}, .wrong = 1},
    {DGELU, "100e", {0}, .wrong = 1, .fused_time = "50"},
};

START_TEST(the_fastest_kernel_that_is_right_wins)
{
    if (contests[_i].fused_time)
        setenv("BERTMILL_EMULATOR_FUSED_TIME", contests[_i].fused_time, 1);
    bool has_gelu = contests[_i].shape.epilogue >= EPILOGUE_GELU;
    for (enum precision p = has_gelu ? PRECISION_BF16 : PRECISION_FP32; p <= PRECISION_FP16; p++) {
        struct device *d = open_gpu(p, contests[_i].algorithms);
        int64_t used_bytes = d->backend->used_bytes(d);
        struct contest_result r = gemm_contest(d, contests[_i].shape, INFINITY, &err);
        ck_assert_int_eq(r.ending, CONTEST_DECIDED);
        ck_assert_int_eq(r.winner.algorithm, contests[_i].winner.algorithm);
        ck_assert_int_eq(r.winner.fused, contests[_i].winner.fused);
        ck_assert_int_eq(r.wrong, contests[_i].wrong);
        ck_assert_int_eq(r.refused, contests[_i].refused);
        ck_assert_int_eq(d->backend->used_bytes(d), used_bytes);
        d->backend->close(d);
    }
}
END_TEST

static const struct {
    struct gemm_shape shape;
    const char *algorithms, *says;
} wrong_defaults[] = {
    {BIASED, "100e,50", "the output of a linear layer with 40 inputs, 72 outputs and 1024 rows"},
    {DWEIGHT, "100r", "the weight's gradient of"},
    {DX, "100r,50", "the input's gradient of"},
};

START_TEST(a_wrong_default_is_an_error_even_if_time_is_up)
{
    struct device *d = open_gpu(PRECISION_BF16, wrong_defaults[_i].algorithms);
    ck_assert_int_eq(gemm_contest(d, wrong_defaults[_i].shape, 0, &err).ending, CONTEST_DEFAULT_IS_WRONG);
    ck_assert_msg(strstr(err.message, wrong_defaults[_i].says), "%s", err.message);
    d->backend->close(d);
}
END_TEST

START_TEST(gelu_is_not_fused_in_fp32)
{
    setenv("BERTMILL_EMULATOR_FUSED_TIME", "50", 1);
    struct device *d = open_gpu(PRECISION_FP32, "100,50");
    ck_assert_int_eq(gemm_contest(d, (struct gemm_shape)GELU, INFINITY, &err).winner.fused, EPILOGUE_BIAS);
    ck_assert_int_eq(gemm_contest(d, (struct gemm_shape)DGELU, INFINITY, &err).winner.fused, EPILOGUE_NONE);
    d->backend->close(d);
}
END_TEST

START_TEST(a_time_is_that_of_one_run)
{
    struct device *d = open_gpu(PRECISION_BF16, "100,70");
    struct contest_result r = gemm_contest(d, (struct gemm_shape)PLAIN, INFINITY, &err);
    ck_assert_double_eq_tol(r.default_s, 1e-11 * ROWS * INPUTS * OUTPUTS, 1e-9);
    ck_assert_double_eq_tol(r.winner_s, 0.7 * r.default_s, 1e-9);
    d->backend->close(d);
}
END_TEST

START_TEST(without_time_or_memory_the_default_stays)
{
    struct device *d = open_gpu(PRECISION_BF16, "100,70");
    struct contest_result r = gemm_contest(d, (struct gemm_shape)PLAIN, 0, &err);
    ck_assert(r.ending == CONTEST_OUT_OF_TIME && r.winner.algorithm == 0);
    /* What is left is the reserve for the libraries, which a trial must not take. */
    void *taken = d->backend->alloc(d, d->backend->available_bytes(d));
    r = gemm_contest(d, (struct gemm_shape)PLAIN, INFINITY, &err);
    ck_assert(r.ending == CONTEST_OUT_OF_MEMORY && r.winner.algorithm == 0);
    d->backend->free(d, taken);
    d->backend->close(d);
}
END_TEST

/* Tunes PLAIN alone, and returns the causes that interrupted it. */
static unsigned tune_plain(struct tuning *tuning, struct device *d, double deadline_s)
{
    struct gemm_list list = {&(struct listed_gemm){PLAIN, 1}, .count = 1};
    unsigned causes = 0;
    ck_assert(autotune_run(tuning, &(struct autotune_request){d, &list, .deadline_s = deadline_s}, &causes, &err));
    return causes;
}

START_TEST(a_deadline_leaves_the_default_and_a_signal_leaves_the_choice_open)
{
    struct device *d = open_gpu(PRECISION_BF16, "100,70");
    struct tuning late = {0}, interrupted = {0};
    ck_assert_uint_eq(tune_plain(&late, d, clock_now_s()), 0);
    ck_assert(late.count == 1 && late.choices[0].kernel.algorithm == 0);
    stopping_raise(CAUSE_TERM);
    ck_assert_uint_eq(tune_plain(&interrupted, d, INFINITY), 1U << CAUSE_TERM);
    ck_assert(!interrupted.device && interrupted.count == 0);
    ck_assert_uint_eq(tune_plain(&late, d, INFINITY), 1U << CAUSE_TERM);
    ck_assert_int_eq(late.count, 1);
    tuning_free(&late);
    d->backend->close(d);
}
END_TEST

/* cuBLASLt would reject these rows once they are rounded up. With no time left, a new search would pick the default. */
START_TEST(a_stored_shape_that_the_run_lacks_is_dropped_unseen)
{
    struct device *d = open_gpu(PRECISION_BF16, "100,70");
    struct tuning tuning = {0};
    tune_plain(&tuning, d, INFINITY);
    tuning_add(&tuning, (struct gemm_choice){{GEMM_OUTPUT, EPILOGUE_NONE, INT32_MAX, 8, 8}, {EPILOGUE_NONE, 7}, 1});
    tune_plain(&tuning, d, clock_now_s());
    ck_assert(tuning.count == 1 && tuning.choices[0].kernel.algorithm == 2);
    tuning_free(&tuning);
    d->backend->close(d);
}
END_TEST

/* Each round's time of the default, and of the only other kernel. */
static const struct noise {
    double times[2][7];
    int winner;
} noises[] = {
    {{{10, 10, 10, 10, 10, 10, 10}, {9, 9, 9, 50, 9, 9, 9}}, 2},
    {{{50, 10, 10, 10, 10, 10, 10}, {10, 10, 10, 1, 10, 10, 10}}, 0},
    {{{10, 8, 12, 10, 8, 12, 10}, {9, 7, 11, 9, 7, 11, 9}}, 0},
};

static const struct noise *noise;

static double noisy_time_s(struct gemm_trial *t, struct gemm_kernel kernel)
{
    static int runs[2];
    (void)t;
    int own = kernel.algorithm > 0;
    ck_assert_msg(runs[own] <= runs[!own], "the kernels do not take turns");
    return noise->times[own][runs[own]++];
}

START_TEST(a_gain_counts_only_beyond_the_noise)
{
    noise = &noises[_i];
    struct device *d = open_gpu(PRECISION_BF16, "100,100");
    struct backend backend = *d->backend;
    struct gemm_tuner tuner = *backend.tuner;
    tuner.trial_time_s = noisy_time_s;
    backend.tuner = &tuner;
    d->backend = &backend;
    ck_assert_int_eq(gemm_contest(d, (struct gemm_shape)PLAIN, INFINITY, &err).winner.algorithm, noise->winner);
    d->backend->close(d);
}
END_TEST

/* Runs a linear op forward, and returns the time of the algorithm that it got, as a percentage. */
static long percent_taken(struct device *d, int64_t rows, int64_t outputs)
{
    struct pool pool = {.device = d};
    int64_t room = round_up(rows, d->row_multiple), count = 0;
    struct linear_args a = {
        .rows.count = rows,
        .inputs = INPUTS,
        .outputs = outputs,
        .weight.working = pool_alloc(&pool, 2 * outputs * INPUTS),
        .x = pool_alloc(&pool, 2 * room * INPUTS),
        .y = pool_alloc(&pool, 2 * room * outputs),
    };
    d->backend->kernel_timer_start(d);
    d->backend->linear_forward(d, &a);
    struct kernel_time *times = d->backend->kernel_timer_stop(d, &count);
    ck_assert(pool_free(&pool) && count == 1);
    long percent = lround(100 * times->seconds / (1e-11 * times->flops / 2));
    free(times);
    return percent;
}

START_TEST(a_choice_serves_the_rows_above_half_of_its_own)
{
    static const struct gemm_choice choices[] = {
        {{GEMM_OUTPUT, EPILOGUE_NONE, 1024, INPUTS, OUTPUTS}, {EPILOGUE_NONE, 2}, 0},
        {{GEMM_OUTPUT, EPILOGUE_NONE, 768, INPUTS, OUTPUTS}, {EPILOGUE_NONE, 3}, 0},
        {{GEMM_INPUT_GRADIENT, EPILOGUE_NONE, 256, INPUTS, OUTPUTS}, {EPILOGUE_NONE, 2}, 0},
        {{GEMM_OUTPUT, EPILOGUE_NONE, 512, INPUTS, 8}, {EPILOGUE_NONE, 4}, 0},
        {{GEMM_OUTPUT, EPILOGUE_NONE, 512, INPUTS, 16}, {EPILOGUE_NONE, 5}, 0},
    };
    static const int64_t expected[][3] = {
        {1025, OUTPUTS, 100}, {1024, OUTPUTS, 20}, {769, OUTPUTS, 20},  {768, OUTPUTS, 30},
        {385, OUTPUTS, 30},   {384, OUTPUTS, 100}, {256, OUTPUTS, 100}, {1024, 24, 100},
        {512, 8, 40},         {384, 8, 100},       {512, 16, 50},       {384, 16, 100},
    };
    struct device *d = open_gpu(PRECISION_BF16, "100,20,30,40n,50l");
    d->backend->tuner->use(d, choices, COUNT_OF(choices));
    for (int i = 0; i < COUNT_OF(expected); i++)
        ck_assert_int_eq(percent_taken(d, expected[i][0], expected[i][1]), expected[i][2]);
    d->backend->tuner->use(d, NULL, 0);
    ck_assert_int_eq(percent_taken(d, 1024, OUTPUTS), 100);
    d->backend->close(d);
}
END_TEST

void add_tuning_tests(Suite *suite)
{
    TCase *c = test_case(suite, "tuning");
    tcase_add_loop_test(c, the_fastest_kernel_that_is_right_wins, 0, COUNT_OF(contests));
    tcase_add_loop_test(c, a_wrong_default_is_an_error_even_if_time_is_up, 0, COUNT_OF(wrong_defaults));
    tcase_add_test(c, a_stored_shape_that_the_run_lacks_is_dropped_unseen);
    tcase_add_test(c, gelu_is_not_fused_in_fp32);
    tcase_add_test(c, a_time_is_that_of_one_run);
    tcase_add_test(c, without_time_or_memory_the_default_stays);
    tcase_add_test(c, a_deadline_leaves_the_default_and_a_signal_leaves_the_choice_open);
    tcase_add_loop_test(c, a_gain_counts_only_beyond_the_noise, 0, COUNT_OF(noises));
    tcase_add_test(c, a_choice_serves_the_rows_above_half_of_its_own);
}
