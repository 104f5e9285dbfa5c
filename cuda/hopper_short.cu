/*
 * Attention's backward pass on Hopper for sequences of up to 128 tokens, in one kernel and five GEMMs. Memory bounds
 * it, and it reads every input once. A consumer first owns 64 queries, and leaves their weights and the gradients of
 * their scores in shared memory. It then owns 64 keys. Since it has a query's whole row of scores, it does not need y.
 */
#include "hopper_backward.cuh"

struct HopperShortShared {
    Ring ring;
    /* By the tile of keys, and then of queries. At last a consumer stages its gradients in those of its keys. */
    Tile weights[CONSUMERS][CONSUMERS], dscores[CONSUMERS][CONSUMERS];
};

/* Each stage holds all the rows of one matrix. The keys' and the values' stages each bring half of the mask. */
struct HeadStages {
    Stage k, v, q, dy;
};

template <bool DROPS> __device__ static void produce(const HopperAttention &h, Producer &producer)
{
    if (DROPS)
        copy_own_masks(h.a, producer, 0);
    producer.send_own(source_of(h, KEYS));
    if (DROPS && producer.place.keys > SIDE)
        copy_own_masks(h.a, producer, SIDE);
    producer.send_own(source_of(h, VALUES));
    copy_log_sum_exps(h.a, producer);
    producer.send_own(source_of(h, QUERIES));
    producer.send_own({h.dy, 0});
}

/* Leaves the weights and the scores' gradients of the consumer's queries in shared memory, and returns dq. */
template <typename T, bool DROPS>
__device__ static TileSums differentiate_scores(const Attention &a, Consumer &consumer, const HeadStages &head,
                                                HopperShortShared &memory)
{
    TileRows q = load_rows(head.q.tiles[consumer.number]), dy = load_rows(head.dy.tiles[consumer.number]);
    TileSums s[CONSUMERS], d[CONSUMERS];
    unrolled<CONSUMERS>([&](int i) {
        start_scores<T>(s[i], q, head.k.tiles[i]);
        start_scores<T>(d[i], dy, head.v.tiles[i]);
    });
    QueryFacts facts[2] = {};
    unrolled<2>(
        [&](int line) { facts[line].log2_sum_exp = head.q.notes->log_sum_exps[consumer.block_row_of(line)] * LOG2_E; });
    finish_gemms<0>(s[0], d[0], s[1], d[1]);

    Consumer::sync_both(); /* no warp still reads the last head's gradients */
    unrolled<CONSUMERS>([&](int i) {
        consumer.hide(s[i], i * SIDE);
        MaskByQuery mask(consumer, (i == 0 ? head.k : head.v).notes->masks);
        TileSums weights;
        weights.for_each([&](int line, int j, int c) {
            bool kept = !DROPS || mask.keeps(line, j, c);
            float probability = s[i](line, j, c) = probability_of(a, facts[line], s[i](line, j, c));
            weights(line, j, c) = kept ? probability : 0;
            d[i](line, j, c) *= weights(line, j, c);
            facts[line].delta += d[i](line, j, c);
        });
        stage_rows(memory.weights[i][consumer.number], rounded<T>(weights));
    });
    unrolled<2>([&](int line) { facts[line].delta = lanes_sum<QUAD>(facts[line].delta); });

    TileRows dscores[CONSUMERS];
    unrolled<CONSUMERS>([&](int i) {
        d[i].for_each([&](int line, int j, int c) { d[i](line, j, c) -= s[i](line, j, c) * facts[line].delta; });
        dscores[i] = rounded<T>(d[i]);
        stage_rows(memory.dscores[i][consumer.number], dscores[i]);
    });
    TileSums dq = {};
    pin(dq);
    unrolled<CONSUMERS>([&](int i) { start_adding<T>(dq, dscores[i], head.k.tiles[i]); });
    finish_gemms<0>(dq);
    return dq;
}

template <typename T, bool DROPS>
__device__ static void consume(const Attention &a, Consumer &consumer, HopperShortShared &memory)
{
    HeadStages head = {consumer.receive(), consumer.receive(), consumer.receive(), consumer.receive()};
    TileSums dq = differentiate_scores<T, DROPS>(a, consumer, head, memory);
    consumer.release();
    consumer.release();
    Consumer::sync_both(); /* all the scores' gradients are there */

    Tile *weights = memory.weights[consumer.number], *dscores = memory.dscores[consumer.number];
    TileRows columns[CONSUMERS][2];
    unrolled<CONSUMERS>([&](int i) {
        columns[i][0] = load_columns(weights[i]);
        columns[i][1] = load_columns(dscores[i]);
    });
    TileSums dk = {}, dv = {};
    pin(dk);
    pin(dv);
    unrolled<CONSUMERS>([&](int i) {
        start_adding<T>(dv, columns[i][0], head.dy.tiles[i]);
        start_adding<T>(dk, columns[i][1], head.q.tiles[i]);
    });
    consumer.sync_own_warps(); /* no warp still reads the columns */
    stage_gradient<T>(weights[0], dq, a.gradient_scale);
    finish_gemms<0>(dk, dv);
    consumer.release_after_loads();
    consumer.release();
    stage_gradient<T>(dscores[0], dk, a.gradient_scale);
    stage_gradient<T>(dscores[1], dv, a.args.dropout.scale);
    consumer.sync_own_warps(); /* all three gradients are there */
    save_gradient<T>(a, consumer, QUERIES, weights[0]);
    save_gradient<T>(a, consumer, KEYS, dscores[0]);
    save_gradient<T>(a, consumer, VALUES, dscores[1]);
}

template <typename T, bool DROPS>
static __global__ void __launch_bounds__(HOPPER_THREADS, 1)
    hopper_short_kernel(const __grid_constant__ HopperAttention h)
{
    auto &memory = shared<HopperShortShared>();
    run_pipeline(
        h, memory.ring, [&](Producer &producer) { produce<DROPS>(h, producer); },
        [&](Consumer &consumer) { consume<T, DROPS>(h.a, consumer, memory); });
}

void hopper_short_backward(const Gpu *gpu, const Attention &a)
{
    hopper_launch(gpu, HOPPER_INSTANCE(hopper_short_kernel, gpu, a), sizeof(HopperShortShared), a);
}
