#include "cpu/columns.h"
#include "cpu/kernels.h"

#include <math.h>

/* The scores at column c of row r. Those of the ignored columns are -infinity. */
INLINE vec scores(const struct cross_entropy_args *a, int64_t r, int64_t c)
{
    int64_t C = a->cols;
    vec x = row_load((const float *)a->logits + r * C, c, C) + row_load(a->bias.value, c, C);
    return vec_until(x, c, a->classes, -INFINITY);
}

static void forward_row(struct cross_entropy_args a, int64_t r, struct loss_totals *totals)
{
    vec highest = vec_of(-INFINITY), exps = vec_of(0);
    for (int64_t c = 0; c < a.classes; c += LANES)
        highest = vec_max(highest, scores(&a, r, c));
    float top = vec_largest(highest);
    for (int64_t c = 0; c < a.classes; c += LANES)
        exps += vec_exp(scores(&a, r, c) - top);
    float log_sum = logf(vec_sum(exps));
    a.log_sum_exp[r] = top + log_sum;

    int32_t label = a.labels[r];
    float score = ((const float *)a.logits)[r * a.cols + label] + a.bias.value[label];
    totals->loss += top - score + log_sum;
    totals->correct += score >= top;
}

void KERNEL(cross_entropy_forward)(struct device *d, const struct cross_entropy_args *a)
{
    const struct cpu *cpu = cpu_of(d);
#pragma omp parallel for ordered schedule(static, 1)
    for (int part = 0; part < cpu->threads; part++) {
        struct loss_totals own = {0};
        struct range rows = cpu_part(cpu, part, a->rows.count);
        for (int64_t r = rows.begin; r < rows.end; r++)
            forward_row(*a, r, &own);
#pragma omp ordered
        {
            a->totals->loss += own.loss;
            a->totals->correct += own.correct;
        }
    }
}

static void backward_rows(struct cross_entropy_args a, struct range rows, float *dbias)
{
    int64_t C = a.cols;
    for (int64_t r = rows.begin; r < rows.end; r++) {
        float *dlogits = (float *)a.logits + r * C, log_sum_exp = a.log_sum_exp[r];
        int32_t label = a.labels[r];
        for (int64_t c = 0; c < C; c += LANES) {
            vec wanted = vec_select(vec_lanes() == label - (int32_t)c, vec_of(1), vec_of(0));
            vec dx = a.scale * (vec_exp(scores(&a, r, c) - log_sum_exp) - wanted);
            row_store(dlogits, c, C, dx);
            row_add(dbias, c, C, dx);
        }
    }
}

void KERNEL(cross_entropy_backward)(struct device *d, const struct cross_entropy_args *a)
{
    const struct cpu *cpu = cpu_of(d);
#pragma omp parallel for
    for (int part = 0; part < cpu->threads; part++)
        backward_rows(*a, cpu_part(cpu, part, a->rows.count), columns_begin(cpu, part, 0, a->cols));
    columns_finish(cpu, 0, a->cols, a->bias.grad);
}
