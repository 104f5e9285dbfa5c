#include "opcheck/trial.h"

enum { X, Y };

static void describe(struct problem *p)
{
    struct operand y = problem_output(p, p->c->cols);
    y.rows = p->rows.sequences;
    problem_declare(p, X, problem_input(p, p->c->cols, false));
    problem_declare(p, Y, y);
}

static void reference(const struct problem *p)
{
    for (int64_t s = 0; s < p->rows.sequences; s++) {
        const int32_t *offsets = p->rows.offsets + s;
        for (int64_t c = 0; c < p->c->cols; c++) {
            double sum = 0;
            for (int64_t r = offsets[0]; r < offsets[1]; r++)
                sum += row_of(p, X, r)[c];
            row_of(p, Y, s)[c] = sum / (offsets[1] - offsets[0]);
        }
    }
}

static void call(const struct trial *t, enum direction direction)
{
    struct mean_args a = {
        .rows = t->rows,
        .cols = t->problem->c->cols,
        .x = t->values[X],
        .y = t->values[Y],
        .dy = t->gradients[Y],
        .dx = trial_gradient(t, X),
    };
    CALL_KERNEL(t, mean, direction, &a);
}

const struct op_kind mean_kind = {"mean", describe, reference, call, .roundings = 1};
