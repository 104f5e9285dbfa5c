/* Whether a run starts again after its program has ended, and where. docs/slurm.md has these rules as a table. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* How a start of the program has ended. */
struct attempt_ending {
    const char *state, *reason; /* from status.json; both empty unless this start wrote it */
    int64_t saved_step;         /* from status.json, whoever wrote it */
    int launcher_status;
    const char *signal;     /* the name of the last that the supervisor got, such as "TERM", or empty */
    bool stop_is_requested; /* by bertmill stop */
    double seconds_left;    /* until the job's time limit */

    /* What Slurm says of the job. */
    bool job_is_ending; /* it is cancelled, preempted, requeued or over its limit */
    bool job_is_over_limit, job_is_preempted, job_may_be_requeued;
    bool job_is_interactive; /* it is from salloc, and has no script that could run again */
};

/* Progress is a new checkpoint. */
struct progress_count {
    int64_t best_step; /* of the newest checkpoint so far */
    int64_t stalls;    /* starts in a row that have not got past it */
};

struct decision {
    enum next_step {
        END_THE_RUN,
        START_AGAIN_HERE,
        QUEUE_AGAIN,
        LEAVE_TO_SLURM, /* which is ending the job, and requeues it unless it was cancelled */
    } next;
    enum status status; /* of the job, if the run ends */
    char text[400]; /* if the run ends, the whole message; otherwise what follows "the run", such as "was preempted" */
};

/* Updates `progress`, and gives up once more than `max_restarts` restarts in a row have made none. */
struct decision restart_decide(const struct attempt_ending *e, struct progress_count *progress, int64_t max_restarts);

/* Whether this state of status.json ends a run for good. If so, fills in `d`. */
bool restart_state_is_final(const char *state, struct decision *d);
