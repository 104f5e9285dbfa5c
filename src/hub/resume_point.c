#include "hub/resume_point.h"

#include "base/log.h"
#include "checkpoint/checkpoint.h"
#include "dist/watchdog.h"
#include "rundir/checkpoint_name.h"
#include "rundir/run.h"
#include "rundir/status.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { RETRY_AFTER_S = 2 };

static bool read_once(const char *path, struct checkpoint_metadata *metadata, const struct world *world,
                      struct error *err)
{
    watchdog_enter("checking a checkpoint", 0);
    if (checkpoint_read_metadata(path, metadata, world, err) &&
        checkpoint_verify(path, &metadata->model.config, metadata->state.step > 0, world, err))
        return true;
    metadata_free(metadata);
    return false;
}

/*
 * An I/O error is retried once. It may be transient, and falling back to the previous checkpoint would lose all the
 * steps since that one.
 */
static bool read_intact(const char *path, struct checkpoint_metadata *metadata, const struct world *world,
                        struct error *err)
{
    if (read_once(path, metadata, world, err))
        return true;
    if (err->status != STATUS_FAILED)
        return false;
    log_warning("%s. Trying again", err->message);
    sleep(RETRY_AFTER_S);
    return read_once(path, metadata, world, err);
}

static bool try_step(struct resume_point *point, struct checkpoint_metadata *metadata, const char *folder, int64_t step,
                     const struct world *world, struct error *err)
{
    char *path = run_checkpoint_path(folder, step);
    if (read_intact(path, metadata, world, err) &&
        (metadata->state.step == step || error_set(err, "%s holds a different step from the one in its name", path))) {
        point->checkpoint = path;
        return true;
    }
    metadata_free(metadata);
    free(path);
    return false;
}

static bool find_newest_intact(struct resume_point *point, struct checkpoint_metadata *metadata, const char *folder,
                               const struct checkpoint_list *list, const struct world *world, struct error *err)
{
    for (int64_t i = list->count - 1; !try_step(point, metadata, folder, list->steps[i], world, err); i--) {
        if (err->may_be_intact)
            return false;
        if (i == 0)
            return error_context(err, "no checkpoint is intact, and starting again would lose the run. "
                                      "Restore one, or choose another --out");
        log_warning("%s. Trying the checkpoint before it", err->message);
    }
    return true;
}

static bool open_fork_parent(struct resume_point *point, struct checkpoint_metadata *metadata, const char *fork,
                             const struct world *world, struct error *err)
{
    char *found = world->rank == 0 ? checkpoint_name_find(fork, err).path : NULL;
    if (!world_agree(world, world->rank != 0 || found, err))
        return error_context(err, "--fork");
    world_broadcast_string(world, 0, &found);
    *point = (struct resume_point){.checkpoint = found, .is_fork = true};
    if (!read_intact(point->checkpoint, metadata, world, err))
        return error_context(err, "--fork");
    if (metadata->state.step == 0)
        return error_set(err, "--fork: %s has weights alone, and no run to continue: give it as --from", fork);

    /* A fork does not inherit its parent's best step, permanent checkpoints or --stop-at. */
    metadata->model.parent = metadata->fingerprint;
    metadata->state.best.step = 0;
    json_array_clear(metadata->state.kept_steps);
    json_object_del(metadata->config.options, "stop-at");
    json_t *name = json_string(fork); /* NULL if the path is not UTF-8 */
    json_object_set_new(metadata->config.options, FORKED_FROM_KEY, name ? name : json_null());
    return true;
}

static const char *last_name(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/*
 * The command that began a fork must also resume it, although the parent may since have trained on, lost the checkpoint
 * or moved. Some forks have not recorded their --fork, and those cannot be checked.
 */
static bool stems_from(const struct checkpoint_metadata *run, const char *fork)
{
    const char *first_fork = json_string_value(json_object_get(run->config.options, FORKED_FROM_KEY));
    if (!first_fork)
        return run->model.parent != 0;
    if (strcmp(first_fork, fork) == 0)
        return true;
    struct world alone = world_alone();
    struct error ignored;
    struct checkpoint_metadata parent = {0};
    char *path = checkpoint_name_find(fork, &ignored).path;
    bool is_same = path && checkpoint_read_metadata(path, &parent, &alone, &ignored)
                       ? parent.fingerprint == run->model.parent
                       : strcmp(last_name(first_fork), last_name(fork)) == 0;
    metadata_free(&parent);
    free(path);
    return is_same;
}

static bool check_fork(const struct checkpoint_metadata *run, const char *folder, const char *fork,
                       const struct world *world, struct error *err)
{
    bool ok = world->rank != 0 || !fork || stems_from(run, fork) ||
              error_set(err,
                        "%s holds a run that was not forked from %s: choose another --out, or leave --fork out to "
                        "resume that run",
                        folder, fork);
    return world_agree(world, ok, err);
}

static bool list_checkpoints(const char *folder, struct checkpoint_list *list, const struct world *world,
                             struct error *err)
{
    *list = (struct checkpoint_list){0};
    bool ok = world->rank != 0 ||
              (run_list_checkpoints(folder, list, err) && (list->count > 0 || status_check_unused(folder, err)));
    if (!world_agree(world, ok, err))
        return false;
    world_broadcast(world, 0, &list->count, sizeof list->count);
    if (world->rank != 0)
        list->steps = memory_alloc(list->count, sizeof *list->steps);
    world_broadcast(world, 0, list->steps, list->count * (int64_t)sizeof *list->steps);
    return true;
}

bool resume_point_find(struct resume_point *point, struct checkpoint_metadata *metadata, const char *folder,
                       const char *fork, const struct world *world, struct error *err)
{
    *point = (struct resume_point){0};
    *metadata = (struct checkpoint_metadata){0};
    struct checkpoint_list list;
    bool ok = list_checkpoints(folder, &list, world, err);
    if (ok && list.count > 0)
        ok = find_newest_intact(point, metadata, folder, &list, world, err) &&
             check_fork(metadata, folder, fork, world, err);
    else if (ok && fork)
        ok = open_fork_parent(point, metadata, fork, world, err);
    free(list.steps);
    watchdog_enter("starting", 0);
    return ok;
}

void resume_point_free(struct resume_point *point)
{
    free(point->checkpoint);
    pretrained_close(&point->pretrained);
    *point = (struct resume_point){0};
}
