#pragma once

#include "config/options.h"
#include "tokenizer/tokenizer.h"

/* What --tokenizer, --lowercase and --strip-accents ask for. NULL on failure. */
struct tokenizer *tokenizer_from_options(const struct options *o, struct error *err);
