/*
 * A thread on each rank that ends the job when it hangs. The threads report to rank 0's twice a second, so that it
 * can name the rank that is silent or did not arrive. There is one for the process; until it is started, the functions
 * that inform it cost nothing. Any thread may call those.
 */
#pragma once

#include "dist/world.h"

/* Before MPI starts, since that can hang too. Call it again to change the timeout; 0 means never. */
void watchdog_start(double timeout_s);

/* Collective. Between these, the watchdogs talk to each other, if MPI allows threads. */
void watchdog_connect(const struct world *w);
void watchdog_disconnect(void);

/* What the main thread does from now on, as in "hang while saving". `phase` is a literal; `step` may be 0. */
void watchdog_enter(const char *phase, int64_t step);

/* Around work of another thread, which can hang while the main one gets on. There is one such thread at a time. */
void watchdog_begin_background(const char *phase, int64_t step);
void watchdog_end_background(void);

/* Some work has been done. A job hangs when no rank has said so for the timeout, or one says nothing at all. */
void watchdog_progress(void);

/* Around a wait for other ranks, or for a device that may be waiting for them: +1 before, -1 after. */
void watchdog_waiting(int change);

/* Called with the message before the process ends, for a few seconds at most. NULL for none. */
void watchdog_on_hang(void (*last_words)(void *context, const char *message), void *context);

/* Sets flags here at once, and on the other ranks within moments. A signal handler may call it. */
void watchdog_raise(unsigned flags);

/* The flags that have reached this rank, and for how long it has had any. */
unsigned watchdog_flags(void);
double watchdog_flags_age_s(void);
