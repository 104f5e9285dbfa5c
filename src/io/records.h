/*
 * Reads records from a user's file, which is one JSON value, JSON Lines or Parquet. A top-level array yields its
 * elements.
 */
#pragma once

#include "io/input.h"
#include "io/json.h"

/* Whether the file starts as JSON records do. */
bool records_are_likely(const struct input *in);

/* Receives one record. `line` is 0 unless the file is JSON Lines. The reader adds the place to any error message. */
typedef bool record_callback(void *context, json_t *record, int64_t line, struct error *err);

/* Calls `take` for each record of a JSON file. The whole text is held in memory, and a line may have any length. */
bool records_read(struct input *in, record_callback *take, void *context, struct error *err);

/*
 * Calls `take` for each row of a Parquet file, which it may keep. The records have only those of the `keys` that are
 * columns of the file. The list ends with NULL.
 */
bool records_read_parquet(const char *path, const char *const *keys, record_callback *take, void *context,
                          struct error *err);

/* Does whichever of the two suits the file. */
bool records_read_file(const char *path, const char *const *keys, record_callback *take, void *context,
                       struct error *err);
