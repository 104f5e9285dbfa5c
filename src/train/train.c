#include "train/train.h"

#include "base/clock.h"
#include "base/log.h"
#include "dist/watchdog.h"
#include "rundir/status.h"
#include "train/progress.h"
#include "train/run_writer.h"
#include "train/stragglers.h"
#include "train/task_evaluation.h"

#include <inttypes.h>
#include <math.h>

/*
 * A single non-finite gradient may be caused by its batch. A run has diverged if it ends with two such steps in a row,
 * or if it has ten in a row at any time.
 */
enum { MAX_SKIPS_AT_THE_END = 2, MAX_SKIPS_IN_A_ROW = 10 };

/* The share of the run's time that is spent on comparing the ranks' weights. */
#define COMPARE_SHARE 0.005

#define DIVERGED_ADVICE ". Go back with --fork, and --skip-steps or a lower --lr and --allow-change lr"

/* How a job ends. `state` is NULL while it goes on. */
struct run_ending {
    const char *state, *reason;
    enum status status;
};

struct loop {
    struct trainer trainer;
    struct run_writer writer;
    struct progress progress;
    struct straggler_watch straggler_watch;
    const struct job *job;
    struct train_state *state;
    int64_t first_step; /* the step that the run had reached when this job started */
    double last_evaluation_s, next_comparison_s;
};

static unsigned own_requests(const void *context)
{
    const struct loop *l = context;
    int64_t step = l->state->step + 1;
    double now_s = clock_now_s();
    return (run_writer_wants_save(&l->writer, step) ? REQUEST_SAVE : 0) |
           (interval_is_due(l->job->eval_every, step, now_s - l->last_evaluation_s) ? REQUEST_EVALUATE : 0) |
           (now_s >= l->next_comparison_s ? REQUEST_COMPARE_WEIGHTS : 0) |
           (stragglers_check_is_due(&l->straggler_watch) ? REQUEST_STRAGGLER_CHECK : 0) |
           (saver_is_busy(&l->trainer.saver) ? REQUEST_STILL_SAVING : 0);
}

static bool at_stage_end(const struct loop *l)
{
    return l->state->step == l->job->stages[l->trainer.stage].last_step;
}

static bool has_held_out_samples(const struct loop *l)
{
    return l->trainer.evaluation.loader;
}

static bool reaches_stop(const struct loop *l)
{
    return l->state->step == l->job->stop_at && l->state->step > l->first_step;
}

static bool check_skips(const struct loop *l, struct error *err)
{
    const struct train_state *s = l->state;
    if (s->skipped_in_a_row < (s->step == job_last_step(l->job) ? MAX_SKIPS_AT_THE_END : MAX_SKIPS_IN_A_ROW))
        return true;
    const char *nonfinite = *l->trainer.nonfinite.text ? l->trainer.nonfinite.text : "the gradient's norm";
    error_format(err, STATUS_DIVERGED, "diverged: %s has not been finite since step %" PRId64 "%s" DIVERGED_ADVICE,
                 nonfinite, s->step - s->skipped_in_a_row + 1,
                 s->loss_scale.factor > 0 ? ", and no loss scale helps" : "");
    return false;
}

static bool train_once(struct loop *l, unsigned *requests, struct error *err)
{
    struct step_result result = step_train(&l->trainer, (struct requester){own_requests, l});
    *requests |= result.requests;
    if (result.requests & REQUEST_ABANDON) {
        log_info("step %" PRId64 " was abandoned%s", l->state->step + 1,
                 result.requests & REQUEST_DAMAGE ? "" : ", so as to stop in time");
        return true;
    }
    stragglers_add_step(&l->straggler_watch, &result);
    if (l->job->evaluators)
        l->job->evaluators->training_s += result.step_s;
    l->writer.is_saved = false;
    l->state->evaluation_due = has_held_out_samples(l) && (at_stage_end(l) || result.requests & REQUEST_EVALUATE);
    metrics_write_step(&l->writer.metrics, &l->trainer, &result);
    progress_add_step(&l->progress, &l->trainer, &result,
                      at_stage_end(l) || reaches_stop(l) || result.requests & ALL_CAUSES);
    return check_skips(l, err);
}

/* Returns the task's metrics on rank 0, and NULL elsewhere. Rank 0's score decides whether this step is the best. */
static json_t *score_task(struct loop *l, double start_s)
{
    const struct job *job = l->job;
    struct train_state *s = l->state;
    json_t *scores = job->world->rank == 0 ? task_evaluation_scores(job, LATEST_RESULTS) : NULL;
    double score = scores ? json_number_value(json_object_get(scores, task_evaluation_metric(job, scores))) : 0;
    world_broadcast(job->world, 0, &score, sizeof score);
    bool is_minimized = job->metric && metric_is_minimized(job->metric);
    if (s->best.step == 0 || (is_minimized ? score < s->best.score : score > s->best.score)) {
        s->best = (struct best_evaluation){s->step, score};
        task_evaluation_keep_as_best(job, s->step);
    }
    job->evaluators->evaluation_s += clock_now_s() - start_s;
    return scores;
}

