/* Attention's forward pass on Hopper. A consumer holds its queries in registers, and the keys stream past them. */
#include "entries.cuh"
#include "hopper_dropout.cuh"

struct HopperForwardShared {
    Ring ring;
    Tile y[CONSUMERS];
};

template <bool DROPS> __device__ static void produce(const HopperAttention &h, Producer &producer)
{
    if (DROPS)
        producer.copy_values<BLOCK_ROWS>(producer.notes().row_keys, h.a.args.rows.keys, producer.place.first);
    producer.send_own(source_of(h, QUERIES));
    Walk<SIDE> keys = rows_met_by(producer.place, {producer.place.first, BLOCK_ROWS});
    for (int key = keys.resume; key < keys.end; key += SIDE)
        producer.send_pair(source_of(h, KEYS), source_of(h, VALUES), key);
}

/* The online softmax of a consumer's queries. */
template <typename T, bool DROPS> struct OwnQueries {
    const Attention &a;
    Consumer &consumer;
    Tile &staging;
    TileRows q;
    uint32_t streams[2];
    Softmax softmax[2];
    TileSums y = {};
    TileRows weights; /* of the last tile, whose values have not yet been added to y */
    const Tile *values;

    /* While a tile's softmax is computed, the tensor cores add the values of the tile before it. */
    template <bool IS_FIRST> __device__ void take_tile(int first_key)
    {
        Stage stage = consumer.receive_awaited();
        TileSums s;
        start_scores<T>(s, q, stage.tiles[0]);
        if (!IS_FIRST)
            start_adding<T>(y, weights, *values);
        DrawnMask mask;
        if (DROPS)
            mask.draw(a, consumer, streams, first_key);
        finish_gemms<IS_FIRST ? 0 : 1>(s);
        consumer.hide(s, first_key);
        float shrink[2];
        unrolled<2>([&](int line) { shrink[line] = exponentiate(s, line, softmax[line], a.log2_scale); });
        pin(s);
        consumer.await_next();
        if (!IS_FIRST) {
            finish_gemms<0>(y);
            consumer.release();
            unrolled<2>([&](int line) { y.scale_line(line, shrink[line]); });
        }
        pin(y);
        weights = rounded<T>(s);
        if (DROPS)
            mask.apply(weights);
        values = &stage.tiles[1];
    }

    __device__ void finish()
    {
        start_adding<T>(y, weights, *values);
        float factors[2];
        unrolled<2>([&](int line) { factors[line] = softmax[line].finish(a, consumer.place, consumer.row_of(line)); });
        finish_gemms<0>(y);
        consumer.release();
        unrolled<2>([&](int line) { y.scale_line(line, factors[line]); });
        stage_rows(staging, rounded<T>(y));
        __syncwarp();
        store_rows(strip(as<Bits>(a.args.y), a, consumer.place), consumer.first, staging);
    }
};

template <typename T, bool DROPS> __device__ static void consume(const Attention &a, Consumer &consumer, Tile &staging)
{
    Stage stage = consumer.receive();
    OwnQueries<T, DROPS> own = {a, consumer, staging, load_rows(stage.tiles[consumer.number])};
    if (DROPS)
        unrolled<2>([&](int line) {
            uint64_t row_key = stage.notes->row_keys[consumer.block_row_of(line)];
            own.streams[line] = dropout_stream(a.args.dropout, row_key, consumer.place.head);
        });
    consumer.release_after_loads();
    consumer.stream_past(own);
}

template <typename T, bool DROPS>
static __global__ void __launch_bounds__(HOPPER_THREADS, 1)
    hopper_forward_kernel(const __grid_constant__ HopperAttention h)
{
    auto &memory = shared<HopperForwardShared>();
    run_pipeline(
        h, memory.ring, [&](Producer &producer) { produce<DROPS>(h, producer); },
        [&](Consumer &consumer) { consume<T, DROPS>(h.a, consumer, memory.y[consumer.number]); });
}

/*
 * The register count tells the real kernel from the one that other builds get, which only traps. It also rules out a
 * build with a lower register limit, whose consumers would wait for ever in raise_registers().
 */
bool hopper_kernels_are_built()
{
    cudaFuncAttributes code = {};
    CUDA_CHECK(cudaFuncGetAttributes(&code, (const void *)hopper_forward_kernel<bf16, false>));
    return code.numRegs * (CONSUMERS + 1) >= PRODUCER_REGISTERS + CONSUMERS * CONSUMER_REGISTERS;
}

void hopper_attention_forward(const Gpu *gpu, const Attention &a)
{
    hopper_launch(gpu, HOPPER_INSTANCE(hopper_forward_kernel, gpu, a), sizeof(HopperForwardShared), a);
}
