/* Rows of cells, which need not all be of one width. */
#pragma once

#include "base/memory.h"
#include "io/text.h"

/* Starts as {0}. */
struct grid {
    struct buffer text; /* the cells, each followed by a NUL */
    int64_t *cells;     /* where each cell starts in `text`, or -1 for an absent cell */
    int64_t cell_count, cell_capacity;
    struct grid_row {
        int64_t first_cell, width;
        int64_t line;   /* where it starts in its file, from 1; 0 if that is not known */
        int64_t number; /* free for the caller, who may use it to keep row numbers after leaving rows out */
    } * rows;
    int64_t row_count, row_capacity;
};

void grid_free(struct grid *g);

void grid_add_row(struct grid *g, int64_t line);

/* Appends a cell to the last row. A cell whose data is NULL is absent. */
void grid_add_cell(struct grid *g, struct text cell);

/* Gives a text to a cell that the row already has. */
void grid_set_cell(struct grid *g, int64_t row, int64_t column, struct text cell);

/* Returns the cell's text, or NULL if the cell is absent. */
const char *grid_cell(const struct grid *g, int64_t row, int64_t column);

/* Counts the cells of a row, from column `first` on, that hold more than white space. */
int64_t grid_count_filled(const struct grid *g, int64_t row, int64_t first);

/* The most common row width, and how many rows have it. A tie goes to the larger width. */
struct usual_width {
    int64_t width, rows;
};
struct usual_width grid_most_common_width(const struct grid *g);
