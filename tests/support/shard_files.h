/* Writes masked samples as Google's script does. */
#pragma once

#include "base/memory.h"
#include "data/shard_sample.h"
#include "io/text.h"

/* Appends a tf.train.Example with the fields that have `items`. Packed or not, the numbers mean the same. */
void example_append(struct buffer *b, const struct integers fields[SHARD_FIELDS], bool packed);

/*
 * Sample `number` of a series, padded to NUMBERED_LENGTH, for data/sample/vocab.txt. Its second and third ids give its
 * number, and every fifth has no target. The fields last until the next call.
 */
enum { NUMBERED_LENGTH = 24, NUMBERED_TARGETS = 4, NUMBERED_FIRST_ID = 5, NUMBERED_BASE = 100 };
void numbered_sample(int number, struct integers fields[SHARD_FIELDS]);

/* Appends the records of samples [first, first + count). */
void numbered_shard_append(struct buffer *b, int first, int count);
