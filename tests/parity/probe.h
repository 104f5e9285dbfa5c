/* A window into bertmill for the parity tests and the benchmarks, which are in Python. */
#pragma once

#include "data/sampler.h"

#include <jansson.h>

/* Prints the stream's first samples, one JSON object a line. */
void print_samples(struct sampler *s, int64_t count);

/*
 * Runs those samples through a model as one batch, in several passes and without dropout. Writes to a safetensors file
 * each gradient, under its tensor's name, and "mlm" and "nsp": the logits, without their bias, with the longest sample
 * first. A model with a generator adds "discriminator" and "sampled_ids". Prints the mean losses as JSON. Without
 * `backward`, there are no gradients.
 */
bool write_step(const char *model, struct sampler *s, int64_t count, bool backward, const char *out, struct error *err);

/* A JSON line for each example of the file, in no order. */
bool print_scores(const char *model, const char *path, int64_t seq_len, struct error *err);

json_t *json_list(const int32_t *values, int64_t count);

/* Takes the reference. */
void print_line(json_t *line);
