#include "train/run_writer.h"

#include "base/clock.h"
#include "base/log.h"
#include "dist/watchdog.h"
#include "rundir/run.h"
#include "rundir/status.h"
#include "train/retention.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_FAILED_SAVES = 3, RETRY_AFTER_S = 60 };

void run_writer_set_status(const struct run_writer *w, const char *state, const char *reason)
{
    const struct job *job = w->trainer->job;
    if (job->world->rank != 0)
        return;
    run_lock_confirm(job->run_lock);
    status_write(job->folder, (struct run_status){state, reason, w->trainer->state->step, job_last_step(job),
                                                  w->saved_step, w->attempt});
}

static void report_hang(void *context, const char *message)
{
    run_writer_set_status(context, "failed", message);
}

/* If the folder had no lock when this job first read it, another job may have used it since. */
static bool check_still_unused(const struct trainer *t, struct error *err)
{
    struct checkpoint_list list;
    bool ok = run_list_checkpoints(t->job->folder, &list, err);
    free(list.steps);
    if (!ok || list.count == 0)
        return ok;
    error_format(err, STATUS_BUSY, "another job has used %s since this one started: run the command again",
                 t->job->folder);
    return false;
}

/* The status is written before the other files, because it is what identifies the folder as a run's. */
static bool open_folder(struct run_writer *w, struct error *err)
{
    const struct trainer *t = w->trainer;
    const struct job *job = t->job;
    if (!run_lock_create_folder(job->run_lock, err) || (w->saved_step == 0 && !check_still_unused(t, err)))
        return false;
    run_lock_confirm(job->run_lock);
    if (!run_clear_partial_files(job->folder, err) || !retention_check_room(job, t->state, t->checkpoint_bytes, err))
        return false;

    w->attempt = status_next_attempt(job->folder);
    run_writer_set_status(w, "running", "");
    run_lock_remove_old_stop(job->run_lock);
    return run_mark_damaged_after(job->folder, w->saved_step, err) &&
           run_write_recipe(job->folder, job->recipe_text, err) &&
           metrics_open(&w->metrics, job->folder, w->saved_step, t->state->evaluation_due, w->attempt, err);
}

bool run_writer_open(struct run_writer *w, struct trainer *t, struct error *err)
{
    const struct job *job = t->job;
    watchdog_enter("opening the run folder", 0);
    *w = (struct run_writer){.trainer = t, .is_saved = !job->resume_point.is_fork, .last_save_s = clock_now_s()};
    w->saved_step = job->resume_point.is_fork ? 0 : t->state->step;
    if (!world_agree(job->world, job->world->rank != 0 || open_folder(w, err), err))
        return false;
    watchdog_on_hang(report_hang, w);
    return true;
}

void run_writer_close(struct run_writer *w)
{
    watchdog_on_hang(NULL, NULL);
    metrics_close(&w->metrics);
}

bool run_writer_wants_save(const struct run_writer *w, int64_t step)
{
    const struct job *job = w->trainer->job;
    double since_s = clock_now_s() - w->last_save_s;
    /* No timed save falls due while another is under way, so that training does not wait for a slow one. */
    bool saver_is_idle = w->trainer->saver.step == 0;
    return interval_is_due(job->checkpoint_every, step, saver_is_idle ? since_s : 0) ||
           (job->keep_every && step % job->keep_every == 0) ||
           (saver_is_idle && (w->has_postponed_save || (w->failed_saves > 0 && since_s > RETRY_AFTER_S)));
}

static bool collect(struct run_writer *w, struct error *err)
{
    struct trainer *t = w->trainer;
    int64_t step = t->saver.step;
    t->executor.deadline.is_saving = false;
    if (!saver_collect(&t->saver, err)) {
        w->is_saved = false;
        w->failed_saves++;
        return false;
    }
    /* A later stage may have a larger model, whose save the deadline must allow for. */
    double growth = (double)t->checkpoint_bytes / (double)checkpoint_bytes(&t->graph.params, t->model);
    deadline_note_save(&t->executor.deadline, growth * t->saver.seconds);
    w->failed_saves = 0;
    w->saved_step = step;
    run_writer_set_status(w, "running", "");
    return true;
}

/* Collects the save that is under way. A failure is only a warning, unless no later save can make up for it. */
static bool collect_or_warn(struct run_writer *w, struct error *err)
{
    int64_t step = w->trainer->saver.step;
    if (step == 0 || collect(w, err))
        return true;
    if (err->status == STATUS_DIVERGED)
        return false;
    /* Later checkpoints would name this missing step as the best, and the previous best would be deleted. */
    if (step == w->trainer->state->best.step)
        return error_context(err, "step %" PRId64 " has the best score, and was not saved", step);
    log_warning("step %" PRId64 " was not saved, and older checkpoints are kept: %s", step, err->message);
    return true;
}

bool run_writer_collect_save(struct run_writer *w, struct error *err)
{
    if (w->trainer->saver.step == 0)
        return true;
    return collect_or_warn(w, err) && (w->failed_saves < MAX_FAILED_SAVES ||
                                       error_context(err, "%d saves in a row have failed", MAX_FAILED_SAVES));
}

static void begin(struct run_writer *w, bool in_background)
{
    metrics_sync(&w->metrics);
    saver_begin(&w->trainer->saver, w->trainer->model, w->trainer->state, in_background);
    w->is_saved = w->trainer->executor.deadline.is_saving = true;
    w->has_postponed_save = false;
    w->last_save_s = clock_now_s();
}

/* A permanent checkpoint whose save failed gets one more try, before its snapshot is overwritten. */
static bool retry_permanent_save(struct run_writer *w, struct error *err)
{
    if (!saver_retry(&w->trainer->saver))
        return true;
    int failed_before = w->failed_saves;
    bool ok = collect_or_warn(w, err);
    w->failed_saves = (int)min64(w->failed_saves, failed_before);
    return ok;
}

bool run_writer_begin_save(struct run_writer *w, struct error *err)
{
    if (!run_writer_collect_save(w, err) || !retry_permanent_save(w, err))
        return false;
    begin(w, true);
    return true;
}

bool run_writer_save_now(struct run_writer *w, struct error *err)
{
    if (!collect_or_warn(w, err) || (w->trainer->state->finished && !retry_permanent_save(w, err)))
        return false;
    if (w->is_saved)
        return true;
    begin(w, false);
    return collect(w, err);
}
