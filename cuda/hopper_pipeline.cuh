/*
 * How the blocks of Hopper's attention kernels get their work. As in FlashAttention-3, the warps have roles. One warp,
 * the producer, copies tiles into a ring of stages in shared memory. Two warpgroups, the consumers, each own 64 of the
 * block's 128 rows, and compute. They run out of step, so that one's GEMMs overlap the other's softmax.
 *
 * The blocks stay on their multiprocessors, and take one Place after another from a common queue. The producer
 * fetches the next place's tiles while the consumers finish this one's. No result depends on which block computes it.
 */
#pragma once

#include "hopper_tile.cuh"

constexpr int CONSUMERS = 2, BLOCK_ROWS = CONSUMERS * SIDE, HOPPER_THREADS = (CONSUMERS + 1) * WARPGROUP;
/* A thread's registers. Together they are all that the block gets at its launch, which fills a multiprocessor. */
constexpr int PRODUCER_REGISTERS = 40, CONSUMER_REGISTERS = 232;
constexpr int STAGES = 8;

static_assert(BLOCK_ROWS == tensor_tile_rows(SIDE) && CONSUMERS == HOPPER_SUMS_PER_TILE);

constexpr int ROW_SHIFT = 1 << 30; /* see map_sequences() */

struct HopperAttention {
    CUtensorMap qkv, y, dy;
    Attention a;
    unsigned *tickets; /* counts the places that have been taken, and is 0 between launches */
};

/* hopper_attention.cu */
void hopper_launch(const Gpu *gpu, void (*kernel)(HopperAttention), size_t shared_bytes, const Attention &a);

/* A matrix that the producer copies from. */
struct Source {
    const CUtensorMap &map;
    int first_col;
};

__device__ inline Source source_of(const HopperAttention &h, Part part)
{
    return {h.qkv, part * h.a.args.heads * SIDE};
}

/* What a stage holds beside its two tiles. Each kernel uses a part of it. */
struct alignas(16) StageNotes {
    uint64_t masks[CONSUMERS * SIDE]; /* see hopper_dropout.cuh */
    union {
        uint64_t row_keys[BLOCK_ROWS];
        float log_sum_exps[BLOCK_ROWS];
        float facts[2][SIDE]; /* the queries' log2_sum_exp and then their delta, as in QueryFacts */
    };
    Place place; /* in a place's first stage. A place without keys ends the block */
};

struct Ring {
    Tile tiles[STAGES][2];
    StageNotes notes[STAGES];
    PhaseBarrier full[STAGES], empty[STAGES];
};

/* The rows that `own` meet, from the start of a tile on. A window is the same for keys and queries. */
__device__ inline Walk<SIDE> rows_met_by(const Place &p, Span own)
{
    return p.around<SIDE>(own, 0, p.keys);
}

/*
 * Tickets number the places by sequence, head and tile, so that blocks which run together share keys in the L2 cache.
 * Each sequence has room for at least its tiles, and a ticket for a tile past its end is dropped.
 */
class PlaceQueue
{
  public:
    /* By the whole warp. */
    __device__ Place take(const HopperAttention &h)
    {
        const Attention &a = h.a;
        unsigned heads = a.args.heads, count = tiles_before(a, a.args.rows.sequences, a.args.rows.count) * heads;
        for (;;) {
            /* Every block draws one ticket too many, and the last of those resets the counter. */
            unsigned ticket = own_lane() == 0 ? atomicInc(h.tickets, count + gridDim.x - 1) : 0;
            ticket = __shfl_sync(WHOLE_WARP, ticket, 0);
            if (ticket >= count)
                return {};
            const int32_t *offsets = a.args.rows.offsets;
            while (ticket >= tiles_before(a, sequence + 1, offsets[sequence + 1]) * heads)
                sequence++;
            int start = offsets[sequence], length = offsets[sequence + 1] - start;
            unsigned before = tiles_before(a, sequence, start);
            unsigned tiles = tiles_before(a, sequence + 1, start + length) - before, own = ticket - before * heads;
            int first = (int)(own % tiles) * BLOCK_ROWS;
            if (first < length)
                return {{length, length, true, a.radius, 0}, start, start, first, (int)(own / tiles), (int)sequence};
        }
    }

  private:
    unsigned sequence = 0; /* of the last ticket */

