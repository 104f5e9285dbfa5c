#include "train/autotune.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "dist/watchdog.h"
#include "train/gemm_contest.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Tuning gives up after this long, or after this share of the time until the deadline. */
#define BUDGET_S 45.0
#define BUDGET_SHARE 0.25

static void add_gemm(struct gemm_list *list, struct gemm_shape shape)
{
    for (int64_t i = 0; i < list->count; i++) {
        if (gemm_shape_equal(list->items[i].shape, shape)) {
            list->items[i].uses++;
            return;
        }
    }
    list->items = memory_reserve(list->items, &list->capacity, list->count + 1, sizeof *list->items);
    list->items[list->count++] = (struct listed_gemm){shape, 1};
}

void gemm_list_add_stage(struct gemm_list *list, const struct graph *g, const struct device *d,
                         struct capacity capacity)
{
    for (const struct node *n = g->nodes; n < g->nodes + g->node_count; n++) {
        if (n->op->work != WORK_GEMM)
            continue;
        struct linear_shape op = plan_gemm_shape(g, n, d, &capacity);
        for (enum gemm_role role = 0; op.rows > 0 && role < GEMM_ROLE_COUNT; role++)
            add_gemm(list, linear_gemm_shape(d, op, role));
    }
}

void gemm_list_free(struct gemm_list *list)
{
    free(list->items);
    *list = (struct gemm_list){0};
}

static double flops_of(const struct listed_gemm *g)
{
    return (double)g->uses * (double)g->shape.rows * (double)g->shape.inputs * (double)g->shape.outputs;
}

/* An insertion sort is stable, so every rank gets the same order whatever its C library. */
static void sort_costliest_first(struct gemm_list *list)
{
    for (int64_t i = 1; i < list->count; i++) {
        struct listed_gemm moved = list->items[i];
        int64_t place = i;
        for (; place > 0 && flops_of(&list->items[place - 1]) < flops_of(&moved); place--)
            list->items[place] = list->items[place - 1];
        list->items[place] = moved;
    }
}

/* Collective. Returns a new string. A kernel has been checked only on the kinds of device that were there. */
static char *describe_devices(struct device *d)
{
    char *own = d->backend->tuner->describe(d), *first = d->world->rank == 0 ? string_copy(own) : NULL;
    int64_t fingerprint = (int64_t)(random_named(0, own) >> 32);
    free(own);
    world_broadcast_string(d->world, 0, &first);
    if (world_min(d->world, fingerprint) == world_max(d->world, fingerprint))
        return first;
    world_sum_counts(d->world, &fingerprint, 1);
    char *mixed = string_format("%s, among others (%" PRIx64 ")", first, (uint64_t)fingerprint);
    free(first);
    return mixed;
}

/* Collective. Whether the library's list is still long enough for the choice, on every rank. */
static bool is_still_offered(struct device *d, struct gemm_choice c)
{
    return c.kernel.algorithm == 0 ||
           c.kernel.algorithm <= world_min(d->world, d->backend->tuner->count_algorithms(d, c.shape, c.kernel.fused));
}

/* Collective. */
static void drop_invalid_choices(struct tuning *tuning, struct device *d)
{
    char *device = describe_devices(d);
    bool is_valid = tuning->device && strcmp(tuning->device, device) == 0;
    if (tuning->device && !is_valid)
        log_info("autotuning again, as the kernels were chosen for %s, and this is %s: results will differ by rounding",
                 tuning->device, device);
    for (int64_t i = 0; is_valid && i < tuning->count; i++) {
        is_valid = is_still_offered(d, tuning->choices[i]);
        if (!is_valid)
            log_info("autotuning again, as a kernel that was chosen is no longer offered: results will differ by "
                     "rounding");
    }
    if (!is_valid)
        tuning_free(tuning);
    free(tuning->device);
    tuning->device = device;
}

struct tuning_summary {
    int gemms, changed, fused, separate; /* the last two divide the changed GEMMs that have an epilogue */
    int rejected, out_of_time, out_of_memory;
    double default_s, chosen_s;
};

