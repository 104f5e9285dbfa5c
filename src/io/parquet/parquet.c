#include "io/parquet/parquet.h"

#include "base/file.h"
#include "base/integer.h"
#include "base/log.h"
#include "io/json.h"
#include "io/parquet/assembly.h"
#include "io/parquet/page_codecs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAGIC_BYTES = 4, MAX_FOOTER_BYTES = 150 * 1000 * 1000 };

/*
 * A few bytes of Parquet can repeat a value a billion times. Beyond an allowance, each byte of a file can therefore
 * justify only so many values in a column, bytes of rows that are read, and bytes of rows that are kept in memory. Real
 * data stays far below all three.
 */
enum { VALUE_ALLOWANCE = 10 * 1000 * 1000, MAX_VALUES_PER_BYTE = 100 };
enum { ROW_ALLOWANCE_BYTES = 250 * 1000 * 1000, MAX_READ_PER_BYTE = 10000, MAX_KEPT_PER_BYTE = 1000 };

/* The last bytes of a file. The footer comes just before them. */
struct trailer {
    uint32_t footer_bytes;
    char magic[MAGIC_BYTES];
};

struct parquet {
    char *path;
    struct page_file file;
    int64_t footer_start;
    struct footer footer;
    json_t *hugging_face;

    const struct field **columns;
    const struct field **selected;
    int32_t selected_count;
    struct leaf_reader *leaves;

    int64_t row;                   /* the next to be read */
    const struct row_group *group; /* in which the selected leaves stand at that row, or NULL if they must seek it */
    int64_t read_bytes;            /* about the memory of all rows so far */
};

/* Opening */

static bool open_file(struct page_file *file, const char *path)
{
    struct stat status = {0};
    file->fd = open(path, O_RDONLY);
    bool ok = file->fd >= 0 && fstat(file->fd, &status) == 0;
    file->bytes = status.st_size;
    return ok;
}

/* Whether the file ends in Parquet's magic bytes, after a length that fits. "PARE" marks an encrypted footer. */
static bool read_trailer(const struct page_file *file, struct trailer *t)
{
    struct error ignored;
    int64_t start = file->bytes - (int64_t)sizeof *t;
    return start >= MAGIC_BYTES && page_file_read(file, start, t, sizeof *t, &ignored) &&
           (memcmp(t->magic, "PAR1", MAGIC_BYTES) == 0 || memcmp(t->magic, "PARE", MAGIC_BYTES) == 0) &&
           t->footer_bytes <= start - MAGIC_BYTES;
}

/* A text may start or end with "PAR1" too, but has no control character next to it. */
bool parquet_recognise(const char *path)
{
    struct page_file file = {.fd = -1};
    struct trailer trailer;
    struct error ignored;
    char head[sizeof PARQUET_START - 1];
    bool found = strcmp(path, "-") != 0 && path_is_file(path) && open_file(&file, path) &&
                 page_file_read(&file, 0, head, sizeof head, &ignored) &&
                 (memcmp(head, PARQUET_START, sizeof head) == 0 ||
                  (read_trailer(&file, &trailer) && trailer.footer_bytes >> 24 < '\t'));
    if (file.fd >= 0)
        close(file.fd);
    return found;
}

static bool read_footer(struct parquet *p, struct error *err)
{
    struct trailer trailer;
    char magic[MAGIC_BYTES];
    if (!read_trailer(&p->file, &trailer))
        return refuse_damaged(err, "it does not end with a footer");
    if (trailer.magic[MAGIC_BYTES - 1] == 'E')
        return refuse_feature(err, "encryption");
    if (!page_file_read(&p->file, 0, magic, MAGIC_BYTES, err))
        return false;
    if (memcmp(magic, trailer.magic, MAGIC_BYTES) != 0)
        return refuse_damaged(err, "it does not start as Parquet does");
    if (trailer.footer_bytes > MAX_FOOTER_BYTES)
        return error_set(err, "the footer is larger than %s: write the Parquet file again, with larger row groups",
                         format_bytes(MAX_FOOTER_BYTES).text);
    p->footer_start = p->file.bytes - (int64_t)sizeof trailer - trailer.footer_bytes;
    char *bytes = memory_alloc(trailer.footer_bytes, 1);
    bool ok = page_file_read(&p->file, p->footer_start, bytes, trailer.footer_bytes, err) &&
              footer_parse(&p->footer, (struct text){bytes, trailer.footer_bytes}, err);
    free(bytes);
    return ok;
}

