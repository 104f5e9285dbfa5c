/* Column sums in a fixed order: each part sums its own rows in its scratch, and then the parts are added in turn. */
#pragma once

#include "cpu/device.h"
#include "cpu/vector.h"

enum { MAX_COLUMN_SUMS = 3 };

/* The part's sum number `which`, cleared. */
static inline float *columns_begin(const struct cpu *cpu, int part, int which, int64_t cols)
{
    return memset(cpu_scratch(cpu, part) + which * cols, 0, (size_t)cols * sizeof(float));
}

/* total[cols] += every part's sum number `which`, unless `total` is NULL. */
static inline void columns_finish(const struct cpu *cpu, int which, int64_t cols, float *total)
{
    for (int part = 0; total && part < cpu->threads; part++)
        for (int64_t c = 0; c < cols; c += LANES)
            row_add(total, c, cols, row_load(cpu_scratch(cpu, part) + which * cols, c, cols));
}