    /* The first bound is exact for sequences of one length, and the second is close for any. */
    __device__ static unsigned tiles_before(const Attention &a, unsigned sequence, unsigned start)
    {
        return min(sequence * a.tiles, sequence + start / BLOCK_ROWS);
    }
};

/* The producer's end of the ring. The whole warp calls every method. */
class Producer
{
  public:
    __device__ Producer(const HopperAttention &h, Ring &ring) : h(h), ring(ring)
    {
    }

    /* Takes the next place, and tells the consumers with the next stage. Returns false if none is left. */
    __device__ bool take_place()
    {
        place = queue.take(h);
        StageNotes &first = notes();
        if (own_lane() == 0)
            first.place = place;
        if (place.keys > 0)
            return true;
        arrive(0);
        copy_wait();
        return false;
    }

    /* Those of the stage that is sent next. It waits until the consumers have left that stage. */
    __device__ StageNotes &notes()
    {
        barrier_wait(ring.empty[turn % STAGES], (turn / STAGES + 1) % 2);
        return ring.notes[turn % STAGES];
    }

    /* Copies a value for each of ROWS rows from `first` on to the notes. `from` points to the micro-batch's first.
     */
    template <int ROWS, typename T> __device__ void copy_values(T *to, const T *from, int first, int stride = 1) const
    {
        unrolled<ROWS / WARP>([&](int pass) {
            int i = pass * WARP + (int)own_lane(), row = first + i;
            copy_small_async(to + i, from + (int64_t)(place.start + (row < place.keys ? row : 0)) * stride,
                             row < place.keys);
        });
    }

    /* Sends the block's own rows of a matrix: a tile for each consumer. */
    __device__ void send_own(Source from)
    {
        send(from, place.first, from, place.first + SIDE);
    }

    /* Sends the same rows of two matrices. */
    __device__ void send_pair(Source one, Source other, int first)
    {
        send(one, first, other, first);
    }

    Place place = {};

  private:
    const HopperAttention &h;
    Ring &ring;
    PlaceQueue queue;
    unsigned turn = 0;

    __device__ void arrive(int bytes)
    {
        barrier_arrive_after_copies(ring.full[turn % STAGES]);
        if (own_lane() == 0)
            barrier_arrive_expecting(ring.full[turn % STAGES], bytes);
    }

    __device__ void copy_tile(int which, Source from, int first)
    {
        int4 corner = {from.first_col + place.head * SIDE, ROW_SHIFT - place.keys + first, place.start + place.keys,
                       ROW_SHIFT};
        copy_box(&ring.tiles[turn % STAGES][which], from.map, corner, ring.full[turn % STAGES]);
    }

    __device__ void send(Source one, int first, Source other, int other_first)
    {
        notes();
        arrive(sizeof(Tile[2]));
        if (own_lane() == 0) {
            copy_tile(0, one, first);
            copy_tile(1, other, other_first);
        }
        turn++;
    }
};

struct Stage {
    Tile *tiles;
    StageNotes *notes;
};

/* A consumer's end of the ring. It releases the stages in the order in which it has received them. */
class Consumer
{
  public:
    /* The shuffle shows the compiler that the number is the same throughout a warp. */
    __device__ explicit Consumer(Ring &ring)
        : number(__shfl_sync(WHOLE_WARP, (int)(threadIdx.x / WARPGROUP), 0)), ring(ring)
    {
    }

    /*
     * Waits until the next stage is full. There always is one, since a last stage ends the block.
     *
     * ptxas moves a wait for GEMMs ahead of the arithmetic that should overlap them, but not past this wait's loop.
     * So the kernels call this just before such a wait.
     */
    __device__ void await_next()
    {
        barrier_wait(ring.full[received % STAGES], received / STAGES % 2);
    }

    /* Waits for the next place. Returns false if none is left. */
    __device__ bool take_place()
    {
        await_next();
        place = ring.notes[received % STAGES].place;
        place.is_limited = true;
        place.globals = 0;
        first = place.first + number * SIDE;
        return place.keys > 0;
    }

    __device__ Stage receive_awaited()
    {
        unsigned stage = received++ % STAGES;
        return {ring.tiles[stage], &ring.notes[stage]};
    }

    __device__ Stage receive()
    {
        await_next();
        return receive_awaited();
    }

    __device__ void release()
    {
        __syncwarp();
        if (own_lane() == 0)
            barrier_arrive(ring.empty[released % STAGES]);
        released++;
    }

