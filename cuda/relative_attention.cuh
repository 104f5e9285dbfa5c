/*
 * What the two sets of kernels for relative attention share. A block owns a tile of one head of one sequence.
 *
 * The forward pass has an online softmax, and keeps no scores. The backward pass takes a group of a few sequences at a
 * time. It writes their attention weights and the gradients of their scores to the scratch area, and computes the other
 * gradients by GEMMs with those.
 */
#pragma once

#include "backend/pooling.h"
#include "tile.cuh"

/* The rows of a block's tile, and those that it takes in at a step. */
constexpr int SIDE = ATTENTION_THREADS / WARP * MMA_ROWS;

struct Relative {
    relative_attention_args args;
    int cols, entries;
    float scale;
    void *sinusoids, *table; /* [entries, cols], in the device's precision */
    float *dtable;           /* [entries, cols] */

    /* The rest describes the current group of sequences. */
    int first_sequence, sequences;
    int tiles;               /* per sequence and head; a block owns one */
    int score_cols;          /* the most keys, rounded up to whole tiles */
    int table_slices;        /* at most `sequences` */
    void *weights, *dscores; /* [sequences, heads, most queries, score_cols]; `dscores` includes the scale */
    float *dsegments;        /* [sequences, heads, most queries, 2] the gradients of the segment terms */
    float *table_partials;   /* [table_slices, entries, cols] */
    float *bias_partials;    /* [TERM_COUNT, sequences tiles, cols] */
    float *segment_partials; /* [sequences tiles, 2, cols] */
};

/*
 * Each set of kernels has three entries. The first is the forward pass. The other two, one after the other, write the
 * current group's dq, dkv and partial sums.
 */

/* relative_tensor*.cu, in 16 bits, on sm_80 and later, for heads of size 32 and 64. */
void tensor_relative_forward(Gpu *gpu, const Relative &a);
void tensor_relative_scores(Gpu *gpu, const Relative &a);
void tensor_relative_gradients(Gpu *gpu, const Relative &a);

/* relative_plain*.cu, for any precision, GPU and head size. These need a slice of the table for each sequence. */
void plain_relative_forward(Gpu *gpu, const Relative &a);
void plain_relative_scores(Gpu *gpu, const Relative &a);
void plain_relative_gradients(Gpu *gpu, const Relative &a);

/* A kernel's blocks: one for each slot, each head, each tile of `length` rows, and each tile of a head's columns. */
struct RelativeGrid {
    int slots;
    int64_t length;
    size_t shared_bytes;
    int64_t col_tiles = 1;
};

inline void relative_launch(const Gpu *gpu, void (*kernel)(Relative), Relative a, RelativeGrid grid)
{
    a.tiles = (int)ceil_div(grid.length, SIDE);
    launch(gpu, kernel,
           {(int64_t)grid.slots * a.args.heads * a.tiles, ATTENTION_THREADS, grid.shared_bytes, grid.col_tiles}, a);
}

enum KeyPart { KEY, VALUE };

/* The head that a block works on. Rows count from the start of its sequence, and columns from the start of the head. */
struct HeadPlace {
    const Relative &a;
    int slot, sequence, index; /* `slot` is the sequence's index within the group */
    int tile, first;
    int query_start, queries, key_start, keys;

    /* With `later`, this is the same tile of the same head, so many sequences after the block's own. */
    __device__ explicit HeadPlace(const Relative &relative, int later = 0) : a(relative)
    {
        tile = (int)(blockIdx.x % a.tiles);
        index = (int)(blockIdx.x / a.tiles % a.args.heads);
        slot = (int)(blockIdx.x / a.tiles / a.args.heads) + later;
        sequence = a.first_sequence + slot;
        first = tile * SIDE;
        query_start = a.args.rows.offsets[sequence];
        queries = a.args.rows.offsets[sequence + 1] - query_start;
        key_start = a.args.key_rows.offsets[sequence];
        keys = a.args.key_rows.offsets[sequence + 1] - key_start;
    }

    /* Returns the index of an element in a matrix that has the columns of all the heads. */
    __device__ int64_t at(int64_t row, int col) const
    {
        return row * a.cols + (int64_t)index * a.args.head_size + col;
    }

    __device__ int64_t at_key(KeyPart part, int key, int col) const
    {
        return at(2 * (int64_t)(key_start + key) + part, col);
    }

    __device__ int first_entry(int query) const
    {
        return distance_first_entry(&a.args, query);
    }

    /* Returns the query's index among those of the current group. */
    __device__ int64_t held(int query) const
    {
        return ((int64_t)slot * a.args.heads + index) * a.args.rows.longest + query;
    }

    __device__ int32_t query_type(int query) const
    {
        return query < queries ? pooled_type(&a.args, sequence, query, query_stride(&a.args)) : 0;
    }

    __device__ int32_t key_type(int key) const
    {
        return key < keys ? pooled_type(&a.args, sequence, key, a.args.stride) : 0;
    }

    /* The query's stream of dropout words. */
    __device__ uint32_t stream(int query) const
    {
        bool draws = a.args.dropout.threshold && query < queries;
        return draws ? dropout_stream(a.args.dropout, a.args.rows.keys[query_start + query], index) : 0;
    }

    __device__ float &log_sum_exp(int query) const
    {
        return a.args.log_sum_exp[(int64_t)(query_start + query) * a.args.heads + index];
    }

    /* The head's columns in this tile's partial sums of the gradient of a term's bias. */
    __device__ float *bias_partial(int term) const
    {
        return a.bias_partials + at(((int64_t)term * a.sequences + slot) * a.tiles + tile, 0);
    }

    __device__ float *segment_partial(int same) const
    {
        return a.segment_partials + at(2 * ((int64_t)slot * a.tiles + tile) + same, 0);
    }
};
