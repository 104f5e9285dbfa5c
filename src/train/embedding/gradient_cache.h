/*
 * Trains an embedding model, whose loss ties together all the samples of the global batch. Gradient accumulation alone
 * would leave each anchor only the negatives of its own micro-batch. So a step first embeds every micro-batch, then
 * takes the loss's gradient with respect to the vectors, and then runs each micro-batch again, backward from that
 * gradient (GradCache). Dropout is keyed by the sample, so the second forward pass repeats the first exactly.
 */
#pragma once

#include "train/embedding/in_batch_negatives.h"
#include "train/executor.h"

/* {0} is closed, as it is for every model but an embedding model. */
struct gradient_cache {
    struct device *device;
    struct batch_vectors vectors;
    struct in_batch_negatives negatives; /* closed if the pairs are scored */
    float *device_gradients;             /* of one micro-batch's vectors */
    struct feed feed;                    /* of the micro-batch whose activations the runner holds */
    double host_loss; /* this rank's part of the last step's summed loss, as far as it is not in the runner's totals */
};

/* Returns the memory that the cache takes on the device. It is 0 unless the rules are an embedding model's. */
int64_t gradient_cache_bytes(const struct sample_rules *rules, const struct batch_layout *layout,
                             const struct device *d);

/* Does nothing unless the rules are an embedding model's. Call gradient_cache_close even after a failure. */
bool gradient_cache_open(struct gradient_cache *c, const struct sample_rules *rules, const struct batch_layout *layout,
                         struct device *d, struct error *err);
void gradient_cache_close(struct gradient_cache *c);

/*
 * Collective. Adds the batch's gradient to the weights'. `vectors` is the graph's output, and `watcher` sees the last
 * backward pass. Returns false if this rank has dropped any micro-batch.
 */
bool gradient_cache_run(struct gradient_cache *c, struct executor *x, const struct batch *batch, struct value vectors,
                        const struct gradient_watcher *watcher);
