#include "rundir/run_lock.h"

#include "base/file.h"
#include "base/log.h"
#include "rundir/run.h"
#include "rundir/status.h"
#include "rundir/stopping.h"

#include <stdlib.h>
#include <unistd.h>

enum { TICK_US = 20000, TICKS_PER_LOOK = 25 };

void run_lock_confirm(const struct run_lock *c)
{
    if (lease_renew(c->lease))
        return;
    log_info("bertmill: another job has taken over %s, or its lock was removed: leaving the folder as it is",
             c->folder);
    _exit(STATUS_BUSY);
}

static bool is_old_stop(const struct run_lock *c, const struct stat *s)
{
    const struct stat *old = &c->old_stop;
    return s->st_ino == old->st_ino && s->st_mtim.tv_sec == old->st_mtim.tv_sec &&
           s->st_mtim.tv_nsec == old->st_mtim.tv_nsec;
}

static void *keep(void *argument)
{
    const struct run_lock *c = argument;
    for (int64_t tick = 1; !c->releasing; tick++) {
        usleep(TICK_US);
        if (tick % TICKS_PER_LOOK != 0)
            continue;
        run_lock_confirm(c);
        struct stat stop;
        if (stat(c->stop_path, &stop) == 0 && !is_old_stop(c, &stop))
            stopping_raise(CAUSE_STOP);
    }
    return NULL;
}

static bool take(struct run_lock *c, struct error *err)
{
    c->lease = lease_take(c->folder, err);
    if (c->lease)
        require(pthread_create(&c->keeper, NULL, keep, c) == 0);
    return c->lease;
}

/* A finished run in a folder that is read-only, or on a full disk, is still finished. */
static bool take_if_possible(struct run_lock *c, struct error *err)
{
    stat(c->stop_path, &c->old_stop);
    return !path_is_folder(c->folder) || take(c, err) || err->status != STATUS_BUSY;
}

bool run_lock_open(struct run_lock *c, const char *folder, const struct world *world, struct error *err)
{
    *c = (struct run_lock){.folder = folder, .world = world, .stop_path = path_join(folder, RUN_STOP)};
    return world_agree(world, world->rank != 0 || (status_check_version(folder, err) && take_if_possible(c, err)), err);
}

void run_lock_close(struct run_lock *c)
{
    c->releasing = true;
    if (c->lease)
        pthread_join(c->keeper, NULL);
    lease_release(c->lease);
    /* A job that was refused before it wrote its status leaves no folder. */
    char *status = path_join(c->folder, RUN_STATUS), *checkpoints = path_join(c->folder, RUN_CHECKPOINTS);
    if (c->made_folder && !path_exists(status) && rmdir(checkpoints) == 0)
        rmdir(c->folder);
    free(checkpoints);
    free(status);
    free(c->stop_path);
}

static bool is_above_zero(const char *variable)
{
    const char *value = getenv(variable);
    return value && strtol(value, NULL, 10) > 0;
}

bool run_lock_restart_is_stopped(const struct run_lock *c)
{
    bool is_restart = is_above_zero("SLURM_RESTART_COUNT") || is_above_zero("BERTMILL_RESTARTS");
    return world_max(c->world, is_restart && c->old_stop.st_ino != 0);
}

bool run_lock_settle(struct run_lock *c, struct error *err)
{
    c->made_folder = !path_exists(c->folder);
    return folder_create(c->folder, err) && (c->lease || take(c, err));
}

void run_lock_forget_old_stop(const struct run_lock *c)
{
    struct stat stop;
    if (stat(c->stop_path, &stop) == 0 && is_old_stop(c, &stop))
        unlink(c->stop_path);
}
