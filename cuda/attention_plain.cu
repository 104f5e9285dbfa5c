/*
 * Attention without tensor cores, in fp32 throughout, for any head size. A quad of lanes owns a row. Each of them
 * takes every fourth streamed row when it computes scores, and every fourth group of columns when it sums.
 */
#include "attention.cuh"

constexpr int ROWS = PLAIN_TILE_ROWS;
constexpr int SCORES = ROWS / QUAD; /* of a lane, in a step */
constexpr int QUAD_COLS = QUAD * 4; /* a float4 for each lane */
static_assert(ROWS * QUAD == ATTENTION_THREADS, "a quad for each row");

/* Tiles have room for heads of size D: this, or MAX_HEAD_SIZE, whose tiles a T4's shared memory cannot hold. */
constexpr int USUAL_HEAD_SIZE = 64;

/* The paddings spread the rows over the banks. */
template <int D> struct Tile {
    alignas(16) float at[ROWS][D + 4];
};

struct Weights {
    float at[ROWS][ROWS + QUAD];
};

struct Scores {
    float at[SCORES];
};

template <int D> struct RowSums {
    static constexpr int GROUPS = D / QUAD_COLS;
    float4 at[GROUPS];
};

__device__ static int own_row()
{
    return (int)threadIdx.x / QUAD;
}

/* The streamed row that score j belongs to. */
__device__ static int streamed_row(int j)
{
    return j * QUAD + (int)threadIdx.x % QUAD;
}

/* The first column of group i. */
__device__ static int group_col(int i)
{
    return i * QUAD_COLS + (int)threadIdx.x % QUAD * 4;
}

template <int D> __device__ static float4 four_at(const Tile<D> &tile, int row, int col)
{
    return *reinterpret_cast<const float4 *>(&tile.at[row][col]);
}

/* Rows past the sequence's end, and columns up to the next multiple of QUAD_COLS, become zeros. */
template <typename T, int D>
__device__ static void load_tile(Tile<D> &tile, const Strip<const T> &from, int first, int size)
{
    int padded = (size + QUAD_COLS - 1) / QUAD_COLS * QUAD_COLS;
    for (int i = (int)threadIdx.x / WARP; i < ROWS; i += ATTENTION_THREADS / WARP)
        for (int col = (int)threadIdx.x % WARP; col < padded; col += WARP)
            tile.at[i][col] = first + i < from.length && col < size ? (float)from.row(first + i)[col] : 0;
}

/* The dot products of the own row with this lane's streamed rows. */
template <int D> __device__ static Scores multiply_transposed(const Tile<D> &own, const Tile<D> &streamed, int size)
{
    Scores s = {};
    for (int col = 0; col < size; col += 4) {
        float4 a = four_at(own, own_row(), col);
        UNROLL
        for (int j = 0; j < SCORES; j++) {
            float4 b = four_at(streamed, streamed_row(j), col);
            s.at[j] += a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
        }
    }
    return s;
}

/* sums += the streamed rows, weighted by the quad's scores, which meet in `weights`. */
template <int D>
__device__ static void multiply_add(RowSums<D> &sums, const Scores &s, const Tile<D> &streamed, int size,
                                    Weights &weights)
{
    __syncwarp();
    UNROLL
    for (int j = 0; j < SCORES; j++)
        weights.at[own_row()][streamed_row(j)] = s.at[j];
    __syncwarp();
    for (int row = 0; row < ROWS; row++) {
        float w = weights.at[own_row()][row];
        UNROLL
        for (int i = 0; i < sums.GROUPS; i++) {
            if (i * QUAD_COLS >= size)
                break;
            float4 b = four_at(streamed, row, group_col(i)), c = sums.at[i];
            sums.at[i] = make_float4(c.x + w * b.x, c.y + w * b.y, c.z + w * b.z, c.w + w * b.w);
        }
    }
}

template <int D> __device__ static void scale_row(RowSums<D> &sums, float factor)
{
    UNROLL
    for (int i = 0; i < sums.GROUPS; i++) {
        float4 c = sums.at[i];
        sums.at[i] = make_float4(c.x * factor, c.y * factor, c.z * factor, c.w * factor);
    }
}

template <typename T, int D>
__device__ static void store_row(const Strip<T> &to, int row, const RowSums<D> &sums, float factor, int size)
{
    UNROLL
    for (int i = 0; i < sums.GROUPS; i++) {
        const float four[] = {sums.at[i].x, sums.at[i].y, sums.at[i].z, sums.at[i].w};
        UNROLL
        for (int e = 0; e < 4; e++)
            if (row < to.length && group_col(i) + e < size)
                to.row(row)[group_col(i) + e] = (T)(four[e] * factor);
    }
}

