#include "opcheck/trial.h"

#include <math.h>
#include <stdlib.h>

enum { ANCHORS, CANDIDATES, PRODUCTS, LOG_SUM_EXP, DSCORES, LOSS };

static const float temperature = 0.0625F;

/*
 * The case has `outputs` candidates, of which those from `classes` on are padding. Every third is the same text, and
 * each two neighbours are partners from one row.
 */
static struct ranking_key key_of(const struct op_case *c, int64_t candidate)
{
    struct ranking_key key = {candidate % 3 == 1 ? 1 : (uint64_t)candidate << 32 | 2, (uint64_t)candidate / 2 + 1};
    return candidate < c->classes ? key : (struct ranking_key){0};
}

static void describe(struct problem *p)
{
    int64_t R = p->rows.count, C = p->c->cols, N = p->c->outputs;
    double deviation = (p->c->deviation ? p->c->deviation : 1) / sqrt((double)C);
    problem_declare(p, ANCHORS, (struct operand){"anchors", INPUT, R, C, .deviation = deviation, .kept = true});
    problem_declare(p, CANDIDATES, (struct operand){"candidates", WEIGHT, N, C, .deviation = deviation});
    problem_declare(p, PRODUCTS, (struct operand){"products", WORKSPACE, R, N, .kept = true});
    problem_declare(p, LOG_SUM_EXP, (struct operand){"log-sum-exp", STATISTIC, R, 1, .kept = true, .exact = true});
    problem_declare(p, DSCORES, (struct operand){"dscores", INTERMEDIATE, R, .cols = N});
    problem_declare(p, LOSS, (struct operand){"totals", TOTALS, 1, 2, .exact = true});
    p->operands[LOSS].gradient.data[0] = temperature * RANKING_GRADIENT_SCALE;
    p->operands[LOSS].gradient.data[1] = 0;
    p->indices[0] = memory_alloc(R, sizeof *p->indices[0]);
    for (int64_t r = 0; r < R; r++)
        p->indices[0][r] = (int32_t)(r == 0 ? p->c->classes - 1 : random_below(p->rows.keys[r], p->c->classes));
}

static double score(const struct problem *p, int64_t r, int64_t candidate)
{
    struct numbers anchor = {p->c->cols, row_of(p, ANCHORS, r)}, other = {p->c->cols, row_of(p, CANDIDATES, candidate)};
    return numbers_dot(anchor, other) / temperature;
}

static void reference(const struct problem *p)
{
    double *totals = row_of(p, LOSS, 0);
    totals[0] = totals[1] = EARLIER_TOTAL;
    for (int64_t r = 0; r < p->rows.count; r++) {
        int32_t label = p->indices[0][r];
        double right = score(p, r, label), odds_against = 1, best = right;
        for (int64_t c = 0; c < p->c->classes; c++) {
            if (key_of(p->c, c).text == key_of(p->c, label).text || c / 2 == label / 2)
                continue;
            double other = score(p, r, c);
            odds_against += exp(other - right);
            best = fmax(best, other);
        }
        row_of(p, LOG_SUM_EXP, r)[0] = right + log(odds_against);
        totals[0] += log(odds_against);
        totals[1] += best == right;
    }
}

static void call(const struct trial *t, enum direction direction)
{
    const struct op_case *c = t->problem->c;
    struct ranking_key *keys = memory_alloc(c->outputs, sizeof *keys);
    for (int64_t i = 0; i < c->outputs; i++)
        keys[i] = key_of(c, i);
    struct pool pool = {.device = t->device};
    struct ranking_args a = {
        .rows = t->rows,
        .cols = c->cols,
        .count = c->outputs,
        .temperature = temperature,
        .anchors = t->values[ANCHORS],
        .candidates = {.working = t->weights[CANDIDATES].working, .grad = t->weights[CANDIDATES].grad},
        .keys = pool_upload(&pool, keys, c->outputs * (int64_t)sizeof *keys),
        .labels = t->indices[0],
        .products = t->values[PRODUCTS],
        .log_sum_exp = t->values[LOG_SUM_EXP],
        .totals = t->values[LOSS],
        .dscores = t->values[DSCORES],
        .danchors = trial_gradient(t, ANCHORS),
    };
    CALL_KERNEL(t, ranking, direction, &a);
    pool_free(&pool);
    free(keys);
}

/* The scores' gradient is rounded, and then the anchors'. */
const struct op_kind ranking_kind = {"ranking", describe, reference, call, .roundings = 2};
