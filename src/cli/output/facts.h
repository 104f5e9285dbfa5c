/* A command's results, on standard output. */
#pragma once

#include "config/options.h"

/* Prints an object: as JSON with --json, and otherwise as a line for each key. It takes the reference. */
void facts_print(json_t *facts, const struct options *o);
