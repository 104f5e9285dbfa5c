/*
 * Reads the rows of a Parquet file as the JSON objects that its twin in JSON Lines would hold. Only the selected
 * columns are read, one page at a time. Every error names the file.
 */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdint.h>

/* The magic bytes, and the first byte of the header of a page or of the footer. */
#define PARQUET_START "PAR1\x15"

struct parquet;

/* Whether `path` is a regular file that starts or ends as Parquet does. It may still be damaged. */
bool parquet_recognise(const char *path);

/* Reads the footer. No column is selected yet. Returns NULL on failure. */
struct parquet *parquet_open(const char *path, struct error *err);
void parquet_close(struct parquet *p);

const char *parquet_path(const struct parquet *p);
int64_t parquet_rows(const struct parquet *p);

/* Columns are numbered from 0. A column may hold lists or structs. */
int32_t parquet_columns(const struct parquet *p);
const char *parquet_column_name(const struct parquet *p, int32_t column);

/* Returns the first column with this name, or -1. */
int32_t parquet_find_column(const struct parquet *p, const char *name);

enum parquet_kind { PARQUET_STRINGS, PARQUET_NUMBERS, PARQUET_LISTS, PARQUET_STRUCTS, PARQUET_UNSUPPORTED };

/* Booleans count as numbers, and bytes as strings. So does a column whose type is null, since it can be either. */
enum parquet_kind parquet_column_kind(const struct parquet *p, int32_t column);

/*
 * Returns a new array of names if the datasets library has marked the column as a ClassLabel, or as a list of them.
 * The column's integers are then indices into that array. Otherwise it returns NULL.
 */
json_t *parquet_class_names(const struct parquet *p, int32_t column);

/* Adds a column to those that are read. Fails, and names the feature, if the column has one that is not supported. */
bool parquet_select(struct parquet *p, int32_t column, struct error *err);

/* Leaves no column selected, and releases their pages. */
void parquet_deselect_all(struct parquet *p);

/* Sets the row that is read next, counting from 0. After a change of the selection, that is row 0. */
void parquet_seek(struct parquet *p, int64_t row);

enum parquet_status {
    PARQUET_ROW,
    PARQUET_BAD_ROW, /* a string is not UTF-8. The error says so, and the later rows can still be read */
    PARQUET_FAILED,
};

/* Reads the next row, which must exist. With PARQUET_ROW, `*record` is a new object, and otherwise NULL. */
enum parquet_status parquet_next(struct parquet *p, json_t **record, struct error *err);

/*
 * For dividing a file among workers: finds the row before which lies `share` of a column's stored bytes. The result
 * never falls as `share` grows from 0 to 1. The column must be selected, and must hold neither lists nor structs.
 */
bool parquet_row_at_share(struct parquet *p, int32_t column, double share, int64_t *row, struct error *err);

/*
 * For callers that keep the rows: fails if those read so far and `more_bytes` take more memory than a file of this size
 * can justify. parquet_next has a looser limit of the same kind.
 */
bool parquet_check_memory(const struct parquet *p, int64_t more_bytes, struct error *err);
