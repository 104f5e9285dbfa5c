/*
 * Tiled attention with an online softmax, as in FlashAttention. A task is one head of one sequence.
 *
 * Scores are held transposed, as [keys, queries]. A vector then spans queries, so the softmax needs no sums across
 * lanes, and a sequence's last keys need no mask.
 *
 * Global tokens take a second round, which replaces the results that the first round gave them.
 */
#include "cpu/columns.h"
#include "cpu/dropout.h"
#include "cpu/kernels.h"
#include "cpu/tile.h"

#include <float.h>
#include <math.h>
#include <omp.h>

enum { TILE = 64, TILE_VECTORS = TILE / LANES }; /* the queries in a tile, and the keys */

enum qkv_part { QUERY, KEY, VALUE, PARTS };
enum round { ROUND_LOCAL, ROUND_GLOBAL };

/* D is the head size, and W is D rounded up to whole vectors. */
struct attention_head {
    const struct attention_args *a;
    int index;
    int64_t first_row, length, D, W;
    float scale;
    struct view inputs[PARTS], gradients[PARTS];
    int64_t queries;         /* this round's queries are the sequence's first so many rows */
    int64_t radius, globals; /* a query sees the keys up to `radius` away, and the first `globals` */
    /* scratch */
    float *k, *v, *dk, *dv;    /* [length, W] */
    float *q, *dy;             /* [TILE, W] */
    float *q_t, *dy_t, *out_t; /* [W, TILE] */
    float *scores, *dscores;   /* [TILE, TILE] */
};

/* One tile of queries. Those past `count` are zeros. */
struct queries {
    int64_t first, count, vectors;
    uvec streams[TILE_VECTORS];
    vec max[TILE_VECTORS], total[TILE_VECTORS];         /* forward: the softmax so far */
    vec log_sum_exp[TILE_VECTORS], delta[TILE_VECTORS]; /* backward; delta = y . dy */
};

int64_t KERNEL(attention_scratch_floats)(int64_t longest, int head_size)
{
    const int64_t tile = TILE;
    return (4 * longest + 5 * tile) * round_up(head_size, LANES) + 2 * tile * tile;
}

/* Returns this head's columns of a matrix [rows, parts, heads, D]. The matrix may be NULL. */
static struct view view_of(const struct attention_head *h, const void *matrix, int64_t row, int parts, int part)
{
    int64_t H = h->a->heads * h->D;
    return (struct view){matrix ? (float *)matrix + (row * parts + part) * H + h->index * h->D : NULL, parts * H};
}

static struct view output_view(const struct attention_head *h, const void *y, int64_t row)
{
    return view_of(h, y, h->first_row + row, 1, 0);
}

static float *log_sum_exp_of(const struct attention_head *h, int64_t row)
{
    return h->a->log_sum_exp + (h->first_row + row) * h->a->heads + h->index;
}

/* Loads the queries' rows as `rows` [TILE, W], and again as `columns` [W, TILE]. */
static void load_queries(const struct attention_head *h, const struct queries *t, struct view from, float scale,
                         float *rows, float *columns)
{
    tile_pack(rows, from, t->count, h->D, scale);
    memset(rows + t->count * h->W, 0, (size_t)((t->vectors * LANES - t->count) * h->W) * sizeof(float));
    tile_transpose(columns, TILE, rows, h->W, t->vectors * LANES, h->W);
}

/* Transposes out_t into the rows of `to`, and scales each query by its entry of `scales`. This overwrites q. */
static void store_queries(const struct attention_head *h, const struct queries *t, struct view to, const vec *scales)
{
    for (int64_t c = 0; c < h->D; c++)
        for (int64_t i = 0; i < t->vectors; i++)
            vec_store(h->out_t + c * TILE + i * LANES, scales[i] * vec_load(h->out_t + c * TILE + i * LANES));
    tile_transpose(h->q, h->W, h->out_t, TILE, h->W, t->vectors * LANES);
    tile_unpack(to, h->q, t->count, h->D);
}

