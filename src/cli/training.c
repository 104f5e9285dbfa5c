#include "cli/training.h"

#include "base/log.h"
#include "config/devices.h"
#include "config/recipe.h"
#include "config/resolve.h"
#include "dist/watchdog.h"
#include "rundir/status.h"
#include "rundir/stopping.h"
#include "train/train.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* For a job that has nothing to train. */
static void write_status(const struct job *job, const struct record *record, const char *state, const char *reason)
{
    if (job->world->rank == 0 && job->run_lock->lease)
        status_write(job->folder, (struct run_status){state, reason, record->step, job_last_step(job),
                                                      job->resume_point.is_fork ? 0 : record->step,
                                                      status_next_attempt(job->folder)});
}

static enum status report_finished(const struct job *job, const struct record *record, struct error *err)
{
    if (job->resume_point.is_fork) {
        error_format(err, STATUS_BAD_INPUT,
                     "%s is the end of its run: fork an earlier step, or raise --steps with "
                     "--allow-change steps",
                     job->resume_point.checkpoint);
        return err->status;
    }
    log_info("%s has already finished, at step %" PRId64, job->folder, record->step);
    /* Its job may have been killed just after the last save. */
    json_t *status = job->world->rank == 0 ? status_read(job->folder) : NULL;
    if (!status_is(status, "finished"))
        write_status(job, record, "finished", STATUS_FINISHED_REASON);
    json_decref(status);
    return STATUS_FINISHED;
}

enum status training_go_on(struct job *job, const struct options *o, struct record *record, struct error *err)
{
    if (record->finished && !job->conclusion.write)
        return report_finished(job, record, err);
    if (run_lock_restart_is_stopped(job->run_lock)) {
        log_info("%s was stopped, so this restart ends here: submit it again to go on", job->folder);
        write_status(job, record, "stopped", stopping_reason(CAUSE_STOP));
        return STATUS_PAUSED;
    }
    watchdog_enter("opening the device", 0);
    job->device = devices_open(o, job->world, err);
    if (!job->device)
        return err->status;
    char *recipe = recipe_text(o);
    job->recipe_text = recipe;
    bool resumes = record->step > 0 && !job->resume_point.is_fork && !record->finished;
    bool ok = !resumes || devices_check_resumed(o, job, record->layout.device, err);
    enum status status = ok ? train(job, record, err) : err->status;
    free(recipe);
    job->device->backend->close(job->device);
    return status;
}

static bool check_same_task(const struct job *job, const struct record *record, const char *task, struct error *err)
{
    const char *own = json_string_value(json_object_get(record->task, "name"));
    if (record->step == 0 || (own && task ? strcmp(own, task) == 0 : own == task))
        return true;
    return error_set(err,
                     "%s is a run of bertmill %s%s: to start from its weights, give it as --from, with another --out",
                     job->resume_point.is_fork ? job->resume_point.checkpoint : job->folder,
                     own ? "finetune " : "pretrain", own ? own : "");
}

static enum status run_in_folder(struct job *job, struct arguments *a, const struct training *how, struct error *err)
{
    struct record record;
    bool ok = resume_point_find(&job->resume_point, &record, job->folder, option_given(&a->options, OPT_FORK),
                                job->world, err) &&
              check_same_task(job, &record, how->task, err);
    enum status status = ok ? how->run(job, &record, a, how->task, err) : err->status;
    record_free(&record);
    resume_point_free(&job->resume_point);
    return status;
}

enum status training_run(const struct training *how, struct arguments *a, const struct world *world, struct error *err)
{
    if (!resolve_folder(a, world, err))
        return err->status;
    struct run_lock run_lock;
    struct job job = {.world = world, .folder = option(&a->options, OPT_RUN_OUT)->text, .run_lock = &run_lock};
    job.device_was_named = option_is_set(&a->options, OPT_DEVICE);
    enum status status =
        run_lock_open(&run_lock, job.folder, world, err) ? run_in_folder(&job, a, how, err) : err->status;
    run_lock_close(&run_lock);
    return status;
}
