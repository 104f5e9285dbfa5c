/* Sums and maxima over threads, in a fixed order. Every thread must take part, and every thread gets the result. */
#pragma once

#include "vector.cuh"

constexpr unsigned WHOLE_WARP = 0xffffffffU;

/* Reduces over each group of LANES adjacent lanes. */
template <int LANES, typename T> __device__ inline T lanes_sum(T value)
{
    UNROLL
    for (int distance = LANES / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    return value;
}

template <int LANES> __device__ inline float lanes_max(float value)
{
    UNROLL
    for (int distance = LANES / 2; distance > 0; distance /= 2)
        value = fmaxf(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
    return value;
}

/* Shared memory through which warps exchange a value. A barrier must lie between two uses, so loops alternate two. */
template <typename T> struct Exchange {
    T of_warp[WARP];
};

template <typename T> __device__ inline void publish(Exchange<T> &exchange, T value)
{
    if (threadIdx.x % WARP == 0)
        exchange.of_warp[threadIdx.x / WARP] = value;
    __syncthreads();
}

template <typename T> __device__ inline T block_sum(Exchange<T> &exchange, T value)
{
    publish(exchange, lanes_sum<WARP>(value));
    T sum = 0;
    for (unsigned warp = 0; warp < blockDim.x / WARP; warp++)
        sum += exchange.of_warp[warp];
    return sum;
}

/* Computes two sums with one barrier. */
__device__ inline float2 block_sums(Exchange<float2> &exchange, float x, float y)
{
    publish(exchange, make_float2(lanes_sum<WARP>(x), lanes_sum<WARP>(y)));
    float2 sums = make_float2(0, 0);
#ifdef __CUDACC__
#pragma unroll 2 /* nvcc's own choice of 16 makes the norm's backward kernel spill registers */
#endif
    for (unsigned warp = 0; warp < blockDim.x / WARP; warp++) {
        sums.x += exchange.of_warp[warp].x;
        sums.y += exchange.of_warp[warp].y;
    }
    return sums;
}

__device__ inline float block_max(Exchange<float> &exchange, float value)
{
    publish(exchange, lanes_max<WARP>(value));
    for (unsigned warp = 0; warp < blockDim.x / WARP; warp++)
        value = fmaxf(value, exchange.of_warp[warp]);
    return value;
}
