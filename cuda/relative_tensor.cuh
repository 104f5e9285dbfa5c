/* What relative attention's kernels for tensor cores share. */
#pragma once

#include "relative_attention.cuh"

/* The head's rows in q, y or one of their gradients. E is the type of an element, which may be const. */
template <typename E> __device__ inline Strip<E> query_strip(const HeadPlace &h, E *matrix)
{
    return {matrix + h.at(h.query_start, 0), h.a.cols, h.queries};
}

/* The head's rows in kv or dkv. */
template <typename E> __device__ inline Strip<E> key_strip(const HeadPlace &h, E *matrix, KeyPart part)
{
    return {matrix + h.at_key(part, 0, 0), 2 * h.a.cols, h.keys};
}

/* The head's rows in `weights` or `dscores`, from the column of a key on. */
template <typename E> __device__ inline Strip<E> score_strip(const HeadPlace &h, void *scores, int key)
{
    return {as<Bits>(scores) + h.held(0) * h.a.score_cols + key, h.a.score_cols, h.queries};
}

/* The thread's columns of a head's vector of parameters, in each line. */
template <int D> __device__ inline Sums<D> in_every_line(const float *vector)
{
    Sums<D> v;
    unrolled<D / 8>([&](int j) {
        float2 pair = *reinterpret_cast<const float2 *>(&vector[8 * j + lane_t()]);
        v(0, j, 0) = v(1, j, 0) = pair.x;
        v(0, j, 1) = v(1, j, 1) = pair.y;
    });
    return v;
}

template <int D> __device__ inline Sums<D> bias_of(const HeadPlace &h, term term)
{
    return in_every_line<D>(h.a.args.biases[term].value + h.at(0, 0));
}

/* NOLINTBEGIN(bugprone-macro-parentheses): a template's name takes none */
#define BY_HEAD_SIZE(T, gpu, function, a) ((a).args.head_size == 32 ? function<T, 32>(gpu, a) : function<T, 64>(gpu, a))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Calls the instance of a function template for the device's 16-bit type and the head size of `a`. */
#define BY_TYPE_AND_HEAD_SIZE(gpu, function, a) \
    ((gpu)->base.precision == PRECISION_BF16 ? BY_HEAD_SIZE(bf16, gpu, function, a) \
                                             : BY_HEAD_SIZE(fp16, gpu, function, a))
