#include "train/gemm_contest.h"

#include "base/clock.h"
#include "base/random.h"
#include "dist/watchdog.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { ROUNDS = 7, MEDIAN = ROUNDS / 2, LOWER_QUARTILE = 1, UPPER_QUARTILE = ROUNDS - 2 };

/* A GPU's clock varies with its power draw and its temperature, so a smaller gain than this would not last. */
#define MIN_GAIN 0.02

#define DEFAULT_KERNEL ((struct gemm_kernel){0})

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
    c->contenders[0].kernel = DEFAULT_KERNEL;
}

static bool has_time(const struct contest *c)
{
    watchdog_progress();
    return world_min(c->device->world, clock_now_s() < c->end_s);
}

/* Returns the worst verdict of any rank. */
static enum kernel_verdict check_kernel(struct device *d, struct gemm_trial *trial, struct gemm_kernel kernel)
{
    return (enum kernel_verdict)world_min(d->world, d->backend->tuner->trial_check(trial, kernel));
}

/* No other kernel can replace the default, which also serves the micro-batches that have few rows. */
static bool check_default(struct device *d, struct gemm_trial *trial, struct gemm_shape shape, struct error *err)
{
    static const char *const results[GEMM_ROLE_COUNT] = {"output", "weight's gradient", "input's gradient"};
    watchdog_progress();
    bool ok = d->backend->tuner->trial_check(trial, DEFAULT_KERNEL) == KERNEL_PASSED ||
              error_fail(err,
                         "the default kernel gives wrong or unrepeatable results in the GEMM for the %s of a linear "
                         "layer with %" PRId64 " inputs, %" PRId64 " outputs and %" PRId64
                         " rows: check this machine with bertmill doctor",
                         results[shape.role], shape.inputs, shape.outputs, shape.rows);
    return world_agree(d->world, ok, err);
}

/* Drops the default's rivals that fail their check on any rank. Returns false if time has run out. */
static bool check_rivals(struct contest *c, struct contest_result *result)
{
    int kept = 1;
    for (int i = 1; i < c->count; i++) {
        if (!has_time(c))
            return false;
        enum kernel_verdict verdict = check_kernel(c->device, c->trial, c->contenders[i].kernel);
        if (verdict == KERNEL_PASSED)
            c->contenders[kept++] = c->contenders[i];
        result->wrong += verdict == KERNEL_WRONG;
        result->refused += verdict == KERNEL_REFUSED;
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

/* Returns 0 if any rank lacks the kernel. GPUs of different models may have different algorithms in its place. */
static uint32_t agree_on_fingerprint(struct device *d, struct gemm_shape shape, struct gemm_kernel kernel)
{
    uint32_t own = d->backend->tuner->fingerprint(d, shape, kernel);
    int64_t least = world_min(d->world, own), greatest = world_max(d->world, own);
    return least == 0 || least == greatest ? (uint32_t)least
                                           : (uint32_t)random_at((uint64_t)least, (uint64_t)greatest) | 1;
}

struct contest_result gemm_contest(struct device *d, struct gemm_shape shape, double end_s, struct error *err)
{
    struct contest c = {d, .end_s = end_s};
    struct contest_result result = {.ending = CONTEST_DECIDED};
    find_contenders(&c, shape);
    c.trial = d->backend->tuner->trial_open(d, shape);
    if (!world_min(d->world, c.trial != NULL))
        result.ending = CONTEST_OUT_OF_MEMORY;
    else if (!check_default(d, c.trial, shape, err))
        result.ending = CONTEST_DEFAULT_IS_WRONG;
    else if (!check_rivals(&c, &result) || (c.count > 1 && !time_contenders(&c)))
        result.ending = CONTEST_OUT_OF_TIME;
    else
        decide(&c, &result);
    d->backend->tuner->trial_close(c.trial);
    result.fingerprint = agree_on_fingerprint(d, shape, result.winner);
    return result;
}

enum choice_standing gemm_recheck(struct device *d, struct gemm_choice choice, struct error *err)
{
    uint32_t fingerprint = agree_on_fingerprint(d, choice.shape, choice.kernel);
    if (fingerprint == 0 || fingerprint != choice.fingerprint)
        return CHOICE_IS_NOT_OFFERED;
    enum choice_standing standing = CHOICE_HOLDS;
    struct gemm_trial *trial = d->backend->tuner->trial_open(d, choice.shape);
    if (!world_min(d->world, trial != NULL))
        standing = CHOICE_IS_UNCHECKED;
    else if (!check_default(d, trial, choice.shape, err))
        standing = CHOICE_DEFAULT_IS_WRONG;
    else if (choice.kernel.algorithm > 0 && check_kernel(d, trial, choice.kernel) != KERNEL_PASSED)
        standing = CHOICE_FAILS_CHECK;
    d->backend->tuner->trial_close(trial);
    return standing;
}
