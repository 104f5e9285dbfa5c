#include "train/embedding/in_batch_negatives.h"

#include "backend/transfer.h"
#include "dist/hops.h"
#include "dist/watchdog.h"

#include <stdlib.h>
#include <string.h>

/* Memory */

/*
 * A device that needs larger micro-batches to be busy needs larger chunks too, and has the memory for them. A chunk has
 * no more rows than a micro-batch, for which the scratch area is sized.
 */
static struct negatives_sizes sizes_of(const struct sample_rules *rules, const struct batch_layout *layout,
                                       const struct device *d)
{
    enum { SCORES_PER_USEFUL_TOKEN = 512, MIN_CHUNK_ROWS = 32 };
    const struct examples *e = rules->examples;
    int64_t anchors = batch_rank_samples(layout);
    int64_t slice = round_up(examples_most_texts(e, anchors, layout->samples) - anchors, WIDTH_MULTIPLE);
    int64_t rows = max64(MIN_CHUNK_ROWS, d->max_useful_tokens * SCORES_PER_USEFUL_TOKEN / (slice * layout->ranks));
    rows = min64(min64(rows, anchors), batch_capacity(rules, layout).rows[ROWS_TOKENS]);
    return (struct negatives_sizes){e->head.outputs, slice, slice * layout->ranks, rows};
}

struct carving {
    char *memory; /* NULL while the size is only being counted */
    int64_t bytes;
};

static void *carve(struct carving *c, int64_t count, int64_t item_bytes)
{
    int64_t start = c->bytes;
    c->bytes += round_up(count * item_bytes, BUFFER_ALIGNMENT);
    return c->memory ? c->memory + start : NULL;
}

static struct ranking_args lay_out(struct carving *c, struct negatives_sizes s, const struct device *d)
{
    int64_t rows = round_up(s.chunk_rows, d->row_multiple), element = precision_bytes(d->precision);
    struct ranking_args a = {.count = s.count};
    a.candidates.working = carve(c, s.count * s.width, element);
    a.candidates.grad = carve(c, s.count * s.width, sizeof(float));
    a.keys = carve(c, s.count, sizeof *a.keys);
    a.anchors = carve(c, rows * s.width, element);
    a.danchors.data = carve(c, rows * s.width, element);
    a.labels = carve(c, rows, sizeof *a.labels);
    a.log_sum_exp = carve(c, rows, sizeof *a.log_sum_exp);
    a.products = carve(c, rows * s.count, sizeof *a.products);
    a.dscores = carve(c, rows * s.count, element);
    return a;
}

int64_t negatives_bytes(const struct sample_rules *rules, const struct batch_layout *layout, const struct device *d)
{
    struct carving c = {0};
    lay_out(&c, sizes_of(rules, layout, d), d);
    return c.bytes;
}

static int owner_of(const struct world *w, int slice)
{
    return hops_owner(slice, w->size, w->regular_node_size);
}

bool negatives_open(struct in_batch_negatives *n, const struct sample_rules *rules, const struct batch_layout *layout,
                    struct device *d)
{
    struct negatives_sizes s = sizes_of(rules, layout, d);
    *n = (struct in_batch_negatives){d, s, .memory = device_alloc_zeros(d, negatives_bytes(rules, layout, d))};
    while (owner_of(d->world, n->own_slice) != d->world->rank)
        n->own_slice++;
    n->args = lay_out(&(struct carving){.memory = n->memory}, s, d);
    n->own_keys = memory_alloc(s.slice, sizeof *n->own_keys);
    n->keys_by_rank = memory_alloc(s.count, sizeof *n->keys_by_rank);
    n->staging = memory_alloc(s.chunk_rows * s.width, sizeof *n->staging);
    n->labels = memory_alloc(s.chunk_rows, sizeof *n->labels);
    return n->memory;
}

void negatives_close(struct in_batch_negatives *n)
{
    if (n->device)
        n->device->backend->free(n->device, n->memory);
    free(n->own_keys);
    free(n->keys_by_rank);
    free(n->staging);
    free(n->labels);
    *n = (struct in_batch_negatives){0};
}

/* A rank's texts */

/* Visits a rank's anchors, or its candidates, in order. A sample's first text is its anchor. Starts as {0}. */
struct text_cursor {
    int64_t sample, within; /* the next text's sample among the drawn ones, and its place in that sample */
    int64_t text;           /* its index among the rank's vectors */
};

static int64_t next_anchor(struct text_cursor *c, const struct batch *b)
{
    int64_t text = c->text;
    c->text += b->drawn[c->sample++].texts;
    return text;
}

static int64_t next_candidate(struct text_cursor *c, const struct batch *b)
{
    if (c->within == b->drawn[c->sample].texts) {
        c->sample++;
        c->within = 0;
    }
    int64_t skipped = c->within == 0;
    c->within += skipped + 1;
    c->text += skipped + 1;
    return c->text - 1;
}

static int64_t own_candidates(const struct batch *b)
{
    return b->own.rows[ROWS_FIRST] - b->own.samples;
}

