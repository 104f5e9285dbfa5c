#include "slurm/attempts.h"

#include "base/file.h"
#include "dist/resources.h"
#include "io/json.h"
#include "rundir/run.h"
#include "rundir/status.h"
#include "slurm/environment.h"
#include "slurm/follow_on.h"
#include "slurm/process.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

/* How long to go on asking a controller that does not answer, while KillWait may be running out. */
enum { PATIENCE_S = 13 };

/* A job is ending once it is cancelled, preempted, requeued or over its limit. Its TERM may still be on the way. */
static void refresh_job_info(struct supervisor *s)
{
    struct job_info now = {0};
    if (!job_info_query(&now, s->id, PATIENCE_S)) {
        job_info_free(&now);
        s->job_is_ending = process_last_signal() == SIGTERM;
        return;
    }
    job_info_free(&s->info);
    s->info = now;
    s->job_is_ending = !job_info_is(&now, "JobState", "RUNNING") && !job_info_is(&now, "JobState", "SUSPENDED") &&
                       !job_info_is(&now, "JobState", "SIGNALING") && !job_info_is(&now, "JobState", "RESIZING");
}

/* ---- Starting the ranks */

/* Slurm sets SLURM_JOB_END_TIME only from 23.02 on, and does not follow a change of the limit. */
static void export_deadline(struct supervisor *s)
{
    double now_s = (double)time(NULL), left_s = job_info_seconds_left(s->name);
    if (isinf(left_s))
        unsetenv("SLURM_JOB_END_TIME");
    else if (!isnan(left_s))
        environment_set_number("SLURM_JOB_END_TIME", (int64_t)(now_s + left_s));
    else if (!getenv("SLURM_JOB_END_TIME"))
        SAY(s, "%s", "warning: squeue does not give the time left, so the run cannot pause before its limit");
    const char *end = getenv("SLURM_JOB_END_TIME");
    s->deadline_s = end ? strtod(end, NULL) : INFINITY;
}

static void announce_allocation(const struct supervisor *s)
{
    char *given = allocation_describe(&s->allocation);
    SAY(s, "Slurm has given %s", given);
    free(given);
    const struct allocation *a = &s->allocation;
    if (!launcher_gets_the_layout(&s->launcher))
        SAY(s,
            "warning: %s is neither srun nor mpirun, so it gets no options, and must itself start the job's %" PRId64
            " ranks",
            s->launcher.user.items[0], a->layout.ranks);
    if (a->min_cpus_per_node < MIN_CORES_PER_GPU * a->gpus_per_node)
        SAY(s,
            "warning: a node has %" PRId64 " CPU%s for %" PRId64 " GPU%s, which is too few: ask for --cpus-per-gpu=4",
            a->min_cpus_per_node, a->min_cpus_per_node == 1 ? "" : "s", a->gpus_per_node,
            a->gpus_per_node == 1 ? "" : "s");
}

static struct words launch_command(const struct supervisor *s)
{
    struct words command = {0};
    launcher_add_command(&command, &s->launcher, &s->allocation.layout);
    words_add(&command, "%s", s->program);
    words_add_all(&command, &s->arguments);
    return command;
}

static void announce_start(const struct supervisor *s, const struct words *command)
{
    char when[32], *line = words_join(command);
    const char *nodes = job_info_text(&s->info, "NodeList");
    time_t now = time(NULL);
    strftime(when, sizeof when, "%F %T", localtime_r(&now, &(struct tm){0}));
    SAY(s, "start %" PRId64 " on %s at %s: %s", s->submission.record.starts, nodes ? nodes : "its nodes", when, line);
    free(line);
}

/* Slurm kills the ranks once this process is gone, and they may be saving. Returns the launcher's exit status. */
static int await_ranks(pid_t launcher)
{
    int status = 0;
    while (process_wait(launcher, &status))
        continue;
    return status;
}

int attempts_run_once(struct supervisor *s)
{
    announce_allocation(s);
    export_deadline(s);
    struct words command = launch_command(s);
    int status = await_ranks(process_start(&command));
    words_free(&command);
    return status;
}

/* ---- Ending, or coming back in another allocation */

/* Whether Slurm has already put the job back into the queue, or is about to. */
static bool slurm_requeues(const struct supervisor *s)
{
    return job_info_number(&s->info, "Restarts") > s->requeues ||
           (job_info_text(&s->info, "PreemptTime") && job_info_is(&s->info, "Requeue", "1"));
}

int attempts_end_run(struct supervisor *s, enum status status, const char *message)
{
    SAY(s, "%s", message);
    if (s->submission.folder)
        submission_end(&s->submission, status, s->submission.record.preempted || slurm_requeues(s));
    return status;
}

static bool requeue(struct supervisor *s)
{
    if (job_info_is(&s->info, "Requeue", "0"))
        return false;
    if (PROCESS_RUN(STDERR_SHOWN, NULL, "scontrol", "requeue", s->name) == 0)
        return true;
    /* Slurm may have acted, and only its answer been lost. */
    refresh_job_info(s);
    return s->job_is_ending && !job_info_is(&s->info, "Reason", "TimeLimit");
}

static bool submit_follow_on(struct supervisor *s)
{
    struct words script = {0};
    struct error ignored;
    char *copy = path_join(s->submission.folder, "job.sbatch");
    /* On a full disk the original must serve. */
    words_add(&script, "%s", follow_on_copy_script(s->script, copy, &ignored) ? copy : s->script);
    free(copy);
    words_add_all(&script, &s->arguments);
    int64_t id = follow_on_submit(&s->info, &s->allocation, &script, s->first_job);
    words_free(&script);
    if (id == 0)
        return false;
    s->submission.record.follow_on = id;
    submission_save(&s->submission);
    SAY(s, "requeueing is not allowed, so the run goes on as job %" PRId64, id);
    return true;
}

