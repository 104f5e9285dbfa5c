/* The options of the commands that read text: prepare, vocab and tokenize. */
#pragma once

#include "config/options.h"
#include "dist/world.h"
#include "text/texts.h"
#include "tokenizer/tokenizer.h"

/* Loads a tokenizer's own files, or takes it from a corpus or a model. Returns NULL on failure. */
struct tokenizer *tokenizer_from_path(const char *path, struct casing casing, struct error *err);

/* Loads what --tokenizer, --lowercase and --strip-accents ask for. Returns NULL on failure. */
struct tokenizer *tokenizer_from_options(const struct options *o, struct error *err);

/* Collective. The result points into the arguments. */
struct reading_options reading_from_arguments(const struct arguments *a, const struct world *world);
