/* The CUDA backend's paths that no op takes: refusals, the checks before a run, and the account of memory. */
#include "cuda_backend.h"
#include "emulator/tests/ending.h"

#include <stdlib.h>

static struct device *open_gpu(enum precision precision, struct error *err)
{
    static struct world world;
    world = world_alone();
    return cuda_backend()->open(&(struct device_request){&world, precision, 1}, err);
}

static const struct {
    const char *setting, *value, *fault;
} unfit[] = {
    {"BERTMILL_EMULATOR_MEMORY_MB", "1", "see in nvidia-smi what holds the rest"},
    {"BERTMILL_EMULATOR_SM", "75", "CUDA has no bf16"},
    {"BERTMILL_EMULATOR_CODE", "75", "this build has no bf16"},
};

START_TEST(a_gpu_that_is_unfit_for_bf16_training_is_refused)
{
    setenv(unfit[_i].setting, unfit[_i].value, 1);
    struct error err;
    ck_assert_ptr_null(open_gpu(PRECISION_BF16, &err));
    assert_contains(err.message, unfit[_i].fault);
}
END_TEST

static const struct check {
    const char *setting, *value;
    enum precision precision;
    int head_size, status;
    const char *says; /* NULL for nothing */
    bool is_relative;
} checks[] = {
    {"BERTMILL_EMULATOR_SM", "90", PRECISION_BF16, 64, 0, .says = NULL},
    {"BERTMILL_EMULATOR_SM", "70", PRECISION_FP16, 64, 0, .says = "needs sm_80 or later"},
    {"BERTMILL_EMULATOR_SM", "90", PRECISION_FP32, 64, 0, .says = "needs bf16 or fp16"},
    {"BERTMILL_EMULATOR_SM", "90", PRECISION_BF16, 26, 0, .says = "needs heads of size 32, 64 or 128"},
    {"BERTMILL_EMULATOR_SM", "90", PRECISION_BF16, 64, 0, NULL, .is_relative = true},
    {"BERTMILL_EMULATOR_SM", "90", PRECISION_BF16, 128, 0, .says = "needs heads of size 32 or 64", .is_relative = true},
    {"BERTMILL_EMULATOR_EPILOGUES", "0", PRECISION_BF16, 64, 0, .says = "cannot add a bias"},
    {"BERTMILL_EMULATOR_NO_ALGORITHM", "40", PRECISION_BF16, 64, STATUS_FAILED, .says = "use another --precision"},
};

static const struct check *chosen;

static void check_kernels_twice(void)
{
    struct error err;
    struct device *d = open_gpu(chosen->precision, &err);
    struct op_limits limits = {.heads = 1, .head_size = chosen->head_size};
    if (chosen->is_relative)
        limits = (struct op_limits){.relative = {.heads = 1, .head_size = chosen->head_size}};
    struct linear_shape shape = {.rows = 300, .inputs = 24, .outputs = 40, .bias = true};
    for (int i = 0; i < 2; i++)
        if (!d->backend->check_kernels(d, &limits, &shape, 1, &err))
            fatal("%s", err.message);
}

START_TEST(a_slower_or_missing_kernel_is_named_once)
{
    chosen = &checks[_i];
    setenv(chosen->setting, chosen->value, 1);
    struct ending e = ending_of(check_kernels_twice);
    ck_assert(e.status == chosen->status && e.signal == 0);
    if (chosen->says) {
        assert_contains(e.message, chosen->says);
        ck_assert_ptr_null(strstr(strstr(e.message, chosen->says) + 1, chosen->says));
    } else {
        ck_assert_str_eq(e.message, "");
    }
}
END_TEST

START_TEST(memory_is_accounted_for)
{
    struct error err;
    struct device *d = open_gpu(PRECISION_FP32, &err);
    const struct backend *b = d->backend;
    int64_t before = b->used_bytes(d);
    void *memory = b->alloc(d, 1 << 20), *host = b->alloc_host(d, 0);
    ck_assert(memory && host);
    ck_assert_int_eq(b->used_bytes(d), before + (1 << 20));
    ck_assert_ptr_null(b->alloc_host(d, INT64_C(1) << 50));
    b->free(d, memory);
    b->free_host(d, host);
    ck_assert_int_eq(b->used_bytes(d), before);
    b->close(d);
}
END_TEST

static void free_host_memory_as_the_gpus(void)
{
    struct error err;
    cuda_backend()->free(open_gpu(PRECISION_FP32, &err), &err);
}

static void norm_too_many_columns(void)
{
    struct error err;
    cuda_backend()->norm_forward(open_gpu(PRECISION_FP32, &err), &(struct norm_args){.rows.count = 1, .cols = 4104});
}

static void multiply_without_an_algorithm(void)
{
    setenv("BERTMILL_EMULATOR_NO_ALGORITHM", "40", 1);
    struct error err;
    struct linear_args a = {.rows.count = 1, .inputs = 24, .outputs = 40};
    cuda_backend()->linear_forward(open_gpu(PRECISION_FP32, &err), &a);
}

static const struct {
    void (*action)(void);
    const char *says;
} misuses[] = {
    {free_host_memory_as_the_gpus, "CUDA: cudaFree"},
    {norm_too_many_columns, "a norm over 4104 columns"},
    {multiply_without_an_algorithm, "no algorithm for a GEMM with m = 128, n = 40 and k = 24"},
};

START_TEST(a_call_that_cannot_work_ends_the_program_with_the_reason)
{
    struct ending e = ending_of(misuses[_i].action);
    ck_assert_int_eq(e.status, STATUS_FAILED);
    assert_contains(e.message, misuses[_i].says);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("paths");
    TCase *c = test_case(suite, "paths");
    tcase_add_loop_test(c, a_gpu_that_is_unfit_for_bf16_training_is_refused, 0, COUNT_OF(unfit));
    tcase_add_loop_test(c, a_slower_or_missing_kernel_is_named_once, 0, COUNT_OF(checks));
    tcase_add_test(c, memory_is_accounted_for);
    tcase_add_loop_test(c, a_call_that_cannot_work_ends_the_program_with_the_reason, 0, COUNT_OF(misuses));
    return suite;
}
