#pragma once

#include "tokenizer/tokenizer.h"

#include <stdio.h>

/*
 * Writes a line of ids, parted by spaces, for each line of `path`, which is read as io/input.h describes. With
 * `offsets` each is id:start:end, in characters.
 */
bool tokenize_lines(const struct tokenizer *t, const char *path, const char *encoding, bool offsets, FILE *out,
                    struct error *err);
