/* What it means for results to match, and how those of a trial are judged. */
#pragma once

#include "opcheck/trial.h"

/* x matches ref if |x - ref| <= relative |ref| + absolute, in Euclidean norms. */
struct tolerance {
    double relative, absolute;
};

/* `all` is the norm of all the tensors of x's kind, and `roundings` counts the 16-bit values on the way to x. */
struct tolerance tolerance_for(enum precision precision, int roundings, double all);

/* The worst of some comparisons. Starts as {0}. */
struct verdict {
    double worst; /* error, as a share of its tolerance; infinite for NaN */
    char text[320];
};

static inline bool verdict_passes(const struct verdict *v)
{
    return v->worst <= 1;
}

void verdict_note(struct verdict *v, double error, double size, struct tolerance tolerance, const char *format, ...)
    PRINTF_LIKE(5);

/* The outputs, against the problem's own: those of its reference. */
void verdict_on_outputs(struct verdict *v, const struct problem *p, const struct results *got);

/* Outputs and gradients, against those of the CPU. */
void verdict_against_cpu(struct verdict *v, const struct problem *p, const struct results *got,
                         const struct results *cpu);

/* For each operand, a random direction and the reference's slope along it. */
struct slopes {
    struct numbers directions[MAX_OPERANDS];
    double of[MAX_OPERANDS];
};

struct slopes slopes_make(const struct problem *p);
void slopes_free(struct slopes *s);

/* The gradients, against finite differences. For fp32 only: 16 bits are too coarse for a test along one direction. */
void verdict_on_slopes(struct verdict *v, const struct problem *p, const struct results *got, const struct slopes *s);
