/* Finds the fastest kernel for one GEMM among those that are right on every rank. */
#pragma once

#include "backend/backend.h"

struct contest_result {
    enum { CONTEST_DECIDED, CONTEST_OUT_OF_TIME, CONTEST_OUT_OF_MEMORY } ending;
    struct gemm_kernel winner;  /* the default, unless the contest was decided for another */
    int rejected;               /* kernels that failed their check */
    double default_s, winner_s; /* medians; 0 if nothing was timed */
};

/* Collective, and every rank gets the same result. It gives up once clock_now_s() passes `end_s` on any rank. */
struct contest_result gemm_contest(struct device *d, struct gemm_shape shape, double end_s);
