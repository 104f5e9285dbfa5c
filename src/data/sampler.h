/* Samples: which text stands at each position of a stream. No token is read here. docs/samples.md defines them. */
#pragma once

#include "data/sample.h"

/* Checkpoints store it. The samples and masks of a version never change. */
enum { SAMPLER_VERSION = 1 };

struct sampler {
    struct sample_rules rules;
    struct order order;
    uint64_t key;
    bool shuffles_examples;
};

/* A stage's training stream; stages count from 0. A task has no corpus. */
void sampler_open_training(struct sampler *s, const struct corpus *c, struct sample_rules rules, uint64_t seed,
                           int stage);

/* The held-out stream, which no seed changes. The corpus must have a held-out part. Examples come in order. */
void sampler_open_holdout(struct sampler *s, const struct corpus *c, struct sample_rules rules);

void sampler_close(struct sampler *s);

static inline int64_t sampler_epoch_samples(const struct sampler *s)
{
    return s->rules.examples ? s->rules.examples->count : s->order.epoch_samples;
}

/* Takes the same time at any position. */
struct sample sampler_at(struct sampler *s, int64_t position);

/* The masked tokens of a sample of full length. None has more. */
int64_t sample_max_targets(const struct sample_rules *rules);
