/*
 * The MPI ranks of a job. Every rank must call each collective function, and in the same order. MPI errors are fatal.
 */
#pragma once

#include "base/error.h"
#include "base/memory.h"

#include <stdint.h>

struct world {
    int rank, size;
    int node_rank, node_size; /* among the ranks that share this host's memory */
    int nodes;
    int regular_node_size; /* node_size if every node has that many consecutive ranks, and otherwise `size` */
    char host[256];
    bool allows_threads;   /* other threads may call collectives, on a world from world_duplicate */
    struct world_mpi *mpi; /* NULL if MPI was not started */
};

/* Returns a world of one rank that does not use MPI. All the functions below work on it. */
struct world world_alone(void);

/* Collective. Starts MPI, and mutes the log on every rank but the first. Call world_stop even after a failure. */
bool world_start(struct world *w, struct error *err);
void world_stop(struct world *w);

/*
 * Callbacks that tell the watchdog what these functions are doing. Set them before any of the functions can be waiting.
 */
struct world_observer {
    void (*waiting)(int change); /* +1 before a wait for other ranks, and -1 after it */
    void (*stopping)(void);      /* collective: MPI is about to end */
};
void world_set_observer(const struct world_observer *o);

/*
 * Collective. Returns the same ranks with new communicators, so that another thread's collectives do not mix with those
 * on `w`.
 */
struct world world_duplicate(const struct world *w);
/* Collective. Returns a world of this node's ranks. Pass it, or a duplicate, to world_release when done. */
struct world world_of_node(const struct world *w);
/*
 * Collective. Returns a world of the ranks that give the same `group`, which must not be negative. They keep their
 * order. `nodes` is 0 in it, for unknown. Pass it to world_release when done.
 */
struct world world_of_group(const struct world *w, int group);
void world_release(struct world *duplicate);

/* Returns a world of this rank alone. It keeps its node_rank, and so its GPU. It needs no release. */
struct world world_of_rank(const struct world *w);

/*
 * Returns rank 0 of a simulated job, for the planner. The other ranks do not exist and are taken to have the same
 * values, so minima, maxima and world_agree work, but sums and gathers do not.
 */
struct world world_hypothetical(int nodes, int node_size);

/*
 * These return new strings: the MPI library's name and version, and its full version text. They work without
 * world_start.
 */
char *world_library_version(void);
char *world_library_details(void);

/* Collective. True if `ok` holds on every rank. Otherwise all get the error of the first rank that failed. */
bool world_agree(const struct world *w, bool ok, struct error *err);

/* Collective. These copy data from `root` to the other ranks. */
void world_broadcast(const struct world *w, int root, void *data, int64_t bytes);
void world_broadcast_buffer(const struct world *w, int root, struct buffer *b);
void world_broadcast_string(const struct world *w, int root, char **text); /* the other ranks get a new string */

/* Collective. True if this rank's `own` equals rank 0's, so the answer can differ between ranks. */
bool world_matches_rank_0(const struct world *w, uint64_t own);

/* Collective. These are blocking all-reduces. Those that take an array work in place. */
void world_sum(const struct world *w, double *values, int count);
void world_sum_counts(const struct world *w, int64_t *counts, int count);
void world_xor(const struct world *w, uint64_t *values, int count);
int64_t world_min(const struct world *w, int64_t value);
int64_t world_max(const struct world *w, int64_t value);

/* Collective. An exclusive prefix sum (scan), in place: each count becomes its sum over the ranks before this one. */
void world_prefix_sum(const struct world *w, int64_t *counts, int count);

/*
 * Collective. A scatter: `own` is replaced by this rank's part of rank 0's `all`, which has the parts in turn, of
 * bytes[size] each, and less than 2 GiB in all. Only rank 0's `all` and `bytes` are read.
 */
void world_scatter(const struct world *w, const char *all, const int *bytes, struct buffer *own);

/* Collective. An all-gather: all[size][bytes] gets the `mine` of each rank. */
void world_gather(const struct world *w, const void *mine, void *all, int bytes);

/*
 * Collective. An all-gather within the node: all[node_size][bytes] gets each rank's `mine`, in the order of node_rank.
 */
void world_gather_node(const struct world *w, const void *mine, void *all, int bytes);