void negatives_begin_batch(const struct in_batch_negatives *n, const struct batch_vectors *v)
{
    struct device *d = n->device;
    int64_t slice_bytes = n->sizes.slice * (int64_t)sizeof *n->own_keys;
    struct ranking_key *key = memset(n->own_keys, 0, (size_t)slice_bytes);
    for (const struct sample *s = v->batch->drawn; s < v->batch->drawn + v->batch->own.samples; s++)
        for (int64_t text = 1; text < s->texts; text++)
            *key++ = (struct ranking_key){example_hash(v->examples, s->example + text),
                                          text == 1 ? (uint64_t)v->examples->groups[s->group].row + 1 : 0};
    world_gather(d->world, n->own_keys, n->keys_by_rank, (int)slice_bytes);
    for (int slice = 0; slice < d->world->size; slice++)
        d->backend->upload(d, (struct ranking_key *)n->args.keys + slice * n->sizes.slice,
                           n->keys_by_rank + owner_of(d->world, slice) * n->sizes.slice, slice_bytes);
}

/* One size's term */

struct size_term {
    const struct in_batch_negatives *n;
    const struct batch_vectors *v;
    struct vector_part part;
    struct ranking_args args;
    double factor; /* from the op's gradients to those of the mean loss */
};

typedef int64_t text_visitor(struct text_cursor *c, const struct batch *b);

/* Uploads the unit vectors of the next `rows` texts, padded with zeros to the op's columns. */
static void upload_units(const struct size_term *t, text_visitor *next, struct text_cursor *cursor, int64_t rows,
                         void *to)
{
    int64_t cols = t->args.cols;
    memset(t->n->staging, 0, (size_t)(rows * cols) * sizeof(float));
    for (int64_t row = 0; row < rows; row++)
        vectors_unit(t->v, next(cursor, t->v->batch), t->part, t->n->staging + row * cols);
    device_upload_floats(t->n->device, to, t->n->staging, rows * cols);
}

static void take_gradients(const struct size_term *t, text_visitor *next, struct text_cursor *cursor, int64_t rows,
                           const void *from, enum precision precision)
{
    device_download_floats(t->n->device, t->n->staging, from, rows * t->args.cols, precision);
    for (int64_t row = 0; row < rows; row++)
        vectors_add_gradient(t->v, next(cursor, t->v->batch), t->part, t->n->staging + row * t->args.cols, t->factor);
}

static void gather_candidates(const struct size_term *t)
{
    struct device *d = t->n->device;
    struct negatives_sizes s = t->n->sizes;
    int64_t row_bytes = t->args.cols * precision_bytes(d->precision), count = own_candidates(t->v->batch);
    char *all = (char *)t->args.candidates.working, *own = all + t->n->own_slice * s.slice * row_bytes;
    struct text_cursor cursor = {0};
    for (int64_t done = 0; done < count; done += s.chunk_rows)
        upload_units(t, next_candidate, &cursor, min64(s.chunk_rows, count - done), own + done * row_bytes);
    d->backend->zero(d, own + count * row_bytes, (s.slice - count) * row_bytes);
    d->backend->zero(d, t->args.candidates.grad, s.count * t->args.cols * (int64_t)sizeof(float));
    d->backend->collectives_await(d, d->backend->all_gather(d, all, s.slice * t->args.cols, d->precision));
}

static void score_anchors(struct size_term *t)
{
    struct device *d = t->n->device;
    const struct batch *b = t->v->batch;
    for (struct text_cursor cursor = {0}; cursor.sample < b->own.samples;) {
        int64_t rows = t->args.rows.count = min64(t->n->sizes.chunk_rows, b->own.samples - cursor.sample);
        struct text_cursor for_labels = cursor, for_units = cursor;
        /* A partner comes after its anchor, and its place among the candidates leaves out the anchors up to there. */
        for (int64_t row = 0; row < rows; row++)
            t->n->labels[row] =
                (int32_t)(t->n->own_slice * t->n->sizes.slice + next_anchor(&for_labels, b) - (cursor.sample + row));
        d->backend->upload(d, (void *)t->args.labels, t->n->labels, rows * (int64_t)sizeof *t->n->labels);
        upload_units(t, next_anchor, &for_units, rows, (void *)t->args.anchors);
        d->backend->ranking_forward(d, &t->args);
        d->backend->ranking_backward(d, &t->args);
        take_gradients(t, next_anchor, &cursor, rows, t->args.danchors.data, d->precision);
        watchdog_progress();
    }
}

static void scatter_gradients(const struct size_term *t)
{
    struct device *d = t->n->device;
    struct negatives_sizes s = t->n->sizes;
    float *all = t->args.candidates.grad, *own = all + t->n->own_slice * s.slice * t->args.cols;
    d->backend->collectives_await(d, d->backend->reduce_scatter(d, all, s.slice * t->args.cols, PRECISION_FP32));
    struct text_cursor cursor = {0};
    for (int64_t done = 0, count = own_candidates(t->v->batch); done < count; done += s.chunk_rows)
        take_gradients(t, next_candidate, &cursor, min64(s.chunk_rows, count - done), own + done * t->args.cols,
                       PRECISION_FP32);
}

void negatives_run(const struct in_batch_negatives *n, const struct batch_vectors *v, struct vector_part part,
                   const struct runner *r)
{
    double temperature = v->examples->vector_loss.temperature;
    struct size_term t = {n, v, part, n->args,
                          1 / (temperature * RANKING_GRADIENT_SCALE * (double)v->batch->counts.samples)};
    t.args.cols = round_up(part.size, WIDTH_MULTIPLE);
    t.args.temperature = (float)temperature;
    t.args.totals = r->totals + LOSS_TASK;
    gather_candidates(&t);
    score_anchors(&t);
    scatter_gradients(&t);
}
