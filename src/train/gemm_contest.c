#include "train/gemm_contest.h"

#include "base/clock.h"
#include "dist/watchdog.h"

#include <math.h>
#include <stdlib.h>

enum { ROUNDS = 7, MEDIAN = ROUNDS / 2, LOWER_QUARTILE = 1, UPPER_QUARTILE = ROUNDS - 2 };

/* A GPU's clock varies with its power draw and its temperature, so a smaller gain than this would not last. */
#define MIN_GAIN 0.02

struct contender {
    struct gemm_kernel kernel;
    int64_t times_ns[ROUNDS]; /* summed over the ranks */
};

struct contest {
    struct device *device;
    struct gemm_trial *trial;
    double end_s;
    int count;
    struct contender contenders[EPILOGUE_COUNT * MAX_GEMM_ALGORITHMS]; /* the default comes first */
};

/* The default takes the place of the first algorithm that fuses the bias, or else of the first that fuses nothing. */
static void find_contenders(struct contest *c, struct gemm_shape shape)
{
    static const enum epilogue fusions[EPILOGUE_COUNT] = {EPILOGUE_BIAS, EPILOGUE_NONE, EPILOGUE_GELU,
                                                          EPILOGUE_GELU_GRADIENT};
    struct device *d = c->device;
    for (int i = 0; i < EPILOGUE_COUNT; i++) {
        int64_t algorithms = world_min(d->world, d->backend->tuner->count_algorithms(d, shape, fusions[i]));
        for (int algorithm = 1; algorithm <= algorithms; algorithm++)
            c->contenders[c->count++].kernel = (struct gemm_kernel){fusions[i], algorithm};
    }
    c->contenders[0].kernel = (struct gemm_kernel){0};
}

static bool has_time(const struct contest *c)
{
    watchdog_progress();
    return world_min(c->device->world, clock_now_s() < c->end_s);
}

/* Drops the contenders that fail their check on any rank. Returns false if time has run out. */
static bool check_contenders(struct contest *c, int *rejected)
{
    int kept = 0;
    for (int i = 0; i < c->count; i++) {
        if (!has_time(c))
            return false;
        if (world_min(c->device->world, c->device->backend->tuner->trial_check(c->trial, c->contenders[i].kernel)))
            c->contenders[kept++] = c->contenders[i];
        else
            ++*rejected;
    }
    c->count = kept;
    return true;
}

static int shortest_first(const void *left, const void *right)
{
    const int64_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

/*
 * Contenders take turns, and each round starts with another, so that a drift of the clock favours none. Leaves each
 * one's times sorted. Returns false if time has run out.
 */
static bool time_contenders(struct contest *c)
{
    for (int round = 0; round < ROUNDS; round++) {
        for (int turn = 0; turn < c->count; turn++) {
            if (!has_time(c))
                return false;
            struct contender *next = &c->contenders[(round + turn) % c->count];
            next->times_ns[round] = llround(1e9 * c->device->backend->tuner->trial_time_s(c->trial, next->kernel));
        }
    }
    for (struct contender *each = c->contenders; each < c->contenders + c->count; each++) {
        world_sum_counts(c->device->world, each->times_ns, ROUNDS);
        qsort(each->times_ns, ROUNDS, sizeof *each->times_ns, shortest_first);
    }
    return true;
}

static bool is_clearly_faster(const struct contender *a, const struct contender *b)
{
    return (double)a->times_ns[MEDIAN] < (1 - MIN_GAIN) * (double)b->times_ns[MEDIAN] &&
           a->times_ns[UPPER_QUARTILE] < b->times_ns[LOWER_QUARTILE];
}

static void decide(const struct contest *c, struct contest_result *result)
{
    const struct contender *first = c->contenders, *best = first;
    for (const struct contender *other = first + 1; other < first + c->count; other++)
        if (is_clearly_faster(other, first) && other->times_ns[MEDIAN] < best->times_ns[MEDIAN])
            best = other;
    result->winner = best->kernel;
    result->default_s = 1e-9 * (double)first->times_ns[MEDIAN] / c->device->world->size;
    result->winner_s = 1e-9 * (double)best->times_ns[MEDIAN] / c->device->world->size;
}

struct contest_result gemm_contest(struct device *d, struct gemm_shape shape, double end_s)
{
    struct contest c = {d, .end_s = end_s};
    struct contest_result result = {.ending = CONTEST_DECIDED};
    find_contenders(&c, shape);
    if (c.count < 2)
        return result;
    if (!has_time(&c))
        return (struct contest_result){.ending = CONTEST_OUT_OF_TIME};
    c.trial = d->backend->tuner->trial_open(d, shape);
    if (!world_min(d->world, c.trial != NULL))
        result.ending = CONTEST_OUT_OF_MEMORY;
    else if (!check_contenders(&c, &result.rejected) || !time_contenders(&c))
        result.ending = CONTEST_OUT_OF_TIME;
    else if (c.count > 0)
        decide(&c, &result);
    d->backend->tuner->trial_close(c.trial);
    return result;
}
