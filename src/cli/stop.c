#include "base/file.h"
#include "base/log.h"
#include "cli/command.h"
#include "rundir/lease.h"
#include "rundir/run.h"
#include "rundir/status.h"
#include "rundir/stopping.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The file is empty, so that a full disk does not prevent it. Its time tells a new request from an old one. */
static bool leave_request(const char *folder, struct error *err)
{
    char *path = path_join(folder, RUN_STOP);
    int fd = open(path, O_WRONLY | O_CREAT, 0666);
    bool ok = (fd >= 0 && futimens(fd, NULL) == 0) || error_set(err, "cannot write %s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    free(path);
    return ok;
}

/* False if a job may have the folder: it will write the status itself. */
static bool mark_stopped(const char *folder)
{
    struct error ignored;
    struct lease *lease = lease_may_be_held(folder) ? NULL : lease_take(folder, &ignored);
    json_t *old = lease ? status_read(folder) : NULL;
    if (old && !status_is(old, "finished") && !status_is(old, "diverged"))
        status_write(folder, (struct run_status){"stopped", stopping_reason(CAUSE_STOP),
                                                 status_number(old, "saved_step"), status_number(old, "steps"),
                                                 status_number(old, "saved_step"), status_number(old, "attempt")});
    json_decref(old);
    bool was_free = lease;
    lease_release(lease);
    return was_free;
}

static enum status run(struct arguments *a, const struct world *world, struct error *err)
{
    (void)world;
    const char *folder = a->operands[0];
    json_t *status = status_require(folder, err);
    bool finished = status_is(status, "finished") && !lease_is_held(folder, 0);
    bool ok = status && (finished || leave_request(folder, err));
    json_decref(status);
    if (!ok)
        return err->status;

    if (finished)
        log_info("%s has already finished", folder);
    else if (mark_stopped(folder))
        log_info("no job is at work on %s; a queued restart will end at once", folder);
    else
        log_info("asked %s to save and stop; bertmill status shows when it has", folder);
    return STATUS_FINISHED;
}

const struct command stop_command = {
    .name = "stop",
    .id = STOP,
    .usage = "RUN",
    .summary = "Have a run save and exit, and end any restart that is queued",
    .example = "bertmill stop runs/large",
    .operand = "a run folder",
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
