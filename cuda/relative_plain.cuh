/* What the plain kernels of relative attention share. They read their operands one element at a time. */
#pragma once

#include "tile_gemm.cuh"

/* The blocks that should be resident on a multiprocessor. With more, registers spill. */
constexpr int RELATIVE_BLOCKS = 2;

template <typename M> struct RelativeShared {
    Operands<M> operands;
    FloatSquare square;
};

/* Launches a block for each tile of `length`. With `by_columns`, a head's columns are divided into tiles too. */
template <typename M>
static void plain_launch(const Gpu *gpu, void (*kernel)(Relative), const Relative &a, int64_t length, bool by_columns)
{
    relative_launch(
        gpu, kernel, a,
        {a.sequences, length, sizeof(RelativeShared<M>), by_columns ? ceil_div(a.args.head_size, SIDE) : 1});
}

/* Reads the elements of a block's head. Reads past the end of its rows or its columns give 0. */
template <typename T> struct Head : HeadPlace {
    int first_col = (int)blockIdx.y * SIDE;

    __device__ explicit Head(const Relative &relative) : HeadPlace(relative)
    {
    }

    __device__ bool has_col(int col) const
    {
        return col < a.args.head_size;
    }

    /* Reads an element of q, y or dy. */
    __device__ float of_query(const void *matrix, int query, int col) const
    {
        return query < queries && has_col(col) ? (float)as<T>(matrix)[at(query_start + query, col)] : 0;
    }

    __device__ float biased_query(term term, int query, int col) const
    {
        return query < queries && has_col(col) ? of_query(a.args.q, query, col) + a.args.biases[term].value[at(0, col)]
                                               : 0;
    }

    __device__ float of_key(KeyPart part, int key, int col) const
    {
        return key < keys && has_col(col) ? (float)as<T>(a.args.kv)[at_key(part, key, col)] : 0;
    }

    __device__ float of_table(int entry, int col) const
    {
        return entry < a.entries && has_col(col) ? (float)as<T>(a.table)[at(entry, col)] : 0;
    }

    __device__ float of_segment(int same, int col) const
    {
        return has_col(col) ? a.args.segments.value[at(same, col)] : 0;
    }

    __device__ int last_query() const
    {
        return (first + SIDE < queries ? first + SIDE : queries) - 1;
    }

    /* Whether this score has the distance and the segment term. */
    __device__ bool has_terms(int query, int key) const
    {
        return query > 0 && key > 0 && query < queries && key < keys;
    }

    __device__ T &held_score(void *scores, int query, int key) const
    {
        return as<T>(scores)[held(query) * a.score_cols + key];
    }

    __device__ float of_score(void *scores, int query, int key) const
    {
        return query < queries && key < keys ? (float)held_score(scores, query, key) : 0;
    }

    /* The gradient of the query's distance term at this entry. */
    __device__ float dband(int query, int entry) const
    {
        int key = entry - first_entry(query);
        return has_terms(query, key) ? (float)held_score(a.dscores, query, key) : 0;
    }
};