static void choose_matrices(struct attention_head *h, int64_t sequence, enum round round)
{
    const struct attention_args *a = h->a;
    const struct global_tokens *g = &a->global;
    int64_t first = g->q ? g->rows.offsets[sequence] : 0, globals = g->q ? g->rows.offsets[sequence + 1] - first : 0;
    h->queries = round == ROUND_LOCAL ? h->length : globals;
    h->radius = round == ROUND_LOCAL && a->window ? a->window / 2 : h->length;
    h->globals = round == ROUND_LOCAL ? globals : 0;
    for (int part = 0; part < PARTS; part++) {
        if (round == ROUND_LOCAL) {
            h->inputs[part] = view_of(h, a->qkv, h->first_row, PARTS, part);
            h->gradients[part] = view_of(h, a->dqkv, h->first_row, PARTS, part);
        } else if (part == QUERY) {
            h->inputs[part] = view_of(h, g->q, first, 1, 0);
            h->gradients[part] = view_of(h, g->dq, first, 1, 0);
        } else {
            h->inputs[part] = view_of(h, g->kv, h->first_row, 2, part - KEY);
            h->gradients[part] = view_of(h, g->dkv, h->first_row, 2, part - KEY);
        }
    }
}

static enum round last_round(const struct attention_args *a)
{
    return a->global.q ? ROUND_GLOBAL : ROUND_LOCAL;
}

static struct attention_head begin_head(const struct attention_args *a, int64_t task, enum round round, float *scratch)
{
    const int32_t *offsets = a->rows.offsets + task / a->heads;
    struct attention_head h = {.a = a, .index = (int)(task % a->heads), .first_row = offsets[0], .D = a->head_size};
    h.length = offsets[1] - offsets[0];
    h.W = round_up(h.D, LANES);
    h.scale = 1 / sqrtf((float)h.D);
    choose_matrices(&h, task / a->heads, round);

    float **sequences[] = {&h.k, &h.v, &h.dk, &h.dv}, **tiles[] = {&h.q, &h.dy, &h.q_t, &h.dy_t, &h.out_t};
    for (int i = 0; i < COUNT_OF(sequences); i++)
        *sequences[i] = scratch_take(&scratch, h.length * h.W);
    for (int i = 0; i < COUNT_OF(tiles); i++)
        *tiles[i] = scratch_take(&scratch, TILE * h.W);
    h.scores = scratch_take(&scratch, (int64_t)TILE * TILE);
    h.dscores = scratch;

    tile_pack(h.k, h.inputs[KEY], h.length, h.D, 1);
    tile_pack(h.v, h.inputs[VALUE], h.length, h.D, 1);
    return h;
}

/* Loads q, already scaled. */
static struct queries begin_queries(const struct attention_head *h, int64_t first)
{
    struct queries t = {.first = first, .count = min64(TILE, h->queries - first)};
    t.vectors = ceil_div(t.count, LANES);
    for (int64_t r = 0; h->a->dropout.threshold && r < t.count; r++) {
        uint64_t key = h->a->rows.keys[h->first_row + first + r];
        t.streams[r / LANES][r % LANES] = dropout_stream(h->a->dropout, key, h->index);
    }
    load_queries(h, &t, from_row(h->inputs[QUERY], first), h->scale, h->q, h->q_t);
    return t;
}

/* scores[keys, queries] = rows[keys, D] columns[D, queries] */
static void make_scores(const struct attention_head *h, const struct queries *t, int64_t keys, float *scores,
                        const float *rows, const float *columns)
{
    tile_multiply(
        &(struct tile_gemm){keys, t->vectors * LANES, h->D, rows, h->W, 1, columns, TILE, scores, TILE, false});
}

/*
 * Returns the next tile of keys, from `key` on, that any of the queries can see. The tile starts at an even key, and is
 * empty when there are no more.
 */
static struct range next_keys(const struct attention_head *h, const struct queries *t, int64_t key)
{
    if (key >= h->globals)
        key = max64(key, (t->first - h->radius) / 2 * 2);
    int64_t end = key < h->globals ? round_up(h->globals, 2) : t->first + t->count + h->radius;
    return (struct range){key, min64(min64(key + TILE, end), h->length)};
}

/* Takes the keys that lie outside a query's window out of its softmax. */
static void hide_distant_keys(const struct attention_head *h, const struct queries *t, struct range keys)
{
    for (int64_t key = max64(keys.begin, h->globals); key < keys.end; key++) {
        int32_t min = (int32_t)(key - h->radius - t->first), max = (int32_t)(key + h->radius - t->first);
        for (int i = 0; (min > 0 || max < t->count - 1) && i < t->vectors; i++) {
            float *scores = h->scores + (key - keys.begin) * TILE + (int64_t)i * LANES;
            ivec query = vec_lanes() + i * LANES;
            vec_store(scores, vec_select((query >= min) & (query <= max), vec_load(scores), vec_of(-INFINITY)));
        }
    }
}

