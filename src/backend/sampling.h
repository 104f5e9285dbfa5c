/*
 * Drawing a class, for both backends: the one whose score plus Gumbel noise is highest, and the first of equals. A
 * small change of the scores seldom changes that, where it would move every border of a cumulative sum.
 */
#pragma once

#include "backend/dropout.h"

/* Each class has a word of it, as each pair of columns has in dropout. */
HOST_DEVICE static inline uint32_t sampling_stream(uint64_t site, uint64_t row_key)
{
    struct dropout d = {site, 0, 1};
    return dropout_stream(d, row_key, 0);
}

/* In (0, 1]. It is finest near 0, where the winners are. */
HOST_DEVICE static inline float sampling_uniform(uint32_t word)
{
    return ((float)(word >> 1) + 0.5F) * 0x1p-31F;
}

/* It is at most -log(uniform). */
HOST_DEVICE static inline float sampling_noise(float uniform)
{
    return -logf(-log1pf(-uniform));
}
