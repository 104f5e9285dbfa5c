/* Picks the backend. */
#pragma once

#include "backend/backend.h"
#include "config/options.h"
#include "train/job.h"

/* Collective. What --threads comes to. It warns of too few cores and, if the threads do the work, of idle ones. */
int devices_count_threads(const struct options *o, const struct world *world, bool uses_cores);

/* Collective. Finds what --device, --precision and --threads ask for. After a failure, that is the CPU. */
bool devices_choose(const struct options *o, const struct world *world, const struct backend **backend,
                    struct device_request *request, struct error *err);

/* Collective. Opens that. NULL on every rank, or on none. */
struct device *devices_open(const struct options *o, const struct world *world, struct error *err);

/*
 * Collective. Refuses to resume on the CPU by accident, since that would spend an allocation on a thousandth of the
 * work. `saved_on` is the device in the run's checkpoint.
 */
bool devices_check_resumed(const struct options *o, const struct job *job, const char *saved_on, struct error *err);

/* Collective. For a command that only moves weights: the CPU, in fp32 and with one thread. NULL on failure. */
struct device *devices_open_host(const struct world *world, struct error *err);
