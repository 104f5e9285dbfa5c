#include "slurm/supervisor.h"

#include "base/random.h"
#include "io/json.h"
#include "rundir/status.h"
#include "slurm/attempts.h"
#include "slurm/environment.h"
#include "slurm/follow_on.h"
#include "slurm/process.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* How long to go on asking a controller that does not answer. No step can start without it either. */
enum { PATIENCE_AT_START_S = 600 };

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
    environment_set_number("SLURM_RESTART_COUNT", s->requeues);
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
    s->submission = submission_locate(s->facts.run, s->first_job);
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
    bool is_own = status_is_from_job(last, record->last_job) ||
                  (is_whole_job() && status_is_from_job(last, strtoll(s->id, NULL, 10)));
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
        return attempts_end_run(s, err.status, err.message);
    if (s->facts.run) {
        open_submission(s);
        enum status status = STATUS_FINISHED;
        if (run_has_ended(s, &status)) {
            s->submission.record.preempted = 0;
            return attempts_end_run(s, status, "the run had already ended, so this job ends with the same status");
        }
        if (s->submission.record.follow_on > strtoll(s->id, NULL, 10) && s->requeues > 0) {
            SAY(s, "the run goes on as job %" PRId64, s->submission.record.follow_on);
            return STATUS_PAUSED;
        }
    }
    if (!allocation_read(&s->allocation, &s->info, &err) || !follow_on_check(&s->allocation, &err) ||
        !launcher_choose(&s->launcher, s->facts.mpi_library, &err))
        return attempts_end_run(s, err.status, err.message);
    if (!s->facts.run)
        return attempts_run_once(s);
    if (s->launcher.container.count == 0)
        hand_over_to_copy(s);
    else if (!check_container_shares_run(s, &err))
        return attempts_end_run(s, err.status, err.message);
    submission_make_link(&s->submission);
    return attempts_run_with_restarts(s);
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
    s.first_job = follow_on_first_job() ? follow_on_first_job() : s.id;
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
