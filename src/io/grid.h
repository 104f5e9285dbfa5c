/* Rows of cells, which need not all be of one width. */
#pragma once

#include "base/memory.h"
#include "io/text.h"

/* Starts as {0}. */
struct grid {
    struct buffer text; /* the cells, each followed by a NUL */
    int64_t *cells;     /* where each starts in it; -1 for one that is absent */
    int64_t cell_count, cell_capacity;
    struct grid_row {
        int64_t first_cell, width;
        int64_t line;   /* where it starts in its file, from 1; 0 if that is not known */
        int64_t number; /* for the grid's user, who may leave rows out */
    } * rows;
    int64_t row_count, row_capacity;
};

void grid_free(struct grid *g);

void grid_add_row(struct grid *g, int64_t line);

/* To the last row. One with NULL for its data is absent. */
void grid_add_cell(struct grid *g, struct text cell);

/* NULL if it is absent. */
const char *grid_cell(const struct grid *g, int64_t row, int64_t column);

/* How many of a row's cells from `first` on hold more than spaces. */
int64_t grid_count_filled(const struct grid *g, int64_t row, int64_t first);

/* The commonest width, and how many rows have it. Of two that are as common, the larger. */
struct usual_width {
    int64_t width, rows;
};
struct usual_width grid_usual_width(const struct grid *g);
