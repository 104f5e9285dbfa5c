/* A user's JSON: one value, or JSON Lines. An array at the top counts as its elements. */
#pragma once

#include "io/input.h"
#include "io/json.h"

/* Whether the file starts as such a one does. */
bool records_are_likely(const struct input *in);

/* `line` is 0 in a file that is one value. The message need not name the place. */
typedef bool record_taker(void *context, json_t *record, int64_t line, struct error *err);

/* Hands over each in turn. The text is held in memory meanwhile, and a line may have any length. */
bool records_read(struct input *in, record_taker *take, void *context, struct error *err);
bool records_read_file(const char *path, const char *encoding, record_taker *take, void *context, struct error *err);
