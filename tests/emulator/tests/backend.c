/* What only the CUDA backend does. tests/ops/ has the numbers that every backend must get. */
#include "cuda_backend.h"
#include "emulator/tests/tuning.h"
#include "ops/target.h"
#include "program/program.h"

#include <stdlib.h>

#define RANKS "\"$build/tests/emulator/ranks\""

static struct device *open_gpu(struct error *err)
{
    static struct world world;
    world = world_alone();
    return cuda_backend()->open(&(struct device_request){&world, PRECISION_FP32, 1}, err);
}

static const struct {
    const char *setting, *value, *fault, *remedy;
} unusable[] = {
    {"BERTMILL_EMULATOR_DRIVER", "0", "no NVIDIA driver", "GPU node"},
    {"BERTMILL_EMULATOR_DRIVER", "11080", "CUDA 11.8", "update the driver"},
    {"BERTMILL_EMULATOR_GPUS", "", "no GPU is visible", "--gpus-per-node"},
    {"BERTMILL_EMULATOR_CODE", "0", "no kernel image", "--with-cuda-arch=90"},
    {"BERTMILL_EMULATOR_MISSING", "cublasLtMatmul", "cublasLtMatmul", "use CUDA 12"},
};

START_TEST(a_machine_that_cannot_train_is_refused_with_the_remedy)
{
    setenv(unusable[_i].setting, unusable[_i].value, 1);
    struct error err;
    ck_assert_ptr_null(open_gpu(&err));
    ck_assert_int_eq(err.status, STATUS_BAD_INPUT);
    assert_contains(err.message, unusable[_i].fault);
    assert_contains(err.message, unusable[_i].remedy);
}
END_TEST

static const struct {
    struct op_limits limits;
    const char *fault; /* NULL if they are accepted */
} sizes[] = {
    {{.rows = 65536, .sequences = 128, .longest = 512, .embed_cols = 4096, .heads = 32, .head_size = 128}, NULL},
    {{.heads = 2, .head_size = 136}, "heads of size 136"},
    {{.heads = 65, .head_size = 64}, "hidden size of 4160"},
    {{.embed_cols = 4104}, "hidden size of 4104"},
    {{.rows = INT32_MAX}, "lower the micro-batch"},
    {{.sequences = 1 << 24, .longest = 512, .heads = 16, .head_size = 64}, "lower the micro-batch"},
};

START_TEST(sizes_beyond_the_kernels_are_refused)
{
    struct error err;
    struct device *d = open_gpu(&err);
    int64_t bytes = 0;
    ck_assert(d->backend->scratch_bytes(d, &sizes[_i].limits, &bytes, &err) == !sizes[_i].fault);
    if (sizes[_i].fault)
        assert_contains(err.message, sizes[_i].fault);
    d->backend->close(d);
}
END_TEST

START_TEST(the_available_memory_can_be_had_and_more_is_null)
{
    setenv("BERTMILL_EMULATOR_MEMORY_MB", "96", 1);
    struct error err;
    struct device *d = open_gpu(&err);
    int64_t available = d->backend->available_bytes(d);
    void *memory = d->backend->alloc(d, available);
    ck_assert(available > 0 && memory && d->backend->available_bytes(d) == 0);
    ck_assert_ptr_null(d->backend->alloc(d, available));
    d->backend->free(d, memory);
    d->backend->close(d);
}
END_TEST

START_TEST(any_number_of_small_downloads_arrive_by_the_wait)
{
    struct error err;
    struct pool pool = {.device = open_gpu(&err)};
    int32_t sent[100], got[100] = {0};
    for (int i = 0; i < COUNT_OF(sent); i++)
        sent[i] = i + 1;
    const int32_t *on_device = pool_upload(&pool, sent, sizeof sent);
    for (int i = 0; i < COUNT_OF(sent); i++)
        cuda_backend()->download(pool.device, &got[i], &on_device[i], sizeof got[i]);
    cuda_backend()->wait(pool.device);
    ck_assert_mem_eq(got, sent, sizeof sent);
    assert_pool_free(&pool);
    cuda_backend()->close(pool.device);
}
END_TEST

