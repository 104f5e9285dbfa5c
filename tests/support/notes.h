/* Reads a text file as prepare does, into notes: a bar after each sentence, and a hash after each document that has
 * any. */
#pragma once

#include "text/texts.h"

/* Fills in the options' input. */
bool notes_read(const char *path, struct reading_options options, struct buffer *notes, struct reading_totals *totals,
                struct error *err);