__device__ static bool keeps(const Attention &a, uint32_t stream, int key)
{
    return dropout_keeps(a.args.dropout, dropout_word(stream, key / 2), key);
}

template <int D> struct ForwardTiles {
    Tile<D> q, k, v;
    Weights weights;
};

template <int D> struct BackwardTiles : ForwardTiles<D> {
    Tile<D> dy;
    QueryFacts facts[ROWS];
};

template <typename T, int D>
__device__ static void load_keys(ForwardTiles<D> &tiles, const Attention &a, const Place &p, int key)
{
    __syncthreads();
    load_tile(tiles.k, input<T>(a, p, KEYS), key, a.args.head_size);
    load_tile(tiles.v, input<T>(a, p, VALUES), key, a.args.head_size);
    __syncthreads();
}

template <typename T, int D>
__device__ static void load_queries(BackwardTiles<D> &tiles, const Attention &a, const Place &p, int query)
{
    load_tile(tiles.q, input<T>(a, p, QUERIES), query, a.args.head_size);
    load_tile(tiles.dy, strip(as<T>(a.args.dy), a, p), query, a.args.head_size);
}

/* Takes the keys that a query does not see out of its softmax. The own row is the one or the other. */
__device__ static void hide(Scores &products, const Place &p, Part own, int first_streamed)
{
    UNROLL
    for (int j = 0; j < SCORES; j++) {
        int row = p.first + own_row(), streamed = first_streamed + streamed_row(j);
        if (!(own == QUERIES ? p.shows(row, streamed) : p.shows(streamed, row)))
            products.at[j] = -INFINITY;
    }
}

/* Turns a step's products into unnormalised weights after dropout. Returns the factor by which earlier ones shrink. */
__device__ static float weigh(Scores &s, Softmax &softmax, const Attention &a, uint32_t stream, int key)
{
    float highest = -INFINITY;
    UNROLL
    for (int j = 0; j < SCORES; j++) {
        s.at[j] *= a.log2_scale;
        highest = fmaxf(highest, s.at[j]);
    }
    float shrink = softmax.raise(highest);
    UNROLL
    for (int j = 0; j < SCORES; j++) {
        float weight = fast_exp2(s.at[j] - softmax.max);
        softmax.sum += weight;
        s.at[j] = keeps(a, stream, key + streamed_row(j)) ? weight : 0;
    }
    return shrink;
}

template <typename T, int D>
static __global__ void __launch_bounds__(ATTENTION_THREADS, 3) plain_forward_kernel(Attention a)
{
    auto &tiles = shared<ForwardTiles<D>>();
    Place p = own_place(a, ROWS, a.is_limited);
    if (p.first >= p.queries)
        return;
    int size = a.args.head_size, query = p.first + own_row();
    load_tile(tiles.q, input<T>(a, p, QUERIES), p.first, size);
    uint32_t stream = query_stream(a, p, query);
    Softmax softmax;
    RowSums<D> y = {};
    auto walk = p.keys_seen_by<ROWS>({p.first, ROWS});
    for (int key = walk.first(); key < walk.end; key = walk.after(key)) {
        load_keys<T>(tiles, a, p, key);
        Scores s = multiply_transposed(tiles.q, tiles.k, size);
        hide(s, p, QUERIES, key);
        scale_row(y, weigh(s, softmax, a, stream, key));
        multiply_add(y, s, tiles.v, size, tiles.weights);
    }
    store_row(strip(as<T>(a.args.y), a, p), query, y, softmax.finish(a, p, query), size);
}

template <typename T> __device__ static float share_of_delta(const Attention &a, const Place &p, int query)
{
    float sum = 0;
    for (int col = (int)threadIdx.x % QUAD; col < a.args.head_size && query < p.queries; col += QUAD)
        sum +=
            (float)strip(as<T>(a.args.y), a, p).row(query)[col] * (float)strip(as<T>(a.args.dy), a, p).row(query)[col];
    return sum;
}

