/* The watchdogs' heartbeat: each rank reports to rank 0, and rank 0 to each. One thread at a time may use it. */
#pragma once

#include "dist/world.h"

/* What one thread of a rank is doing. */
struct activity {
    char phase[32]; /* empty if the thread has no work */
    int64_t step;
    double idle_s;   /* since it last made progress */
    bool is_waiting; /* for other ranks, or for a device that may be waiting for them */
};

enum track { TRACK_BACKGROUND, TRACK_MAIN, TRACK_COUNT };

struct report {
    struct activity tracks[TRACK_COUNT];
    unsigned flags;
    bool is_last;
};

struct heartbeat;

/* Collective. Closing NULL does nothing. */
struct heartbeat *heartbeat_open(const struct world *w);
void heartbeat_close(struct heartbeat *r);

/* Takes in what has arrived, and sends `own` if it is time. Never blocks. Returns all the flags that it has seen. */
unsigned heartbeat_exchange(struct heartbeat *r, struct report own, double elapsed_s);

struct finding {
    char text[640];       /* empty if nothing hangs */
    struct activity work; /* that hangs */
};

struct finding heartbeat_find_hang(const struct heartbeat *r, const struct report *own, double timeout_s);
