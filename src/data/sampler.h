/*
 * Decides which text makes up the sample at each position of a stream. It reads only offsets, and no tokens.
 * docs/samples.md defines the samples.
 */
#pragma once

#include "data/sample.h"

/*
 * Checkpoints store this version. The samples and masks of a version never change. Versions 1 and 2 make the same
 * streams of a corpus. In version 1 each stage starts a new stream, and in version 2 a corpus keeps its place.
 */
enum { SAMPLER_VERSION = 2 };

struct sampler {
    struct sample_rules rules;
    struct order order;
    uint64_t key;
    bool shuffles_examples;
};

/* Opens a training stream of one corpus. Each `stream` has its own order and masks. For a task, `c` is NULL. */
void sampler_open_training(struct sampler *s, const struct corpus *c, struct sample_rules rules, uint64_t seed,
                           uint64_t stream);

/*
 * Opens the held-out stream, which does not depend on the seed. The corpus must have a held-out split. A task's
 * examples come in order.
 */
void sampler_open_holdout(struct sampler *s, const struct corpus *c, struct sample_rules rules);

void sampler_close(struct sampler *s);

static inline int64_t sampler_epoch_samples(const struct sampler *s)
{
    return s->rules.examples ? examples_samples(s->rules.examples) : s->order.epoch_samples;
}

/* Returns the sample at a position of the stream. This takes the same time at any position. */
struct sample sampler_at(struct sampler *s, int64_t position);

/* Returns the number of masked tokens in a sample of full length. No sample has more. */
int64_t sample_max_targets(const struct sample_rules *rules);