static void add_to_summary(struct tuning_summary *s, const struct listed_gemm *g, struct contest_result r)
{
    bool has_changed = r.winner.algorithm > 0;
    s->gemms++;
    s->changed += has_changed;
    s->fused += has_changed && r.winner.fused == g->shape.epilogue && r.winner.fused != EPILOGUE_NONE;
    s->separate += has_changed && r.winner.fused != g->shape.epilogue;
    s->rejected += r.rejected;
    s->out_of_time += r.ending == CONTEST_OUT_OF_TIME;
    s->out_of_memory += r.ending == CONTEST_OUT_OF_MEMORY;
    s->default_s += (double)g->uses * r.default_s;
    s->chosen_s += (double)g->uses * r.winner_s;
}

static void print_summary(const struct tuning_summary *s, bool is_addition, double seconds)
{
    struct buffer line = {0};
    buffer_printf(&line, "autotuned %d %sGEMM%s in %s: ", s->gemms, is_addition ? "new " : "", s->gemms == 1 ? "" : "s",
                  format_duration(seconds).text);
    if (s->changed)
        buffer_printf(&line,
                      "%d got another kernel (%d with a fused epilogue, %d with a separate one), which saves %.1f%% of "
                      "the timed GEMMs' time",
                      s->changed, s->fused, s->separate, 100 * (1 - s->chosen_s / s->default_s));
    else
        buffer_printf(&line, "all keep their default kernels");
    if (s->out_of_time)
        buffer_printf(&line, "; there was no time to try %d of them", s->out_of_time);
    if (s->out_of_memory)
        buffer_printf(&line, "; there was no memory to try %d of them", s->out_of_memory);
    log_info("%s", line.data);
    buffer_free(&line);
    if (s->rejected)
        log_warning("autotuning left out %d kernel%s that did not run, or whose results were wrong or not repeatable: "
                    "check this machine "
                    "with bertmill doctor",
                    s->rejected, s->rejected == 1 ? "" : "s");
}

/*
 * A GEMM for which there was no time or memory keeps the default for the rest of the run. One that a signal has kept
 * from its turn is left to the next attempt, as this one is about to end.
 */
static void add_choices(struct tuning *tuning, struct device *d, struct gemm_list *list,
                        const struct deadline *deadline)
{
    double start_s = clock_now_s(), end_s = start_s + fmin(BUDGET_S, BUDGET_SHARE * (deadline->at_s - start_s));
    bool is_addition = tuning->count > 0;
    struct tuning_summary summary = {0};
    sort_costliest_first(list);
    for (int64_t i = 0; i < list->count; i++) {
        const struct listed_gemm *g = &list->items[i];
        if (tuning_find(tuning, g->shape))
            continue;
        if (world_max(d->world, watchdog_flags() & ALL_CAUSES))
            break;
        struct contest_result result = gemm_contest(d, g->shape, end_s);
        tuning_add(tuning, (struct gemm_choice){g->shape, result.winner});
        add_to_summary(&summary, g, result);
    }
    if (summary.gemms > 0)
        print_summary(&summary, is_addition, clock_now_s() - start_s);
}

void autotune_run(struct tuning *tuning, struct device *d, struct gemm_list *list, const struct deadline *deadline)
{
    if (!list || !d->backend->tuner) {
        if (tuning->device && d->backend->tuner)
            log_info("--no-autotune drops the kernels that were chosen for this run: results will differ by rounding");
        tuning_free(tuning);
        return;
    }
    watchdog_enter("autotuning", 0);
    drop_invalid_choices(tuning, d);
    add_choices(tuning, d, list, deadline);
}

void autotune_use(const struct tuning *tuning, struct device *d, const struct graph *g, struct capacity capacity)
{
    if (!d->backend->tuner)
        return;
    struct gemm_list list = {0};
    gemm_list_add_stage(&list, g, d, capacity);
    struct tuning of_stage = {0};
    for (int64_t i = 0; i < list.count; i++) {
        const struct gemm_choice *choice = tuning_find(tuning, list.items[i].shape);
        if (choice)
            tuning_add(&of_stage, *choice);
    }
    d->backend->tuner->use(d, of_stage.choices, of_stage.count);
    tuning_free(&of_stage);
    gemm_list_free(&list);
}
