/*
 * RUN/lock: which job has a run folder. Cluster file systems often lack flock, and their hosts' clocks differ, so the
 * holder keeps changing the file, and a newcomer watches whether it does. Nothing here is collective.
 */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct lease;

/*
 * Takes over at once from a dead process of this machine, and within LEASE_STALE_S from any other that has stopped
 * renewing. NULL on failure, with STATUS_BUSY if a live job has the folder.
 */
enum { LEASE_STALE_S = 12 };
struct lease *lease_take(const char *folder, struct error *err);

/* Twice a second, and before any rename or deletion, from any thread. False if the lease is no longer ours. */
bool lease_renew(struct lease *l);

/* Releasing NULL does nothing. */
void lease_release(struct lease *l);

/* Whether a live job has the folder. For one on another machine, it watches for up to `patience_s`. */
bool lease_is_held(const char *folder, double patience_s);

/* False only if there is no lock, or its holder is known to be dead. One that is silent may be merely suspended. */
bool lease_may_be_held(const char *folder);
