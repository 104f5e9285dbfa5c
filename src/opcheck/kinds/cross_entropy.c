#include "opcheck/trial.h"

#include <math.h>

enum { LOGITS, BIAS, LOG_SUM_EXP, LOSS };

static const float loss_scale = 0.37F;

static double score(const struct problem *p, int64_t r, int64_t class)
{
    return row_of(p, LOGITS, r)[class] + row_of(p, BIAS, 0)[class];
}

static int64_t best_class(const struct problem *p, int64_t r)
{
    int64_t best = 0;
    for (int64_t c = 1; c < p->c->classes; c++)
        if (score(p, r, c) > score(p, r, best))
            best = c;
    return best;
}

/*
 * Random labels would seldom be the last class or the best one, so a third of the labels are each of those. The ignored
 * columns get a logit that would win every row if the kernel counted them.
 */
static void make_labels(struct problem *p)
{
    for (int64_t r = 0; r < p->rows.count; r++) {
        int64_t choices[] = {p->c->classes - 1, best_class(p, r), random_below(p->rows.keys[r], p->c->classes)};
        p->indices[0][r] = (int32_t)choices[r % COUNT_OF(choices)];
        for (int64_t c = p->c->classes; c < p->c->cols; c++)
            row_of(p, LOGITS, r)[c] = 256;
    }
}

static void describe(struct problem *p)
{
    struct operand logits = problem_input(p, p->c->cols, true);
    logits.cannot_add = true;
    problem_declare(p, LOGITS, logits);
    problem_declare(p, BIAS, problem_vector("bias", p->c->cols));
    problem_declare(p, LOG_SUM_EXP,
                    (struct operand){"log_sum_exp", STATISTIC, p->rows.count, 1, .kept = true, .exact = true});
    problem_declare(p, LOSS, (struct operand){"totals", TOTALS, 1, 2, .exact = true});
    p->operands[LOSS].gradient.data[0] = loss_scale;
    p->operands[LOSS].gradient.data[1] = 0;
    make_labels(p);
}

static void reference(const struct problem *p)
{
    double loss = EARLIER_TOTAL, correct = EARLIER_TOTAL;
    for (int64_t r = 0; r < p->rows.count; r++) {
        double total = 0, wanted = score(p, r, p->indices[0][r]);
        for (int64_t c = 0; c < p->c->classes; c++)
            total += exp(score(p, r, c));
        *row_of(p, LOG_SUM_EXP, r) = log(total);
        loss += log(total) - wanted;
        correct += wanted >= score(p, r, best_class(p, r));
    }
    row_of(p, LOSS, 0)[0] = loss;
    row_of(p, LOSS, 0)[1] = correct;
}

static void call(const struct trial *t, enum direction direction)
{
    struct cross_entropy_args a = {
        .rows = t->rows,
        .cols = t->problem->c->cols,
        .classes = t->problem->c->classes,
        .bias = t->weights[BIAS],
        .logits = direction == FORWARD ? t->values[LOGITS] : t->gradients[LOGITS],
        .labels = t->indices[0],
        .log_sum_exp = t->values[LOG_SUM_EXP],
        .totals = t->values[LOSS],
        .scale = loss_scale,
    };
    /* The backward kernel works in place, so it gets a copy of the logits where their gradient is expected. */
    if (direction == BACKWARD)
        trial_copy(t, LOGITS, a.logits, t->values[LOGITS]);
    CALL_KERNEL(t, cross_entropy, direction, &a);
}

const struct op_kind cross_entropy_kind = {"cross_entropy", describe, reference, call, .roundings = 1};
