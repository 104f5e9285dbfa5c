#include "opcheck/trial.h"

enum { X, Y };

static void describe(struct problem *p)
{
    problem_declare(p, X, problem_input(p, p->c->cols, false));
    problem_declare(p, Y, problem_output(p, p->c->cols));
}

static void reference(const struct problem *p)
{
    for (int64_t r = 0; r < p->rows.count; r++)
        for (int64_t c = 0; c < p->c->cols; c++)
            row_of(p, Y, r)[c] = row_of(p, X, r)[c] * problem_dropout(p, r, 0, c);
}

static void call(const struct trial *t, enum direction direction)
{
    struct dropout_args a = {
        .rows = t->rows,
        .cols = t->problem->c->cols,
        .dropout = t->problem->dropout,
        .x = t->values[X],
        .y = t->values[Y],
        .dy = t->gradients[Y],
        .dx = trial_gradient(t, X),
    };
    CALL_KERNEL(t, dropout, direction, &a);
}

const struct op_kind dropout_kind = {"dropout", describe, reference, call, .roundings = 1};
