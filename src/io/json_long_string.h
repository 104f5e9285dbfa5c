/*
 * jansson reads a string one character at a time, which would take a third of the time of `prepare`. The long string
 * that makes up most of a record is therefore cut out and decoded here, and jansson parses only the rest.
 */
#pragma once

#include "io/text.h"

#include <jansson.h>

/*
 * Returns what jansson makes of the record, if that is a valid object with a long string as a member. Otherwise it
 * returns NULL, and the record is left to jansson.
 */
json_t *json_parse_with_long_string(struct text record);
