#include "cpu/kernels.h"
#include "cpu/vector.h"

#include <math.h>

/* Replaces a row's products by its scores. Those of the candidates that do not count become -infinity. */
static void score_row(const struct ranking_args *a, int64_t r)
{
    float *row = a->products + r * a->count, scale = 1 / a->temperature;
    int32_t label = a->labels[r];
    struct ranking_key right = a->keys[label];
#pragma omp simd
    for (int64_t c = 0; c < a->count; c++)
        row[c] = c == label || ranking_is_negative(a->keys[c], right) ? row[c] * scale : -INFINITY;
}

INLINE vec scores(const struct ranking_args *a, int64_t r, int64_t c)
{
    return vec_until(row_load(a->products + r * a->count, c, a->count), c, a->count, -INFINITY);
}

static void forward_row(const struct ranking_args *a, int64_t r, struct loss_totals *totals)
{
    score_row(a, r);
    vec highest = vec_of(-INFINITY), exps = vec_of(0);
    for (int64_t c = 0; c < a->count; c += LANES)
        highest = vec_max(highest, scores(a, r, c));
    float top = vec_largest(highest), right = a->products[r * a->count + a->labels[r]];
    for (int64_t c = 0; c < a->count; c += LANES)
        exps += vec_exp(scores(a, r, c) - top);
    float log_sum = logf(vec_sum(exps));
    a->log_sum_exp[r] = top + log_sum;
    totals->loss += top - right + log_sum;
    totals->correct += right >= top;
}

/* The CPU's linear op reads a weight's master copy. */
static struct linear_args gemm_of(const struct ranking_args *a)
{
    struct linear_args gemm = ranking_linear_args(a);
    gemm.weight.value = gemm.weight.working;
    return gemm;
}

void KERNEL(ranking_forward)(struct device *d, const struct ranking_args *a)
{
    const struct cpu *cpu = cpu_of(d);
    struct linear_args gemm = gemm_of(a);
    KERNEL(linear_forward)(d, &gemm);
#pragma omp parallel for ordered schedule(static, 1)
    for (int part = 0; part < cpu->threads; part++) {
        struct loss_totals own = {0};
        struct range rows = cpu_part(cpu, part, a->rows.count);
        for (int64_t r = rows.begin; r < rows.end; r++)
            forward_row(a, r, &own);
#pragma omp ordered
        {
            a->totals->loss += own.loss;
            a->totals->correct += own.correct;
        }
    }
}

void KERNEL(ranking_backward)(struct device *d, const struct ranking_args *a)
{
#pragma omp parallel for schedule(static)
    for (int64_t r = 0; r < a->rows.count; r++) {
        float *dscores = (float *)a->dscores + r * a->count;
        for (int64_t c = 0; c < a->count; c += LANES)
            row_store(dscores, c, a->count, vec_exp(scores(a, r, c) - a->log_sum_exp[r]) * RANKING_GRADIENT_SCALE);
        dscores[a->labels[r]] -= RANKING_GRADIENT_SCALE;
    }
    struct linear_args gemm = gemm_of(a);
    KERNEL(linear_backward)(d, &gemm);
}
