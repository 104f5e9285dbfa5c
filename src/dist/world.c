#include "dist/world.h"

#include "base/integer.h"
#include "base/log.h"
#include "dist/comm.h"
#include "dist/launch.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct world_mpi {
    MPI_Comm all, node;
};

static atomic_bool cannot_finalize;

static const struct world_observer *_Atomic observer;

void world_set_observer(const struct world_observer *o)
{
    observer = o;
}

static void note_waiting(int change)
{
    if (observer)
        observer->waiting(change);
}

/* Wraps a call that waits for other ranks, so that the watchdog can tell which ranks have arrived. */
#define WAIT(call) (note_waiting(1), (call), note_waiting(-1))

struct world world_alone(void)
{
    struct world w = {.size = 1, .node_size = 1, .nodes = 1, .regular_node_size = 1, .allows_threads = true};
    gethostname(w.host, sizeof w.host - 1);
    return w;
}

static void abort_job(void)
{
    MPI_Abort(MPI_COMM_WORLD, STATUS_FAILED);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature */
static void on_mpi_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(*code, text, &length);
    fatal("MPI: %s", text);
}

static MPI_Comm duplicate_communicator(MPI_Comm from)
{
    MPI_Comm comm;
    WAIT(MPI_Comm_dup(from, &comm));
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(on_mpi_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    return comm;
}

static struct world_mpi *duplicate_communicators(MPI_Comm from)
{
    struct world_mpi *mpi = memory_alloc(1, sizeof *mpi);
    mpi->all = duplicate_communicator(from);
    MPI_Comm_split_type(mpi->all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &mpi->node);
    return mpi;
}

struct world world_duplicate(const struct world *w)
{
    struct world duplicate = *w;
    duplicate.mpi = w->mpi ? duplicate_communicators(w->mpi->all) : NULL;
    return duplicate;
}

struct world world_of_node(const struct world *w)
{
    struct world node = *w;
    node.rank = w->node_rank;
    node.size = node.regular_node_size = w->node_size;
    node.nodes = 1;
    node.mpi = w->mpi ? duplicate_communicators(w->mpi->node) : NULL;
    return node;
}

/* Collective. Fills in everything that follows from the communicators, but for `nodes`. */
static void find_place(struct world *w)
{
    MPI_Comm_rank(w->mpi->all, &w->rank);
    MPI_Comm_size(w->mpi->all, &w->size);
    MPI_Comm_rank(w->mpi->node, &w->node_rank);
    MPI_Comm_size(w->mpi->node, &w->node_size);
    bool is_regular = world_max(w, w->node_size) == w->node_size && w->node_rank == w->rank % w->node_size;
    w->regular_node_size = world_min(w, is_regular) ? w->node_size : w->size;
}

struct world world_of_group(const struct world *w, int group)
{
    struct world part = *w;
    part.nodes = 0;
    if (!w->mpi)
        return part;
    MPI_Comm comm;
    WAIT(MPI_Comm_split(w->mpi->all, group, w->rank, &comm));
    part.mpi = duplicate_communicators(comm);
    MPI_Comm_free(&comm);
    find_place(&part);
    return part;
}

struct world world_hypothetical(int nodes, int node_size)
{
    struct world w = world_alone();
    w.nodes = nodes;
    w.node_size = w.regular_node_size = node_size;
    w.size = nodes * node_size;
    return w;
}

struct world world_of_rank(const struct world *w)
{
    struct world alone = world_alone();
    alone.node_rank = w->node_rank;
    return alone;
}

char *world_library_details(void)
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    MPI_Get_library_version(text, &length);
    return string_copy(text);
}

/* MPICH's first line is a row of a table: "MPICH Version:", blanks, and the number. */
char *world_library_version(void)
{
    char *text = world_library_details(), number[32];
    char *brief = sscanf(text, "MPICH Version: %31s", number) == 1
                      ? string_format("MPICH %s", number)
                      : string_format("%.*s", (int)strcspn(text, ",\n"), text);
    free(text);
    return brief;
}

void world_release(struct world *duplicate)
{
    if (!duplicate->mpi)
        return;
    MPI_Comm_free(&duplicate->mpi->node);
    MPI_Comm_free(&duplicate->mpi->all);
    free(duplicate->mpi);
    duplicate->mpi = NULL;
}

/*
 * Configures Open MPI for a process that no launcher started. By default it would fork a daemon, which fails where
 * there is no ssh. Without the daemon, all such processes of a host would share one session folder, and the first to
 * end would remove it while the others' MPI-IO still needs it. So each gets a folder of its own.
 */
static void configure_singleton(void)
{
    const char *temporary = getenv("TMPDIR");
    char *folder = string_format("%s/ompi.bertmill.%ld.%ld", temporary && *temporary ? temporary : "/tmp",
                                 (long)getuid(), (long)getpid());
    setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
    setenv("OMPI_MCA_orte_top_session_dir", folder, 0);
    free(folder);
}

bool world_start(struct world *w, struct error *err)
{
    *w = world_alone();
    if (!launch_can_connect() && !launch_check_size(1, err))
        return false;
    if (!launch_can_connect())
        configure_singleton();

    int granted = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &granted);
    w->mpi = duplicate_communicators(MPI_COMM_WORLD);
    find_place(w);
    double leaders = w->node_rank == 0;
    world_sum(w, &leaders, 1);
    w->nodes = (int)leaders;
    w->allows_threads = world_min(w, granted) >= MPI_THREAD_MULTIPLE;

    error_on_fatal(w->rank, w->size > 1 ? abort_job : NULL);
    if (w->rank != 0)
        log_mute();
    return launch_check_size(w->size, err) &&
           (granted >= MPI_THREAD_FUNNELED || error_set(err, "this MPI does not allow threads: use one that does"));
}

