/*
 * What the attention kernels for tensor cores share. They follow FlashAttention-2. The streamed tiles have two buffers:
 * the next one arrives while this one is multiplied, and a step has one barrier.
 */
#pragma once

#include "tile.cuh"

/* Each kernel is compiled in these variants, so that the usual cases pay nothing for the others. */
enum Variant {
    NO_DROPOUT,  /* every query sees every key */
    STORED_MASK, /* the same with dropout, whose decisions are stored: see attention_dropout.cuh */
    GENERAL,     /* any window and global tokens, and dropout that every kernel draws for itself */
};

/* How the work is divided for a head size. */
template <int D> struct Tiling {
    static constexpr int BLOCK_ROWS = tensor_tile_rows(D), WARP_ROWS = BLOCK_ROWS / (ATTENTION_THREADS / WARP);
    static constexpr int M = WARP_ROWS / MMA_ROWS;
    static constexpr int STEP = D <= 64 ? 64 : 32; /* the rows that are streamed between two barriers */
    static constexpr bool CAN_STORE_MASK = WARP_ROWS == MASK_TILE_SIDE;
};

constexpr int RESIDENT_BLOCKS = 2; /* that a multiprocessor's registers must hold, which leaves 255 for a thread */

inline Variant variant_of(const Gpu *gpu, const Attention &a, bool can_store_mask)
{
    if (a.is_limited)
        return GENERAL;
    if (a.args.dropout.threshold == 0)
        return NO_DROPOUT;
    bool has_room = a.args.dropout_mask && a.args.rows.longest <= gpu->base.max_mask_length;
    return can_store_mask && has_room ? STORED_MASK : GENERAL;
}

template <template <typename, int, Variant> class Launcher, typename T, int D>
static void launch_variant(const Gpu *gpu, const Attention &a)
{
    Variant variant = variant_of(gpu, a, Tiling<D>::CAN_STORE_MASK);
    if constexpr (Tiling<D>::CAN_STORE_MASK)
        if (variant == STORED_MASK)
            return Launcher<T, D, STORED_MASK>::run(gpu, a);
    (variant == NO_DROPOUT ? Launcher<T, D, NO_DROPOUT>::run : Launcher<T, D, GENERAL>::run)(gpu, a);
}

template <template <typename, int, Variant> class Launcher, typename T>
static void launch_head_size(const Gpu *gpu, const Attention &a)
{
    (a.args.head_size == 32   ? launch_variant<Launcher, T, 32>
     : a.args.head_size == 64 ? launch_variant<Launcher, T, 64>
                              : launch_variant<Launcher, T, 128>)(gpu, a);
}

/* Calls Launcher<T, D, VARIANT>::run for the device's precision, the head size and the variant that fits. */
template <template <typename, int, Variant> class Launcher>
static void launch_instance(const Gpu *gpu, const Attention &a)
{
    (gpu->base.precision == PRECISION_BF16 ? launch_head_size<Launcher, bf16> : launch_head_size<Launcher, fp16>)(gpu,
                                                                                                                  a);
}

/* One step's keys and values, for the kernels that own queries. */
template <int D> struct KeyTiles {
    TileRow<D> k[Tiling<D>::STEP], v[Tiling<D>::STEP];
};

template <int D> __device__ inline void copy_keys(KeyTiles<D> &tiles, const Attention &a, const Place &p, int first)
{
    copy_tile<D, Tiling<D>::STEP>(tiles.k, input<Bits>(a, p, KEYS), first);
    copy_tile<D, Tiling<D>::STEP>(tiles.v, input<Bits>(a, p, VALUES), first);
}

/* Takes the keys that a query does not see out of its softmax. The warp's rows are queries from `first` on. */
template <int COLS, int M>
__device__ inline void hide_keys(Sums<COLS, M> &scores, const Place &p, int first, int first_key)
{
    if (first_key + COLS <= p.keys && p.reaches_all({first, M * MMA_ROWS}, {first_key, COLS}))
        return;
    /* Counted from the thread's first key, the others are constants, which spares registers. */
    int key = first_key + lane_t(), query = first + lane_g() - key;
    Window near = {p.queries, p.keys - key, p.is_limited, p.radius, p.globals - key};
    scores.for_each([&](int line, int j, int c) {
        scores(line, j, c) = near.shows(query + 8 * line, 8 * j + c) ? scores(line, j, c) : -INFINITY;
    });
}
