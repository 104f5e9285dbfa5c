/* A job's hold on its run folder. On rank 0, a thread keeps the lease fresh and looks out for `bertmill stop`. */
#pragma once

#include "dist/world.h"
#include "rundir/lease.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>

struct run_lock {
    const char *folder;
    const struct world *world;
    struct lease *lease; /* on rank 0, once taken */
    bool made_folder;
    pthread_t keeper;
    atomic_bool releasing;
    char *stop_path;
    struct stat old_stop; /* the stop file that was there before this job; st_ino is 0 for none */
};

/* Collective. Takes the lease now if the folder is there and writable, so that what is read from it stays true. */
bool run_lock_open(struct run_lock *c, const char *folder, const struct world *world, struct error *err);
void run_lock_close(struct run_lock *c);

/* Collective. Whether this is an automatic restart of a run that was asked to stop. Any other start overrides that. */
bool run_lock_restart_is_stopped(const struct run_lock *c);

/* On rank 0, before the first write: makes the folder, and takes the lease if run_lock_open could not. */
bool run_lock_settle(struct run_lock *c, struct error *err);

/* On rank 0, when training begins. */
void run_lock_forget_old_stop(const struct run_lock *c);

/* On rank 0, from any thread, before a rename or deletion. Ends the job, writing nothing, if another has the folder. */
void run_lock_confirm(const struct run_lock *c);
