/* Which keys a query sees, and so which tiles an attention kernel may skip. */
#pragma once

#include "vector.cuh"

/* The first rows of the tiles that a block streams: those before `gap`, and those from `resume` until `end`. */
template <int STEP> struct Walk {
    int gap, resume, end;

    __device__ int after(int row) const
    {
        return resume > 0 && row + STEP >= gap && row + STEP < resume ? resume : row + STEP;
    }

    __device__ int first() const
    {
        return after(-STEP);
    }
};

/* Rows [first, first + count) of a sequence. */
struct Span {
    int first, count;
};

/* Within one sequence. */
struct Window {
    int queries, keys;
    bool is_limited; /* to `radius` and `globals`. Where that is known when compiling, full attention pays nothing */
    int radius;
    int globals; /* every query sees so many first keys */

    /* It has no && or ||, which would compile to divergent branches. */
    __device__ bool shows(int query, int key) const
    {
        bool is_near = (unsigned)(key - query + radius) <= 2U * (unsigned)radius, is_global = key < globals;
        return (key < keys) & (!is_limited | is_global | is_near);
    }

    __device__ bool reaches_any(Span q, Span k) const
    {
        int last_query = q.first + q.count - 1, last_key = k.first + k.count - 1;
        return !is_limited || k.first < globals || (q.first - last_key <= radius && k.first - last_query <= radius);
    }

    __device__ bool reaches_all(Span q, Span k) const
    {
        int last_query = q.first + q.count - 1, last_key = k.first + k.count - 1;
        return !is_limited || last_key < globals || (last_query - k.first <= radius && last_key - q.first <= radius);
    }

    template <int STEP> __device__ Walk<STEP> around(Span own, int gap, int length) const
    {
        if (!is_limited)
            return {0, 0, length};
        int begin = own.first > radius ? (own.first - radius) / STEP * STEP : 0, end = own.first + own.count + radius;
        end = end < gap ? gap : end;
        return {gap, begin, end < length ? end : length};
    }

    template <int STEP> __device__ Walk<STEP> keys_seen_by(Span q) const
    {
        return around<STEP>(q, globals, keys);
    }

    template <int STEP> __device__ Walk<STEP> queries_that_see(Span k) const
    {
        return k.first < globals ? Walk<STEP>{0, 0, queries} : around<STEP>(k, 0, queries);
    }
};