static void clear_queries(const struct attention_head *h)
{
    memset(h->out_t, 0, (size_t)h->W * TILE * sizeof(float));
}

/* out_t[D, queries] += rows[keys, D]^T scores[keys, queries] */
static void add_to_queries(const struct attention_head *h, const struct queries *t, int64_t keys, const float *rows,
                           const float *scores)
{
    tile_multiply(
        &(struct tile_gemm){h->D, t->vectors * LANES, keys, rows, 1, h->W, scores, TILE, h->out_t, TILE, true});
}

/* sums[keys, W] += scores[keys, queries] rows[queries, W] */
static void add_to_keys(const struct attention_head *h, const struct queries *t, int64_t keys, float *sums,
                        const float *scores, const float *rows)
{
    tile_multiply(&(struct tile_gemm){keys, h->W, t->count, scores, TILE, 1, rows, h->W, sums, h->W, true});
}

/* The dropout factors of one key for a vector of queries. Call it for keys in order, from an even one. */
INLINE vec key_factors(struct dropout d, uvec streams, int64_t key, uvec *words)
{
    if (!d.threshold)
        return vec_of(1);
    if (key % 2)
        return dropout_factors(d, *words >> 16);
    *words = dropout_words(streams, (uint32_t)(key / 2) + (uvec){0});
    return dropout_factors(d, *words & 0xffff);
}

/*
 * One step of the online softmax for query vector i: exponentiates the scores against the new running maximum, and
 * rescales the earlier sums to match.
 */
static void softmax(const struct attention_head *h, struct queries *t, int64_t i, struct range keys)
{
    struct dropout dropout = h->a->dropout;
    float *scores = h->scores + i * LANES, *out = h->out_t + i * LANES;
    int64_t count = keys.end - keys.begin, D = h->D;
    vec max = t->max[i];
    for (int64_t k = 0; k < count; k++)
        max = vec_max(max, vec_load(scores + k * TILE));

    vec rescale = vec_exp(t->max[i] - max), total = t->total[i] * rescale;
    uvec streams = t->streams[i], words = {0};
    for (int64_t k = 0; k < count; k++) {
        vec weight = vec_exp(vec_load(scores + k * TILE) - max);
        total += weight;
        vec_store(scores + k * TILE, weight * key_factors(dropout, streams, keys.begin + k, &words));
    }
    for (int64_t c = 0; c < D; c++)
        vec_store(out + c * TILE, rescale * vec_load(out + c * TILE));
    t->max[i] = max;
    t->total[i] = total;
}

static void forward_queries(const struct attention_head *h, int64_t first)
{
    struct queries t = begin_queries(h, first);
    /* The maximum starts finite, since a query may see no key of the first tile and would then get NaN. */
    for (int i = 0; i < TILE_VECTORS; i++)
        t.max[i] = vec_of(-FLT_MAX);
    clear_queries(h);

    for (struct range span = next_keys(h, &t, 0); span.begin < span.end; span = next_keys(h, &t, span.end)) {
        int64_t keys = span.end - span.begin, at = span.begin * h->W;
        make_scores(h, &t, keys, h->scores, h->k + at, h->q_t);
        hide_distant_keys(h, &t, span);
        for (int64_t i = 0; i < t.vectors; i++)
            softmax(h, &t, i, span);
        add_to_queries(h, &t, keys, h->v + at, h->scores);
    }

    for (int64_t r = 0; r < t.count; r++)
        *log_sum_exp_of(h, first + r) = t.max[r / LANES][r % LANES] + logf(t.total[r / LANES][r % LANES]);
    vec scales[TILE_VECTORS];
    for (int64_t i = 0; i < t.vectors; i++)
        scales[i] = 1 / t.total[i];
    store_queries(h, &t, output_view(h, h->a->y, first), scales);
}

void KERNEL(attention_forward)(struct device *d, const struct attention_args *a)
{
    /* Tasks share no sums, so it does not matter which thread takes which. */
#pragma omp parallel for schedule(dynamic) num_threads(cpu_of(d)->threads)
    for (int64_t task = 0; task < a->rows.sequences * a->heads; task++) {
        for (enum round round = 0; round <= last_round(a); round++) {
            struct attention_head h = begin_head(a, task, round, cpu_scratch(cpu_of(d), omp_get_thread_num()));
            for (int64_t first = 0; first < h.queries; first += TILE)
                forward_queries(&h, first);
        }
    }
}