static bool check_count(const struct parquet *p, int64_t count, const char *noun, struct error *err)
{
    return (count - VALUE_ALLOWANCE) / MAX_VALUES_PER_BYTE <= p->file.bytes ||
           error_set(err,
                     "the Parquet file claims %s %s in only %s, which is too many to be real data: check where it "
                     "came from",
                     format_count(count).text, noun, format_bytes(p->file.bytes).text);
}

static void list_columns(struct parquet *p)
{
    const struct footer *f = &p->footer;
    p->columns = memory_alloc(parquet_columns(p), sizeof *p->columns);
    p->selected = memory_alloc(parquet_columns(p), sizeof *p->selected);
    for (int32_t column = 0, index = 1; column < parquet_columns(p); column++, index = f->fields[index].end)
        p->columns[column] = &f->fields[index];
    p->leaves = memory_alloc(f->leaves, sizeof *p->leaves);
    p->hugging_face = f->hugging_face.data ? json_loads(f->hugging_face.data, 0, NULL) : NULL;
}

struct parquet *parquet_open(const char *path, struct error *err)
{
    struct parquet *p = memory_alloc(1, sizeof *p);
    p->path = string_copy(path);
    if (!open_file(&p->file, path)) {
        error_format(err, STATUS_BAD_INPUT, "cannot open %s: %s", path, strerror(errno));
    } else if (!read_footer(p, err) || !check_count(p, p->footer.rows, "rows", err)) {
        error_prepend(err, "%s", path);
    } else {
        list_columns(p);
        return p;
    }
    parquet_close(p);
    return NULL;
}

void parquet_close(struct parquet *p)
{
    if (!p)
        return;
    parquet_deselect_all(p);
    if (p->file.fd >= 0)
        close(p->file.fd);
    json_decref(p->hugging_face);
    footer_free(&p->footer);
    free(p->leaves);
    free(p->selected);
    free(p->columns);
    free(p->path);
    free(p);
}

const char *parquet_path(const struct parquet *p)
{
    return p->path;
}

int64_t parquet_rows(const struct parquet *p)
{
    return p->footer.rows;
}

/* Columns */

int32_t parquet_columns(const struct parquet *p)
{
    return p->footer.fields[0].children;
}

const char *parquet_column_name(const struct parquet *p, int32_t column)
{
    return p->columns[column]->name;
}

int32_t parquet_find_column(const struct parquet *p, const char *name)
{
    for (int32_t column = 0; column < parquet_columns(p); column++)
        if (strcmp(p->columns[column]->name, name) == 0)
            return column;
    return -1;
}

/* Returns the name of a type within the column that cannot be read, or NULL. */
static const char *unsupported_type(const struct parquet *p, const struct field *column)
{
    for (const struct field *field = column; field < p->footer.fields + column->end; field++)
        if (field->unsupported)
            return field->unsupported;
    return NULL;
}

enum parquet_kind parquet_column_kind(const struct parquet *p, int32_t column)
{
    const struct field *field = p->columns[column];
    if (unsupported_type(p, field))
        return PARQUET_UNSUPPORTED;
    if (field->is_list || field->repetition == FIELD_REPEATED)
        return PARQUET_LISTS;
    if (field->children > 0)
        return PARQUET_STRUCTS;
    return field->type >= PHYSICAL_BYTE_ARRAY || field->is_always_null ? PARQUET_STRINGS : PARQUET_NUMBERS;
}