/* Nothing has used the staging buffer yet, so all that it holds comes from opening the device. */
START_TEST(a_download_may_be_the_first_call)
{
    struct error err;
    struct device *d = open_gpu(&err);
    int32_t sent = 7, got = 0, *on_device = d->backend->alloc(d, sizeof sent);
    d->backend->upload(d, on_device, &sent, sizeof sent);
    d->backend->download(d, &got, on_device, sizeof got);
    d->backend->wait(d);
    ck_assert_int_eq(got, sent);
    d->backend->free(d, on_device);
    d->backend->close(d);
}
END_TEST

static void lend_scratch(struct pool *pool, struct op_limits limits)
{
    struct error err;
    int64_t bytes = 0;
    assert_ok(cuda_backend()->scratch_bytes(pool->device, &limits, &bytes, &err), &err);
    cuda_backend()->use_scratch(pool->device, pool_alloc(pool, bytes), bytes);
}

/* A full micro-batch, so the sort and the sums use all their levels. Whole numbers make any order of adding exact. */
START_TEST(the_embedding_gradient_is_exact_when_one_id_is_everywhere)
{
    enum { R = 65536 + 37, C = 8, ENTRIES = 3000, COMMON = 103 };
    static int32_t ids[R];
    static float dy[R][C], expected[ENTRIES][C], got[ENTRIES][C];
    for (int r = 0; r < R; r++) {
        ids[r] = random_at(0, r) % 3 ? COMMON : (int32_t)random_below(random_at(1, r), ENTRIES);
        for (int c = 0; c < C; c++)
            expected[ids[r]][c] += dy[r][c] = (float)random_below(random_at(2 + c, r), 100);
    }
    struct error err;
    struct pool pool = {.device = open_gpu(&err)};
    lend_scratch(&pool, (struct op_limits){.rows = R, .cols = C, .embed_cols = C});
    struct embed_args a = {.rows.count = R, .cols = C, .tables = 1, .dy = pool_upload(&pool, dy, sizeof dy)};
    a.table[0].weight.grad = pool_upload(&pool, got, sizeof got);
    a.table[0].entries = ENTRIES;
    a.table[0].ids = pool_upload(&pool, ids, sizeof ids);
    cuda_backend()->embed_backward(pool.device, &a);
    cuda_backend()->download(pool.device, got, a.table[0].weight.grad, sizeof got);
    cuda_backend()->wait(pool.device);
    ck_assert(memcmp((char *)got, (char *)expected, sizeof got) == 0);
    assert_pool_free(&pool);
    cuda_backend()->close(pool.device);
}
END_TEST

START_TEST(a_lone_rank_needs_no_nccl)
{
    assert_status(0, "BERTMILL_EMULATOR_COMMUNICATORS=0 BERTMILL_EMULATOR_MISSING=libnccl.so.2 " RANKS);
}
END_TEST

START_TEST(two_ranks_make_one_communicator_each)
{
    assert_status(0, "export BERTMILL_EMULATOR_COMMUNICATORS=1; ranks 2 " RANKS);
    struct outcome o = shell("export BERTMILL_EMULATOR_COMMUNICATORS=0; ranks 2 " RANKS);
    ck_assert_int_eq(o.status, STATUS_FAILED);
    assert_contains(o.err, "communicator 1 of this process is one too many");
}
END_TEST

/* What is wrong with the second of two ranks. */
static const struct {
    const char *setting, *fault, *remedy;
} unusable_nccl[] = {
    {"BERTMILL_EMULATOR_MISSING=libnccl.so.2", "libnccl.so.2", "LD_LIBRARY_PATH"},
    {"BERTMILL_EMULATOR_NCCL=21304", "21304", "NCCL 2.14"},
    {"BERTMILL_EMULATOR_NCCL=21402", "21402 here", "the same NCCL on every node"},
};

START_TEST(ranks_without_a_usable_nccl_are_refused_with_the_remedy)
{
    struct outcome o = shell("ranks_and_last 1 " RANKS " \"env %s " RANKS "\"", unusable_nccl[_i].setting);
    ck_assert_int_eq(o.status, STATUS_BAD_INPUT);
    assert_contains(o.out, unusable_nccl[_i].fault);
    assert_contains(o.out, unusable_nccl[_i].remedy);
}
END_TEST

