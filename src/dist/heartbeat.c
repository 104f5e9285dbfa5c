#include "dist/heartbeat.h"

#include "base/log.h"
#include "dist/comm.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REPORT_EVERY_S 0.5

/* If it is rank 0 that is silent, rank 1 says so. The others give it this long before they do. */
#define OTHERS_DELAY_S 4.0

struct host {
    char name[64];
};

struct peer {
    struct report heard, sent;
    double silent_s;
    MPI_Request sending;
};

/* Rank 0 has a peer for every rank, itself included. The others have one, for rank 0. */
struct heartbeat {
    struct world world;
    struct peer *peers;
    struct host *hosts;
    int count, first_other;
    unsigned flags;
    double unsent_s;
};

struct heartbeat *heartbeat_open(const struct world *w)
{
    struct heartbeat *r = memory_alloc(1, sizeof *r);
    r->world = world_duplicate(w);
    r->count = w->rank == 0 ? w->size : 1;
    r->first_other = w->rank == 0;
    r->peers = memory_alloc(r->count, sizeof *r->peers);
    for (int i = 0; i < r->count; i++)
        r->peers[i].sending = MPI_REQUEST_NULL;

    struct host own = {""};
    snprintf(own.name, sizeof own.name, "%.63s", w->host);
    r->hosts = memory_alloc(r->count, sizeof own);
    MPI_Gather(&own, sizeof own, MPI_BYTE, r->hosts, sizeof own, MPI_BYTE, 0, world_comm(&r->world));
    world_broadcast(&r->world, 0, r->hosts, sizeof own);
    return r;
}

static void receive(struct heartbeat *r, int rank)
{
    struct peer *p = &r->peers[rank];
    MPI_Recv(&p->heard, sizeof p->heard, MPI_BYTE, rank, 0, world_comm(&r->world), MPI_STATUS_IGNORE);
    p->silent_s = 0;
    r->flags |= p->heard.flags;
}

/* Unless the last report is still on its way, as it stays to a frozen rank. */
static void send(struct heartbeat *r, int rank, struct report report)
{
    struct peer *p = &r->peers[rank];
    int done = 0;
    MPI_Test(&p->sending, &done, MPI_STATUS_IGNORE);
    if (!done)
        return;
    p->sent = report;
    MPI_Isend(&p->sent, sizeof p->sent, MPI_BYTE, rank, 0, world_comm(&r->world), &p->sending);
}

static void receive_all(struct heartbeat *r)
{
    /* A probe may only start a message on its way in, so one miss does not mean that there are none. */
    for (int misses = 0; misses < 2;) {
        int arrived = 0;
        MPI_Status status;
        MPI_Iprobe(MPI_ANY_SOURCE, 0, world_comm(&r->world), &arrived, &status);
        misses = arrived ? 0 : misses + 1;
        if (arrived)
            receive(r, status.MPI_SOURCE);
    }
}

unsigned heartbeat_exchange(struct heartbeat *r, struct report own, double elapsed_s)
{
    unsigned flags_before = r->flags;
    for (int i = r->first_other; i < r->count; i++)
        r->peers[i].silent_s += elapsed_s;
    receive_all(r);
    own.flags = r->flags |= own.flags;
    if (r->world.rank == 0)
        r->peers[0].heard = own;

    r->unsent_s += elapsed_s;
    if (r->unsent_s >= REPORT_EVERY_S || r->flags != flags_before) {
        for (int i = r->first_other; i < r->count; i++)
            send(r, i, own);
        r->unsent_s = 0;
    }
    return r->flags;
}

/* MPI must not be left with messages under way, so each side reads up to the other's last. */
void heartbeat_close(struct heartbeat *r)
{
    if (!r)
        return;
    struct report last = {.is_last = true};
    MPI_Request *farewells = memory_alloc(r->count, sizeof(MPI_Request));
    for (int i = r->first_other; i < r->count; i++)
        MPI_Isend(&last, sizeof last, MPI_BYTE, i, 0, world_comm(&r->world), &farewells[i]);
    for (int i = r->first_other; i < r->count; i++) {
        while (!r->peers[i].heard.is_last)
            receive(r, i);
        MPI_Wait(&r->peers[i].sending, MPI_STATUS_IGNORE);
        MPI_Wait(&farewells[i], MPI_STATUS_IGNORE);
    }
    world_release(&r->world);
    free(farewells);
    free(r->hosts);
    free(r->peers);
    free(r);
}

static struct finding find_silent(const struct heartbeat *r, const struct report *own, double timeout_s)
{
    struct finding f = {.work = own->tracks[TRACK_MAIN]};
    double limit_s = fmax(timeout_s, 4 * REPORT_EVERY_S) + (r->world.rank > 1 ? OTHERS_DELAY_S : 0);
    for (int i = r->first_other; i < r->count && !*f.text; i++)
        if (r->peers[i].silent_s > limit_s && !r->peers[i].heard.is_last)
            snprintf(f.text, sizeof f.text, "rank %d (%s) has been silent for %s", i, r->hosts[i].name,
                     format_duration(r->peers[i].silent_s).text);
    return f;
}

/* Of the threads that have work on this track, the last to make progress. NULL if there are none. */
static const struct activity *find_liveliest(const struct heartbeat *r, enum track track)
{
    const struct activity *found = NULL;
    for (int i = 0; i < r->count; i++) {
        const struct activity *a = &r->peers[i].heard.tracks[track];
        if (*a->phase && (!found || a->idle_s < found->idle_s))
            found = a;
    }
    return found;
}

/* Those that are not waiting for the others are the ones being waited for, unless that is all of them. */
static bool name_late(const struct heartbeat *r, enum track track, struct finding *f)
{
    int late = 0, late_count = 0;
    for (int i = r->count - 1; i >= 0; i--) {
        const struct activity *a = &r->peers[i].heard.tracks[track];
        if (*a->phase && !a->is_waiting) {
            late = i;
            late_count++;
        }
    }
    size_t length = strlen(f->text);
    if (late_count > 0 && late_count < r->count)
        snprintf(f->text + length, sizeof f->text - length, "; rank %d (%s)%s did not arrive, and is %s", late,
                 r->hosts[late].name, late_count > 1 ? ", among others," : "",
                 r->peers[late].heard.tracks[track].phase);
    return late_count > 0;
}

/* Every rank is alive and none gets on. The background may be waiting for a main thread that has yet to start it. */
static struct finding find_stuck(const struct heartbeat *r, enum track track, double timeout_s)
{
    const struct activity *work = find_liveliest(r, track);
    if (!work || work->idle_s <= timeout_s)
        return (struct finding){0};
    struct finding f = {.work = *work};
    snprintf(f.text, sizeof f.text, "no rank has made progress for %s", format_duration(work->idle_s).text);
    if (!name_late(r, track, &f))
        name_late(r, TRACK_MAIN, &f);
    return f;
}

/* A rank that fell silent has not reported its idleness either, and so is found first. */
struct finding heartbeat_find_hang(const struct heartbeat *r, const struct report *own, double timeout_s)
{
    struct finding f = find_silent(r, own, timeout_s);
    for (enum track track = 0; track < TRACK_COUNT && !*f.text && r->world.rank == 0; track++)
        f = find_stuck(r, track, timeout_s);
    return f;
}