json_t *parquet_class_names(const struct parquet *p, int32_t column)
{
    const json_t *features = json_object_get(json_object_get(p->hugging_face, "info"), "features");
    const json_t *feature = json_object_get(features, parquet_column_name(p, column));
    /* A list of class labels is described as {"feature": ...}, or as [...]. */
    const json_t *item = json_is_array(feature) ? json_array_get(feature, 0) : json_object_get(feature, "feature");
    feature = item ? item : feature;
    json_t *names = json_object_get(feature, "names");
    bool are_names = json_array_size(names) > 0 && strcmp(json_string_at(feature, "_type", ""), "ClassLabel") == 0;
    for (size_t i = 0; i < json_array_size(names); i++)
        are_names &= json_is_string(json_array_get(names, i));
    /* pyarrow keeps the description even when the column is replaced, for example by the names themselves. */
    enum physical_type type = p->footer.fields[p->columns[column]->end - 1].type;
    return are_names && (type == PHYSICAL_INT32 || type == PHYSICAL_INT64) ? json_incref(names) : NULL;
}

static const struct column_chunk *chunk_of(const struct parquet *p, const struct row_group *group, int32_t leaf)
{
    return &p->footer.chunks[group->first_chunk + leaf];
}

static bool check_chunks(const struct parquet *p, const struct field *leaf, struct error *err)
{
    int64_t values = 0;
    for (int64_t i = 0; i < p->footer.group_count; i++) {
        const struct row_group *group = &p->footer.groups[i];
        const struct column_chunk *chunk = chunk_of(p, group, leaf->first_leaf);
        if (chunk->is_encrypted)
            return refuse_feature(err, "encryption");
        if (chunk->is_in_other_file)
            return error_set(err, "this is a summary of other Parquet files, and has no data: give those files");
        if (chunk->start < MAGIC_BYTES || chunk->bytes <= 0 || chunk->bytes > p->footer_start - chunk->start)
            return refuse_damaged(err, "a column lies outside the file");
        if (leaf->repetition_level > 0 ? chunk->values < group->rows : chunk->values != group->rows)
            return refuse_damaged(err, "a column and its row group differ in length");
        if (!page_codec_check(chunk->codec, err) || !check_count(p, chunk->values, "values", err) ||
            !check_count(p, values += chunk->values, "values", err))
            return false;
    }
    return true;
}

static bool add_column_name(const struct parquet *p, const struct field *column, struct error *err)
{
    return error_context(err, "%s, column \"%.40s\"", p->path, column->name);
}

bool parquet_select(struct parquet *p, int32_t column, struct error *err)
{
    const struct field *field = p->columns[column], *end = p->footer.fields + field->end;
    const char *type = unsupported_type(p, field);
    if (type) {
        error_format(err, STATUS_BAD_INPUT, "the type %s is not supported: cast the column to strings or numbers",
                     type);
        return add_column_name(p, field, err);
    }
    for (const struct field *leaf = field; leaf < end; leaf++)
        if (leaf->children == 0 && !check_chunks(p, leaf, err))
            return add_column_name(p, field, err);
    if (!p->leaves[field->first_leaf].leaf) {
        for (const struct field *leaf = field; leaf < end; leaf++)
            if (leaf->children == 0)
                p->leaves[leaf->first_leaf] = (struct leaf_reader){&p->file, .leaf = leaf};
        p->selected[p->selected_count++] = field;
    }
    parquet_seek(p, 0);
    return true;
}

void parquet_deselect_all(struct parquet *p)
{
    for (; p->selected_count > 0; p->selected_count--) {
        const struct field *column = p->selected[p->selected_count - 1];
        for (int32_t leaf = column->first_leaf; leaf < column->end_leaf; leaf++) {
            leaf_release(&p->leaves[leaf]);
            p->leaves[leaf] = (struct leaf_reader){0};
        }
    }
    parquet_seek(p, 0);
}

/* Rows */

void parquet_seek(struct parquet *p, int64_t row)
{
    p->row = row;
    p->group = NULL;
}

static int compare_row_with_group(const void *row, const void *group)
{
    const struct row_group *g = group;
    return *(const int64_t *)row < g->first_row ? -1 : *(const int64_t *)row >= g->first_row + g->rows;
}

static bool seek_column(struct parquet *p, const struct field *column, struct error *err)
{
    for (int32_t leaf = column->first_leaf; leaf < column->end_leaf; leaf++)
        if (!leaf_seek(&p->leaves[leaf], chunk_of(p, p->group, leaf), p->row - p->group->first_row, err))
            return false;
    return true;
}

