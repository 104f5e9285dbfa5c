#include "opcheck/trial.h"

#include <math.h>

enum { X, BIAS, Y };

static void describe(struct problem *p)
{
    problem_declare(p, X, problem_input(p, (1 + p->c->gated) * p->c->cols, true));
    if (p->c->bias)
        problem_declare(p, BIAS, problem_vector("bias", p->c->cols));
    problem_declare(p, Y, problem_output(p, p->c->cols));
}

double activation_reference(enum activation function, double x)
{
    if (function == ACTIVATION_GELU)
        return x * (1 + erf(x / sqrt(2))) / 2;
    if (function == ACTIVATION_GELU_TANH)
        return x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
    return function == ACTIVATION_RELU ? fmax(x, 0) : tanh(x);
}

static void reference(const struct problem *p)
{
    for (int64_t r = 0; r < p->rows.count; r++)
        for (int64_t c = 0; c < p->c->cols; c++)
            row_of(p, Y, r)[c] =
                activation_reference(p->c->function, row_of(p, X, r)[c] + element_or_zero(p, BIAS, c)) *
                (p->c->gated ? row_of(p, X, r)[p->c->cols + c] : 1);
}

static void call(const struct trial *t, enum direction direction)
{
    struct activation_args a = {
        .rows = t->rows,
        .cols = t->problem->c->cols,
        .function = t->problem->c->function,
        .gated = t->problem->c->gated,
        .bias = t->weights[BIAS],
        .x = t->values[X],
        .y = t->values[Y],
        .dy = t->gradients[Y],
        .dx = trial_gradient(t, X),
    };
    CALL_KERNEL(t, activation, direction, &a);
}

const struct op_kind activation_kind = {"activation", describe, reference, call, .roundings = 1};
