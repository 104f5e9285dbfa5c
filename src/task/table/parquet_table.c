/* Reads a table from Parquet. Its cells are those that the same rows give in JSON Lines. */
#include "dist/watchdog.h"
#include "io/parquet/parquet.h"
#include "task/table/table.h"

#include <stdlib.h>

static bool take_columns(struct table *t, const struct parquet *p, struct error *err)
{
    if (parquet_columns(p) > MAX_KEYS)
        return error_set(err, "%s has over %d columns: remove those that the task does not need", parquet_path(p),
                         MAX_KEYS);
    t->parquet_columns = memory_alloc(parquet_columns(p), sizeof *t->parquet_columns);
    for (int32_t column = 0; column < parquet_columns(p); column++) {
        vocab_append(&t->names, text_of(parquet_column_name(p, column)));
        t->is_quoted[column] = parquet_column_kind(p, column) == PARQUET_STRINGS;
        t->parquet_columns[column] =
            (struct parquet_column){.class_names = parquet_class_names(p, column),
                                    .can_be_read = parquet_column_kind(p, column) <= PARQUET_LISTS};
    }
    vocab_index(&t->names, t->names.size);
    return true;
}

static bool check_same_columns(const struct table *t, const struct parquet *first, const struct parquet *p,
                               struct error *err)
{
    bool are_same = parquet_columns(p) == t->names.size;
    for (int32_t column = 0; are_same && column < t->names.size; column++) {
        json_t *names = parquet_class_names(p, column), *known = t->parquet_columns[column].class_names;
        are_same = strcmp(parquet_column_name(p, column), vocab_token(&t->names, column).data) == 0 &&
                   (names == known || json_equal(names, known));
        json_decref(names);
    }
    return are_same || error_set(err, "%s and %s have different columns or class names: give only one of them",
                                 parquet_path(first), parquet_path(p));
}

/* Adds the file's rows, with every cell absent. */
static bool add_rows(struct table *t, const struct parquet *p, struct error *err)
{
    int64_t row_bytes = (int64_t)sizeof *t->grid.rows + t->names.size * (int64_t)sizeof *t->grid.cells;
    if (!parquet_check_memory(p, parquet_rows(p) * row_bytes, err))
        return false;
    for (int64_t row = 0; row < parquet_rows(p); row++) {
        grid_add_row(&t->grid, 0);
        for (int32_t column = 0; column < t->names.size; column++)
            grid_add_cell(&t->grid, (struct text){0});
    }
    return true;
}

bool table_open_parquet(struct table *t, struct error *err)
{
    t->has_header = t->is_json = true;
    t->parquet_files = memory_alloc(t->files.count, sizeof *t->parquet_files);
    const struct parquet *first = NULL;
    bool ok = true;
    for (int64_t i = 0; ok && i < t->files.count; i++) {
        struct parquet *p = t->parquet_files[i] = parquet_open(t->files.items[i], err);
        ok = p;
        /* A writer cannot tell the types of an empty table, so an empty shard's columns do not matter. */
        if (!p || parquet_rows(p) == 0)
            continue;
        ok = (first ? check_same_columns(t, first, p, err) : take_columns(t, p, err)) && add_rows(t, p, err);
        first = first ? first : p;
    }
    return ok;
}

/*
 * Sets the cells of the file's rows, which start at `*row`. A column that is only being examined may hold bytes that
 * are not text, such as pictures, and those cells stay absent.
 */
static bool read_cells(struct table *t, struct parquet *p, int32_t column, int64_t *row, struct error *err)
{
    bool ok = parquet_select(p, column, err);
    for (int64_t end = *row + parquet_rows(p); ok && *row < end; ++*row) {
        json_t *record = NULL;
        watchdog_progress();
        ok = parquet_next(p, &record, err) != PARQUET_FAILED && parquet_check_memory(p, 0, err);
        if (record)
            table_set_json_cell(t, *row, column, json_object_get(record, parquet_column_name(p, column)));
        json_decref(record);
    }
    parquet_deselect_all(p);
    return ok;
}

bool table_load_column(struct table *t, int32_t column, bool is_required, struct error *err)
{
    struct parquet_column *c = t->parquet_columns ? &t->parquet_columns[column] : NULL;
    if (!c || c->is_loaded || (!c->can_be_read && !is_required))
        return true;
    c->is_loaded = true;
    bool ok = true;
    for (int64_t i = 0, row = 0; ok && i < t->files.count; i++)
        ok = parquet_rows(t->parquet_files[i]) == 0 || read_cells(t, t->parquet_files[i], column, &row, err);
    return ok;
}

const json_t *table_class_names(const struct table *t, int32_t column)
{
    return t->parquet_columns ? t->parquet_columns[column].class_names : NULL;
}

void table_close_parquet(struct table *t)
{
    for (int64_t i = 0; t->parquet_files && i < t->files.count; i++)
        parquet_close(t->parquet_files[i]);
    for (int32_t column = 0; t->parquet_columns && column < t->names.size; column++)
        json_decref(t->parquet_columns[column].class_names);
    free(t->parquet_files);
    free(t->parquet_columns);
}
