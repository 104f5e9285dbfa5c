/* A table of named columns, read from JSON, from Parquet or from a delimited file such as CSV. */
#pragma once

#include "task/files.h"
#include "task/table/label_cells.h"
#include "task/table/settings.h"
#include "tokenizer/vocab.h"

/* The contents of a cell that was null in JSON. table_value returns it as empty. */
#define NULL_CELL "\x1e"

enum { MAX_KEYS = 4096 };

struct table {
    const char *name;         /* the file's name, for messages */
    struct grid grid;         /* without titles and headers */
    struct vocab names;       /* of the columns; without a header, their numbers from 1 */
    bool is_quoted[MAX_KEYS]; /* by key: whether some JSON record has a string for it */
    /* By key: 1 + the first row whose value is there but has no cell, as an object has none; otherwise 0. */
    int64_t unreadable_rows[MAX_KEYS];
    bool has_header, is_json; /* Parquet counts as JSON, because its values have types too */
    enum separator separator;
    struct table_settings settings; /* of the model that the table is read for */

    struct file_names files; /* several only for the shards of a Parquet table */
    /* For Parquet, whose cells are absent until table_load_column reads them. Both are NULL for other formats. */
    struct parquet **parquet_files;
    struct parquet_column {
        json_t *class_names;
        bool can_be_read, is_loaded;
    } * parquet_columns;
};

/* Reads the table and numbers its rows from 0. --text gives one row. Call table_free even after a failure. */
bool table_read(struct table *t, const struct task_request *r, struct table_settings settings, struct error *err);
void table_free(struct table *t);

/* Does the same for the text of a delimited file that delimited_read has already read. It borrows `name`. */
bool table_parse(struct table *t, const char *text, const char *name, const struct task_request *r,
                 struct table_settings settings, struct error *err);

/*
 * Reads a column of a Parquet table, which moves the texts of all cells. It must be called before any row is dropped. A
 * column whose type no cell can hold is refused if it `is_required`, and otherwise stays absent.
 */
bool table_load_column(struct table *t, int32_t column, bool is_required, struct error *err);

/* Returns the array of names into which the column's integers are indices, or NULL if the file has none for it. */
const json_t *table_class_names(const struct table *t, int32_t column);

bool table_is_named_csv(const struct table *t);

/* Returns a cell without surrounding spaces. A missing cell is empty. */
struct text table_value(const struct table *t, int64_t row, int32_t column);

/* Prefixes the error with the file's name and the row's line or record number. Returns false. */
bool table_error_at_row(const struct table *t, int64_t row, struct error *err);

/* Whether all of a value is a finite decimal number. */
bool value_is_number(struct text value, double *number);

/* Like value_is_number, but also accepts a decimal comma. */
bool value_is_decimal(struct text value, double *number);

/* Whether the value is in a comma-separated list of values that mean "no label". The list may be NULL. */
bool value_is_na(const char *na_values, struct text value);

/* Returns the name for which a value is the index in an array of class names, or NULL. The array may be NULL. */
const char *value_class_name(const json_t *class_names, struct text value);

/* Turns "1.0" into "1", since spreadsheets and pandas may write integers so. Other values are returned unchanged. */
struct text value_without_zero_fraction(struct text value);

/* Whether the value has several words, in any script. */
bool value_is_phrase(struct text value);

/* Statistics of a column. Empty cells and NA values appear in `values` and `value_counts`, but in no other field. */
struct column_stats {
    struct vocab values;
    struct value_count {
        int64_t rows, first_row;
    } * value_counts;                          /* one for each distinct value */
    int64_t cells, fractions, switches, lists; /* counts of cells; a switch is 0, 1, true or false */
    int64_t distinct, words;                   /* counts of distinct values; a word is any value but a number */
    double min, max, sum;                      /* of the numbers, together with 0 */
    bool repeats;                              /* a value has four cells or more on average */
    bool has_decimal_comma;                    /* some comma cannot be a thousands separator, unlike in 1,250 */
    char separator;                            /* that would separate several labels in a cell, or 0 */
};
struct column_stats table_column_stats(const struct table *t, int32_t column, const char *na_values);
void column_stats_free(struct column_stats *s);

/* Returns 0 for "0" or "false", 1 for "1" or "true", and -1 for any other value. */
int value_as_switch(struct text value);

/* Adds a JSON object as a row, and its new keys as columns. */
bool table_add_record(struct table *t, json_t *record, int64_t line, struct error *err);

/* Sets a cell to a JSON value. The cell is absent if it cannot hold the value. */
void table_set_json_cell(struct table *t, int64_t row, int32_t column, const json_t *value);

/* parquet_table.c: takes the names and the number of rows from `t->files`. */
bool table_open_parquet(struct table *t, struct error *err);
void table_close_parquet(struct table *t);

/* separator.c: splits the file into the grid, by the separator that is given or found. */
bool table_split(struct table *t, const char *text, const struct task_request *r, struct error *err);

/* header.c: finds the header in the grid, takes the names from it, and drops all that is not data. */
bool table_take_header(struct table *t, const struct task_request *r, struct error *err);

/* header.c: counts the row's cells, up to 2, that are column names known from the options, the model or convention. */
int table_count_known_names(const struct table *t, int64_t row, const struct task_request *r);
