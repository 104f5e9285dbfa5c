/* Dot products and normalization of embedding vectors, on the host. */
#pragma once

#include <math.h>
#include <stdint.h>

static inline double dot_product(const float *a, const float *b, int64_t size)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < size; i++)
        sum += (double)a[i] * b[i];
    return sum;
}

/* As in PyTorch, a length below 1e-12 counts as 1e-12, so a vector of zeros stays one. NaN stays NaN. */
static inline double inverse_length(const float *vector, int64_t size)
{
    double length = sqrt(dot_product(vector, vector, size));
    return 1 / (length < 1e-12 ? 1e-12 : length);
}

/* `unit` may be `vector` itself. */
static inline void unit_vector(float *unit, const float *vector, int64_t size)
{
    float scale = (float)inverse_length(vector, size);
    for (int64_t i = 0; i < size; i++)
        unit[i] = vector[i] * scale;
}
