#include "dist/allreduce.h"

#include "base/integer.h"
#include "dist/comm.h"
#include "dist/watchdog.h"

#include <malloc.h>
#include <stdlib.h>

/* MPI allocates a temporary copy for each sum, so a bucket goes in pieces, of which a few are under way at once. */
enum { PIECE_LENGTH = 1 << 18, MAX_PIECES = 16 };

struct allreduce {
    const struct world *world;
    MPI_Request pieces[MAX_PIECES];
    struct span {
        float *values;
        int64_t count;
    } * waiting; /* from `first` to `end` */
    int64_t first, end, capacity;
};

struct allreduce *allreduce_open(const struct world *w)
{
    struct allreduce *s = memory_alloc(1, sizeof *s);
    s->world = w;
    for (int i = 0; i < MAX_PIECES; i++)
        s->pieces[i] = MPI_REQUEST_NULL;
#ifdef M_TRIM_THRESHOLD
    /* Otherwise each copy goes back to the kernel, and faulting the next one in takes longer than the sum. */
    if (w->size > 1) {
        mallopt(M_MMAP_THRESHOLD, 2 * PIECE_LENGTH * (int)sizeof(float));
        mallopt(M_TRIM_THRESHOLD, 2 * MAX_PIECES * PIECE_LENGTH * (int)sizeof(float));
    }
#endif
    return s;
}

void allreduce_close(struct allreduce *s)
{
    free(s->waiting);
    free(s);
}

static void fill_free_places(struct allreduce *s)
{
    for (int i = 0; i < MAX_PIECES && s->first < s->end; i++) {
        if (s->pieces[i] != MPI_REQUEST_NULL)
            continue;
        struct span *next = &s->waiting[s->first];
        int count = (int)min64(next->count, PIECE_LENGTH);
        MPI_Iallreduce(MPI_IN_PLACE, next->values, count, MPI_FLOAT, MPI_SUM, world_comm(s->world), &s->pieces[i]);
        *next = (struct span){next->values + count, next->count - count};
        s->first += next->count == 0;
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the sums are written there later */
void allreduce_start(struct allreduce *s, float *values, int64_t count)
{
    if (s->world->size == 1)
        return;
    s->waiting = memory_reserve(s->waiting, &s->capacity, s->end + 1, sizeof *s->waiting);
    s->waiting[s->end++] = (struct span){values, count};
    fill_free_places(s);
}

void allreduce_poll(struct allreduce *s)
{
    int done = s->end > 0, which[MAX_PIECES];
    MPI_Status unread[MAX_PIECES]; /* GCC takes MPICH's MPI_STATUSES_IGNORE for an array that is too short */
    while (done > 0) {
        MPI_Testsome(MAX_PIECES, s->pieces, &done, which, unread);
        fill_free_places(s);
    }
}

void allreduce_finish(struct allreduce *s)
{
    watchdog_waiting(1);
    MPI_Status unread[MAX_PIECES];
    for (int done = 0, which[MAX_PIECES]; s->end > 0 && done != MPI_UNDEFINED;) {
        fill_free_places(s);
        MPI_Waitsome(MAX_PIECES, s->pieces, &done, which, unread);
        done = s->first < s->end ? 0 : done;
    }
    s->first = s->end = 0;
    watchdog_waiting(-1);
}
