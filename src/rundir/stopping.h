/* Why a run stops before its end, and when it must. A cause is a flag of the watchdog's, so it reaches every rank. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* With several, the first is the one that is reported. */
enum cause {
    CAUSE_STOP,
    CAUSE_TERM,
    CAUSE_INT,
    CAUSE_HUP,
    CAUSE_USR1,
    CAUSE_USR2,
    CAUSE_XCPU,
    CAUSE_DEADLINE,
    CAUSE_COUNT
};

enum { ALL_CAUSES = (1 << CAUSE_COUNT) - 1 };

void stopping_raise(enum cause cause);

/* As status.json gives it. */
const char *stopping_reason(enum cause cause);

/* Turns signals into causes, ignores SIGPIPE, and starts the clock of the time limit. Call it first of all. */
void stopping_start(void);

/* Call this again after MPI has started: it may have loaded UCX, which takes SIGHUP for itself. */
void stopping_take_hangup(void);

struct deadline {
    double at_s;     /* on clock_now_s(); infinite for none */
    double margin_s; /* for exiting, and for the job script */
    double save_s;   /* the longest save so far; a guess before the first */
    bool is_measured, is_saving;
};

/* The earlier of `time_limit_s`, unless that is 0, and Slurm's. */
struct deadline deadline_make(double time_limit_s, int64_t checkpoint_bytes);
void deadline_note_save(struct deadline *d, double seconds);

/* The causes so far, as bits. The deadline is one unless `work_s` more, and then a save, would end before it. */
unsigned stopping_causes(const struct deadline *d, double work_s);

/* Whether to drop the rest of a step or an evaluation, whose next pass would take `pass_s`. */
bool stopping_cannot_wait(const struct deadline *d, double pass_s);
