#include "train/step.h"

#include "base/clock.h"
#include "dist/watchdog.h"

#include <math.h>

/*
 * Runs the micro-batches forward and backward. Returns false if it has dropped any of them. The batch's last
 * micro-batch holds the remainder, and runs first, so that the reduce-scatter has a full one to overlap.
 */
static bool run_micro_batches(struct executor *x, const struct batch *batch,
                              const struct gradient_watcher *reduce_scatter)
{
    if (!executor_accept_batch(x, batch))
        return false;
    for (int64_t i = batch->micro_batches - 1; i >= 0; i--) {
        if (!executor_begin_micro_batch(x))
            return false;
        executor_mark_phase(x, "forward");
        runner_forward(&x->runner, &batch->feeds[i]);
        executor_mark_phase(x, "backward");
        runner_backward(&x->runner, i == 0 ? reduce_scatter : NULL);
        executor_end_micro_batch(x);
    }
    return true;
}

/*
 * Leaves each rank with its shard of the whole batch's gradient. A rank that drops micro-batches still joins the
 * reduce-scatter of every bucket, with a NaN that makes every rank's optimizer discard the step.
 */
static bool accumulate_gradients(struct trainer *t, const struct batch *batch)
{
    static const float flag = NAN;
    struct device *d = t->job->device;
    struct gradient_watcher watcher = gradient_allreduce_watcher(&t->allreduce);
    bool complete = t->gradient_cache.device
                        ? gradient_cache_run(&t->gradient_cache, &t->executor, batch, t->head_scores, &watcher)
                        : run_micro_batches(&t->executor, batch, &watcher);
    if (!complete)
        d->backend->upload(d, t->weights.grads + optimizer_first_offset(&t->graph.params), &flag, sizeof flag);
    executor_mark_phase(&t->executor, "reduce-scatter");
    gradient_allreduce_finish_scatter(&t->allreduce);
    return complete;
}

/* A GPU finishes only once every rank has joined the collectives, so the watchdog counts this as waiting for others. */
static void await_device(struct device *d)
{
    watchdog_waiting(1);
    d->backend->wait(d);
    watchdog_waiting(-1);
}

/* A new stage keeps the optimizer's moments, so their bias correction counts the updates of all stages. */
static int64_t updates_so_far(const struct train_state *s)
{
    return s->earlier_updates + s->updates;
}

/* Computes the gradient and runs the optimizer. Returns REQUEST_ABANDON if it dropped micro-batches, or else 0. */
static unsigned update_weights(struct trainer *t, const struct batch *batch, struct step_result *result,
                               struct step_totals *totals)
{
    struct device *d = t->job->device;
    result->loss_scale = t->state->loss_scale.factor;
    t->executor.runner.gradient_scale = (float)loss_scale_factor(t->state->loss_scale);
    optimizer_expect_scale(&t->optimizer, t->executor.runner.gradient_scale);
    /* An evaluation or a check since the last step may have waited for the all-gather. That is no part of this step. */
    d->backend->collectives_waited_s(d);
    bool complete = accumulate_gradients(t, batch);
    /* The search for a non-finite tensor must come before the update, which clears the gradients. */
    if (t->state->skipped_in_a_row > 0 && !*t->nonfinite.text)
        t->nonfinite = health_find_nonfinite(&t->graph.params, &t->weights, &t->allreduce.shards);
    if (t->executor.runner.node_s)
        await_device(d);
    executor_mark_phase(&t->executor, "optimizer");
    double update_start_s = clock_now_s();
    optimizer_update(&t->optimizer, result->learning_rate, updates_so_far(t->state) + 1, &result->grad_norm);
    gradient_allreduce_start_gather(&t->allreduce);
    runner_take_totals(&t->executor.runner, totals->losses);
    executor_mark_phase(&t->executor, "waiting for the device");
    await_device(d);
    totals->losses[LOSS_TASK].loss += t->gradient_cache.host_loss;
    result->update_s = clock_now_s() - update_start_s;
    totals->comm_wait_s += d->backend->collectives_waited_s(d);
    return complete ? 0 : REQUEST_ABANDON;
}

