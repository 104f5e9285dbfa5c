#include "ops/bert.h"

#include "backend/pooling.h"
#include "support/support.h"

#include <math.h>

enum { MAX_ROWS = 640, MAX_BATCH_SEQUENCES = 8 };

struct host_batch {
    struct host_rows {
        int32_t count, longest;
        int32_t offsets[MAX_BATCH_SEQUENCES + 1], positions[MAX_ROWS];
        uint64_t keys[MAX_ROWS];
    } rows[ROW_SET_COUNT];
    int32_t indices[INDEX_COUNT][MAX_ROWS];
    int sequences;
};

static uint64_t token_key(const struct host_batch *h, int32_t position)
{
    return random_at((uint64_t)h->sequences, (uint64_t)position);
}

static int32_t add_row(struct host_batch *h, enum row_set set, int32_t position)
{
    struct host_rows *rows = &h->rows[set];
    require(rows->count < MAX_ROWS);
    rows->positions[rows->count] = position;
    rows->keys[rows->count] = token_key(h, position);
    return rows->count++;
}

static void add_token(struct host_batch *h, const struct bert_case *c, int32_t position, int32_t type)
{
    uint64_t key = token_key(h, position);
    int32_t token = add_row(h, ROWS_TOKENS, position);
    h->indices[INDEX_IDS][token] = (int32_t)random_below(random_at(key, 0), c->config.vocabulary);
    h->indices[INDEX_POSITIONS][token] = position;
    h->indices[INDEX_TYPES][token] = type;
    if (position == 0)
        h->indices[INDEX_LAST_FIRST][h->sequences] =
            h->rows[level_rows(model_levels(&c->config))].offsets[h->sequences];
    if (position > 0 && (!c->mask_every || position % c->mask_every != 1))
        return;

    int32_t needed = add_row(h, ROWS_NEEDED, position);
    h->indices[INDEX_NEEDED][needed] = token;
    if (position == 0) {
        int32_t first = add_row(h, ROWS_FIRST, position);
        h->indices[INDEX_FIRST][first] = needed;
        h->indices[INDEX_PAIR_LABELS][first] = first % 3 == 0;
    } else {
        int32_t masked = add_row(h, ROWS_MASKED, position);
        h->indices[INDEX_MASKED][masked] = needed;
        h->indices[INDEX_PLACES][masked] = token;
        h->indices[INDEX_MASK_LABELS][masked] = (int32_t)random_below(random_at(key, 1), c->config.vocabulary);
    }
}

static void add_sequence(struct host_batch *h, const struct bert_case *c, int32_t length)
{
    for (int32_t position = 0; position < length; position++)
        add_token(h, c, position, position > length / 2);
    for (enum row_set set = ROWS_POOLED; set < ROW_SET_COUNT; set++)
        for (int row = 0; row < ceil_div(length, row_stride(set)); row++)
            add_row(h, set, pooled_start(row, row_stride(set)));
    h->sequences++;
    for (struct host_rows *rows = h->rows; rows < h->rows + ROW_SET_COUNT; rows++) {
        rows->offsets[h->sequences] = rows->count;
        rows->longest = (int32_t)max64(rows->longest, rows->count - rows->offsets[h->sequences - 1]);
    }
}

static struct feed make_feed(struct pool *pool, const struct bert_case *c)
{
    struct host_batch h = {0};
    for (int s = 0; s < COUNT_OF(c->lengths) && c->lengths[s]; s++)
        add_sequence(&h, c, c->lengths[s]);