static bool check_column_ended(struct parquet *p, const struct field *column, struct error *err)
{
    for (int32_t leaf = column->first_leaf; leaf < column->end_leaf; leaf++)
        if (!leaf_peek(&p->leaves[leaf], err) ||
            (p->leaves[leaf].has_entry && !refuse_damaged(err, "a column is longer than its row group")))
            return false;
    return true;
}

static bool add_cell_location(const struct parquet *p, const struct field *column, struct error *err)
{
    return error_context(err, "%s, row %" PRId64 ", column \"%.40s\"", p->path, p->row + 1, column->name);
}

static bool check_row_bytes(const struct parquet *p, int64_t bytes, int64_t max_per_byte, struct error *err)
{
    return (bytes - ROW_ALLOWANCE_BYTES) / max_per_byte <= p->file.bytes ||
           error_set(
               err,
               "%s: the Parquet file has only %s, but its rows expand to %s or more, which is too much to be real "
               "data: check where it came from, or remove its duplicates",
               p->path, format_bytes(p->file.bytes).text, format_bytes(bytes).text);
}

enum parquet_status parquet_next(struct parquet *p, json_t **record, struct error *err)
{
    require(p->row >= 0 && p->row < p->footer.rows);
    bool must_seek = !p->group;
    if (must_seek)
        p->group =
            bsearch(&p->row, p->footer.groups, (size_t)p->footer.group_count, sizeof *p->group, compare_row_with_group);
    bool ends_group = p->row + 1 == p->group->first_row + p->group->rows;

    struct assembly a = {p->footer.fields, p->leaves, .err = err};
    enum parquet_status status = PARQUET_ROW;
    *record = json_object();
    for (int32_t i = 0; status != PARQUET_FAILED && i < p->selected_count; i++) {
        const struct field *column = p->selected[i];
        if ((must_seek && !seek_column(p, column, err)) ||
            json_object_set_new_nocheck(*record, column->name, assemble_column(&a, column)) != 0 ||
            (ends_group && !check_column_ended(p, column, err))) {
            status = PARQUET_FAILED;
            add_cell_location(p, column, err);
        } else if (a.has_invalid_text && status == PARQUET_ROW) {
            status = PARQUET_BAD_ROW;
            error_format(err, STATUS_BAD_INPUT, "a string is not UTF-8: decode the column, and write the file again");
            add_cell_location(p, column, err);
        }
    }
    p->read_bytes += a.row_bytes;
    if (status != PARQUET_FAILED && !check_row_bytes(p, p->read_bytes, MAX_READ_PER_BYTE, err))
        status = PARQUET_FAILED;
    p->row++;
    if (ends_group)
        p->group = NULL;
    if (status != PARQUET_ROW) {
        json_decref(*record);
        *record = NULL;
    }
    return status;
}

bool parquet_row_at_share(struct parquet *p, int32_t column, double share, int64_t *row, struct error *err)
{
    const struct row_group *groups = p->footer.groups;
    int32_t leaf = p->columns[column]->first_leaf;
    double bytes = 0;
    for (int64_t i = 0; i < p->footer.group_count; i++)
        bytes += (double)chunk_of(p, &groups[i], leaf)->bytes;
    bytes *= share;
    *row = share > 0 ? p->footer.rows : 0;
    for (int64_t i = 0; share > 0 && share < 1 && i < p->footer.group_count; i++) {
        const struct column_chunk *chunk = chunk_of(p, &groups[i], leaf);
        if (bytes < (double)chunk->bytes) {
            if (!pages_find_value(&p->file, chunk, bytes / (double)chunk->bytes, row, err))
                return add_column_name(p, p->columns[column], err);
            *row += groups[i].first_row;
            break;
        }
        bytes -= (double)chunk->bytes;
    }
    return true;
}

bool parquet_check_memory(const struct parquet *p, int64_t more_bytes, struct error *err)
{
    return check_row_bytes(p, p->read_bytes + more_bytes, MAX_KEPT_PER_BYTE, err);
}
