/* Draws the samples of a mixture, with one sampler for each of its corpora. A task's examples are a mixture of one. */
#pragma once

#include "data/mixture.h"
#include "data/sampler.h"

struct mixer {
    struct sample_rules rules;     /* the stage's. Their limits hold for the samples of every corpus */
    const struct mixture *mixture; /* NULL for a lone sampler */
    bool is_holdout;
    int count;
    struct sampler *samplers; /* [count]. That of a corpus which gives no samples is {0} */
    struct mixer_reading {
        bool was_read;  /* in the current mixer_read_unchanged */
        uint64_t stamp; /* the state of the corpus's file when this mixer last looked */
    } * readings;       /* [count], or NULL */
};

/* Opens a stage's training stream. For a task, `mixture` is NULL. Otherwise it must outlive the mixer. */
void mixer_open_training(struct mixer *m, const struct mixture *mixture, struct sample_rules rules, uint64_t seed);

/*
 * Opens the held-out streams, which are not interleaved: that of each corpus starts at mixer_holdout_start(source).
 * They depend neither on the weights nor on the other corpora.
 */
void mixer_open_holdout(struct mixer *m, const struct mixture *mixture, struct sample_rules rules);

void mixer_close(struct mixer *m);

/* Returns a mixer that borrows one open sampler. It must not be closed. */
static inline struct mixer mixer_of_sampler(struct sampler *s)
{
    return (struct mixer){s->rules, .count = 1, .samplers = s};
}

static inline int64_t mixer_holdout_start(int source)
{
    return (int64_t)source << 44;
}

/* Returns the sample at a position of the stream. This takes the same time at any position. */
struct sample mixer_at(struct mixer *m, int64_t position);

/* Returns the sampler of a corpus that is about to be read. Any damage found from now on is blamed on that corpus. */
struct sampler *mixer_select(struct mixer *m, int source);

/* Runs read(context), and repeats it if a corpus that it read through the mixer was modified meanwhile. */
void mixer_read_unchanged(struct mixer *m, void (*read)(void *context), void *context);
