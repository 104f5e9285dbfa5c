/* Attention's backward pass on Hopper for sequences of any length, in two kernels and seven GEMMs. */
#include "hopper_backward.cuh"

struct HopperBackwardShared {
    Ring ring;
    Tile gradients[CONSUMERS][2];
};

/* What the first kernel leaves for the second, for all the micro-batch's queries: see StageNotes. */
__device__ static float2 *head_facts(const Attention &a, const Place &p)
{
    return reinterpret_cast<float2 *>(a.facts) + p.head * a.args.rows.count;
}

/* For the queries */

template <bool DROPS> __device__ static void produce_for_queries(const HopperAttention &h, Producer &producer)
{
    producer.send_own(source_of(h, QUERIES));
    producer.send_own({h.dy, 0});
    copy_log_sum_exps(h.a, producer);
    producer.send_own({h.y, 0});
    Walk<SIDE> keys = rows_met_by(producer.place, {producer.place.first, BLOCK_ROWS});
    for (int key = keys.resume; key < keys.end; key += SIDE) {
        if (DROPS)
            copy_own_masks(h.a, producer, key);
        producer.send_pair(source_of(h, KEYS), source_of(h, VALUES), key);
    }
}

/* The gradient of a consumer's queries. */
template <typename T, bool DROPS> struct QueryGradient {
    const Attention &a;
    Consumer &consumer;
    TileRows q, dy;
    QueryFacts facts[2];
    TileSums dq = {};
    TileRows dscores; /* of the last tile, whose keys have not yet been added to dq */
    const Tile *keys;

    /* Takes the stage with y, and finds and saves the facts of the thread's two queries. */
    __device__ void find_facts()
    {
        const Place &p = consumer.place;
        Stage stage = consumer.receive();
        TileRows y = load_rows(stage.tiles[consumer.number]);
        unrolled<2>([&](int line) {
            float sum = 0;
            unrolled<TileSums::BLOCKS>([&](int j) {
                float2 left = unpack_pair<T>(y.pair(line, j)), right = unpack_pair<T>(dy.pair(line, j));
                sum += left.x * right.x + left.y * right.y;
            });
            facts[line].log2_sum_exp = stage.notes->log_sum_exps[consumer.block_row_of(line)] * LOG2_E;
            facts[line].delta = lanes_sum<QUAD>(sum) * fast_reciprocal(a.args.dropout.scale);
            if (consumer.row_of(line) < p.queries && lane_t() == 0)
                head_facts(a, p)[p.start + consumer.row_of(line)] = {facts[line].log2_sum_exp, facts[line].delta};
        });
        consumer.release_after_loads();
    }

    template <bool IS_FIRST> __device__ void take_tile(int first_key)
    {
        constexpr int EARLIER = IS_FIRST ? 0 : 1; /* GEMMs for the last tile, which run beside this tile's arithmetic */
        Stage stage = consumer.receive_awaited();
        TileSums s, d;
        start_scores<T>(s, q, stage.tiles[0]);
        start_scores<T>(d, dy, stage.tiles[1]);
        if (!IS_FIRST)
            start_adding<T>(dq, dscores, *keys);
        MaskByQuery mask(consumer, stage.notes->masks);
        finish_gemms<EARLIER + 1>(s);
        consumer.hide(s, first_key);
        s.for_each([&](int line, int j, int c) { s(line, j, c) = probability_of(a, facts[line], s(line, j, c)); });
        pin(s);
        consumer.await_next();
        finish_gemms<EARLIER>(d);
        s.for_each([&](int line, int j, int c) {
            s(line, j, c) *= (!DROPS || mask.keeps(line, j, c) ? d(line, j, c) : 0) - facts[line].delta;
        });
        pin(s);
        if (!IS_FIRST)
            finish_last_tile();
        dscores = rounded<T>(s);
        keys = &stage.tiles[0];
    }

    __device__ void finish_last_tile()
    {
        finish_gemms<0>(dq);
        consumer.release();
    }

    __device__ void finish()
    {
        start_adding<T>(dq, dscores, *keys);
        finish_last_tile();
    }
};

template <typename T, bool DROPS>
__device__ static void consume_for_queries(const Attention &a, Consumer &consumer, Tile &staging)
{
    QueryGradient<T, DROPS> own = {a, consumer, consumer.take_own_rows(), consumer.take_own_rows()};
    own.find_facts();
    pin(own.dq);
    consumer.stream_past(own);
    consumer.sync_own_warps(); /* no warp still sums the columns of the last place */
    stage_gradient<T>(staging, own.dq, a.gradient_scale);
    consumer.sync_own_warps(); /* all the queries' gradients are there */
    save_gradient<T>(a, consumer, QUERIES, staging);
}

template <typename T, bool DROPS>
static __global__ void __launch_bounds__(HOPPER_THREADS, 1)
    hopper_queries_kernel(const __grid_constant__ HopperAttention h)
{
    auto &memory = shared<HopperBackwardShared>();
    run_pipeline(
        h, memory.ring, [&](Producer &producer) { produce_for_queries<DROPS>(h, producer); },
        [&](Consumer &consumer) {
            consume_for_queries<T, DROPS>(h.a, consumer, memory.gradients[consumer.number][0]);
        });
}

