/*
 * Dropout in the attention kernels for tensor cores. Drawing a decision takes more instructions than the rest of a
 * score's softmax, so the forward kernel stores its decisions, one bit each, and the backward kernels read them.
 *
 * A sequence's mask is [heads, tiles of queries, tiles of keys], in tiles of 32 x 32 scores. It starts where the room
 * that attention_mask_bytes() leaves for the earlier sequences ends. A tile has one word for each lane of the warp that
 * owns its queries.
 */
#pragma once

#include "attention_tensor.cuh"

constexpr int MASK_BLOCKS = MASK_TILE_SIDE / 8; /* of eight columns, in a tile */

struct alignas(16) MaskTile {
    uint32_t words[QUAD][WARP / QUAD]; /* by the lane's place in its quad, and by the quad */
};

/* Where the mask of a block's head and sequence lies. */
struct MaskPlace {
    unsigned first_tile, side;

    __device__ MaskPlace(const Attention &a, const Place &p) : side((p.keys + MASK_TILE_SIDE - 1U) / MASK_TILE_SIDE)
    {
        auto earlier = (unsigned)((uint64_t)p.start * (a.mask_tiles + 1) / MASK_TILE_SIDE) + p.sequence;
        first_tile = earlier * a.args.heads + p.head * side * side;
    }

    /* Returns the number of the tile whose first score is that of this query and key. */
    __device__ unsigned tile(unsigned query, unsigned key) const
    {
        return first_tile + query / MASK_TILE_SIDE * side + key / MASK_TILE_SIDE;
    }
};

/*
 * Copies the mask to shared memory, for a block that streams the queries or the keys past its own rows. Each thread has
 * one piece of 16 bytes in each step's tiles.
 */
template <Part STREAMED, int QUERY_TILES, int KEY_TILES> class MaskCopier
{
  public:
    __device__ MaskCopier(const Attention &a, const Place &p)
    {
        MaskPlace place(a, p);
        unsigned tile = threadIdx.x / PIECES;
        int query = (STREAMED == QUERIES ? 0 : p.first) + (int)(tile / KEY_TILES) * MASK_TILE_SIDE;
        int key = (STREAMED == KEYS ? 0 : p.first) + (int)(tile % KEY_TILES) * MASK_TILE_SIDE;
        piece = place.tile(query, key) * PIECES + threadIdx.x % PIECES;
        stride = (STREAMED == KEYS ? KEY_TILES : QUERY_TILES * place.side) * PIECES;
        rows_left = query < p.queries && key < p.keys ? p.keys - (STREAMED == KEYS ? key : query) : 0;
    }

    /* By the whole block: starts copying the next step's tiles. */
    __device__ void copy_next(MaskTile (&to)[QUERY_TILES][KEY_TILES], const Attention &a)
    {
        const uint4 *from = as<uint4>(a.args.dropout_mask) + (rows_left > 0 ? piece : 0);
        if (threadIdx.x < QUERY_TILES * KEY_TILES * PIECES)
            copy_async(reinterpret_cast<uint4 *>(&to) + threadIdx.x, from, rows_left > 0);
        piece += stride;
        rows_left -= (STREAMED == KEYS ? KEY_TILES : QUERY_TILES) * MASK_TILE_SIDE;
    }

  private:
    static constexpr unsigned PIECES = sizeof(MaskTile) / sizeof(uint4);
    static_assert(QUERY_TILES * KEY_TILES * PIECES <= ATTENTION_THREADS);
    unsigned piece, stride;
    int rows_left; /* of those streamed, from this thread's tile on */
};

/*
 * dropout_keeps() for both halves of a word at once. Each half of the result is all ones if its element is kept, so
 * one AND applies it to a pair of 16-bit values.
 */
__device__ inline uint32_t kept_pair(dropout d, uint32_t word)
{
    /* The difference is negative for a half that reaches the threshold, and its upper 16 bits are then all ones. */
    uint32_t highest_dropped = d.threshold - 1;
    return __byte_perm(highest_dropped - (word & 0xffff), highest_dropped - (word >> 16), 0x7632);
}

/* The decisions for a thread's sums in one tile, where the warp's rows are queries. */
struct QueryMask {
    uint32_t kept;

    /* A thread that owns keys needs either the even blocks or the odd ones, so these have bytes of their own. */
    __device__ static uint32_t bit(int line, int j, int c)
    {
        return 1U << (16 * c + 8 * (j % 2) + 4 * (j / 2) + line);
    }

    /* The thread's word in a tile. */
    __device__ static uint32_t &word(MaskTile &tile)
    {
        return tile.words[threadIdx.x % QUAD][lane_g()];
    }

    /* Draws and notes the decisions for the pair in block j of a line. Returns them as kept_pair() does. */
    __device__ uint32_t draw_pair(dropout d, uint32_t stream, int first_key, int line, int j)
    {
        uint32_t pair = kept_pair(d, dropout_word(stream, (uint32_t)(first_key + lane_t()) / 2 + 4 * j));
        kept |= pair & (bit(line, j, 0) | bit(line, j, 1));
        return pair;
    }

    /* `facts` are those of the thread's lines. */
    template <int LINES> __device__ static QueryMask draw(dropout d, const QueryFacts (&facts)[LINES], int first_key)
    {
        if (d.threshold == 0)
            return {UINT32_MAX};
        QueryMask mask = {};
        unrolled<LINES * MASK_BLOCKS>(
            [&](int i) { mask.draw_pair(d, facts[i % LINES].stream, first_key, i % LINES, i / LINES); });
        return mask;
    }

    __device__ bool keeps(int line, int j, int c) const
    {
        return kept & bit(line, j, c);
    }
};

/* The same, where the warp's rows are keys in PAIRED order, and its columns are queries. */
struct KeyMask {
    uint32_t kept;

    __device__ static uint32_t bit(int line, int j, int c)
    {
        return 1U << (16 * (line % 2) + 8 * c + 4 * (line / 2) + j);
    }

    /*
     * The forward kernel had keys 2 g and 2 g + 1 in block g / 4, in the lanes with t = 2 (g % 4). Two of those lanes
     * had this thread's queries.
     */
    __device__ static KeyMask read(const MaskTile &tile)
    {
        uint2 words = *reinterpret_cast<const uint2 *>(&tile.words[own_lane() / QUAD % QUAD][lane_t()]);
        return {__byte_perm(words.x, words.y, lane_g() < QUAD ? 0x6240 : 0x7351)};
    }

    /* `facts` are those of the tile's queries. */
    template <int M> __device__ static KeyMask draw(dropout d, const QueryFacts *facts, int first_key)
    {
        if (d.threshold == 0)
            return {UINT32_MAX};
        KeyMask mask = {};
        unrolled<M * MASK_BLOCKS * 2>([&](int i) {
            int m = i % M, j = i / M / 2, c = i / M % 2;
            uint32_t word = dropout_word(facts[8 * j + lane_t() + c].stream, first_key / 2 + 8 * m + lane_g());
            mask.kept |= kept_pair(d, word) & (bit(2 * m, j, c) | bit(2 * m + 1, j, c));
        });
        return mask;
    }

    __device__ bool keeps(int line, int j, int c) const
    {
        return kept & bit(line, j, c);
    }
};
