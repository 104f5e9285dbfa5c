/*
 * A matrix multiplication by one block, whose result is one square tile. The operands are functions that give an
 * element at a time, so they may be ragged, skewed or sums. M is the type that they are multiplied in: a 16-bit type on
 * tensor cores, or else float.
 */
#pragma once

#include "relative_attention.cuh"

using Square = Sums<SIDE>;
using FloatSquare = float[SIDE][SIDE + QUAD];

template <typename M> using Operand = std::conditional_t<std::is_same_v<M, float>, FloatSquare, TileRow<SIDE>[SIDE]>;

template <typename M> struct Operands {
    alignas(16) Operand<M> left, right;
};

/* Which elements of an operand are neighbours in memory: the terms of one sum, or those of different sums. */
enum Neighbours { TERMS, SUMS };

template <typename M, Neighbours NEIGHBOURS, typename Element>
__device__ inline void fill_operand(Operand<M> &tile, int first, int end, Element element)
{
    for (int i = (int)threadIdx.x; i < SIDE * SIDE / 2; i += ATTENTION_THREADS) {
        int row = NEIGHBOURS == TERMS ? i / (SIDE / 2) : i % SIDE;
        int k = 2 * (NEIGHBOURS == TERMS ? i % (SIDE / 2) : i / SIDE);
        float low = first + k < end ? element(row, first + k) : 0;
        float high = first + k + 1 < end ? element(row, first + k + 1) : 0;
        if constexpr (std::is_same_v<M, float>)
            *reinterpret_cast<float2 *>(&tile[row][k]) = make_float2(low, high);
        else
            *reinterpret_cast<uint32_t *>(&tile[row][k]) = pack<M>(low, high);
    }
}

/* An element that the thread holds. `half` tells the thread's two rows apart. */
struct Spot {
    int row, col, half;
};

template <typename Visit> __device__ inline void for_each_spot(Square &c, Visit visit)
{
    UNROLL
    for (int j = 0; j < c.BLOCKS; j++) {
        UNROLL
        for (int r = 0; r < 4; r++)
            visit(Spot{warp_row() + lane_g() + r / 2 * 8, 8 * j + lane_t() + r % 2, r / 2}, c.at[j][r]);
    }
}

/*
 * c[i, j] += the sum of left(i, k) right(j, k), for k from `begin` to before `end`. Unless that is empty, a barrier
 * comes before the first element is asked for, and another after the last.
 */
template <Neighbours LEFT, Neighbours RIGHT, typename M, typename Left, typename Right>
__device__ inline void add_gemm(Square &c, Operands<M> &tiles, int begin, int end, Left left, Right right)
{
    for (int first = begin; first < end; first += SIDE) {
        __syncthreads();
        fill_operand<M, LEFT>(tiles.left, first, end, left);
        fill_operand<M, RIGHT>(tiles.right, first, end, right);
        __syncthreads();
        if constexpr (std::is_same_v<M, float>) {
            for (int k = 0; k < SIDE && first + k < end; k++)
                for_each_spot(c, [&](Spot s, float &sum) { sum += tiles.left[s.row][k] * tiles.right[s.col][k]; });
        } else {
            multiply_add_transposed<M, SIDE>(c, SharedRows<SIDE>{tiles.left + warp_row()}, tiles.right);
        }
    }
}

/* Calls the instance of a function template for the device's element type and the type that it multiplies in. */
#define BY_MULTIPLIER(gpu, function, ...) \
    ((gpu)->base.precision == PRECISION_FP32   ? function<float, float>(gpu, __VA_ARGS__) \
     : (gpu)->base.precision == PRECISION_BF16 ? function<bf16, bf16>(gpu, __VA_ARGS__) \
     : has_mma(gpu)                            ? function<fp16, fp16>(gpu, __VA_ARGS__) \
                                               : function<fp16, float>(gpu, __VA_ARGS__))