    struct feed feed = {.dropout = true};
    for (int set = 0; set < ROW_SET_COUNT; set++) {
        const struct host_rows *rows = &h.rows[set];
        feed.rows[set] = (struct rows){.count = rows->count, .sequences = h.sequences, .longest = rows->longest};
        feed.rows[set].offsets = pool_upload(pool, rows->offsets, sizeof rows->offsets);
        feed.rows[set].positions = pool_upload(pool, rows->positions, sizeof rows->positions);
        feed.rows[set].keys = pool_upload(pool, rows->keys, sizeof rows->keys);
    }
    for (int i = 0; i < INDEX_COUNT; i++)
        feed.indices[i] = pool_upload(pool, h.indices[i], sizeof h.indices[i]);
    feed.loss_scales[LOSS_MLM] = 1 / (float)max64(h.rows[ROWS_MASKED].count, 1);
    feed.loss_scales[LOSS_NSP] = 1 / (float)max64(h.sequences, 1);
    feed.loss_scales[LOSS_DISCRIMINATOR] = 1 / (float)max64(h.rows[ROWS_TOKENS].count, 1);
    return feed;
}

/* These differ from training's initial weights, whose uniform attention, zero biases and unit norms would hide bugs. */
static struct numbers make_weights(const struct params *p, enum precision precision)
{
    struct numbers flat = numbers_zeros(p->length);
    for (const struct tensor *t = p->tensors; t < p->tensors + p->count; t++) {
        double deviation = t->kind == TENSOR_MATRIX ? 1 / sqrt((double)t->cols) : 0.2;
        struct numbers x = numbers_random(tensor_length(t), random_named(0, t->name), deviation);
        for (int64_t i = 0; i < x.count; i++)
            flat.data[t->offset + i] = x.data[i] + (t->kind == TENSOR_NORM_WEIGHT);
        numbers_free(&x);
    }
    numbers_round(flat, precision);
    return flat;
}

void bert_open(struct bert *b, const struct bert_case *c, const struct target *t, enum precision precision,
               enum activation_policy activation_policy)
{
    struct device *d = target_open(t);
    *b = (struct bert){.device = d, .pool.device = d};
    model_describe(&b->graph, &c->config, c->nsp);
    b->graph.max_chunk_bytes = c->small_chunks ? 1 : 0;
    b->feed = make_feed(&b->pool, c);
    b->values = make_weights(&b->graph.params, precision);
    ck_assert(weights_alloc(&b->weights, &b->graph.params, d));
    device_write(d, b->weights.values, b->values, PRECISION_FP32);
    weights_refresh(&b->weights);

    struct capacity capacity = {.sequences = MAX_BATCH_SEQUENCES, .longest = c->config.positions};
    for (int set = 0; set < ROW_SET_COUNT; set++)
        capacity.rows[set] = b->feed.rows[set].count + 3;
    struct error err;
    assert_ok(runner_open(&b->runner, &b->graph, &b->weights, capacity, activation_policy, &err), &err);
    /* fp16 needs a loss scale, and the CPU that it is compared with gets the same. */
    b->runner.gradient_scale = precision == PRECISION_FP16 ? 256 : 1;
}

void bert_close(struct bert *b)
{
    assert_pool_free(&b->pool);
    runner_close(&b->runner);
    weights_free(&b->weights);
    numbers_free(&b->values);
    graph_free(&b->graph);
    b->device->backend->close(b->device);
}

static double run_forward(struct bert *b, void (*pass)(struct runner *r, const struct feed *feed))
{
    device_poison(b->device, b->runner.arena, b->runner.plan.arena_bytes);
    pass(&b->runner, &b->feed);
    runner_take_totals(&b->runner, b->totals);
    b->device->backend->wait(b->device);
    double loss = 0;
    for (int i = 0; i < LOSS_COUNT; i++)
        loss += b->feed.loss_scales[i] * b->totals[i].loss;
    return loss;
}

double bert_forward(struct bert *b)
{
    return run_forward(b, runner_forward);
}

double bert_evaluate(struct bert *b)
{
    return run_forward(b, runner_evaluate);
}

struct numbers bert_gradients(const struct bert *b)
{
    return device_read(b->device, b->weights.grads, b->weights.length, PRECISION_FP32);
}
