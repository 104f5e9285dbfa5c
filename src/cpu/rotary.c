#include "backend/rotary.h"

#include "cpu/kernels.h"

/* cosines and sines are [D / 2]. */
static void rotate_row(const struct rotary_args *a, float *x, const float *cosines, const float *sines)
{
    int64_t D = a->head_size, half = D / 2;
    for (int head = 0; head < 2 * a->heads; head++, x += D) {
#pragma omp simd
        for (int64_t i = 0; i < half; i++) {
            float low = x[i], high = x[half + i];
            x[i] = low * cosines[i] - high * sines[i];
            x[half + i] = high * cosines[i] + low * sines[i];
        }
    }
}

/* The backward pass rotates the other way, with a sign of -1. */
static void rotate(const struct cpu *cpu, const struct rotary_args *a, float *qkv, float sign)
{
    int64_t C = 3 * (int64_t)a->heads * a->head_size;
    int half = a->head_size / 2;
#pragma omp parallel for
    for (int part = 0; part < cpu->threads; part++) {
        float *frequencies = cpu_scratch(cpu, part), *cosines = frequencies + half, *sines = cosines + half;
        for (int i = 0; i < half; i++)
            frequencies[i] = rotary_frequency(a->base, a->head_size, i);
        struct range rows = cpu_part(cpu, part, a->rows.count);
        for (int64_t r = rows.begin; r < rows.end; r++) {
            for (int i = 0; i < half; i++) {
                float angle = (float)a->rows.positions[r] * frequencies[i];
                cosines[i] = cosf(angle);
                sines[i] = sign * sinf(angle);
            }
            rotate_row(a, qkv + r * C, cosines, sines);
        }
    }
}

void KERNEL(rotary_forward)(struct device *d, const struct rotary_args *a)
{
    rotate(cpu_of(d), a, a->qkv, 1);
}

void KERNEL(rotary_backward)(struct device *d, const struct rotary_args *a)
{
    rotate(cpu_of(d), a, a->dqkv, -1);
}
