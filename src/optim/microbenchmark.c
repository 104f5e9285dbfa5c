#include "optim/microbenchmark.h"

#include "base/clock.h"
#include "base/random.h"
#include "dist/watchdog.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* The shape of BERT-large's feed-forward up projection. */
enum { INPUTS = 1024, OUTPUTS = 4096 };

/* The size is doubled until one call should take this long, which dwarfs a launch and outgrows any cache. */
#define LONG_CALL_S 0.05

/* A call to time, on three buffers whose sizes depend on `rows`. Its work is counted in FLOPs or in bytes. */
struct workload {
    void (*call)(struct device *d, void *const buffers[3], int64_t rows);
    int64_t min_rows, max_rows;
    int64_t row_bytes[3], fixed_bytes[3];
    double units_per_row;
};

/* A GPU would look too fast on zeros: they draw less power, so its clock stays higher. */
static void fill_with_noise(struct device *d, char *memory, int64_t bytes)
{
    enum { COUNT = 1 << 18 };
    float *host = memory_alloc(COUNT, sizeof *host), *noise = d->backend->alloc(d, COUNT * sizeof *host);
    for (int i = 0; i < COUNT; i++)
        host[i] = (float)random_unit(random_at(0, (uint64_t)i)) - 0.5F;
    int64_t width = precision_bytes(d->precision);
    d->backend->zero(d, memory, bytes);
    if (noise)
        d->backend->upload(d, noise, host, COUNT * sizeof *host);
    for (int64_t done = 0; noise && done < bytes; done += COUNT * width)
        d->backend->convert(d, memory + done, noise, min64(COUNT, (bytes - done) / width));
    d->backend->wait(d);
    d->backend->free(d, noise);
    free(host);
}

static double time_call(const struct workload *w, struct device *d, void *const buffers[3], int64_t rows)
{
    double start_s = clock_now_s();
    w->call(d, buffers, rows);
    d->backend->wait(d);
    watchdog_progress();
    return clock_now_s() - start_s;
}

/*
 * Returns the mean time of a call, after one call to warm up, or infinity if there is no room. The best time would hide
 * a GPU that is hot, power-capped or shared.
 */
static double mean_time_s(const struct workload *w, struct device *d, int64_t rows, double seconds)
{
    void *buffers[3];
    bool has_room = true;
    for (int i = 0; i < COUNT_OF(buffers); i++) {
        int64_t bytes = rows * w->row_bytes[i] + w->fixed_bytes[i];
        buffers[i] = d->backend->alloc(d, bytes);
        has_room = has_room && buffers[i];
        if (has_room)
            fill_with_noise(d, buffers[i], bytes);
    }
    double total_s = 0;
    int calls = 0;
    if (has_room)
        time_call(w, d, buffers, rows);
    for (; has_room && (calls == 0 || total_s < seconds); calls++)
        total_s += time_call(w, d, buffers, rows);
    for (int i = 0; i < COUNT_OF(buffers); i++)
        d->backend->free(d, buffers[i]);
    return has_room ? total_s / calls : INFINITY;
}

static double measure(const struct workload *w, struct device *d, const struct world *world, double seconds)
{
    int64_t room = d->backend->available_bytes(d) / 2, row_bytes = w->row_bytes[0] + w->row_bytes[1] + w->row_bytes[2];
    int64_t rows = w->min_rows;
    double min_s = mean_time_s(w, d, rows, 0);
    while (2 * rows <= w->max_rows && 2 * rows * row_bytes <= room &&
           min_s * (double)rows / (double)w->min_rows < LONG_CALL_S)
        rows *= 2;
    rows = world_min(world, rows);
    return w->units_per_row * (double)rows / mean_time_s(w, d, rows, seconds);
}

static void multiply(struct device *d, void *const buffers[3], int64_t rows)
{
    struct linear_args a = {
        .rows.count = rows,
        .inputs = INPUTS,
        .outputs = OUTPUTS,
        .weight = {.value = buffers[2], .working = buffers[2]},
        .x = buffers[0],
        .y = buffers[1],
    };
    d->backend->linear_forward(d, &a);
}