/* An evaluation that is abandoned stays due, and is the first thing that the next job does. */
static bool evaluate(struct loop *l, unsigned *requests, struct error *err)
{
    double start_s = clock_now_s();
    struct evaluation_result result = {0};
    if (l->job->evaluators && !task_evaluation_run(&l->trainer, &result, err))
        return false;
    if (!l->job->evaluators && has_held_out_samples(l))
        result = trainer_evaluate(&l->trainer);
    *requests |= result.requests;
    if (result.requests & REQUEST_ABANDON)
        return true;
    l->state->evaluation_due = l->writer.is_saved = false;
    l->last_evaluation_s = clock_now_s();
    if (!has_held_out_samples(l))
        return true;
    json_t *task_scores = l->job->evaluators && isfinite(result.scores.loss) ? score_task(l, start_s) : NULL;
    if (task_scores)
        result.scores.loss = json_number_value(json_object_get(task_scores, "loss"));
    metrics_write_evaluation(&l->writer.metrics, &l->trainer, &result.scores, task_scores);
    progress_print_evaluation(&l->trainer, &result.scores, task_scores);
    json_decref(task_scores);
    if (isfinite(result.scores.loss))
        return true;
    error_format(err, STATUS_DIVERGED,
                 "diverged: the held-out loss after step %" PRId64 " is not finite" DIVERGED_ADVICE, l->state->step);
    return false;
}

static bool compare_ranks(struct loop *l, struct error *err)
{
    watchdog_enter("comparing weights", l->state->step);
    double start_s = clock_now_s();
    bool ok = trainer_compare_ranks(&l->trainer, err);
    l->next_comparison_s = clock_now_s() + (clock_now_s() - start_s) / COMPARE_SHARE;
    return ok;
}

static struct run_ending ending_by_cause(unsigned requests)
{
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (requests & 1U << cause)
            return (struct run_ending){cause == CAUSE_STOP ? "stopped" : "paused", stopping_reason(cause),
                                       STATUS_PAUSED};
    return (struct run_ending){0};
}

static struct run_ending ending_for(const struct loop *l, unsigned requests)
{
    if (l->state->finished)
        return (struct run_ending){"finished", STATUS_FINISHED_REASON, STATUS_FINISHED};
    return reaches_stop(l) ? (struct run_ending){"stopped", "--stop-at", STATUS_PAUSED} : ending_by_cause(requests);
}

static bool do_periodic_work(struct loop *l, unsigned requests, struct error *err)
{
    if (requests & REQUEST_COMPARE_WEIGHTS && !compare_ranks(l, err))
        return false;
    /* A save in the background would slow the GEMM microbenchmark of the first check. */
    if (requests & REQUEST_STRAGGLER_CHECK && !(requests & REQUEST_STILL_SAVING))
        stragglers_check(&l->straggler_watch, &l->trainer);
    /* While steps are being skipped the run may be diverging, so a periodic save is postponed. */
    if (at_stage_end(l) || l->state->best.step == l->state->step ||
        (requests & REQUEST_SAVE && l->state->skipped_in_a_row == 0))
        return run_writer_begin_save(&l->writer, err);
    l->writer.has_postponed_save |= (requests & REQUEST_SAVE) != 0;
    return requests & REQUEST_STILL_SAVING || run_writer_collect_save(&l->writer, err);
}

/*
 * Takes a step, and then evaluates and saves if those are due. The evaluation comes before the save, so that a resumed
 * job never repeats one.
 */
static bool take_step(struct loop *l, struct run_ending *ending, struct error *err)
{
    unsigned requests = 0;
    if (!l->state->evaluation_due && !train_once(l, &requests, err))
        return false;
    if (l->state->evaluation_due && !evaluate(l, &requests, err))
        return false;
    l->state->finished = stage_is_done(&l->job->stages[l->job->stage_count - 1], l->state);
    struct error damage;
    /* No damaged sample has been trained on, so the steps so far are worth saving. */
    if (!executor_check_corpus(&l->trainer.executor, requests, &damage)) {
        *ending = (struct run_ending){"failed", err->message, damage.status};
        bool is_saved = compare_ranks(l, err) && run_writer_save_now(&l->writer, err);
        if (is_saved)
            *err = damage;
        return is_saved;
    }
    *ending = ending_for(l, requests);
    return ending->state ? compare_ranks(l, err) && run_writer_save_now(&l->writer, err)
                         : do_periodic_work(l, requests, err);
}

