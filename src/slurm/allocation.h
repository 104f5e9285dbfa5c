/* What Slurm has given a job, and how the ranks are laid out on it. */
#pragma once

#include "slurm/job_info.h"

/* Where the ranks go. With GPUs there is one rank for each, and otherwise one for each task. */
struct rank_layout {
    int64_t nodes, ranks;
    int64_t ranks_per_node; /* 0 leaves that to the launcher */
    int64_t cpus_per_rank;  /* 0 leaves that to the launcher */
    bool shares_cpus;       /* a node has more ranks than CPUs */
    int64_t gpus_to_ask;    /* on each node, for a step that would not inherit them from the job; or 0 */
};

struct allocation {
    int64_t nodes;
    int64_t gpus_per_node; /* that the ranks use. An exclusive job also holds those that it did not ask for */
    int64_t cpus, min_cpus_per_node;
    int64_t memory_mb;  /* on all nodes; 0 where Slurm does not count memory */
    char exclusive[16]; /* "node", "user", "mcs" or "topo"; empty if the job shares its nodes with any other */
    struct rank_layout layout;
};

/*
 * What the job asked for comes from `info` alone, because a job that is submitted within another inherits that one's
 * SLURM_GPUS_PER_NODE, SLURM_NTASKS and the like. What it was given also comes from the variables that Slurm always
 * sets. Refuses GPUs that are not spread evenly.
 */
bool allocation_read(struct allocation *a, const struct job_info *info, struct error *err);

bool allocation_has_whole_nodes(const struct allocation *a);

/* A new string, such as "2 nodes, 4 GPUs on each, 32 CPUs, 131072 MB of memory, not exclusive". */
char *allocation_describe(const struct allocation *a);
