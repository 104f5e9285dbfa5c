/* What inspect says of a corpus. */
#pragma once

#include "config/options.h"

/* With --samples, the list "samples" is among them. NULL on failure. */
json_t *corpus_facts(const char *path, const struct options *o, struct error *err);

/* That list, for people. */
void corpus_print_samples(const json_t *samples);