/* For the keys and values. The scores are transposed: their rows are keys. */

template <bool DROPS> __device__ static void produce_for_keys(const HopperAttention &h, Producer &producer)
{
    const Place &p = producer.place;
    producer.send_own(source_of(h, KEYS));
    producer.send_own(source_of(h, VALUES));
    Walk<SIDE> queries = rows_met_by(p, {p.first, BLOCK_ROWS});
    for (int query = queries.resume; query < queries.end; query += SIDE) {
        StageNotes &notes = producer.notes();
        unrolled<2>(
            [&](int i) { producer.copy_values<SIDE>(notes.facts[i], as<float>(head_facts(h.a, p)) + i, query, 2); });
        for (int i = 0; DROPS && i < CONSUMERS && p.first + i * SIDE < p.keys; i++)
            producer.copy_values<SIDE>(notes.masks + int64_t{i} * SIDE, mask_words(h.a, p, p.first + i * SIDE), query);
        producer.send_pair(source_of(h, QUERIES), {h.dy, 0}, query);
    }
}

/* Returns pair[c], in such a way that one load serves both. */
__device__ static float pair_at(const float *pair, int c)
{
    float2 both = *as<float2>(pair);
    return c ? both.y : both.x;
}

/* The gradients of a consumer's keys and values. */
template <typename T, bool DROPS> struct KeyAndValueGradients {
    const Attention &a;
    Consumer &consumer;
    TileRows k, v;
    TileSums dk = {}, dv = {};
    TileRows weights, dscores; /* of the last tile, whose queries and dy have not yet been added */
    const Tile *last;

    template <bool IS_FIRST> __device__ void take_tile(int first_query)
    {
        Stage stage = consumer.receive_awaited();
        TileSums s, d;
        start_scores<T>(s, k, stage.tiles[0]);
        if (!IS_FIRST)
            start_last_tile();
        const float *log2_sum_exps = stage.notes->facts[0] + lane_t(), *deltas = stage.notes->facts[1] + lane_t();
        /* The weights of the last tile are then used up, which frees the registers for d. */
        finish_gemms<IS_FIRST ? 0 : 1>(s);
        start_scores<T>(d, v, stage.tiles[1]);
        consumer.hide(s, first_query);
        s.for_each([&](int line, int j, int c) {
            s(line, j, c) = probability_of(a, {pair_at(log2_sum_exps + 8L * j, c)}, s(line, j, c));
        });
        pin(s);
        consumer.await_next();
        finish_gemms<0>(d);
        int first_word = consumer.number * SIDE;
        MaskByKey mask(stage.notes->masks + first_word);
        s.for_each([&](int line, int j, int c) {
            bool kept = !DROPS || mask.keeps(line, j, c);
            d(line, j, c) = s(line, j, c) * ((kept ? d(line, j, c) : 0) - pair_at(deltas + 8L * j, c));
            s(line, j, c) = kept ? s(line, j, c) : 0;
        });
        pin(s);
        pin(d);
        if (!IS_FIRST)
            finish_last_tile();
        weights = rounded<T>(s);
        dscores = rounded<T>(d);
        last = stage.tiles;
    }

    __device__ void start_last_tile()
    {
        start_adding<T>(dv, weights, last[1]);
        start_adding<T>(dk, dscores, last[0]);
    }

    __device__ void finish_last_tile()
    {
        finish_gemms<0>(dk, dv);
        consumer.release();
    }

    __device__ void finish()
    {
        start_last_tile();
        finish_last_tile();
    }
};

template <typename T, bool DROPS>
__device__ static void consume_for_keys(const Attention &a, Consumer &consumer, Tile (&staging)[2])
{
    KeyAndValueGradients<T, DROPS> own = {a, consumer, consumer.take_own_rows(), consumer.take_own_rows()};
    pin(own.dk);
    pin(own.dv);
    consumer.stream_past(own);
    consumer.sync_own_warps(); /* no warp still sums the last place's columns */
    stage_gradient<T>(staging[0], own.dk, a.gradient_scale);
    stage_gradient<T>(staging[1], own.dv, a.args.dropout.scale);
    consumer.sync_own_warps(); /* all the keys' and values' gradients are there */
    save_gradient<T>(a, consumer, KEYS, staging[0]);
    save_gradient<T>(a, consumer, VALUES, staging[1]);
}

template <typename T, bool DROPS>
static __global__ void __launch_bounds__(HOPPER_THREADS, 1)
    hopper_keys_kernel(const __grid_constant__ HopperAttention h)
{
    auto &memory = shared<HopperBackwardShared>();
    run_pipeline(
        h, memory.ring, [&](Producer &producer) { produce_for_keys<DROPS>(h, producer); },
        [&](Consumer &consumer) { consume_for_keys<T, DROPS>(h.a, consumer, memory.gradients[consumer.number]); });
}

void hopper_attention_backward(const Gpu *gpu, const Attention &a)
{
    hopper_launch(gpu, HOPPER_INSTANCE(hopper_queries_kernel, gpu, a), sizeof(HopperBackwardShared), a);
    hopper_launch(gpu, HOPPER_INSTANCE(hopper_keys_kernel, gpu, a), sizeof(HopperBackwardShared), a);
}
