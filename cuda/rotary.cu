/* A thread takes N pairs of columns in the queries or the keys of a row, and uses their angles for every head. */
#include "attention.cuh"
#include "entries.cuh"

#include "backend/rotary.h"

constexpr int ROTARY_THREADS = 128;
constexpr int ROTATED_PARTS = 2; /* of a row's three parts: its queries and its keys */

template <typename T> struct Rotary {
    T *qkv;
    const int32_t *positions;
    int64_t rows;
    int heads, half;
    float sign; /* -1 for the backward pass, which rotates the other way */
    float frequencies[MAX_HEAD_SIZE / 2];
};

template <int N, typename T> __device__ static Vector load_some(const T *p)
{
    return N == VECTOR ? load(p) : Vector{{(float)*p}};
}

template <int N, typename T> __device__ static void store_some(T *p, const Vector &v)
{
    if (N == VECTOR)
        store(p, v);
    else
        *p = (T)v[0];
}

/* Reduces an angle to [-pi, pi], where the hardware's sine is accurate. sinf would use local memory to do that. */
__device__ static float reduce_angle(float angle)
{
    double turns = angle * (0.5 / M_PI);
    return (float)((turns - rint(turns)) * (2 * M_PI));
}

/* Without the second launch bound, ptxas spills on sm_100 to save a few registers. */
template <typename T, int N> static __global__ void __launch_bounds__(ROTARY_THREADS, 6) rotary_kernel(Rotary<T> a)
{
    int64_t thread = (int64_t)blockIdx.x * ROTARY_THREADS + threadIdx.x, part = thread / (a.half / N);
    int pair = (int)(thread % (a.half / N)) * N;
    if (part >= ROTATED_PARTS * a.rows)
        return;
    int64_t row = part / ROTATED_PARTS;
    float position = a.sign * (float)a.positions[row];
    Vector cosines = {}, sines = {};
    UNROLL
    for (int i = 0; i < N; i++)
        __sincosf(reduce_angle(position * a.frequencies[pair + i]), &sines[i], &cosines[i]);

    T *at = a.qkv + (3 * row + part % ROTATED_PARTS) * a.heads * 2 * a.half + pair;
    for (int head = 0; head < a.heads; head++, at += 2L * a.half) {
        Vector low = load_some<N>(at), high = load_some<N>(at + a.half);
        UNROLL
        for (int i = 0; i < N; i++) {
            float rotated = low[i] * cosines[i] - high[i] * sines[i];
            high[i] = high[i] * cosines[i] + low[i] * sines[i];
            low[i] = rotated;
        }
        store_some<N>(at, low);
        store_some<N>(at + a.half, high);
    }
}

template <typename T> static void rotate(Gpu *gpu, const rotary_args &a, void *qkv, float sign)
{
    require(a.head_size <= MAX_HEAD_SIZE);
    Rotary<T> r = {as<T>(qkv), a.rows.positions, a.rows.count, a.heads, a.head_size / 2, sign};
    for (int i = 0; i < r.half; i++)
        r.frequencies[i] = rotary_frequency(a.base, a.head_size, i);
    int width = r.half % VECTOR == 0 ? VECTOR : 1;
    launch(gpu, width == VECTOR ? rotary_kernel<T, VECTOR> : rotary_kernel<T, 1>,
           {ceil_div(ROTATED_PARTS * r.rows * (r.half / width), ROTARY_THREADS), ROTARY_THREADS}, r);
}

void gpu_rotary_forward(device *d, const rotary_args *a)
{
    BY_PRECISION(d, rotate, *a, a->qkv, 1);
}

void gpu_rotary_backward(device *d, const rotary_args *a)
{
    BY_PRECISION(d, rotate, *a, a->dqkv, -1);
}