template <typename T, int D>
static __global__ void __launch_bounds__(ATTENTION_THREADS, 3) plain_queries_kernel(Attention a)
{
    auto &tiles = shared<BackwardTiles<D>>();
    Place p = own_place(a, ROWS, a.is_limited);
    if (p.first >= p.queries)
        return;
    int size = a.args.head_size, query = p.first + own_row();
    load_queries<T>(tiles, a, p, p.first);
    QueryFacts facts = complete_facts(a, p, query, share_of_delta<T>(a, p, query));
    save_facts(a, p, query, facts);
    RowSums<D> dq = {};
    auto walk = p.keys_seen_by<ROWS>({p.first, ROWS});
    for (int first_key = walk.first(); first_key < walk.end; first_key = walk.after(first_key)) {
        load_keys<T>(tiles, a, p, first_key);
        Scores s = multiply_transposed(tiles.q, tiles.k, size), d = multiply_transposed(tiles.dy, tiles.v, size);
        hide(s, p, QUERIES, first_key);
        UNROLL
        for (int j = 0; j < SCORES; j++) {
            int key = first_key + streamed_row(j);
            d.at[j] = score_gradient(facts, probability_of(a, facts, s.at[j]), d.at[j], keeps(a, facts.stream, key));
        }
        multiply_add(dq, d, tiles.k, size, tiles.weights);
    }
    store_row(gradient_of<T>(a, p, QUERIES), query, dq, a.gradient_scale, size);
}

/* A query past the end is all zeros, and so adds nothing to either gradient. */
template <typename T, int D>
__device__ static void stream_queries(BackwardTiles<D> &tiles, const Attention &a, const Place &p, int first)
{
    __syncthreads();
    load_queries<T>(tiles, a, p, first);
    int query = first + (int)threadIdx.x;
    if (threadIdx.x < ROWS)
        tiles.facts[threadIdx.x] = query < p.queries ? facts_of(a, p, query) : QueryFacts{};
    __syncthreads();
}

template <typename T, int D>
static __global__ void __launch_bounds__(ATTENTION_THREADS, 3) plain_keys_kernel(Attention a)
{
    auto &tiles = shared<BackwardTiles<D>>();
    Place p = own_place(a, ROWS, a.is_limited);
    if (p.first >= p.keys)
        return;
    int size = a.args.head_size, key = p.first + own_row();
    load_keys<T>(tiles, a, p, p.first);
    RowSums<D> dk = {}, dv = {};
    auto walk = p.queries_that_see<ROWS>({p.first, ROWS});
    for (int query = walk.first(); query < walk.end; query += ROWS) {
        stream_queries<T>(tiles, a, p, query);
        Scores s = multiply_transposed(tiles.k, tiles.q, size), d = multiply_transposed(tiles.v, tiles.dy, size);
        hide(s, p, KEYS, query);
        UNROLL
        for (int j = 0; j < SCORES; j++) {
            QueryFacts facts = tiles.facts[streamed_row(j)];
            auto result =
                weight_and_gradient(facts, probability_of(a, facts, s.at[j]), d.at[j], keeps(a, facts.stream, key));
            s.at[j] = result.weight;
            d.at[j] = result.gradient;
        }
        multiply_add(dv, s, tiles.dy, size, tiles.weights);
        multiply_add(dk, d, tiles.q, size, tiles.weights);
    }
    store_row(gradient_of<T>(a, p, KEYS), key, dk, a.gradient_scale, size);
    store_row(gradient_of<T>(a, p, VALUES), key, dv, a.args.dropout.scale, size);
}

template <typename T, int D> static void run(const Gpu *gpu, const Attention &a, Direction direction)
{
    if (direction == FORWARD)
        return attention_launch(gpu, plain_forward_kernel<T, D>, sizeof(ForwardTiles<D>), ROWS, QUERIES, a);
    attention_launch(gpu, plain_queries_kernel<T, D>, sizeof(BackwardTiles<D>), ROWS, QUERIES, a);
    attention_launch(gpu, plain_keys_kernel<T, D>, sizeof(BackwardTiles<D>), ROWS, KEYS, a);
}

template <typename T> static void by_head_size(const Gpu *gpu, const Attention &a, Direction direction)
{
    (a.args.head_size <= USUAL_HEAD_SIZE ? run<T, USUAL_HEAD_SIZE> : run<T, MAX_HEAD_SIZE>)(gpu, a, direction);
}

int plain_attention_max_head_size(const Gpu *gpu)
{
    return sizeof(BackwardTiles<MAX_HEAD_SIZE>) <= gpu->max_shared_bytes ? MAX_HEAD_SIZE : USUAL_HEAD_SIZE;
}

void plain_attention(Gpu *gpu, const Attention &a, Direction direction)
{
    BY_PRECISION(&gpu->base, by_head_size, a, direction);
}
