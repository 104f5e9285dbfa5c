#include "slurm/supervisor.h"

#include "base/file.h"
#include "base/log.h"
#include "base/random.h"
#include "io/json.h"
#include "slurm/environment.h"
#include "slurm/follow_on.h"
#include "slurm/process.h"
#include "slurm/program.h"
#include "slurm/submission.h"
#include "train/run.h"
#include "train/status.h"
#include "world/resources.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* How long to go on asking a controller that does not answer: at first, and while KillWait may be running out. */
enum { PATIENCE_AT_START_S = 600, PATIENCE_S = 13 };

struct supervisor {
    /* Settled at the start. */
    char *id, *name; /* of the job; they differ in an array */
    int64_t requeues;
    const char *script, *program;
    struct words arguments;
    int64_t max_restarts;
    struct launcher launcher;
    struct program_facts facts;
    struct allocation allocation;

    struct job_info info; /* the controller's latest answer */
    bool job_is_ending;
    struct submission submission;
    int64_t attempt_before; /* in status.json, before the latest start */
    double deadline_s;      /* the job's time limit, in seconds since 1970 */
};

#define SAY(s, format, ...) log_info("job %s: " format, (s)->name, __VA_ARGS__)

static void set_number(const char *variable, int64_t value)
{
    char *text = string_format("%" PRId64, value);
    setenv(variable, text, 1);
    free(text);
}

static const char *first_job(const struct supervisor *s)
{
    return follow_on_first_job() ? follow_on_first_job() : s->id;
}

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
        set_number("SLURM_JOB_END_TIME", (int64_t)(now_s + left_s));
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

static int run_once(struct supervisor *s)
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

static int end_run(struct supervisor *s, enum status status, const char *message)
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
    int64_t id = follow_on_submit(&s->info, &s->allocation, &script, first_job(s));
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

static bool was_written_by(const json_t *status, int64_t job)
{
    return job > 0 && strtoll(json_string_at(status, "job_id", ""), NULL, 10) == job;
}

/* Updates `record`. */
static struct decision decide(struct supervisor *s, int launcher_status, struct submission_record *record)
{
    refresh_job_info(s);
    json_t *status = status_read(s->facts.run);
    bool is_own = status_number(status, "attempt") != s->attempt_before && was_written_by(status, record->last_job);
    struct ending e = {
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
    set_number("BERTMILL_RESTARTS", record->starts++);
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

static int supervise_run(struct supervisor *s)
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
            return end_run(s, STATUS_BAD_INPUT,
                           "the launcher cannot start the program, and a restart would not help: see its message "
                           "above, and check that BERTMILL_LAUNCHER suits the MPI that bertmill --version names");
        if (d.next == START_AGAIN_HERE)
            SAY(s, "the run %s; starting again", d.text);
    } while (d.next == START_AGAIN_HERE);

    if (d.next == END_THE_RUN)
        return end_run(s, d.status, d.text);
    if (d.next == LEAVE_TO_SLURM) {
        SAY(s, "%s", "Slurm is ending the job, and will start it again unless it was cancelled");
        if (!slurm_requeues(s))
            submission_remove_link(&s->submission);
        return STATUS_PAUSED;
    }
    struct error err;
    bool queued = queue_again(s, d.text, &err);
    await_ranks(launcher);
    return queued ? STATUS_PAUSED : end_run(s, err.status, err.message);
}

/* ---- The start of an allocation */

static bool read_max_restarts(struct supervisor *s, struct error *err)
{
    const char *text = getenv("BERTMILL_MAX_RESTARTS");
    s->max_restarts = text && *text ? strtoll(text, NULL, 10) : 3;
    return !text || !text[strspn(text, "0123456789")] ||
           error_set(err, "BERTMILL_MAX_RESTARTS must be a number, such as 3");
}

static void add_argument(struct words *arguments, const char *word, const char *array_index)
{
    struct buffer text = {0};
    for (const char *mark = NULL; array_index && (mark = strstr(word, "%a")); word = mark + 2)
        buffer_printf(&text, "%.*s%s", (int)(mark - word), word, array_index);
    words_add(arguments, "%s%s", text.data ? text.data : "", word);
    buffer_free(&text);
}

static bool read_job_and_program(struct supervisor *s, int count, char *const *arguments, struct error *err)
{
    if (!job_info_query(&s->info, s->id, PATIENCE_AT_START_S))
        return error_fail(err, "scontrol does not describe this job: submit again once it does");
    free(s->name);
    s->name = job_info_name(&s->info);
    s->requeues = job_info_number(&s->info, "Restarts");
    set_number("SLURM_RESTART_COUNT", s->requeues);
    for (int i = 0; i < count; i++)
        add_argument(&s->arguments, arguments[i], job_info_text(&s->info, "ArrayTaskId"));
    environment_prepare_for_steps(job_info_is(&s->info, "BatchFlag", "0"));
    launcher_read_settings(&s->launcher);
    return read_max_restarts(s, err) && program_facts_ask(&s->facts, &s->launcher, s->program, &s->arguments, err);
}

static bool is_restart(const struct supervisor *s)
{
    return s->requeues > 0 || follow_on_first_job();
}

