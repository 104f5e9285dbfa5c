#include "train/retention.h"

#include "base/file.h"
#include "base/log.h"
#include "rundir/run.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

/*
 * The number of saves on a timer is not known in advance, so the disk check assumes this many. To demand room for all
 * of a large --keep could refuse a run that would never need it.
 */
enum { TIMED_SAVES_ASSUMED = 3 };

bool retention_is_permanent(const json_t *kept_steps, int64_t step)
{
    for (size_t i = 0; i < json_array_size(kept_steps); i++)
        if (json_integer_value(json_array_get(kept_steps, i)) == step)
            return true;
    return false;
}

static bool is_multiple(int64_t step, int64_t every)
{
    return every && step % every == 0;
}

void retention_note_permanent(const struct job *job, struct train_state *state)
{
    bool keep = is_multiple(state->step, job->keep_every);
    for (int i = 0; i < job->stage_count; i++)
        keep |= state->step == job->stages[i].last_step;
    if (keep && !retention_is_permanent(state->kept_steps, state->step))
        json_array_append_new(state->kept_steps, json_integer(state->step));
}

void retention_delete_old(const struct job *job, const json_t *kept_steps, int64_t newest)
{
    struct checkpoint_list list;
    struct error err;
    if (!run_list_checkpoints(job->folder, &list, &err))
        log_warning("%s", err.message);
    for (int64_t i = 0; i < list.count - job->keep; i++) {
        if (retention_is_permanent(kept_steps, list.steps[i]) || list.steps[i] >= newest)
            continue;
        char *path = run_checkpoint_path(job->folder, list.steps[i]);
        run_lock_confirm(job->run_lock);
        if (unlink(path) != 0)
            log_warning("cannot delete %s: %s", path, strerror(errno));
        free(path);
    }
    free(list.steps);
}

/* Counts the multiples of `every` in (after, last]. */
static int64_t count_multiples(int64_t after, int64_t last, int64_t every)
{
    return every ? last / every - after / every : 0;
}

static int64_t count_permanent_to_come(const struct job *job, int64_t step)
{
    int64_t count = count_multiples(step, job_last_step(job), job->keep_every);
    for (const struct stage *s = job->stages; s < job->stages + job->stage_count; s++)
        count += s->last_step > step && !is_multiple(s->last_step, job->keep_every);
    return count;
}

/* Counts the remaining periodic saves, except those that --keep-every makes permanent. */
static int64_t count_periodic_to_come(const struct job *job, int64_t step)
{
    bool is_timed = job->checkpoint_every.seconds > 0;
    int64_t last = job_last_step(job) - 1, every = is_timed ? 1 : job->checkpoint_every.steps, both = 0;
    if (every && job->keep_every) {
        int64_t factor = every / gcd64(every, job->keep_every);
        both = factor <= last / job->keep_every ? count_multiples(step, last, factor * job->keep_every) : 0;
    }
    return min64(count_multiples(step, last, every) - both, is_timed ? TIMED_SAVES_ASSUMED : INT64_MAX);
}

/* Any evaluation of a task may be the best so far, in which case its step is saved. */
static int64_t count_bests_to_come(const struct job *job, int64_t step)
{
    if (!job->evaluators)
        return 0;
    return job->eval_every.seconds > 0 ? TIMED_SAVES_ASSUMED
                                       : count_multiples(step, job_last_step(job) - 1, job->eval_every.steps);
}

static int64_t count_temporary(const struct job *job, const struct train_state *state)
{
    struct checkpoint_list list;
    struct error ignored;
    run_list_checkpoints(job->folder, &list, &ignored);
    int64_t count = 0;
    for (int64_t i = 0; i < list.count; i++)
        count += list.steps[i] <= state->step && !retention_is_permanent(state->kept_steps, list.steps[i]);
    free(list.steps);
    return count;
}

/*
 * Returns how many more checkpoints than now the folder will hold at its fullest, which is just after the last save and
 * before older ones are deleted.
 */
static int64_t count_files_to_come(const struct job *job, const struct train_state *state)
{
    int64_t temporary = count_temporary(job, state);
    int64_t bests = count_bests_to_come(job, state->step),
            saves = temporary + count_periodic_to_come(job, state->step) + bests;
    int64_t temporary_then = min64(job->keep + (bests > 0), saves);
    return max64(1, count_permanent_to_come(job, state->step) + temporary_then - temporary);
}

static bool check_disk(const char *folder, int64_t files, int64_t bytes, struct error *err)
{
    struct statvfs disk;
    if (statvfs(folder, &disk) != 0 || disk.f_blocks == 0)
        return true;
    double free_bytes = (double)disk.f_bavail * (double)disk.f_frsize;
    return free_bytes >= (double)bytes * (double)files ||
           error_set(err,
                     "%s needs room for %" PRId64 " more checkpoint%s of %s, and %s is free: "
                     "free some space, lower --keep, or raise --keep-every",
                     folder, files, files == 1 ? "" : "s", format_bytes(bytes).text,
                     format_bytes((int64_t)free_bytes).text);
}

/* The free space does not reflect a quota, so this tries to allocate a file of the checkpoint's size. */
static bool check_quota(const char *folder, int64_t bytes, struct error *err)
{
    char *probe = path_join(folder, RUN_PROBE);
    bool ok = file_reserve(probe, bytes) || error_set(err, "%s has no room for a checkpoint of %s: %s", folder,
                                                      format_bytes(bytes).text, strerror(errno));
    unlink(probe);
    free(probe);
    return ok;
}

bool retention_check_room(const struct job *job, const struct train_state *state, int64_t bytes, struct error *err)
{
    char *folder = path_join(job->folder, RUN_CHECKPOINTS);
    bool ok = check_disk(folder, count_files_to_come(job, state), bytes, err) && check_quota(folder, bytes, err);
    free(folder);
    return ok;
}
