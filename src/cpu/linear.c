#include "cpu/columns.h"
#include "cpu/kernels.h"

#include <cblas.h>

void KERNEL(linear_forward)(struct device *d, const struct linear_args *a)
{
    int R = (int)a->rows.count, K = (int)a->inputs, N = (int)a->outputs;
    if (R == 0)
        return;
    /* The GEMM would clear y anyway, so starting from the bias costs nothing. */
    if (a->bias.value) {
#pragma omp parallel for schedule(static)
        for (int64_t r = 0; r < R; r++)
            memcpy((float *)a->y + r * N, a->bias.value, (size_t)N * sizeof(float));
    }
    bool has_gelu = a->gelu.place == GELU_AFTER;
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, R, N, K, 1, a->x, K, a->weight.value, K, a->bias.value ? 1 : 0,
                has_gelu ? a->gelu.input : a->y, N);
    if (has_gelu) {
        struct activation_args gelu = linear_gelu_args(a);
        KERNEL(activation_forward)(d, &gelu);
    }
}

void KERNEL(linear_backward)(struct device *d, const struct linear_args *a)
{
    int R = (int)a->rows.count, K = (int)a->inputs, N = (int)a->outputs;
    if (R == 0)
        return;
    if (a->bias.grad)
        bias_backward(cpu_of(d), a->bias.grad, a->dy, R, N);
    cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, N, K, R, 1, a->dy, N, a->x, K, 1, a->weight.grad, K);
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, R, K, N, 1, a->dy, N, a->weight.value, K, a->dx.add ? 1 : 0,
                a->dx.data, K);
    if (a->gelu.place == GELU_BEFORE) {
        struct activation_args gelu = linear_gelu_args(a);
        KERNEL(activation_backward)(d, &gelu);
    }
}