/* Loads dy and log_sum_exp, and computes delta. It uses out_t as temporary space for y. */
static void load_output_gradient(const struct attention_head *h, struct queries *t)
{
    load_queries(h, t, output_view(h, h->a->y, t->first), 1, h->dy, h->out_t);
    load_queries(h, t, output_view(h, h->a->dy, t->first), 1, h->dy, h->dy_t);
    for (int64_t c = 0; c < h->D; c++)
        for (int64_t i = 0; i < t->vectors; i++)
            t->delta[i] += vec_load(h->out_t + c * TILE + i * LANES) * vec_load(h->dy_t + c * TILE + i * LANES);
    /*
     * The second round replaced a global token's local result, which so has no gradient. Infinity zeroes its weights.
     */
    for (int64_t r = 0; r < t->count; r++)
        t->log_sum_exp[r / LANES][r % LANES] = t->first + r < h->globals ? INFINITY : *log_sum_exp_of(h, t->first + r);
}

/* For query vector i, turns `scores` into the weights after dropout, and `dscores` into the scores' gradients. */
static void softmax_backward(const struct attention_head *h, const struct queries *t, int64_t i, struct range keys)
{
    struct dropout dropout = h->a->dropout;
    float *scores = h->scores + i * LANES, *dscores = h->dscores + i * LANES;
    vec log_sum_exp = t->log_sum_exp[i], delta = t->delta[i];
    uvec streams = t->streams[i], words = {0};
    for (int64_t k = 0; k < keys.end - keys.begin; k++) {
        vec weight = vec_exp(vec_load(scores + k * TILE) - log_sum_exp);
        vec factors = key_factors(dropout, streams, keys.begin + k, &words);
        vec_store(scores + k * TILE, weight * factors);
        vec_store(dscores + k * TILE, weight * (factors * vec_load(dscores + k * TILE) - delta));
    }
}

static void backward_queries(const struct attention_head *h, int64_t first)
{
    struct queries t = begin_queries(h, first);
    load_output_gradient(h, &t);
    clear_queries(h);

    for (struct range span = next_keys(h, &t, 0); span.begin < span.end; span = next_keys(h, &t, span.end)) {
        int64_t keys = span.end - span.begin, at = span.begin * h->W;
        make_scores(h, &t, keys, h->scores, h->k + at, h->q_t);
        hide_distant_keys(h, &t, span);
        make_scores(h, &t, keys, h->dscores, h->v + at, h->dy_t);
        for (int64_t i = 0; i < t.vectors; i++)
            softmax_backward(h, &t, i, span);
        add_to_keys(h, &t, keys, h->dv + at, h->scores, h->dy);
        add_to_keys(h, &t, keys, h->dk + at, h->dscores, h->q);
        add_to_queries(h, &t, keys, h->k + at, h->dscores);
    }

    vec scales[TILE_VECTORS];
    for (int64_t i = 0; i < t.vectors; i++)
        scales[i] = vec_of(h->scale);
    store_queries(h, &t, from_row(h->gradients[QUERY], first), scales);
}

static void backward_head(struct attention_head h)
{
    memset(h.dk, 0, (size_t)(h.length * h.W) * sizeof(float));
    memset(h.dv, 0, (size_t)(h.length * h.W) * sizeof(float));
    for (int64_t first = 0; first < h.queries; first += TILE)
        backward_queries(&h, first);
    tile_unpack(h.gradients[KEY], h.dk, h.length, h.D);
    tile_unpack(h.gradients[VALUE], h.dv, h.length, h.D);
}

void KERNEL(attention_backward)(struct device *d, const struct attention_args *a)
{
#pragma omp parallel for schedule(dynamic) num_threads(cpu_of(d)->threads)
    for (int64_t task = 0; task < a->rows.sequences * a->heads; task++)
        for (enum round round = 0; round <= last_round(a); round++)
            backward_head(begin_head(a, task, round, cpu_scratch(cpu_of(d), omp_get_thread_num())));
    if (a->qkv_bias_grad && a->rows.count > 0)
        bias_backward(cpu_of(d), a->qkv_bias_grad, a->dqkv, a->rows.count, (int64_t)3 * a->heads * a->head_size);
}
