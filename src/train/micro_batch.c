#include "train/micro_batch.h"

#include "base/log.h"
#include "train/embedding/gradient_cache.h"

#include <inttypes.h>

/* Row numbers are stored in 32 bits, and CBLAS takes its sizes as int. */
enum { MAX_MICRO_BATCH_TOKENS = 1 << 24 };

struct sizing sizing_of_stage(const struct job *job, const struct stage *stage, const struct graph *graph,
                              int64_t free_bytes)
{
    return (struct sizing){
        .world = job->world,
        .device = job->device,
        .graph = graph,
        .rules = &stage->rules,
        .batch = stage->batch,
        .micro_batch = stage->micro_batch,
        .accumulate = stage->accumulate,
        .recompute = job->recompute,
        .free_bytes = free_bytes,
    };
}

int64_t model_bytes(const struct job *job, const struct params *p)
{
    const struct device *d = job->device;
    return weights_bytes(p, d->precision) + optimizer_bytes(job->optimizer.kind, p, d->world->size);
}

bool model_check_fit(const struct job *job, const struct params *p, int64_t freed_bytes, struct error *err)
{
    int64_t available = job->device->backend->available_bytes(job->device) + freed_bytes, bytes = model_bytes(job, p);
    return bytes <= available || error_set(err,
                                           "the model and its optimizer need %s on each rank, and %s is free: "
                                           "use a smaller --model, or give each rank more memory",
                                           format_bytes(bytes).text, format_bytes(available).text);
}

bool micro_batch_bytes(const struct sizing *s, struct micro_batch_size size, int64_t *bytes, struct error *err)
{
    /* Each of the two loaders has one buffer on the device and two on the host. On a CPU all six share one memory. */
    enum { BATCH_BUFFERS = 6 };
    struct batch_layout layout = micro_batch_layout(s->world, s->batch, size);
    struct plan plan;
    bool ok = plan_make(&plan, s->graph, s->device, batch_capacity(s->rules, &layout),
                        s->is_forward_only ? KEEP_NOTHING : micro_batch_policy(size), err);
    *bytes = plan.arena_bytes + BATCH_BUFFERS * batch_max_bytes(s->rules, &layout) +
             gradient_cache_bytes(s->rules, &layout, s->device);
    plan_free(&plan);
    return ok;
}

static bool fits(const struct sizing *s, struct micro_batch_size size, int64_t room_bytes)
{
    struct error ignored;
    int64_t bytes = 0;
    return size.sequences * sample_max_length(s->rules) <= MAX_MICRO_BATCH_TOKENS &&
           micro_batch_bytes(s, size, &bytes, &ignored) && bytes <= room_bytes;
}

static int64_t rank_samples(const struct sizing *s)
{
    struct batch_layout layout = micro_batch_layout(s->world, s->batch, (struct micro_batch_size){.sequences = 1});
    return batch_rank_samples(&layout);
}

/* A tenth of the memory is left to the libraries, which take some when they are first used. */
static int64_t safe_bytes(const struct sizing *s)
{
    return s->free_bytes / 10 * 9;
}

/* Returns the largest number of sequences up to `max` that fits in memory, or 1 if not even one fits. */
static int64_t largest_within(const struct sizing *s, int64_t max, bool recomputes)
{
    int64_t low = 1;
    for (int64_t high = max; low < high;) {
        int64_t middle = high - (high - low) / 2;
        if (fits(s, (struct micro_batch_size){middle, recomputes}, safe_bytes(s)))
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

static int64_t automatic_size(const struct sizing *s, bool recomputes)
{
    int64_t enough = min64(rank_samples(s), s->device->max_useful_tokens / sample_max_length(s->rules));
    int64_t largest = world_min(s->world, largest_within(s, enough, recomputes));
    /* Returns the smallest size that needs no more micro-batches than `largest` does, which evens out their sizes. */
    return ceil_div(rank_samples(s), ceil_div(rank_samples(s), largest));
}

/*
 * Decides whether to use activation checkpointing. A resumed run keeps using it if the stored micro-batch would not fit
 * without it.
 */
static bool needs_activation_checkpointing(const struct sizing *s, struct micro_batch_size stored)
{
    if (s->recompute != CHOICE_AUTO || s->is_forward_only)
        return s->recompute == CHOICE_YES;
    int64_t min = stored.recomputes && !s->micro_batch && !s->accumulate ? stored.sequences : 1;
    return !world_min(s->world, fits(s, (struct micro_batch_size){min, false}, safe_bytes(s)));
}

static const char *advice(const struct sizing *s, struct micro_batch_size size)
{
    if (size.sequences > 1)
        return size.recomputes || s->is_forward_only ? "use --micro-batch auto"
                                                     : "use --micro-batch auto, or --recompute";
    return s->recompute == CHOICE_NO ? "use --recompute" : "lower --seq-len or --batch, or use a smaller --model";
}

static bool check_fit(const struct sizing *s, struct micro_batch_size size, struct error *err)
{
    int64_t bytes = 0, seq_len = sample_max_length(s->rules);
    if (size.sequences * seq_len > MAX_MICRO_BATCH_TOKENS)
        return error_set(err,
                         "a micro-batch of %" PRId64
                         " sequences has over %s tokens: lower --micro-batch, or raise --accumulate",
                         size.sequences, format_count(MAX_MICRO_BATCH_TOKENS).text);
    if (!micro_batch_bytes(s, size, &bytes, err))
        return false;
    return bytes <= s->free_bytes ||
           error_set(err, "micro-batches of %" PRId64 " x %" PRId64 " tokens need %s on each rank, and %s is free: %s",
                     size.sequences, seq_len, format_bytes(bytes).text, format_bytes(max64(s->free_bytes, 0)).text,
                     advice(s, size));
}

bool micro_batch_choose(const struct sizing *s, struct micro_batch_size stored, struct micro_batch_size *chosen,
                        struct error *err)
{
    *chosen = (struct micro_batch_size){stored.sequences, needs_activation_checkpointing(s, stored)};
    if (s->micro_batch)
        chosen->sequences = min64(s->micro_batch, rank_samples(s));
    else if (s->accumulate)
        chosen->sequences = ceil_div(rank_samples(s), s->accumulate);
    else if (!stored.sequences || !world_min(s->world, fits(s, *chosen, s->free_bytes)))
        chosen->sequences = automatic_size(s, chosen->recomputes);
    return world_agree(s->world, check_fit(s, *chosen, err), err);
}

bool micro_batch_check_kernels(const struct sizing *s, struct micro_batch_size size, struct error *err)
{
    struct batch_layout layout = micro_batch_layout(s->world, s->batch, size);
    return world_agree(s->world, plan_check_kernels(s->graph, s->device, batch_capacity(s->rules, &layout), err), err);
}