START_TEST(a_network_error_ends_the_wait_with_the_reason)
{
    struct outcome o = shell("export BERTMILL_EMULATOR_GOOD_CALLS=1 BERTMILL_EMULATOR_EAGER=0; ranks 2 " RANKS " wait");
    ck_assert_int_eq(o.status, STATUS_FAILED);
    assert_contains(o.err, "network error");
}
END_TEST

START_TEST(the_collectives_are_exact_under_every_stream_mask)
{
    assert_status(0, "export BERTMILL_EMULATOR_EAGER=%d; ranks 2 " RANKS " && ranks 3 " RANKS " bf16", _i);
}
END_TEST

START_TEST(ranks_that_disagree_about_a_collective_are_caught)
{
    assert_fails(STATUS_FAILED, "ncclReduceScatter: one rank has", "ranks 2 " RANKS " disagree");
    assert_fails(STATUS_FAILED, "to rank 1, which expects", "ranks 2 " RANKS " disagree bf16");
}
END_TEST

/* The GPUs that each of two ranks can see, and what each must then say. */
static const struct {
    const char *visible[2], *says[2];
    int status;
} nodes[] = {
    {{"0123", "0123"}, {"rank 0: GPU 0 at 0000:00:00", "rank 1: GPU 1 at 0000:01:00"}, 0},
    {{"5", "2"}, {"rank 0: GPU 0 at 0000:05:00", "rank 1: GPU 0 at 0000:02:00"}, 0},
    {{"3", "3"}, {"rank 0: 2 ranks would share one GPU", "--ntasks-per-node equal to --gpus-per-node"}, 2},
    {{"01", "10"}, {"rank 0: 2 ranks would share one GPU", "rank 1: 2 ranks would share one GPU"}, 2},
    {{"0", ""}, {"rank 0: on rank 1", "no GPU is visible"}, 2},
};

START_TEST(each_rank_gets_a_gpu_of_its_own_or_all_refuse)
{
    struct outcome o = shell("ranks_and_last 1 \"env BERTMILL_EMULATOR_GPUS=%s " RANKS
                             "\" \"env BERTMILL_EMULATOR_GPUS=%s " RANKS "\"",
                             nodes[_i].visible[0], nodes[_i].visible[1]);
    ck_assert_msg(o.status == nodes[_i].status, "status %d: %s", o.status, tail(o.err));
    assert_contains(o.out, nodes[_i].says[0]);
    assert_contains(o.out, nodes[_i].says[1]);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cuda backend");
    if (!cuda_backend()) {
        test_skip("the emulator, and the CUDA backend's own paths", "this build has no CUDA toolkit");
        return suite;
    }
    TCase *alone = test_case(suite, "alone"), *ranks = test_case(suite, "ranks");
    tcase_add_loop_test(alone, a_machine_that_cannot_train_is_refused_with_the_remedy, 0, COUNT_OF(unusable));
    tcase_add_loop_test(alone, sizes_beyond_the_kernels_are_refused, 0, COUNT_OF(sizes));
    tcase_add_test(alone, the_available_memory_can_be_had_and_more_is_null);
    tcase_add_test(alone, any_number_of_small_downloads_arrive_by_the_wait);
    tcase_add_test(alone, a_download_may_be_the_first_call);
    tcase_add_test(alone, the_embedding_gradient_is_exact_when_one_id_is_everywhere);
    tcase_add_test(ranks, a_lone_rank_needs_no_nccl);
    tcase_add_test(ranks, two_ranks_make_one_communicator_each);
    tcase_add_loop_test(ranks, ranks_without_a_usable_nccl_are_refused_with_the_remedy, 0, COUNT_OF(unusable_nccl));
    tcase_add_test(ranks, a_network_error_ends_the_wait_with_the_reason);
    tcase_add_loop_test(ranks, the_collectives_are_exact_under_every_stream_mask, 0, 4);
    tcase_add_test(ranks, ranks_that_disagree_about_a_collective_are_caught);
    tcase_add_loop_test(ranks, each_rank_gets_a_gpu_of_its_own_or_all_refuse, 0, COUNT_OF(nodes));
    add_tuning_tests(suite);
    return suite;
}