static bool run_stages(struct loop *l, struct run_ending *ending, struct error *err)
{
    for (int i = 0; !ending->state; i++) {
        const struct stage *stage = &l->job->stages[i];
        if (stage_is_done(stage, l->state))
            continue;
        if ((trainer_must_extend(&l->trainer, i) && !run_writer_save_now(&l->writer, err)) ||
            !trainer_open_stage(&l->trainer, i, err))
            return false;
        l->progress = progress_begin(&l->trainer);
        while (!ending->state && !stage_is_done(stage, l->state))
            if (!take_step(l, ending, err))
                return false;
    }
    return true;
}

/*
 * Writes a finished task's outputs. If an earlier job ran the best evaluation, its results are gone and it is run
 * again. If that is interrupted, it is left to the next job.
 */
static bool write_task_outputs(struct loop *l, struct run_ending *ending, struct error *err)
{
    struct evaluator *evaluator = l->job->evaluators;
    int64_t best = l->state->best.step;
    if (!l->job->output_writer.write || ending->status != STATUS_FINISHED)
        return true;
    if (evaluator->best_step != best) {
        double start_s = clock_now_s();
        log_info("evaluating step %" PRId64 ", the best, for its predictions", best);
        struct evaluation_result result;
        if (!trainer_open_stage(&l->trainer, 0, err) || !trainer_load_weights(&l->trainer, best, err) ||
            !task_evaluation_run(&l->trainer, &result, err))
            return false;
        if (result.requests & REQUEST_ABANDON) {
            *ending = ending_by_cause(result.requests & ALL_CAUSES ? result.requests : 1U << CAUSE_DEADLINE);
            return true;
        }
        task_evaluation_keep_as_best(l->job, best);
        evaluator->evaluation_s += clock_now_s() - start_s;
    }
    return l->job->output_writer.write(l->job->output_writer.context, err);
}

static struct run_ending failure(struct loop *l, struct error *err)
{
    struct error later;
    run_writer_collect_save(&l->writer, &later);
    if (err->status == STATUS_DIVERGED)
        return (struct run_ending){"diverged", err->message, STATUS_DIVERGED};
    return (struct run_ending){"failed", err->message, STATUS_FAILED};
}

static void announce(const struct loop *l, struct run_ending ending)
{
    if (ending.status == STATUS_FINISHED)
        log_info("finished after %s step%s and %s tokens", format_count(l->state->step).text,
                 l->state->step == 1 ? "" : "s", format_count(l->state->tokens).text);
    if (ending.status != STATUS_PAUSED)
        return;
    log_info("%s by %s after step %" PRId64 ": run the command again to go on", ending.state, ending.reason,
             l->state->step);
    if (l->state->step == l->first_step && ending.reason == stopping_reason(CAUSE_DEADLINE))
        log_warning("the time limit left no room for a step and a save: raise it");
}

static enum status run_until_end(struct loop *l, struct error *err)
{
    log_stamp_lines();
    if (l->job->resume_point.is_fork)
        log_info("forking %s", l->job->resume_point.checkpoint);
    else if (l->state->step > 0)
        log_info("resuming %s after step %" PRId64, l->job->folder, l->state->step);
    else if (l->job->resume_point.pretrained.path)
        pretrained_announce(&l->job->resume_point.pretrained, &l->trainer.graph.params);
    progress_print_plan(&l->trainer);
    l->last_evaluation_s = clock_now_s();
    l->straggler_watch = stragglers_begin();

    /* No step runs before all kernels are chosen. A fork still needs a checkpoint of its own to resume from. */
    unsigned causes = l->trainer.stop_causes;
    struct run_ending ending = causes ? ending_by_cause(causes) : ending_for(l, 0);
    bool ok = causes ? run_writer_save_now(&l->writer, err) : run_stages(l, &ending, err);
    if (!ok || !write_task_outputs(l, &ending, err))
        ending = failure(l, err);
    run_writer_set_status(&l->writer, ending.state, ending.reason);
    announce(l, ending);
    return ending.status;
}

enum status train(const struct job *job, struct model_info *model, struct train_state *state, struct error *err)
{
    struct loop l = {.job = job, .state = state, .first_step = state->step};
    bool ready = trainer_open(&l.trainer, job, model, state, err) && run_writer_open(&l.writer, &l.trainer, err);
    enum status status = ready ? run_until_end(&l, err) : err->status;
    watchdog_enter("exiting", 0);
    run_writer_close(&l.writer);
    trainer_close(&l.trainer);
    return status;
}
