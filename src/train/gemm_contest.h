/* Finds the fastest kernel for one GEMM among those that are right on every rank, and checks an earlier choice. */
#pragma once

#include "backend/backend.h"

struct contest_result {
    enum { CONTEST_DECIDED, CONTEST_OUT_OF_TIME, CONTEST_OUT_OF_MEMORY, CONTEST_DEFAULT_IS_WRONG } ending;
    struct gemm_kernel winner;  /* the default, unless the contest was decided for another */
    uint32_t fingerprint;       /* the winner's */
    int wrong, refused;         /* the other kernels that got these verdicts */
    double default_s, winner_s; /* medians; 0 if nothing was timed */
};

/*
 * Collective, and every rank gets the same result. It gives up once clock_now_s() passes `end_s` on any rank, but
 * checks the default even then. `err` is set only if the default is wrong.
 */
struct contest_result gemm_contest(struct device *d, struct gemm_shape shape, double end_s, struct error *err);

enum choice_standing {
    CHOICE_HOLDS,
    CHOICE_IS_UNCHECKED, /* it is still offered, but there is no memory to check it */
    CHOICE_IS_NOT_OFFERED,
    CHOICE_FAILS_CHECK,
    CHOICE_DEFAULT_IS_WRONG, /* only this sets `err` */
    CHOICE_STANDING_COUNT
};

/* Collective. Checks a stored choice, and the default, which serves the same GEMM when it has few rows. */
enum choice_standing gemm_recheck(struct device *d, struct gemm_choice choice, struct error *err);
