#include "opcheck/trial.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { QKV, Y, LOG_SUM_EXP, GLOBAL_Q, GLOBAL_KV, QKV_BIAS };
enum { GLOBALS };
enum qkv_operand { QUERY, KEY, VALUE };

static void describe(struct problem *p)
{
    int64_t H = (int64_t)p->c->heads * p->c->head_size;
    struct operand qkv = problem_input(p, 3 * H, true), y = problem_output(p, H);
    qkv.cannot_add = y.kept = true;
    problem_declare(p, QKV, qkv);
    problem_declare(p, Y, y);
    problem_declare(p, LOG_SUM_EXP,
                    (struct operand){"log_sum_exp", STATISTIC, p->rows.count, p->c->heads, .kept = true});
    /* The kernels take a qkv that already has its bias, so the bias here is zero. Only its gradient matters. */
    if (p->c->bias) {
        problem_declare(p, QKV_BIAS, problem_vector("bias", 3 * H));
        memset(row_of(p, QKV_BIAS, 0), 0, (size_t)(3 * H) * sizeof(double));
    }
    if (problem_subset(p, GLOBALS, p->c->globals).count == 0)
        return;
    qkv.name = "global keys and values";
    qkv.cols = 2 * H;
    problem_declare(p, GLOBAL_KV, qkv);
    qkv.name = "global queries";
    qkv.rows = p->subsets[GLOBALS].count;
    qkv.cols = H;
    problem_declare(p, GLOBAL_Q, qkv);
}

/* Rows count from the start of the sequence. */
struct query {
    int64_t sequence, row;
    int head;
    bool is_global;
};

static struct numbers part_of(const struct problem *p, struct query q, enum qkv_operand part, int64_t row)
{
    int64_t D = p->c->head_size, H = p->c->heads * D, token = p->rows.offsets[q.sequence] + row;
    double *heads = !q.is_global    ? row_of(p, QKV, token) + part * H
                    : part == QUERY ? row_of(p, GLOBAL_Q, p->subsets[GLOBALS].offsets[q.sequence] + row)
                                    : row_of(p, GLOBAL_KV, token) + (part - KEY) * H;
    return (struct numbers){D, heads + q.head * D};
}

static bool sees(const struct op_case *c, struct query q, int64_t key)
{
    return c->window == 0 || q.is_global || key < c->globals[q.sequence] || labs(q.row - key) <= c->window / 2;
}

/* float64 holds exp(700), so the softmax need not subtract the maximum. */
static void attend(const struct problem *p, struct query q)
{
    int64_t D = p->c->head_size, token = p->rows.offsets[q.sequence] + q.row;
    struct numbers sum = numbers_zeros(D);
    double total = 0;
    for (int64_t key = 0; key < p->c->lengths[q.sequence]; key++) {
        if (!sees(p->c, q, key))
            continue;
        double weight = exp(numbers_dot(part_of(p, q, QUERY, q.row), part_of(p, q, KEY, key)) / sqrt((double)D));
        total += weight;
        numbers_add(sum, weight * problem_dropout(p, token, q.head, key), part_of(p, q, VALUE, key));
    }
    for (int64_t c = 0; c < D; c++)
        row_of(p, Y, token)[q.head * D + c] = sum.data[c] / total;
    row_of(p, LOG_SUM_EXP, token)[q.head] = log(total);
    numbers_free(&sum);
}

static void add_bias(const struct problem *p, double sign)
{
    for (int64_t row = 0; p->c->bias && row < p->rows.count; row++)
        numbers_add((struct numbers){p->operands[QKV].cols, row_of(p, QKV, row)}, sign, p->operands[QKV_BIAS].value);
}

static void reference(const struct problem *p)
{
    add_bias(p, 1);
    for (int64_t s = 0; s < p->rows.sequences; s++)
        for (int64_t row = 0; row < p->c->lengths[s]; row++)
            for (int head = 0; head < p->c->heads; head++)
                attend(p, (struct query){s, row, head, row < p->c->globals[s]});
    add_bias(p, -1);
}

static void call(const struct trial *t, enum direction direction)
{
    struct attention_args a = {
        .rows = t->rows,
        .heads = t->problem->c->heads,
        .head_size = t->problem->c->head_size,
        .window = t->problem->c->window,
        .global = {t->subsets[GLOBALS], t->values[GLOBAL_Q], t->values[GLOBAL_KV], t->gradients[GLOBAL_Q],
                   t->gradients[GLOBAL_KV]},
        .dropout = t->problem->dropout,
        .qkv = t->values[QKV],
        .y = t->values[Y],
        .log_sum_exp = t->values[LOG_SUM_EXP],
        .dropout_mask = t->dropout_mask,
        .dy = t->gradients[Y],
        .dqkv = t->gradients[QKV],
        .qkv_bias_grad = t->gradients[QKV_BIAS],
    };
    CALL_KERNEL(t, attention, direction, &a);
}

/* Tensor cores need four values in 16 bits: the attention weights, y, the gradients of the scores, and the result. */
const struct op_kind attention_kind = {"attention", describe, reference, call, .roundings = 4};
