/* The two 16-bit floating-point types, on the host. Narrowing rounds to the nearest, and to even at a tie. */
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

static inline uint32_t float_bits(float x)
{
    uint32_t bits = 0;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline float float_from_bits(uint32_t bits)
{
    float x = 0;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* bf16 is the upper half of a float. */
static inline float bf16_widen(uint16_t bits)
{
    return float_from_bits((uint32_t)bits << 16);
}

static inline uint16_t bf16_narrow(float x)
{
    uint32_t bits = float_bits(x);
    return isnan(x) ? 0x7fff : (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

/* fp16 has 5 bits of exponent, biased by 15 where a float's is by 127, and 10 of fraction. */
static inline float fp16_widen(uint16_t bits)
{
    uint32_t size = bits & 0x7fff;
    float x = size < 0x400    ? (float)size * 0x1p-24F
              : size < 0x7c00 ? float_from_bits((size << 13) + ((127 - 15) << 23))
              : size > 0x7c00 ? NAN
                              : INFINITY;
    return float_from_bits(float_bits(x) | (uint32_t)(bits & 0x8000) << 16);
}

static inline uint16_t fp16_narrow(float x)
{
    uint32_t bits = float_bits(fabsf(x));
    uint32_t size = isnan(x)              ? 0x7fff
                    : fabsf(x) >= 65520   ? 0x7c00
                    : fabsf(x) < 0x1p-14F ? (uint32_t)rintf(fabsf(x) * 0x1p24F)
                                          : (bits + 0xfff + (bits >> 13 & 1) - ((127 - 15) << 23)) >> 13;
    return (uint16_t)(size | (float_bits(x) >> 16 & 0x8000));
}
