/*
 * A program for tests to start under mpirun. It opens the GPUs, prints which one each rank got or why it was refused,
 * and then checks the reduce-scatter and the all-gather. It takes any of these arguments:
 *
 *     cpu        use the CPU backend instead
 *     bf16       send the reduce-scatter's values as bf16
 *     large      use a single bucket, which is too long for either backend to send at once
 *     disagree   the ranks pass different lengths
 *     wait       start one collective, and wait for it without polling
 */
#include "base/random.h"
#include "cpu/cpu.h"
#include "cuda_backend.h"
#include "dist/shards.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SMALL_SLICE = 1024, LARGE_BUCKET = 9 << 20 };

struct trial {
    struct device *device;
    int steps, buckets;
    int64_t slice_length, count;
    int64_t shortfall; /* of the length that this rank passes */
    enum precision sent_as;
};

/*
 * Whole numbers that bf16 holds exactly. On one node, their sums need fp32. On several, a node's partial sum is sent as
 * bf16 again, so the numbers are smaller there.
 */
static float value_at(const struct world *w, int rank, int step, int64_t i)
{
    return (float)random_below(random_at((uint64_t)step * w->size + rank, (uint64_t)i), w->nodes > 1 ? 32 : 256);
}

static float sum_at(const struct world *w, int step, int64_t i)
{
    float sum = 0;
    for (int rank = 0; rank < w->size; rank++)
        sum += value_at(w, rank, step, i);
    return sum;
}

/*
 * As in training, a kernel writes each bucket just before its reduce-scatter starts, and another reads each bucket just
 * after its all-gather has been awaited. `host` holds the input, and then what each of the two collectives has left.
 */
static void run_collectives(const struct trial *t, float *host)
{
    struct device *d = t->device;
    const struct backend *b = d->backend;
    int64_t bytes = t->count * (int64_t)sizeof(float), bucket_length = t->count / t->buckets, last_ticket = 0;
    float *copies = b->alloc(d, 2 * bytes), *values = b->alloc(d, bytes);
    b->upload(d, copies, host, bytes);
    for (int64_t first = 0; first < t->count; first += bucket_length) {
        b->convert(d, values + first, copies + first, bucket_length);
        b->reduce_scatter(d, values + first, t->slice_length - t->shortfall, t->sent_as);
        b->collectives_poll(d);
    }
    b->collectives_await(d, ALL_COLLECTIVES);
    b->convert(d, copies, values, t->count);
    for (int64_t first = 0; first < t->count; first += bucket_length)
        last_ticket = b->all_gather(d, values + first, t->slice_length, PRECISION_FP32);
    for (int64_t i = 0; i < t->buckets; i++) {
        b->collectives_await(d, last_ticket - (t->buckets - 1 - i));
        b->convert(d, copies + t->count + i * bucket_length, values + i * bucket_length, bucket_length);
    }
    b->download(d, host, copies, 2 * bytes);
    b->wait(d);
    require(b->collectives_waited_s(d) >= 0);
    require(b->collectives_waited_s(d) == 0); /* reading it resets it */
    b->free(d, copies);
    b->free(d, values);
}

static void check_step(const struct trial *t, int step)
{
    const struct world *w = t->device->world;
    float *scattered = memory_alloc(2 * t->count, sizeof(float)), *gathered = scattered + t->count;
    for (int64_t i = 0; i < t->count; i++)
        scattered[i] = value_at(w, w->rank, step, i);
    run_collectives(t, scattered);
    struct shards shards = shards_make(t->count, t->count / t->buckets, w);
    for (int64_t i = 0; i < t->count; i++) {
        float sum = sum_at(w, step, i), own = shards_piece(&shards, i, i + 1).rank == w->rank ? sum : 0;
        if (scattered[i] != own || gathered[i] != sum)
            fatal("element %lld of step %d is %g and then %g, not %g and then %g", (long long)i, step, scattered[i],
                  gathered[i], own, sum);
    }
    free(scattered);
}

static void wait_without_polling(struct device *d)
{
    void *values = d->backend->alloc(d, d->world->size * (int64_t)sizeof(float));
    d->backend->collectives_await(d, d->backend->all_gather(d, values, 1, PRECISION_FP32));
    d->backend->wait(d);
    fatal("the wait has ended without an error");
}

static bool is_given(char **argv, const char *word)
{
    while (*++argv)
        if (strcmp(*argv, word) == 0)
            return true;
    return false;
}

static void run_trial(struct device *d, char **argv)
{
    if (is_given(argv, "wait"))
        wait_without_polling(d);
    struct trial t = {d, .steps = 2, .buckets = 6, .slice_length = SMALL_SLICE};
    if (is_given(argv, "large"))
        t = (struct trial){d, .steps = 1, .buckets = 1, .slice_length = LARGE_BUCKET / d->world->size};
    t.count = t.buckets * t.slice_length * d->world->size;
    t.shortfall = is_given(argv, "disagree") ? WIDTH_MULTIPLE * d->world->rank : 0;
    t.sent_as = is_given(argv, "bf16") ? PRECISION_BF16 : PRECISION_FP32;
    for (int step = 0; step < t.steps; step++)
        check_step(&t, step);
}

int main(int argc, char **argv)
{
    (void)argc;
    struct world w;
    struct error err;
    require(world_start(&w, &err));
    const struct backend *backend = is_given(argv, "cpu") ? cpu_backend() : cuda_backend();
    struct device *d = backend->open(&(struct device_request){&w, PRECISION_FP32, 1}, &err);
    printf("rank %d: %s\n", w.rank, d ? d->place : err.message);
    fflush(stdout);
    if (d) {
        run_trial(d, argv);
        d->backend->close(d);
    }
    world_stop(&w);
    return d ? STATUS_FINISHED : (int)err.status;
}
