/*
 * The dropout mask of Hopper's attention kernels, which the forward kernel stores and the backward kernels read. It is
 * [heads, tiles of keys, R] words of 64 bits, and fits into attention_mask_bytes(). Bit k / 8 of a word's byte k % 8
 * says whether the query keeps key k of the tile. So each lane of a quad owns two bytes of its queries' words.
 */
#pragma once

#include "attention_dropout.cuh"
#include "hopper_pipeline.cuh"

/* The words of all the micro-batch's queries, for the tile of keys from `first_key` on. */
__device__ inline uint64_t *mask_words(const Attention &a, const Place &p, int first_key)
{
    int tiles = (a.mask_tiles * MASK_TILE_SIDE + SIDE - 1) / SIDE;
    return as<uint64_t>(a.args.dropout_mask) + (p.head * tiles + first_key / SIDE) * a.args.rows.count;
}

/* New decisions for a thread's weights in one tile. */
struct DrawnMask {
    uint32_t pairs[2][TileSums::BLOCKS]; /* as kept_pair() gives them */

    /* Draws them, and stores them. `streams` are those of the thread's lines. */
    __device__ void draw(const Attention &a, const Consumer &c, const uint32_t (&streams)[2], int first_key)
    {
        auto *words = as<uint16_t>(mask_words(a, c.place, first_key) + c.place.start) + threadIdx.x % QUAD;
        unrolled<2>([&](int line) {
            uint32_t kept = 0;
            unrolled<TileSums::BLOCKS>([&](int j) {
                uint32_t word = dropout_word(streams[line], (uint32_t)(first_key + lane_t()) / 2 + 4 * j);
                pairs[line][j] = kept_pair(a.args.dropout, word);
                kept |= pairs[line][j] & 0x10001U << j;
            });
            int own_word = c.row_of(line) * QUAD;
            if (c.row_of(line) < c.place.queries)
                words[own_word] = (uint16_t)__byte_perm(kept, 0, 0x20);
        });
    }

    __device__ void apply(TileRows &weights) const
    {
        unrolled<2 * TileSums::BLOCKS>([&](int i) { weights.pair(i % 2, i / 2) &= pairs[i % 2][i / 2]; });
    }
};

/* The stored decisions for a thread's sums, where the rows are queries. `words` are those of the block's queries. */
struct MaskByQuery {
    uint32_t lines[2];

    __device__ MaskByQuery(const Consumer &c, const uint64_t *words)
    {
        unrolled<2>([&](int line) { lines[line] = as<uint16_t>(words + c.block_row_of(line))[threadIdx.x % QUAD]; });
    }

    __device__ bool keeps(int line, int j, int c) const
    {
        return lines[line] & 1U << (8 * c + j);
    }
};

/* The same, where the rows are keys. `words` are those of the tile's queries. */
struct MaskByKey {
    const uint8_t *bytes;

    __device__ explicit MaskByKey(const uint64_t *words) : bytes(as<uint8_t>(words + lane_t()) + lane_g())
    {
    }

    __device__ bool keeps(int line, int j, int c) const
    {
        return bytes[(8 * j + c) * sizeof(uint64_t)] & 1U << (group_row() / 8 + line);
    }
};