    /* For a stage whose tiles the threads have read themselves, and not only through wgmma. */
    __device__ void release_after_loads()
    {
        fence_before_async();
        release();
    }

    /* Receives a stage of Producer::send_own(), and releases it. */
    __device__ TileRows take_own_rows()
    {
        TileRows rows = load_rows(receive().tiles[number]);
        release_after_loads();
        return rows;
    }

    /*
     * The producer streams the tiles that either consumer meets. This hands this consumer's to `own`, if it has rows.
     * Each call of take_tile() receives a stage, and the next call or finish() releases it.
     */
    template <typename Own> __device__ void stream_past(Own &own)
    {
        Walk<SIDE> all = rows_met_by(place, {place.first, BLOCK_ROWS}), met = rows_met_by(place, {first, SIDE});
        int row = all.resume;
        if (first < place.keys) {
            for (; row < met.resume; row += SIDE)
                skip();
            await_next();
            own.template take_tile<true>(row);
            for (row += SIDE; row < met.end; row += SIDE)
                own.template take_tile<false>(row);
            own.finish();
        }
        for (; row < all.end; row += SIDE)
            skip();
    }

    /* The thread's row of the sequence in one of its two lines. */
    __device__ int row_of(int line) const
    {
        return first + group_row() + lane_g() + 8 * line;
    }

    /* The same, counted from the block's first row. */
    __device__ int block_row_of(int line) const
    {
        return number * SIDE + group_row() + lane_g() + 8 * line;
    }

    /* Hides the scores that lie outside the window or past the sequence's end. The columns start at `first_col`. */
    __device__ void hide(TileSums &s, int first_col) const
    {
        if (max(first, first_col) + SIDE <= place.keys && abs(first - first_col) + SIDE - 1 <= place.radius)
            return;
        unrolled<2>([&](int line) {
            int row = row_of(line), col = first_col + lane_t();
            int low = row - place.radius - col,
                high = row < place.keys ? min(row + place.radius, place.keys - 1) - col : -1;
            unrolled<2 * TileSums::BLOCKS>([&](int i) {
                int j = i / 2, c = i % 2;
                s(line, j, c) = ((low <= 8 * j + c) & (8 * j + c <= high)) ? s(line, j, c) : -INFINITY;
            });
        });
    }

    __device__ void sync_own_warps() const
    {
        sync_warps(2 + number, WARPGROUP);
    }

    __device__ static void sync_both()
    {
        sync_warps(1, CONSUMERS * WARPGROUP);
    }

    const int number;
    Place place = {};
    int first = 0; /* of this consumer's rows in the sequence; it may be past the end */

  private:
    Ring &ring;
    unsigned received = 0, released = 0;

    __device__ void skip()
    {
        receive();
        release();
    }
};

/* The body of a kernel. For each place, the producer calls produce(Producer &), and the others consume(Consumer &). */
template <typename Produce, typename Consume>
__device__ inline void run_pipeline(const HopperAttention &h, Ring &ring, Produce produce, Consume consume)
{
    if (!COMPILES_FOR_HOPPER)
        return barrier_init(ring.full[0], 1); /* which traps */
    if (threadIdx.x < STAGES) {
        barrier_init(ring.full[threadIdx.x], WARP + 1);
        barrier_init(ring.empty[threadIdx.x], CONSUMERS * WARPGROUP / WARP);
    }
    __syncthreads();
    if (threadIdx.x >= CONSUMERS * WARPGROUP) {
        lower_registers<PRODUCER_REGISTERS>();
        if (threadIdx.x % WARPGROUP >= WARP)
            return;
        for (Producer producer(h, ring); producer.take_place();)
            produce(producer);
    } else {
        raise_registers<CONSUMER_REGISTERS>();
        for (Consumer consumer(ring); consumer.take_place();)
            consume(consumer);
    }
}

/* The instance of a kernel<T, DROPS> for the device's precision and the op's dropout. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a template's name */
#define HOPPER_INSTANCE(kernel, gpu, a) \
    ((gpu)->base.precision == PRECISION_BF16 \
         ? ((a).args.dropout.threshold ? kernel<bf16, true> : kernel<bf16, false>) \
         : ((a).args.dropout.threshold ? kernel<fp16, true> : kernel<fp16, false>))
/* NOLINTEND(bugprone-macro-parentheses) */
