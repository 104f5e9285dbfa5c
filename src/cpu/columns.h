/* Column sums in a fixed order. Each part sums its own rows into its scratch, and the parts are then added in turn. */
#pragma once

#include "cpu/device.h"
#include "cpu/vector.h"

enum { MAX_COLUMN_SUMS = 3 };

/* Clears and returns the part's accumulator number `which`. */
static inline float *columns_begin(const struct cpu *cpu, int part, int which, int64_t cols)
{
    return memset(cpu_scratch(cpu, part) + which * cols, 0, (size_t)cols * sizeof(float));
}

/* Adds every part's accumulator number `which` to total[cols], unless `total` is NULL. */
static inline void columns_finish(const struct cpu *cpu, int which, int64_t cols, float *total)
{
    for (int part = 0; total && part < cpu->threads; part++)
        for (int64_t c = 0; c < cols; c += LANES)
            row_add(total, c, cols, row_load(cpu_scratch(cpu, part) + which * cols, c, cols));
}

/* dbias[C] += column sums of dy[R, C]. */
static inline void bias_backward(const struct cpu *cpu, float *dbias, const float *dy, int64_t R, int64_t C)
{
#pragma omp parallel for
    for (int part = 0; part < cpu->threads; part++) {
        struct range rows = cpu_part(cpu, part, R);
        float *sums = columns_begin(cpu, part, 0, C);
        for (int64_t r = rows.begin; r < rows.end; r++)
            for (int64_t c = 0; c < C; c += LANES)
                row_add(sums, c, C, row_load(dy + r * C, c, C));
    }
    columns_finish(cpu, 0, C, dbias);
}