static bool queue_again(struct supervisor *s, const char *why, struct error *err)
{
    if (!submission_save(&s->submission))
        return error_fail(err, "the run %s, and cannot go on because %s cannot be written. Make room, and submit again",
                          why, s->facts.run);
    SAY(s, "the run %s; queueing again", why);
    return requeue(s) || submit_follow_on(s) ||
           error_fail(err, "cannot requeue this job or submit another: submit again to go on");
}

/* ---- Deciding */

/* Updates `record`. */
static struct decision decide(struct supervisor *s, int launcher_status, struct submission_record *record)
{
    refresh_job_info(s);
    json_t *status = status_read(s->facts.run);
    bool is_own = status_number(status, "attempt") != s->attempt_before && status_is_from_job(status, record->last_job);
    struct attempt_ending e = {
        .state = is_own ? json_string_at(status, "state", "") : "",
        .reason = is_own ? json_string_at(status, "reason", "") : "",
        .saved_step = status_number(status, "saved_step"),
        .launcher_status = launcher_status,
        .signal = process_signal_name(process_last_signal()),
        .stop_is_requested = folder_holds(s->facts.run, RUN_STOP),
        .seconds_left = s->deadline_s - (double)time(NULL),
        .job_is_ending = s->job_is_ending,
        .job_is_over_limit = job_info_is(&s->info, "Reason", "TimeLimit"),
        .job_is_preempted = job_info_text(&s->info, "PreemptTime"),
        .job_may_be_requeued = !job_info_is(&s->info, "Requeue", "0"),
        .job_is_interactive = job_info_is(&s->info, "BatchFlag", "0"),
    };
    record->has_run |= is_own;
    record->preempted |= e.job_is_preempted && e.job_may_be_requeued && !e.job_is_ending;
    struct decision d = restart_decide(&e, &record->progress, s->max_restarts);
    json_decref(status);
    return d;
}

/* Returns once the ranks have ended, unless the job must queue again before that: then *launcher is still theirs. */
static struct decision watch_ranks(struct supervisor *s, pid_t *launcher)
{
    int status = 0;
    for (int signal = 0; (signal = process_wait(*launcher, &status));) {
        struct submission_record record = s->submission.record;
        struct decision d = signal == SIGTERM ? decide(s, STATUS_FAILED, &record) : (struct decision){0};
        /* Both launchers pass USR1 on to the ranks. They turn TERM into KILL, so that is never forwarded. */
        if (signal != SIGTERM || !s->job_is_ending) {
            kill(*launcher, SIGUSR1);
        } else if (d.next == QUEUE_AGAIN) {
            /* This cannot wait, because stuck ranks last until the KILL that also ends this process. */
            s->submission.record = record;
            return d;
        }
    }
    *launcher = 0;
    return decide(s, status, &s->submission.record);
}

static struct decision start_ranks(struct supervisor *s, pid_t *launcher)
{
    struct submission_record *record = &s->submission.record;
    json_t *status = status_read(s->facts.run);
    s->attempt_before = status_number(status, "attempt");
    if (record->starts == 0)
        record->progress.best_step = status_number(status, "saved_step");
    json_decref(status);
    environment_set_number("BERTMILL_RESTARTS", record->starts++);
    record->last_job = strtoll(s->id, NULL, 10);
    submission_save(&s->submission);
    export_deadline(s);

    struct words command = launch_command(s);
    announce_start(s, &command);
    /* A signal that came before the ranks did would never reach them. */
    *launcher = process_last_signal() ? 0 : process_start(&command);
    words_free(&command);
    return watch_ranks(s, launcher);
}

static bool launcher_is_at_fault(const struct supervisor *s, const struct decision *d)
{
    bool has_crashed = d->next == START_AGAIN_HERE || (d->next == END_THE_RUN && d->status == STATUS_FAILED);
    return has_crashed && !s->submission.record.has_run && !process_last_signal() &&
           launcher_is_misused(&s->launcher, &s->allocation.layout, s->program) && !process_last_signal();
}

int attempts_run_with_restarts(struct supervisor *s)
{
    announce_allocation(s);
    if (s->launcher.container.count > 0 && s->facts.needs_fuse)
        SAY(s, "%s",
            "warning: the image is mounted through FUSE, so a signal ends the run before it can save: build the "
            "image with apptainer build --sandbox");
    pid_t launcher = 0;
    struct decision d;
    do {
        d = start_ranks(s, &launcher);
        if (launcher_is_at_fault(s, &d))
            return attempts_end_run(
                s, STATUS_BAD_INPUT,
                "the launcher cannot start the program, and a restart would not help: see its message "
                "above, and check that BERTMILL_LAUNCHER suits the MPI that bertmill --version names");
        if (d.next == START_AGAIN_HERE)
            SAY(s, "the run %s; starting again", d.text);
    } while (d.next == START_AGAIN_HERE);

    if (d.next == END_THE_RUN)
        return attempts_end_run(s, d.status, d.text);
    if (d.next == LEAVE_TO_SLURM) {
        SAY(s, "%s", "Slurm is ending the job, and will start it again unless it was cancelled");
        if (!slurm_requeues(s))
            submission_remove_link(&s->submission);
        return STATUS_PAUSED;
    }
    struct error err;
    bool queued = queue_again(s, d.text, &err);
    await_ranks(launcher);
    return queued ? STATUS_PAUSED : attempts_end_run(s, err.status, err.message);
}
