#include "backend/rotary.h"

#include "opcheck/trial.h"

#include <string.h>

enum { X, Y };

/* No model has this base, so a kernel that assumes a usual one fails. */
#define BASE 47000

static void describe(struct problem *p)
{
    struct operand x = problem_input(p, 3 * (int64_t)p->c->heads * p->c->head_size, false);
    x.cannot_add = true;
    problem_declare(p, X, x);
    problem_declare(p, Y, problem_output(p, x.cols));
}

static void reference(const struct problem *p)
{
    int D = p->c->head_size, half = D / 2;
    for (int64_t r = 0; r < p->rows.count; r++) {
        const double *x = row_of(p, X, r);
        double *y = memcpy(row_of(p, Y, r), x, (size_t)p->operands[X].cols * sizeof *x);
        for (int i = 0; i < half; i++) {
            float rounded = (float)p->rows.positions[r] * rotary_frequency(BASE, D, i);
            double angle = rounded;
            for (int c = i; c < 2 * p->c->heads * D; c += D) {
                y[c] = x[c] * cos(angle) - x[c + half] * sin(angle);
                y[c + half] = x[c + half] * cos(angle) + x[c] * sin(angle);
            }
        }
    }
}

static void call(const struct trial *t, enum direction direction)
{
    struct rotary_args a = {
        .rows = t->rows,
        .heads = t->problem->c->heads,
        .head_size = t->problem->c->head_size,
        .base = BASE,
        .qkv = t->values[Y],
        .dqkv = t->gradients[X],
    };
    /* The kernels work in place, so each gets a copy of its input where its result is expected. */
    if (direction == FORWARD)
        trial_copy(t, X, a.qkv, t->values[X]);
    else
        trial_copy(t, X, a.dqkv, t->gradients[Y]);
    CALL_KERNEL(t, rotary, direction, &a);
}

const struct op_kind rotary_kind = {"rotary", describe, reference, call, .roundings = 1};