static unsigned skip_batch(struct trainer *t, const struct batch *batch, struct step_result *result,
                           struct step_totals *totals)
{
    t->job->device->backend->wait(t->job->device);
    result->skipped_by_user = true;
    result->grad_norm = NAN;
    for (int loss = 0; loss < MAX_LOSSES; loss++)
        totals->losses[loss] = (struct loss_totals){NAN, NAN};
    return executor_accept_batch(&t->executor, batch) ? 0 : REQUEST_ABANDON;
}

static bool is_skipped_by_user(const struct job *job, int64_t step)
{
    for (int i = 0; i < job->skip_count; i++)
        if (step >= job->skips[i].first && step <= job->skips[i].last)
            return true;
    return false;
}

static void count_skips(struct trainer *t, struct step_result *result)
{
    struct train_state *s = t->state;
    if (!result->skipped) {
        s->skipped_in_a_row = 0;
        t->nonfinite = (struct nonfinite_tensor){""};
        loss_scale_grow(&s->loss_scale);
        return;
    }
    /* The loss scale has no part in the forward pass, so it cannot be why the loss is not finite. */
    result->overflowed = isfinite(result->scores.loss) && loss_scale_lower(&s->loss_scale);
    s->skipped_in_a_row += !result->overflowed;
}

static void advance(struct trainer *t, struct step_result *result)
{
    struct train_state *s = t->state;
    s->step++;
    if (s->stage != t->stage) {
        s->earlier_updates = updates_so_far(s);
        s->updates = 0;
    }
    s->updates += !result->skipped;
    s->stage = t->stage;
    s->stages[t->stage].position += result->scores.counts.samples;
    s->tokens += result->skipped ? 0 : result->scores.counts.tokens;
    struct mixture *m = t->job->stages[t->stage].mixture;
    for (int i = 0; m && !result->skipped && i < m->count; i++)
        m->sources[i].trained_tokens += result->corpus_tokens ? result->corpus_tokens[i] : result->scores.counts.tokens;
    if (!result->skipped_by_user)
        count_skips(t, result);
}

struct step_result step_train(struct trainer *t, struct requester requester)
{
    const struct stage *stage = &t->job->stages[t->stage];
    int64_t step = t->state->step + 1;
    struct step_result result = {.learning_rate = lr_schedule_rate(&stage->schedule, step - stage_steps_before(stage))};

    double start_s = clock_now_s();
    watchdog_enter("reading samples", step);
    executor_mark_phase(&t->executor, "samples");
    const struct batch *batch = loader_next(t->loader);
    struct step_totals totals = {.comm_wait_s = loader_exchanging_s(t->loader)};
    totals.data_wait_s = clock_now_s() - start_s - totals.comm_wait_s;
    watchdog_enter("training", step);
    unsigned own = is_skipped_by_user(t->job, step) ? skip_batch(t, batch, &result, &totals)
                                                    : update_weights(t, batch, &result, &totals);
    own |= (requester.requests ? requester.requests(requester.context) : 0) |
           stopping_causes(&t->executor.deadline, clock_now_s() - start_s - totals.data_wait_s);
    result.own_flops = result.skipped_by_user ? 0 : batch_flops(&batch->own, &t->graph);
    result.own_busy_s = clock_now_s() - start_s - totals.data_wait_s - totals.comm_wait_s;
    executor_mark_phase(&t->executor, "agreeing");
    result.requests = executor_agree(&t->executor, &totals, own);
    executor_mark_phase(&t->executor, NULL);

    /* Every rank has the same gradient norm, so either all of them have skipped the step or none. */
    result.skipped = !isfinite(result.grad_norm);
    result.scores = scores_from_totals(totals.losses, batch->counts);
    result.corpus_tokens = batch->corpus_tokens;
    result.flops = result.skipped_by_user ? 0 : batch_flops(&batch->counts, &t->graph);
    result.data_wait_s = totals.data_wait_s / t->job->world->size;
    result.comm_wait_s = totals.comm_wait_s / t->job->world->size;
    result.step_s = clock_now_s() - start_s;
    if (!(result.requests & REQUEST_ABANDON))
        advance(t, &result);
    return result;
}
