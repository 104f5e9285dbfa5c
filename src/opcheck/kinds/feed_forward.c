/* Two linear ops with the tanh form of GELU between them, fused into their GEMMs or not. */
#include "opcheck/trial.h"

#include <math.h>

enum { X, UP, BIAS, DOWN, GELU_INPUT, HIDDEN, Y };

static void describe(struct problem *p)
{
    int64_t H = p->c->cols, F = p->c->outputs;
    problem_declare(p, X, problem_input(p, H, true));
    problem_declare(p, UP, (struct operand){"up weight", WEIGHT, F, H, .deviation = 1 / sqrt((double)H)});
    problem_declare(p, BIAS, problem_vector("bias", F));
    problem_declare(p, DOWN, (struct operand){"down weight", WEIGHT, H, F, .deviation = 1 / sqrt((double)F)});
    problem_declare(p, GELU_INPUT,
                    (struct operand){"GELU's input", INTERMEDIATE, p->rows.count, F, .kept = true, .unused = true});
    problem_declare(p, HIDDEN, (struct operand){"hidden", INTERMEDIATE, p->rows.count, F, .kept = true});
    problem_declare(p, Y, problem_output(p, H));
}

static double dot_rows(const struct problem *p, int input, int64_t row, int weight, int64_t output)
{
    int64_t cols = p->operands[input].cols;
    return numbers_dot((struct numbers){cols, row_of(p, input, row)},
                       (struct numbers){cols, row_of(p, weight, output)});
}

static void reference(const struct problem *p)
{
    for (int64_t r = 0; r < p->rows.count; r++) {
        for (int64_t f = 0; f < p->c->outputs; f++)
            row_of(p, HIDDEN, r)[f] =
                activation_reference(ACTIVATION_GELU_TANH, dot_rows(p, X, r, UP, f) + row_of(p, BIAS, 0)[f]);
        for (int64_t h = 0; h < p->c->cols; h++)
            row_of(p, Y, r)[h] = dot_rows(p, HIDDEN, r, DOWN, h);
    }
}

/* Runs the op with the GELU within its GEMM, if the case asks for that and the device can do it. */
static void call_with_gelu(const struct trial *t, const struct linear_args *a, enum direction direction)
{
    struct device *d = t->device;
    const struct gemm_tuner *tuner = d->backend->tuner;
    struct linear_shape op = {a->rows.count, a->inputs, a->outputs, false, a->gelu.place};
    struct gemm_shape shape = linear_gemm_shape(d, op, direction == FORWARD ? GEMM_OUTPUT : GEMM_INPUT_GRADIENT);
    bool fuses = t->problem->c->fuses[direction] && tuner && op.rows > 0 &&
                 tuner->count_algorithms(d, shape, shape.epilogue) > 0;
    if (fuses)
        tuner->use(d, &(struct gemm_choice){shape, .kernel = {shape.epilogue, 1}}, 1);
    CALL_KERNEL(t, linear, direction, a);
    if (fuses)
        tuner->use(d, NULL, 0);
}

static struct linear_args args_of(const struct trial *t, int x, int weight, int y, enum gelu_place place)
{
    return (struct linear_args){
        .rows = t->rows,
        .inputs = t->problem->operands[x].cols,
        .outputs = t->problem->operands[y].cols,
        .weight = t->weights[weight],
        .gelu = {place, t->weights[BIAS], t->values[GELU_INPUT]},
        .x = t->values[x],
        .y = t->values[y],
        .dy = t->gradients[y],
        .dx = trial_gradient(t, x),
    };
}

static void call(const struct trial *t, enum direction direction)
{
    struct linear_args up = args_of(t, X, UP, HIDDEN, GELU_AFTER), down = args_of(t, HIDDEN, DOWN, Y, GELU_BEFORE);
    call_with_gelu(t, direction == FORWARD ? &up : &down, direction);
    CALL_KERNEL(t, linear, direction, direction == FORWARD ? &down : &up);
}

/* GELU's input is rounded up to twice, its gradient twice, and dx once. */
const struct op_kind feed_forward_kind = {"feed_forward", describe, reference, call, .roundings = 5};
