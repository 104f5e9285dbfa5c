/* This rank's share of its node. */
#pragma once

#include "dist/world.h"

/* One to launch kernels, and one for the loader, the saver and NCCL's proxy. */
enum { MIN_CORES_PER_GPU = 2 };

struct cores {
    /* The cores that this rank can use: those of its affinity mask, each divided among the ranks that share it, or
     * its part of its control group's CPU quota if that is less. */
    double share;
    int own; /* the same rounded down, but at least 1 */
    bool is_held_by_quota;
    char list[64]; /* the numbers of those in the mask, as in "0-3,8" */
    int idle;      /* cores of the job on this node that no rank may run on */
};

/* Collective. */
struct cores resources_cores(const struct world *w);

/* The job's memory limit on this node, or else the node's memory, divided among the node's ranks. */
int64_t resources_memory_bytes(const struct world *w);
