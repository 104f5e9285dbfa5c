#include "text/parquet_documents.h"

#include "base/integer.h"
#include "io/parquet/parquet.h"

enum { MAX_LISTED_COLUMNS = 12, ROWS_BETWEEN_REPORTS = 16 };

static bool refuse_text_field(const struct parquet *p, const char *field, struct error *err)
{
    struct buffer names = {0};
    for (int32_t column = 0, listed = 0; column < parquet_columns(p) && listed < MAX_LISTED_COLUMNS; column++)
        if (parquet_column_kind(p, column) == PARQUET_STRINGS)
            buffer_printf(&names, "%s\"%.40s\"", listed++ ? ", " : ", from ", parquet_column_name(p, column));
    error_format(err, STATUS_BAD_INPUT, "%s has no column of strings named \"%s\": %s%s", parquet_path(p), field,
                 names.data ? "give the column of the text with --text-field" : "give a file that has text",
                 names.data ? names.data : "");
    buffer_free(&names);
    return false;
}

/* Selects the column if the file has it, and if it holds what a record of JSON Lines would have under that key. */
static bool select_if_present(struct parquet *p, const char *name, struct error *err)
{
    int32_t column = parquet_find_column(p, name);
    return column < 0 || parquet_column_kind(p, column) > PARQUET_NUMBERS || parquet_select(p, column, err);
}

/* Besides the text, documents_read_record looks at the title, and at the keys that identify WikiExtractor's output. */
static bool select_columns(struct parquet *p, const char *field, int32_t *text, struct error *err)
{
    *text = parquet_find_column(p, field);
    if (*text >= 0 && !parquet_select(p, *text, err))
        return false;
    if (*text < 0 || parquet_column_kind(p, *text) != PARQUET_STRINGS)
        return refuse_text_field(p, field, err);
    return select_if_present(p, "title", err) &&
           (parquet_find_column(p, "revid") < 0 ||
            (select_if_present(p, "revid", err) && select_if_present(p, "url", err)));
}

/* Finds the row at which a span starts or ends, given the share of the file that lies before that place. */
static bool find_boundary(struct document_reader *r, struct parquet *p, int32_t text, double share, int64_t *row,
                          struct error *err)
{
    if (!parquet_row_at_share(p, text, share, row, err))
        return false;
    if (share > 0 && share < 1)
        worker_note_boundary(r->worker, *row);
    return true;
}

static bool read_row(struct document_reader *r, struct parquet *p, struct error *err)
{
    json_t *record = NULL;
    enum parquet_status status = parquet_next(p, &record, err);
    if (status != PARQUET_ROW)
        return status == PARQUET_BAD_ROW && worker_skip_bad_record(r->worker, err);
    r->text_bytes += (int64_t)json_string_length(json_object_get(record, r->text_field));
    bool ok = documents_read_record(r, record, err);
    json_decref(record);
    return ok;
}

bool parquet_documents_read(struct document_reader *r, struct span span, struct error *err)
{
    struct parquet *p = parquet_open(span.source->path, err);
    int64_t file_bytes = max64(span.source->bytes, 1), end_byte = min64(span.end, file_bytes), first = 0, end = 0;
    int32_t text = 0;
    /* A writer cannot tell the types of an empty table, so its columns do not matter. */
    bool ok = p;
    if (ok && parquet_rows(p) > 0)
        ok = select_columns(p, r->text_field, &text, err) &&
             find_boundary(r, p, text, (double)span.first / (double)file_bytes, &first, err) &&
             find_boundary(r, p, text, (double)end_byte / (double)file_bytes, &end, err);
    if (ok)
        parquet_seek(p, first);
    for (int64_t row = first; ok && row < end; row++) {
        double done = (double)(row - first) / (double)(end - first);
        if ((row - first) % ROWS_BETWEEN_REPORTS == 0 &&
            !worker_report_progress(r->worker, span.first + (int64_t)(done * (double)(end_byte - span.first))))
            break;
        ok = read_row(r, p, err);
    }
    parquet_close(p);
    return ok;
}
