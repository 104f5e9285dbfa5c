/* Gives a pretrained model embeddings for tokens that were added to its tokenizer. */
#pragma once

#include "backend/backend.h"
#include "graph/params.h"
#include "tokenizer/tokenizer.h"

/*
 * Checks that `extended` is `own` with further entries, so that a model can keep what it has learned. The error says
 * what differs, and begins with "its".
 */
bool resize_check_extends(const struct tokenizer *own, const struct tokenizer *extended, struct error *err);

/*
 * Sets each row of `t` after the first `old_rows` to the mean of those. `weights` is the flat buffer on the device.
 * Every rank and every device gets the same bits.
 *
 * This is the mean resizing of transformers without its noise, which is 30,000 times smaller than the spread of the old
 * rows. A new token's logit is then the mean of the old logits, so the model's predictions hardly change.
 */
void resize_fill_rows(struct device *d, float *weights, const struct tensor *t, int64_t old_rows);
