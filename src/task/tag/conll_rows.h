/* Splits a CoNLL file into rows of cells. It has one word on each line, and a blank line after each sentence. */
#pragma once

#include "io/grid.h"

/*
 * Fills an empty grid with the lines of `text`, without comments and -DOCSTART- lines. A row's `number` is that of its
 * sentence. A line is split at tabs if it has any, and otherwise at spaces. Returns the number of cells that most rows
 * have.
 */
int64_t conll_split(struct text text, struct grid *g);

/* Returns a cell, which is empty if the row lacks it. */
struct text conll_cell(const struct grid *g, int64_t row, int64_t column);
