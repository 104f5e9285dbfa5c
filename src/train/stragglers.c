#include "train/stragglers.h"

#include "base/clock.h"
#include "base/log.h"
#include "dist/watchdog.h"
#include "optim/microbenchmark.h"

#include <math.h>
#include <stdio.h>

enum { STRIKES = 3, WARN_EVERY_S = 3600 };

/* Of the faster ranks' mean. Sound GPUs of one model differ by up to a tenth. */
#define SLOW_SHARE 0.8
#define WAITED_FOR 1.15

struct straggler_watch stragglers_begin(void)
{
    return (struct straggler_watch){.next_review_s = clock_now_s() + REVIEW_EVERY_S};
}

void stragglers_add_step(struct straggler_watch *p, const struct step_result *result)
{
    /* A save slows the ranks that write it. */
    if (result->requests & REQUEST_TIME_TO_SAVE)
        return;
    p->flops += result->own_flops;
    p->busy_s += result->own_busy_s;
}

bool stragglers_review_is_due(const struct straggler_watch *p)
{
    return clock_now_s() >= p->next_review_s;
}

double stragglers_speed_share(struct effort own, struct effort fast)
{
    /* A rank with little work seems slow, as the optimizer takes as long there. But then nobody waits for it. */
    return own.flops_per_s > 0 && own.busy_s > WAITED_FOR * fast.busy_s ? own.flops_per_s / fast.flops_per_s : 1;
}

/* Collective. Against the ranks that are above the mean, so that a whole slow node stands out. */
static double own_share(const struct straggler_watch *p, const struct world *w)
{
    bool works = p->flops > 0;
    double rate = works ? p->flops / p->busy_s : 0, all[] = {works, rate};
    world_sum(w, all, COUNT_OF(all));
    bool is_fast = works && rate * all[0] >= all[1];
    double fast[] = {is_fast, is_fast * rate, is_fast * p->busy_s};
    world_sum(w, fast, COUNT_OF(fast));
    return fast[0] > 0 ? stragglers_speed_share((struct effort){rate, p->busy_s},
                                                (struct effort){fast[1] / fast[0], fast[2] / fast[0]})
                       : 1;
}

/* Collective. Names the slowest of the ranks that have struck out. */
static void warn_of_laggard(struct straggler_watch *p, const struct world *w, double share)
{
    struct {
        double share;
        char host[64];
    } laggard = {.share = p->strikes >= STRIKES ? share : 1};
    snprintf(laggard.host, sizeof laggard.host, "%.63s", w->host);
    int rank = (int)(world_min(w, llround(1e6 * laggard.share) * w->size + w->rank) % w->size);
    world_broadcast(w, rank, &laggard, sizeof laggard);
    if (laggard.share >= SLOW_SHARE || clock_now_s() < p->quiet_until_s)
        return;
    log_warning("rank %d (%s) keeps working at %.0f%% of the others' speed, and they wait for it: "
                "run bertmill doctor there, or leave the node out",
                rank, laggard.host, 100 * laggard.share);
    p->quiet_until_s = clock_now_s() + WARN_EVERY_S;
}

void stragglers_review(struct straggler_watch *p, struct trainer *t)
{
    const struct world *w = t->job->world;
    watchdog_enter("measuring speed", t->record->step);
    if (!t->is_gauged) {
        t->gemm_flops_per_s = measure_gemm_flops_per_s(t->job->device, w, 0.3);
        world_sum(w, &t->gemm_flops_per_s, 1);
        t->is_gauged = true;
    }
    double share = own_share(p, w);
    p->strikes = share < SLOW_SHARE ? p->strikes + 1 : 0;
    warn_of_laggard(p, w, share);
    p->flops = p->busy_s = 0;
    p->next_review_s = clock_now_s() + REVIEW_EVERY_S;
}
