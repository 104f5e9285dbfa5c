#include "io/grid.h"

#include "base/integer.h"

#include <stdlib.h>

void grid_free(struct grid *g)
{
    buffer_free(&g->text);
    free(g->cells);
    free(g->rows);
    *g = (struct grid){0};
}

void grid_add_row(struct grid *g, int64_t line)
{
    g->rows = memory_reserve(g->rows, &g->row_capacity, g->row_count + 1, sizeof *g->rows);
    g->rows[g->row_count++] = (struct grid_row){g->cell_count, .line = line};
}

void grid_add_cell(struct grid *g, struct text cell)
{
    g->cells = memory_reserve(g->cells, &g->cell_capacity, g->cell_count + 1, sizeof *g->cells);
    g->cell_count++;
    grid_set_cell(g, g->row_count - 1, g->rows[g->row_count - 1].width++, cell);
}

void grid_set_cell(struct grid *g, int64_t row, int64_t column, struct text cell)
{
    g->cells[g->rows[row].first_cell + column] = cell.data ? g->text.length : -1;
    if (cell.data) {
        buffer_append(&g->text, cell.data, cell.bytes);
        buffer_append(&g->text, "", 1);
    }
}

const char *grid_cell(const struct grid *g, int64_t row, int64_t column)
{
    int64_t start = column < g->rows[row].width ? g->cells[g->rows[row].first_cell + column] : -1;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): there is text if a cell starts in it */
    return start < 0 ? NULL : g->text.data + start;
}

int64_t grid_count_filled(const struct grid *g, int64_t row, int64_t first)
{
    int64_t count = 0;
    for (int64_t column = first; column < g->rows[row].width; column++) {
        const char *cell = grid_cell(g, row, column);
        count += cell && text_trim(text_of(cell)).bytes > 0;
    }
    return count;
}

struct usual_width grid_most_common_width(const struct grid *g)
{
    int64_t widest = 0;
    for (int64_t row = 0; row < g->row_count; row++)
        widest = max64(widest, g->rows[row].width);
    int64_t *counts = memory_alloc(widest + 1, sizeof *counts);
    for (int64_t row = 0; row < g->row_count; row++)
        counts[g->rows[row].width]++;
    struct usual_width usual = {0};
    for (int64_t width = 1; width <= widest; width++)
        if (counts[width] >= usual.rows)
            usual = (struct usual_width){width, counts[width]};
    free(counts);
    return usual;
}
