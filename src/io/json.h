/* Whole JSON files, over jansson. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdint.h>

enum { JSON_MAX_FILE_BYTES = 1000 * 1000 * 1000 };

/* An object or an array; release it with json_decref(). NULL on failure. A BOM is allowed. */
json_t *json_read_file(const char *path, struct error *err);

/* Indented, with keys in the order of insertion. Replaces `path` whole or not at all. */
bool json_write_file(const char *path, const json_t *value, struct error *err);

/* The same for text in memory. The message gives the place and the cause, and quotes none of the text. */
json_t *json_parse(const char *text, int64_t bytes, struct error *err);

/*
 * The same for a record of the user's. NaN and Infinity, which Python writes, are read as null. If a whole number does
 * not fit in 63 bits, as some ids do not, all the record's numbers are read as reals.
 */
json_t *json_parse_record(const char *text, int64_t bytes, struct error *err);

/* A new string: what json_write_file would write. */
char *json_text(const json_t *value);

/* An id as the key of an object: a string as it is, and a whole number in `digits`. */
enum { JSON_KEY_DIGITS = 24 };
const char *json_as_key(const json_t *id, char digits[JSON_KEY_DIGITS]);

/* An object's member, or `otherwise` if it is absent or of another type. */
const char *json_string_at(const json_t *object, const char *key, const char *otherwise);
bool json_flag_at(const json_t *object, const char *key, bool otherwise);
