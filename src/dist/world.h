/* The ranks of a job. Every rank must call a collective function, in the same order. MPI errors are fatal. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

#include <stdint.h>

struct world {
    int rank, size;
    int node_rank, node_size; /* among the ranks that share this host's memory */
    int nodes;
    char host[256];
    bool allows_threads;   /* other threads may use a duplicate */
    struct world_mpi *mpi; /* NULL if MPI was not started */
};

/* One rank without MPI. The functions below all work on it. */
struct world world_alone(void);

/* Collective. Starts MPI, and mutes the log on every rank but the first. Call world_stop even after a failure. */
bool world_start(struct world *w, struct error *err);
void world_stop(struct world *w);

/* How the watchdog learns of what these functions do. Set it before any of them can be waiting. */
struct world_observer {
    void (*waiting)(int change); /* +1 before a wait for other ranks, and -1 after it */
    void (*stopping)(void);      /* collective: MPI is about to end */
};
void world_set_observer(const struct world_observer *o);

/* Collective. The same ranks, for another thread: its collectives do not mix with those of `w`. */
struct world world_duplicate(const struct world *w);
/* Collective. The ranks of this node. */
struct world world_of_node(const struct world *w);
void world_release(struct world *duplicate);

/* This rank by itself, though with its place in the node, and so with its GPU. It needs no release. */
struct world world_of_rank(const struct world *w);

/* Rank 0 of ranks that do not exist, and are taken to be just like it: enough for minima, maxima and agreeing. */
struct world world_on_paper(int nodes, int node_size);

/* New strings: the library's name and version, and all that it says of itself. MPI need not have been started. */
char *world_library_version(void);
char *world_library_details(void);

/* Collective. True if `ok` holds on every rank. Otherwise all get the error of the first rank that failed. */
bool world_agree(const struct world *w, bool ok, struct error *err);

/* Collective. Copies from `root` to the other ranks. */
void world_broadcast(const struct world *w, int root, void *data, int64_t bytes);
void world_broadcast_buffer(const struct world *w, int root, struct buffer *b);
void world_broadcast_string(const struct world *w, int root, char **text); /* the others get a new one */

/* Collective. */
bool world_is_as_on_rank_0(const struct world *w, uint64_t own);

/* Collective, in place. */
void world_sum(const struct world *w, double *values, int count);
void world_sum_counts(const struct world *w, int64_t *counts, int count);
void world_xor(const struct world *w, uint64_t *values, int count);
int64_t world_min(const struct world *w, int64_t value);
int64_t world_max(const struct world *w, int64_t value);

/* Collective, in place: each becomes its sum over the ranks before this one. */
void world_sum_before(const struct world *w, int64_t *counts, int count);

/* Collective. all[size][bytes] = `mine` of each rank. */
void world_gather(const struct world *w, const void *mine, void *all, int bytes);

/* Collective. all[node_size][bytes] = `mine` of each rank on this node, in the order of node_rank. */
void world_gather_node(const struct world *w, const void *mine, void *all, int bytes);