double measure_gemm_flops_per_s(struct device *d, const struct world *world, double seconds)
{
    int64_t width = precision_bytes(d->precision);
    struct workload w = {
        .call = multiply,
        .min_rows = 512,
        .max_rows = d->max_useful_tokens / 2,
        .row_bytes = {INPUTS * width, OUTPUTS * width},
        .fixed_bytes = {[2] = width * INPUTS * OUTPUTS},
        .units_per_row = 2.0 * INPUTS * OUTPUTS,
    };
    struct error ignored;
    struct linear_shape shape = {w.max_rows, INPUTS, OUTPUTS, false, GELU_ABSENT};
    bool can_multiply = d->backend->check_kernels(d, &(struct op_limits){0}, &shape, 1, &ignored);
    return world_min(world, can_multiply) ? measure(&w, d, world, seconds) : 0;
}

static void copy(struct device *d, void *const buffers[3], int64_t rows)
{
    d->backend->convert(d, buffers[1], buffers[0], rows * INPUTS);
}

double measure_memory_bytes_per_s(struct device *d, const struct world *world, double seconds)
{
    int64_t read = INPUTS * (int64_t)sizeof(float), written = INPUTS * precision_bytes(d->precision);
    struct workload w = {copy, 1024, 1 << 17, {read, written}, .units_per_row = (double)(read + written)};
    return measure(&w, d, world, seconds);
}

/* The test values are small integers, so any order of adding is exact. Their prime period exposes a shifted block. */
enum { PERIOD = 61 };

static float test_value(int rank, int64_t index)
{
    return (float)((index + rank) % PERIOD + 1);
}

static void run_allreduce(struct device *d, struct allreduce_test test)
{
    int64_t slice_length = test.count / d->world->size;
    d->backend->collectives_await(d, d->backend->reduce_scatter(d, test.values, slice_length, test.sent_as));
    d->backend->collectives_await(d, d->backend->all_gather(d, test.values, slice_length, PRECISION_FP32));
    watchdog_waiting(1);
    d->backend->wait(d);
    watchdog_waiting(-1);
    d->backend->collectives_waited_s(d);
    watchdog_progress();
}

static bool check_allreduce(struct device *d, struct allreduce_test test, struct error *err)
{
    const struct world *world = d->world;
    int64_t count = test.count;
    float *host = memory_alloc(count, sizeof *host), expected[PERIOD] = {0};
    for (int64_t i = 0; i < count; i++)
        host[i] = test_value(world->rank, i);
    for (int rank = 0; rank < world->size; rank++)
        for (int i = 0; i < PERIOD; i++)
            expected[i] += test_value(rank, i);
    d->backend->upload(d, test.values, host, count * (int64_t)sizeof *host);
    run_allreduce(d, test);
    d->backend->download(d, host, test.values, count * (int64_t)sizeof *host);
    d->backend->wait(d);

    /* bf16 rounds a node's partial sums before they travel between nodes. */
    float tolerance = test.sent_as == PRECISION_BF16 ? 0x1p-8F : 0;
    int64_t i = 0;
    while (i < count && fabsf(host[i] - expected[i % PERIOD]) <= tolerance * expected[i % PERIOD])
        i++;
    bool ok = i == count ||
              error_fail(err,
                         "an all-reduce came out wrong, with %g instead of %g at index %" PRId64 ". That points to the "
                         "network or its library: try other nodes, or on GPUs NCCL_P2P_DISABLE=1",
                         host[i], expected[i % PERIOD], i);
    free(host);
    return ok;
}

bool measure_allreduce(struct device *d, struct allreduce_test test, double *bytes_per_s, struct error *err)
{
    const struct world *world = d->world;
    if (!world_agree(world, check_allreduce(d, test, err), err))
        return false;
    double best_s = INFINITY;
    for (int i = 0; i < test.tries; i++) {
        double start_s = clock_now_s();
        run_allreduce(d, test);
        best_s = fmin(best_s, clock_now_s() - start_s);
    }
    double bytes = (double)test.count * (double)(sizeof(float) + (test.sent_as == PRECISION_BF16 ? 2 : 4));
    *bytes_per_s = bytes * (world->size - 1) / world->size / best_s;
    return true;
}