void world_stop(struct world *w)
{
    if (!w->mpi)
        return;
    /*
     * A launcher kills the job when one rank exits with an error. This collective keeps every rank here until rank 0
     * has printed its message.
     */
    bool skip = world_max(w, cannot_finalize);
    if (observer)
        observer->stopping();
    if (skip)
        return;
    world_release(w);
    MPI_Finalize();
    error_on_fatal(w->rank, NULL);
}

void world_skip_finalize(void)
{
    cannot_finalize = true;
}

MPI_Comm world_comm(const struct world *w)
{
    return w->mpi->all;
}

static void reduce(const struct world *w, void *values, int count, MPI_Datatype type, MPI_Op op)
{
    if (w->size > 1 && w->mpi)
        WAIT(MPI_Allreduce(MPI_IN_PLACE, values, count, type, op, w->mpi->all));
}

void world_sum(const struct world *w, double *values, int count)
{
    reduce(w, values, count, MPI_DOUBLE, MPI_SUM);
}

/* The type is unsigned so that the sum may wrap around. */
void world_sum_counts(const struct world *w, int64_t *counts, int count)
{
    reduce(w, counts, count, MPI_UINT64_T, MPI_SUM);
}

void world_prefix_sum(const struct world *w, int64_t *counts, int count)
{
    if (w->size > 1)
        WAIT(MPI_Exscan(MPI_IN_PLACE, counts, count, MPI_INT64_T, MPI_SUM, w->mpi->all));
    if (w->rank == 0)
        memset(counts, 0, (size_t)count * sizeof *counts);
}

void world_xor(const struct world *w, uint64_t *values, int count)
{
    reduce(w, values, count, MPI_UINT64_T, MPI_BXOR);
}

int64_t world_min(const struct world *w, int64_t value)
{
    reduce(w, &value, 1, MPI_INT64_T, MPI_MIN);
    return value;
}

int64_t world_max(const struct world *w, int64_t value)
{
    reduce(w, &value, 1, MPI_INT64_T, MPI_MAX);
    return value;
}

bool world_agree(const struct world *w, bool ok, struct error *err)
{
    int first_failed = (int)world_min(w, ok ? w->size : w->rank);
    if (first_failed == w->size)
        return true;
    if (w->rank == first_failed && w->rank != 0)
        error_prepend(err, "on rank %d (%s)", w->rank, w->host);
    world_broadcast(w, first_failed, err, sizeof *err);
    return false;
}

void world_broadcast(const struct world *w, int root, void *data, int64_t bytes)
{
    const int64_t max = INT64_C(1) << 30;
    for (int64_t done = 0; w->size > 1 && w->mpi && done < bytes; done += max)
        WAIT(MPI_Bcast((char *)data + done, (int)min64(max, bytes - done), MPI_BYTE, root, w->mpi->all));
}

bool world_matches_rank_0(const struct world *w, uint64_t own)
{
    uint64_t first = own;
    world_broadcast(w, 0, &first, sizeof first);
    return own == first;
}

void world_broadcast_buffer(const struct world *w, int root, struct buffer *b)
{
    world_broadcast(w, root, &b->length, sizeof b->length);
    b->data = memory_reserve(b->data, &b->capacity, b->length + 1, 1);
    world_broadcast(w, root, b->data, b->length);
    b->data[b->length] = '\0';
}

void world_broadcast_string(const struct world *w, int root, char **text)
{
    int64_t bytes = w->rank == root ? (int64_t)strlen(*text) + 1 : 0;
    world_broadcast(w, root, &bytes, sizeof bytes);
    if (w->rank != root)
        *text = memory_alloc(bytes, 1);
    world_broadcast(w, root, *text, bytes);
}

void world_scatter(const struct world *w, const char *all, const int *bytes, struct buffer *own)
{
    int own_bytes = w->rank == 0 ? bytes[0] : 0, *starts = memory_alloc(w->rank == 0 ? w->size : 1, sizeof *starts);
    for (int rank = 1; w->rank == 0 && rank < w->size; rank++)
        starts[rank] = starts[rank - 1] + bytes[rank - 1];
    if (w->size > 1)
        WAIT(MPI_Scatter(bytes, 1, MPI_INT, &own_bytes, 1, MPI_INT, 0, w->mpi->all));
    own->length = own_bytes;
    own->data = memory_reserve(own->data, &own->capacity, own->length + 1, 1);
    if (w->size > 1)
        WAIT(MPI_Scatterv(all, bytes, starts, MPI_BYTE, own->data, own_bytes, MPI_BYTE, 0, w->mpi->all));
    else if (own_bytes > 0)
        memcpy(own->data, all, (size_t)own_bytes);
    own->data[own->length] = '\0';
    free(starts);
}

void world_gather(const struct world *w, const void *mine, void *all, int bytes)
{
    if (w->size > 1)
        WAIT(MPI_Allgather(mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE, w->mpi->all));
    else
        memcpy(all, mine, (size_t)bytes);
}

void world_gather_node(const struct world *w, const void *mine, void *all, int bytes)
{
    if (w->size > 1)
        WAIT(MPI_Allgather(mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE, w->mpi->node));
    else
        memcpy(all, mine, (size_t)bytes);
}
