/*
 * Autotuning: chooses by timing among a device's kernels for the GEMMs of a run. A choice is made once and then stays
 * in the trainer state, so that a resumed run repeats its bits.
 */
#pragma once

#include "checkpoint/tuning.h"
#include "graph/plan.h"
#include "rundir/stopping.h"

/* The distinct GEMMs of some stages. Starts as {0}. */
struct gemm_list {
    struct listed_gemm {
        struct gemm_shape shape;
        int64_t uses; /* in one micro-batch of each stage */
    } * items;
    int64_t count, capacity;
};

void gemm_list_add_stage(struct gemm_list *list, const struct graph *g, const struct device *d,
                         struct capacity capacity);
void gemm_list_free(struct gemm_list *list);

struct autotune_request {
    struct device *device;
    struct gemm_list *gemms;     /* of the stages that are still to run; NULL turns autotuning off */
    struct gemm_list past_gemms; /* of the stages that are done, whose choices stay on record and are not used */
    double deadline_s;           /* on clock_now_s() */
    bool has_trained;            /* earlier steps have run, with the stored choices or else with the defaults */
};

/*
 * Collective. Checks the stored choices, and makes a new one for each GEMM that has none that holds. It drops those for
 * other GEMMs. It takes about a minute at most, and holds no memory afterwards. When autotuning is off, or the device
 * has nothing to tune, it only drops the choices. It fails if a default kernel is wrong.
 *
 * If a request to stop cuts the work short, `stop_causes` gets its bits and `tuning` stays as it was. The choices
 * must then not be used.
 */
bool autotune_run(struct tuning *tuning, const struct autotune_request *request, unsigned *stop_causes,
                  struct error *err);

/* Makes the device follow the choices for one stage's GEMMs, and no others. */
void autotune_use(const struct tuning *tuning, struct device *d, const struct graph *g, struct capacity capacity);