static int64_t hash_arguments(const struct supervisor *s)
{
    uint64_t hash = 0;
    char *line = words_join(&s->arguments);
    for (const char *c = line; *c; c++)
        hash = random_at(hash, (unsigned char)*c);
    free(line);
    return (int64_t)(hash >> 1);
}

static void open_submission(struct supervisor *s)
{
    s->submission = submission_locate(s->facts.run, first_job(s));
    struct submission_record fresh = s->submission.record;
    fresh.command = hash_arguments(s);
    fresh.starts = is_restart(s);
    if (is_restart(s) && submission_load(&s->submission) && s->submission.record.command == fresh.command)
        return;
    s->submission.record = fresh;
    if (!submission_holds(&s->submission, s->program))
        submission_clear(&s->submission);
}

/* False if a script of the user's has called job.sbatch, as it may have done before in this job. */
static bool is_whole_job(void)
{
    const char *script = getenv("SLURM_TASK_PID");
    return !script || strtol(script, NULL, 10) == getpid();
}

/* Slurm may requeue a job whose run has ended, and a job may queue again just before its run does. */
static bool run_has_ended(const struct supervisor *s, enum status *status)
{
    const struct submission_record *record = &s->submission.record;
    json_t *last = status_read(s->facts.run);
    struct decision d = {.status = (enum status)record->exit_status};
    bool is_own =
        was_written_by(last, record->last_job) || (is_whole_job() && was_written_by(last, strtoll(s->id, NULL, 10)));
    bool has_ended =
        record->exit_status >= 0 || (is_own && restart_state_is_final(json_string_at(last, "state", ""), &d));
    json_decref(last);
    *status = d.status;
    return has_ended && is_restart(s);
}

/* A rebuild or an upgrade must not change the program, or this supervisor, in the middle of a run. */
static void hand_over_to_copy(const struct supervisor *s)
{
    char *copy = submission_keep_program(&s->submission, s->program);
    if (copy && !submission_holds(&s->submission, s->program)) {
        struct words command = {0};
        const char *const start[] = {copy, SUPERVISOR_COMMAND, s->script, copy};
        for (size_t i = 0; i < sizeof start / sizeof *start; i++)
            words_add(&command, "%s", start[i]);
        words_add_all(&command, &s->arguments);
        process_replace(&command);
        words_free(&command);
    }
    if (!submission_holds(&s->submission, s->program))
        SAY(s, "warning: a copy of %s cannot be made or run in %s, so leave it unchanged until the run ends",
            s->program, s->facts.run);
    free(copy);
}

/* A run folder that only the container has would go with the container. */
static bool check_container_shares_run(const struct supervisor *s, struct error *err)
{
    struct words command = {0};
    launcher_add_container(&command, &s->launcher);
    words_add_split(&command, "test -d");
    words_add(&command, "%s", s->submission.folder);
    bool shared = submission_save(&s->submission) && process_run(&command, STDERR_SHOWN, NULL) == 0;
    words_free(&command);
    return shared || error_set(err,
                               "the run folder %s must be writable, and the same inside the container as outside it: "
                               "mount it, and the working folder, under their own paths",
                               s->facts.run);
}

static int supervise(struct supervisor *s, int count, char *const *arguments)
{
    struct error err;
    if (!read_job_and_program(s, count, arguments, &err))
        return end_run(s, err.status, err.message);
    if (s->facts.run) {
        open_submission(s);
        enum status status = STATUS_FINISHED;
        if (run_has_ended(s, &status)) {
            s->submission.record.preempted = 0;
            return end_run(s, status, "the run had already ended, so this job ends with the same status");
        }
        if (s->submission.record.follow_on > strtoll(s->id, NULL, 10) && s->requeues > 0) {
            SAY(s, "the run goes on as job %" PRId64, s->submission.record.follow_on);
            return STATUS_PAUSED;
        }
    }
    if (!allocation_read(&s->allocation, &s->info, &err) || !follow_on_check(&s->allocation, &err) ||
        !launcher_choose(&s->launcher, s->facts.mpi_library, &err))
        return end_run(s, err.status, err.message);
    if (!s->facts.run)
        return run_once(s);
    if (s->launcher.container.count == 0)
        hand_over_to_copy(s);
    else if (!check_container_shares_run(s, &err))
        return end_run(s, err.status, err.message);
    submission_make_link(&s->submission);
    return supervise_run(s);
}

int supervisor_main(int count, char *const *words)
{
    const char *id = getenv("SLURM_JOB_ID");
    if (count < 2 || !id) {
        log_info("bertmill: this command is for job.sbatch alone: submit that script with sbatch");
        return STATUS_BAD_INPUT;
    }
    process_catch_signals();
    struct supervisor s = {.id = string_copy(id), .name = string_copy(id), .script = words[0], .program = words[1]};
    int status = supervise(&s, count - 2, words + 2);
    submission_free(&s.submission);
    job_info_free(&s.info);
    program_facts_free(&s.facts);
    launcher_free(&s.launcher);
    words_free(&s.arguments);
    free(s.name);
    free(s.id);
    return status;
}
