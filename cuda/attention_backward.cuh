/* What attention's two backward passes on tensor cores share. Both work through the scores in tiles of 32 columns. */
#pragma once

#include "attention_dropout.cuh"

constexpr int SCORE_COLS = MASK_TILE_SIDE;

/* Returns a query's facts. The four lanes that share its row each take a quarter of dy . y. */
template <typename T, int D> __device__ inline QueryFacts find_facts(const Attention &a, const Place &p, int query)
{
    int row = query < p.queries ? query : 0;
    const T *y = strip(as<T>(a.args.y), a, p).row(row), *dy = strip(as<T>(a.args.dy), a, p).row(row);
    float sum = 0;
    UNROLL
    for (int pass = 0; pass < D / (QUAD * VECTOR); pass++) {
        int col = (pass * QUAD + (int)(threadIdx.x % QUAD)) * VECTOR;
        Vector left = load(y + col), right = load(dy + col);
        unrolled<VECTOR>([&](int i) { sum += left[i] * right[i]; });
    }
    return complete_facts(a, p, query, sum);
}

/* The queries of one tile of scores, in shared memory. A query past the end is all zeros, and so adds nothing. */
template <int D> struct TileQueries {
    const TileRow<D> *q, *dy;
    const QueryFacts *facts;
    int first;
};

/* The gradients of a warp's keys and values. The scores are transposed: their rows are keys, in PAIRED order. */
template <typename T, int D, Variant VARIANT> struct KeyGradients {
    static constexpr int M = Tiling<D>::M;
    TileRow<D> *k, *v; /* the warp's rows */
    int first;
    Sums<D, M> dk = {}, dv = {};

    /* Adds a tile's terms, and returns the gradients of its scores. */
    __device__ HeldRows<SCORE_COLS, M> add(const Attention &a, const Place &p, const TileQueries<D> &queries,
                                           KeyMask mask)
    {
        Sums<SCORE_COLS, M> s = {};
        multiply_add_transposed<T, D>(s, SharedRows<D>{k}, queries.q);
        hide(s, p, queries.first);
        /* The rest takes 16 queries at a time, for lack of registers. The test keeps the compiler from merging them. */
        HeldRows<SCORE_COLS, M> all_dscores = {};
        const QueryFacts *own_facts = queries.facts + lane_t();
        unrolled<SCORE_COLS / 16>([&](int half) {
            if (half > 0 && queries.first + 16 * half >= p.queries)
                return;
            const TileRow<D> *q = queries.q + 16 * half, *dy = queries.dy + 16 * half;
            Sums<16, M> weights, d = {};
            multiply_add_transposed<T, D>(d, SharedRows<D>{v}, dy);
            d.for_each([&](int line, int j, int c) {
                int block = 2 * half + j;
                const QueryFacts &facts = own_facts[8 * block + c];
                auto result = weight_and_gradient(facts, probability_of(a, facts, s(line, block, c)), d(line, j, c),
                                                  VARIANT == NO_DROPOUT || mask.keeps(line, block, c));
                weights(line, j, c) = result.weight;
                d(line, j, c) = result.gradient;
            });
            auto dscores = rounded<T>(d);
            multiply_add<T, 16>(dv, rounded<T>(weights), dy);
            multiply_add<T, 16>(dk, dscores, q);
            unrolled<M>([&](int m) { all_dscores.at[m][half] = dscores.at[m][0]; });
        });
        return all_dscores;
    }

    /* As hide_keys. */
    __device__ void hide(Sums<SCORE_COLS, M> &s, const Place &p, int first_query) const
    {
        if (first + M * MMA_ROWS <= p.keys && p.reaches_all({first_query, SCORE_COLS}, {first, M * MMA_ROWS}))
            return;
        int key = first + 2 * lane_g(), query = first_query + lane_t() - key;
        Window near = {p.queries, p.keys - key, p.is_limited, p.radius, p.globals - key};
        s.for_each([&](int line, int j, int c) {
            s(line, j, c) = near.shows(query + 8 * j + c, line / 2 * MMA_ROWS + line % 2) ? s(line, j, c) : -INFINITY;
        });
    }

    /* These two leave the rounded gradients in place of the warp's keys or values. */
    __device__ void store_dk(const Attention &a, const Place &p)
    {
        dk.scale(a.gradient_scale);
        store_rows<T, PAIRED>(gradient_of<Bits>(a, p, KEYS), first, dk, k);
    }

    __device__ void store_dv(const Attention &a, const Place &p)
    {
        dv.scale(a.args.dropout.scale);
        store_rows<T, PAIRED>(gradient_of<Bits>(a, p, VALUES), first, dv, v);
    }
};

/* A left operand whose elements are all 1. */
template <typename T> struct Ones {
    __device__ Fragment fragment(int, int) const
    {
        uint32_t ones = pack<T>(1, 1);
        return {{ones, ones, ones, ones}};
    }
};

/*
 * By the whole block: sums the columns of its tile of one gradient, on the tensor cores. rows_at(row) points to a
 * warp's rows in shared memory, with zeros past the sequence's end.
 */
template <typename T, int D, typename RowsAt>
__device__ inline void save_column_sums(const Attention &a, const Place &p, Part part, RowsAt rows_at)
{
    constexpr int WARP_ROWS = Tiling<D>::WARP_ROWS, BLOCK_ROWS = Tiling<D>::BLOCK_ROWS;
    if (!a.column_sums)
        return;
    int64_t slice = sum_slice_of(a, p, BLOCK_ROWS);
    float *own = a.column_sums + ((slice * PARTS + part) * a.args.heads + p.head) * D + lane_t();
    constexpr int COLS = D <= 64 ? 16 : 32; /* of a warp */
    int col = (int)(threadIdx.x / WARP) * COLS;
    if (col >= D)
        return;
    Sums<COLS> sums = {};
    unrolled<BLOCK_ROWS / WARP_ROWS>(
        [&](int i) { multiply_add<T, WARP_ROWS>(sums, Ones<T>{}, rows_at(i * WARP_ROWS), col); });
    if (lane_g() == 0)
        unrolled<COLS / 8>([&](int j) {
            *reinterpret_cast<float2 *>(&own[col + 8 * j]) = {sums(0, j, 0), sums(0, j, 1)};
        });
}
