#include "train/embedding/gradient_cache.h"

#include "base/log.h"
#include "train/embedding/cosent.h"

#include <stdlib.h>

static bool trains_vectors(const struct sample_rules *rules)
{
    return rules->examples && rules->examples->group_count > 0;
}

static int64_t micro_batch_vector_bytes(const struct sample_rules *rules, const struct batch_layout *layout)
{
    return batch_capacity(rules, layout).sequences * rules->examples->head.outputs * (int64_t)sizeof(float);
}

int64_t gradient_cache_bytes(const struct sample_rules *rules, const struct batch_layout *layout,
                             const struct device *d)
{
    if (!trains_vectors(rules))
        return 0;
    return micro_batch_vector_bytes(rules, layout) +
           (rules->examples->vector_loss.is_scored ? 0 : negatives_bytes(rules, layout, d));
}

bool gradient_cache_open(struct gradient_cache *c, const struct sample_rules *rules, const struct batch_layout *layout,
                         struct device *d, struct error *err)
{
    *c = (struct gradient_cache){0};
    if (!trains_vectors(rules))
        return true;
    const struct examples *e = rules->examples;
    int64_t floats = examples_most_texts(e, batch_rank_samples(layout), layout->samples) * e->head.outputs;
    c->device = d;
    c->vectors = (struct batch_vectors){.examples = e, .width = e->head.outputs};
    c->vectors.values = memory_alloc(floats, sizeof(float));
    c->vectors.gradients = e->vector_loss.size_count > 1 ? memory_alloc(floats, sizeof(float)) : c->vectors.values;
    c->device_gradients = d->backend->alloc(d, micro_batch_vector_bytes(rules, layout));
    return (c->device_gradients && (e->vector_loss.is_scored || negatives_open(&c->negatives, rules, layout, d))) ||
           error_set(err,
                     "the vectors of a batch need %s on each rank, which is more than is free: lower --batch, or keep "
                     "fewer hard negatives in a row",
                     format_bytes(gradient_cache_bytes(rules, layout, d)).text);
}

void gradient_cache_close(struct gradient_cache *c)
{
    if (!c->device)
        return;
    negatives_close(&c->negatives);
    c->device->backend->free(c->device, c->device_gradients);
    if (c->vectors.gradients != c->vectors.values)
        free(c->vectors.gradients);
    free(c->vectors.values);
    *c = (struct gradient_cache){0};
}

static void run_forward(struct gradient_cache *c, struct executor *x, const struct feed *feed)
{
    c->feed = *feed;
    c->feed.targets = c->device_gradients;
    executor_mark_phase(x, "forward");
    runner_forward(&x->runner, &c->feed);
}

static int64_t vector_floats(const struct gradient_cache *c, const struct feed *feed)
{
    return feed->rows[ROWS_FIRST].count * c->vectors.width;
}

/* Each forward pass overwrites the activations of the one before, so only the last micro-batch's remain. */
static bool embed_micro_batches(struct gradient_cache *c, struct executor *x, struct value vectors)
{
    const struct batch *b = c->vectors.batch;
    float *next = c->vectors.values;
    for (const struct feed *feed = b->feeds; feed < b->feeds + b->micro_batches; feed++) {
        if (!executor_begin_micro_batch(x))
            return false;
        run_forward(c, x, feed);
        runner_download(&x->runner, vectors, next);
        next += vector_floats(c, feed);
        executor_end_micro_batch(x);
    }
    return true;
}

/* Collective. */
static void differentiate_loss(struct gradient_cache *c, struct executor *x)
{
    const struct vector_loss *loss = &c->vectors.examples->vector_loss;
    executor_mark_phase(x, "loss");
    /* A rank without micro-batches has not yet awaited the weights, and must before it blocks on the others. */
    c->device->backend->collectives_await(c->device, ALL_COLLECTIVES);
    runner_use_scratch(&x->runner);
    if (!loss->is_scored)
        negatives_begin_batch(&c->negatives, &c->vectors);
    for (int i = 0; i < loss->size_count; i++) {
        struct vector_part part = {loss->sizes[i], .is_first = i == 0};
        if (loss->is_scored)
            c->host_loss += cosent_run(&c->vectors, part, x->world) * (double)c->vectors.batch->own.samples;
        else
            negatives_run(&c->negatives, &c->vectors, part, &x->runner);
    }
}

/* The last micro-batch goes first, since its activations are still there. A lone one thus costs no second pass. */
static bool backpropagate(struct gradient_cache *c, struct executor *x, const struct gradient_watcher *watcher)
{
    const struct batch *b = c->vectors.batch;
    const float *end = c->vectors.gradients + b->own.rows[ROWS_FIRST] * c->vectors.width;
    for (int64_t i = b->micro_batches - 1; i >= 0; i--) {
        if (!executor_begin_micro_batch(x))
            return false;
        if (i < b->micro_batches - 1)
            run_forward(c, x, &b->feeds[i]);
        int64_t floats = vector_floats(c, &b->feeds[i]);
        end -= floats;
        c->device->backend->upload(c->device, c->device_gradients, end, floats * (int64_t)sizeof *end);
        executor_mark_phase(x, "backward");
        runner_backward(&x->runner, i == 0 ? watcher : NULL);
        executor_end_micro_batch(x);
    }
    return true;
}

/* A rank that has dropped micro-batches still joins the loss's collectives, with stale vectors. The step is void. */
bool gradient_cache_run(struct gradient_cache *c, struct executor *x, const struct batch *batch, struct value vectors,
                        const struct gradient_watcher *watcher)
{
    c->vectors.batch = batch;
    c->vectors.scale = x->runner.gradient_scale;
    c->host_loss = 0;
    bool is_complete = executor_accept_batch(x, batch) && embed_micro_batches(c, x, vectors);
    differentiate_loss(c, x);
    return is_complete && backpropagate(c, x, watcher);
}
