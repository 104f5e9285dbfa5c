#include "train/autotune.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "dist/watchdog.h"
#include "train/gemm_contest.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Tuning gives up after this long, or after this share of the time until the deadline. */
#define BUDGET_S 45.0
#define BUDGET_SHARE 0.25

static struct listed_gemm *find_gemm(const struct gemm_list *list, struct gemm_shape shape)
{
    for (int64_t i = 0; i < list->count; i++)
        if (gemm_shape_equal(list->items[i].shape, shape))
            return &list->items[i];
    return NULL;
}

static void add_gemm(struct gemm_list *list, struct gemm_shape shape)
{
    struct listed_gemm *listed = find_gemm(list, shape);
    if (listed) {
        listed->uses++;
        return;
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

/*
 * Collective. Returns a new string that names each kind of device once, whatever the ranks' number and order. A kernel
 * has been checked only on the kinds that were there.
 */
static char *describe_devices(struct device *d)
{
    const struct world *w = d->world;
    char *own = d->backend->tuner->describe(d);
    struct buffer kinds = {0};
    int64_t key = (int64_t)(random_named(0, own) >> 2), least = 0; /* INT64_MAX once this rank's kind is named */
    while ((least = world_min(w, key)) < INT64_MAX) {
        int root = (int)world_min(w, key == least ? w->rank : w->size);
        char *kind = w->rank == root ? string_copy(own) : NULL;
        world_broadcast_string(w, root, &kind);
        buffer_printf(&kinds, "%s%s", kinds.data ? " and " : "", kind);
        free(kind);
        key = key == least ? INT64_MAX : key;
    }
    free(own);
    return kinds.data;
}

/* One call of autotune_run. */
struct search {
    const struct autotune_request *request;
    struct tuning chosen;
    unsigned stop_causes;
    double end_s;
};

/* Collective. */
static bool must_stop(struct search *s)
{
    s->stop_causes = (unsigned)world_max(s->request->device->world, watchdog_flags() & ALL_CAUSES);
    return s->stop_causes != 0;
}

static const char *plural(int count)
{
    return count == 1 ? "" : "s";
}

static void print_standings(const int counts[CHOICE_STANDING_COUNT])
{
    int kept = counts[CHOICE_HOLDS] + counts[CHOICE_IS_UNCHECKED], unchecked = counts[CHOICE_IS_UNCHECKED],
        gone = counts[CHOICE_IS_NOT_OFFERED], failed = counts[CHOICE_FAILS_CHECK];
    if (kept)
        log_info("keeping the kernels that autotuning chose for %d GEMM%s", kept, plural(kept));
    if (unchecked)
        log_info("there was no memory to check %d of them again", unchecked);
    if (gone)
        log_info("the kernels chosen for %d GEMM%s are no longer offered: results will differ by rounding", gone,
                 plural(gone));
    if (failed)
        log_warning("the kernels chosen for %d GEMM%s now fail their check: results will differ by rounding", failed,
                    plural(failed));
}

/* The library is asked only about the shapes that the run has listed, as a checkpoint might hold any. */
static bool keep_valid_choices(struct search *s, const struct tuning *stored, struct error *err)
{
    const struct autotune_request *r = s->request;
    if (stored->device && strcmp(stored->device, s->chosen.device) != 0) {
        log_info("autotuning again, as the kernels were chosen for %s, and this is %s: results will differ by rounding",
                 stored->device, s->chosen.device);
        return true;
    }
    int counts[CHOICE_STANDING_COUNT] = {0};
    for (int64_t i = 0; i < stored->count; i++) {
        struct gemm_choice choice = stored->choices[i];
        if (!find_gemm(r->gemms, choice.shape)) {
            if (find_gemm(&r->past_gemms, choice.shape))
                tuning_add(&s->chosen, choice);
            continue;
        }
        if (must_stop(s))
            return true;
        enum choice_standing standing = gemm_recheck(r->device, choice, err);
        if (standing == CHOICE_DEFAULT_IS_WRONG)
            return false;
        if (standing == CHOICE_HOLDS || standing == CHOICE_IS_UNCHECKED)
            tuning_add(&s->chosen, choice);
        counts[standing]++;
    }
    print_standings(counts);
    return true;
}

struct tuning_summary {
    int tuned, out_of_time, out_of_memory; /* each GEMM counts in one of these */
    int changed, fused_gelus;              /* the tuned GEMMs that left the default, and those of them that fuse GELU */
    int wrong, refused;                    /* kernels */
    double default_s, chosen_s;
};

static void add_to_summary(struct tuning_summary *s, const struct listed_gemm *g, struct contest_result r)
{
    s->tuned += r.ending == CONTEST_DECIDED;
    s->out_of_time += r.ending == CONTEST_OUT_OF_TIME;
    s->out_of_memory += r.ending == CONTEST_OUT_OF_MEMORY;
    s->changed += r.winner.algorithm > 0;
    s->fused_gelus += r.winner.fused == EPILOGUE_GELU || r.winner.fused == EPILOGUE_GELU_GRADIENT;
    s->wrong += r.wrong;
    s->refused += r.refused;
    s->default_s += (double)g->uses * r.default_s;
    s->chosen_s += (double)g->uses * r.winner_s;
}

static void print_summary(const struct tuning_summary *s, double seconds)
{
    struct buffer line = {0};
    int all = s->tuned + s->out_of_time + s->out_of_memory;
    buffer_printf(&line, "autotuned %d", s->tuned);
    if (s->tuned < all)
        buffer_printf(&line, " of %d", all);
    buffer_printf(&line, " GEMM%s in %s: ", plural(all), format_duration(seconds).text);
    if (s->changed)
        buffer_printf(&line, "%d got another kernel, which saves %.1f%% of the timed GEMMs' time", s->changed,
                      100 * (1 - s->chosen_s / s->default_s));
    else
        buffer_printf(&line, "none got another kernel");
    if (s->fused_gelus)
        buffer_printf(&line, "; GELU is fused in %d of the new kernels", s->fused_gelus);
    log_info("%s", line.data);
    buffer_free(&line);
}

static void print_omissions(const struct tuning_summary *s)
{
    if (s->out_of_time)
        log_info("there was no time to tune %d GEMM%s, which will keep the default for the rest of the run",
                 s->out_of_time, plural(s->out_of_time));
    if (s->out_of_memory)
        log_info("there was no memory to check or tune %d GEMM%s, which will keep the default for the rest of the run",
                 s->out_of_memory, plural(s->out_of_memory));
    if (s->refused)
        log_info("autotuning left out %d kernel%s that cuBLASLt refused to run, which does no harm", s->refused,
                 plural(s->refused));
    if (s->wrong)
        log_warning("autotuning left out %d kernel%s whose results were wrong or not repeatable: check this machine "
                    "with bertmill doctor",
                    s->wrong, plural(s->wrong));
}

/* A GEMM for which there was no time or memory gets the default as its choice, so that no resume tunes it. */
static bool add_choices(struct search *s, struct error *err)
{
    const struct autotune_request *r = s->request;
    int missing = 0;
    for (int64_t i = 0; i < r->gemms->count; i++)
        missing += !tuning_find(&s->chosen, r->gemms->items[i].shape);
    if (missing == 0)
        return true;
    double start_s = clock_now_s();
    log_info("autotuning %d %sGEMM%s, for up to %s", missing, s->chosen.count > 0 ? "other " : "", plural(missing),
             format_duration(fmax(s->end_s - start_s, 0)).text);
    struct tuning_summary summary = {0};
    sort_costliest_first(r->gemms);
    for (const struct listed_gemm *g = r->gemms->items; g < r->gemms->items + r->gemms->count; g++) {
        if (tuning_find(&s->chosen, g->shape))
            continue;
        if (must_stop(s))
            return true;
        struct contest_result result = gemm_contest(r->device, g->shape, s->end_s, err);
        if (result.ending == CONTEST_DEFAULT_IS_WRONG)
            return false;
        tuning_add(&s->chosen, (struct gemm_choice){g->shape, result.winner, result.fingerprint});
        add_to_summary(&summary, g, result);
    }
    print_summary(&summary, clock_now_s() - start_s);
    print_omissions(&summary);
    if (r->has_trained && summary.changed)
        log_info("the earlier steps ran with other kernels: results will differ by rounding");
    return true;
}

bool autotune_run(struct tuning *tuning, const struct autotune_request *request, unsigned *stop_causes,
                  struct error *err)
{
    struct device *d = request->device;
    *stop_causes = 0;
    if (!request->gemms || !d->backend->tuner) {
        if (tuning->device && d->backend->tuner)
            log_info("--no-autotune drops the kernels that were chosen for this run: results will differ by rounding");
        tuning_free(tuning);
        return true;
    }
    watchdog_enter("autotuning", 0);
    double start_s = clock_now_s();
    struct search s = {request, .chosen.device = describe_devices(d),
                       .end_s = start_s + fmin(BUDGET_S, BUDGET_SHARE * (request->deadline_s - start_s))};
    bool ok = keep_valid_choices(&s, tuning, err) && (s.stop_causes || add_choices(&s, err));
    *stop_causes = s.stop_causes;
    if (s.stop_causes)
        log_info("autotuning was interrupted, and will start again in the next attempt");
    if (ok && !s.stop_causes) {
        tuning_free(tuning);
        *tuning = s.chosen;
    } else {
        tuning_free(&s.chosen);
    }
    return ok;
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
