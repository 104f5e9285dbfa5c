#include "train/journal.h"

#include "base/clock.h"
#include "base/log.h"
#include "dist/watchdog.h"
#include "rundir/run.h"
#include "rundir/status.h"
#include "train/retention.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_FAILED_SAVES = 3, RETRY_AFTER_S = 60 };

void journal_write_status(const struct journal *j, const char *state, const char *reason)
{
    const struct job *job = j->trainer->job;
    if (job->world->rank != 0)
        return;
    run_lock_confirm(job->run_lock);
    status_write(job->folder, (struct run_status){state, reason, j->trainer->record->step, job_last_step(job),
                                                  j->saved_step, j->attempt});
}

static void report_hang(void *context, const char *message)
{
    journal_write_status(context, "failed", message);
}

/* A folder that had no lease when this job read it may have been used since. */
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

/* The status comes first: it is what marks the folder, and its other files, as a run's. */
static bool open_folder(struct journal *j, struct error *err)
{
    const struct trainer *t = j->trainer;
    const struct job *job = t->job;
    if (!run_lock_settle(job->run_lock, err) || (j->saved_step == 0 && !check_still_unused(t, err)))
        return false;
    run_lock_confirm(job->run_lock);
    if (!run_clear_partial_files(job->folder, err) || !retention_check_room(job, t->record, t->checkpoint_bytes, err))
        return false;

    j->attempt = status_next_attempt(job->folder);
    journal_write_status(j, "running", "");
    run_lock_forget_old_stop(job->run_lock);
    return run_set_aside_after(job->folder, j->saved_step, err) &&
           run_write_recipe(job->folder, job->recipe_text, err) &&
           metrics_open(&j->metrics, job->folder, j->saved_step, t->record->evaluation_due, j->attempt, err);
}

bool journal_open(struct journal *j, struct trainer *t, struct error *err)
{
    const struct job *job = t->job;
    watchdog_enter("opening the run folder", 0);
    *j = (struct journal){.trainer = t, .is_saved = !job->resume_point.is_fork, .last_save_s = clock_now_s()};
    j->saved_step = job->resume_point.is_fork ? 0 : t->record->step;
    if (!world_agree(job->world, job->world->rank != 0 || open_folder(j, err), err))
        return false;
    watchdog_on_hang(report_hang, j);
    return true;
}

void journal_close(struct journal *j)
{
    watchdog_on_hang(NULL, NULL);
    metrics_close(&j->metrics);
}

bool journal_wants_save(const struct journal *j, int64_t step)
{
    const struct job *job = j->trainer->job;
    double since_s = clock_now_s() - j->last_save_s;
    /* By the clock, a save that outlasts its interval is not waited for. */
    bool may_be_timed = j->trainer->saver.step == 0;
    return cadence_is_due(job->checkpoint_every, step, may_be_timed ? since_s : 0) ||
           (job->keep_every && step % job->keep_every == 0) ||
           (may_be_timed && (j->owes_save || (j->failed_saves > 0 && since_s > RETRY_AFTER_S)));
}

static bool collect(struct journal *j, struct error *err)
{
    struct trainer *t = j->trainer;
    int64_t step = t->saver.step;
    t->deadline.is_saving = false;
    if (!saver_collect(&t->saver, err)) {
        j->is_saved = false;
        j->failed_saves++;
        return false;
    }
    deadline_note_save(&t->deadline, t->saver.seconds);
    j->failed_saves = 0;
    j->saved_step = step;
    journal_write_status(j, "running", "");
    return true;
}

/* False only for what no later save can mend. */
static bool collect_or_warn(struct journal *j, struct error *err)
{
    int64_t step = j->trainer->saver.step;
    if (step == 0 || collect(j, err))
        return true;
    if (err->status == STATUS_DIVERGED)
        return false;
    /* Later checkpoints would name it as the best, and push out the one that was. */
    if (step == j->trainer->record->best.step)
        return error_context(err, "step %" PRId64 " has the best score, and was not saved", step);
    log_warning("step %" PRId64 " was not saved, and older checkpoints are kept: %s", step, err->message);
    return true;
}

bool journal_collect_save(struct journal *j, struct error *err)
{
    if (j->trainer->saver.step == 0)
        return true;
    return collect_or_warn(j, err) && (j->failed_saves < MAX_FAILED_SAVES ||
                                       error_context(err, "%d saves in a row have failed", MAX_FAILED_SAVES));
}

static void begin(struct journal *j, bool in_background)
{
    metrics_sync(&j->metrics);
    saver_begin(&j->trainer->saver, j->trainer->record, in_background);
    j->is_saved = j->trainer->deadline.is_saving = true;
    j->owes_save = false;
    j->last_save_s = clock_now_s();
}

/* A checkpoint that was to be kept for good can be made only from its own snapshot, so that gets one more try. */
static bool rescue(struct journal *j, struct error *err)
{
    if (!saver_begin_again(&j->trainer->saver))
        return true;
    int failed_before = j->failed_saves;
    bool ok = collect_or_warn(j, err);
    j->failed_saves = (int)min64(j->failed_saves, failed_before);
    return ok;
}

bool journal_begin_save(struct journal *j, struct error *err)
{
    if (!journal_collect_save(j, err) || !rescue(j, err))
        return false;
    begin(j, true);
    return true;
}

bool journal_save_now(struct journal *j, struct error *err)
{
    if (!collect_or_warn(j, err) || (j->trainer->record->finished && !rescue(j, err)))
        return false;
    if (j->is_saved)
        return true;
    begin(j, false);
    return collect(j, err);
}
