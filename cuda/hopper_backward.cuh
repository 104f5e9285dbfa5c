/* What attention's two backward passes on Hopper share. */
#pragma once

#include "attention_backward.cuh"
#include "hopper_dropout.cuh"

/* By the producer, for the stage that it sends next. */
__device__ inline void copy_log_sum_exps(const Attention &a, Producer &producer)
{
    const Place &p = producer.place;
    producer.copy_values<BLOCK_ROWS>(producer.notes().log_sum_exps, a.args.log_sum_exp + p.head, p.first, a.args.heads);
}

/* The same for the words of the block's queries. */
__device__ inline void copy_own_masks(const Attention &a, Producer &producer, int first_key)
{
    const Place &p = producer.place;
    producer.copy_values<BLOCK_ROWS>(producer.notes().masks, mask_words(a, p, first_key), p.first);
}

template <typename T> __device__ inline void stage_gradient(Tile &staging, TileSums &sums, float scale)
{
    sums.scale(scale);
    stage_rows(staging, rounded<T>(sums));
}

/*
 * Writes a consumer's tile of one gradient, and its column sums. All the consumer's warps must have staged their rows,
 * with zeros past the sequence's end. Each warp sums 16 columns.
 */
template <typename T> __device__ inline void save_gradient(const Attention &a, const Consumer &c, Part part, Tile &tile)
{
    const Place &p = c.place;
    store_rows(gradient_of<Bits>(a, p, part), c.first, tile);
    if (!a.column_sums)
        return;
    Sums<16> sums = {};
    add_tile_gemm<T, SIDE>(sums, Ones<T>{}, [&](uint32_t(&right)[4], int k, int) {
        load_matrices_transposed(right, tile.at(k + own_lane() % 16, group_row() + own_lane() / 16 * 8));
    });
    int64_t slice = sum_slice_of(a, p, BLOCK_ROWS) * CONSUMERS + c.number;
    float *own = a.column_sums + ((slice * PARTS + part) * a.args.heads + p.head) * SIDE + group_row() + lane_t();
    if (lane_g() == 0)
        unrolled<2>([&](int j) { *reinterpret_cast<float2 *>(&own[8L * j]) = {sums(0, j, 0), sums(0, j, 1)}; });
}
