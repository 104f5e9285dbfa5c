#include "task/table/text_stream.h"

#include "base/log.h"
#include "io/parquet/parquet.h"
#include "io/records.h"
#include "task/table/block_texts.h"
#include "task/table/columns.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

/* The file is read in blocks of about this size. The first is a table of its own, from which the layout is inferred. */
enum { BLOCK_BYTES = INPUT_HEAD_BYTES };

struct text_stream {
    const struct task_request *request;
    struct file_names files;
    bool (*read_block)(struct text_stream *s, struct error *err); /* appends to `texts`, or nothing at the end */
    struct table first;
    struct columns columns;

    struct vocab texts; /* of the current block */
    int32_t given;      /* of those */
    int64_t total_bytes, block_start, block_end;

    struct input *in;           /* unless it is Parquet */
    int64_t lines;              /* that have been read */
    json_t *held;               /* the first JSON records, until they have chosen the key */
    bool lacks_text_key;        /* none of those has a "text", and so another key was chosen */
    struct block_reader blocks; /* if it is delimited */

    struct parquet *shard;
    int64_t next_shard, next_row, shard_start, shard_bytes;
};

static int64_t size_on_disk(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
}

static const char *text_key(const struct text_stream *s)
{
    return vocab_token(&s->first.names, s->columns.texts.items[0]).data;
}

/* Chooses the column of the texts in `first`, as predict does for a classifier. */
static bool choose_column(struct text_stream *s, struct error *err)
{
    if (!columns_choose_texts(&s->columns, &s->first, s->request, err))
        return false;
    s->columns.id.count = 0;
    char *layout = columns_describe(&s->columns, &s->first);
    log_info("%s: %s", s->first.name, layout);
    free(layout);
    return true;
}

/* Lines */

static bool read_lines(struct text_stream *s, enum separator separator, struct buffer *block, struct error *err)
{
    bool ok = delimited_read_block(block, s->in, separator, &s->lines, err);
    s->block_end = s->total_bytes ? min64(input_position(s->in), s->total_bytes) : s->block_end + block->length;
    return ok;
}

static bool read_delimited_block(struct text_stream *s, struct error *err)
{
    struct buffer block = {0};
    int64_t lines_before = s->lines;
    bool ok = read_lines(s, s->first.separator, &block, err) &&
              block_take_texts(&s->blocks, block.data, lines_before, &s->texts, err);
    buffer_free(&block);
    return ok;
}

static bool open_delimited(struct text_stream *s, struct error *err)
{
    const struct task_request *r = s->request;
    struct buffer block = {0};
    s->read_block = read_delimited_block;
    bool ok = read_lines(s, r->table.separator, &block, err) &&
              table_parse(&s->first, block.data, input_name(s->in), r, (struct table_settings){.texts = 1}, err) &&
              choose_column(s, err) && block_reader_begin(&s->blocks, &s->first, s->columns.texts.items[0], r, err) &&
              block_take_texts(&s->blocks, block.data, 0, &s->texts, err);
    grid_free(&s->first.grid);
    buffer_free(&block);
    return ok;
}

/* Records */

static bool take_record(struct text_stream *s, const json_t *record, struct error *err)
{
    const json_t *value = json_object_get(record, text_key(s));
    char digits[JSON_KEY_DIGITS];
    if (!json_is_integer(value) &&
        (!json_is_string(value) || strlen(json_string_value(value)) < json_string_length(value)))
        return error_set(err,
                         "its \"%.40s\" is missing, or is not a text without NUL characters: correct it, or write \"\"",
                         text_key(s));
    vocab_append(&s->texts, text_of(json_as_key(value, digits)));
    return true;
}

static bool take_json(void *stream, json_t *record, int64_t line, struct error *err)
{
    struct text_stream *s = stream;
    json_t *object = json_is_string(record) ? json_pack("{sO}", "text", record) : json_incref(record);
    bool ok = true;
    if (s->held) {
        json_array_append(s->held, object);
        ok = table_add_record(&s->first, object, line, err);
    } else if (s->lacks_text_key && json_object_get(object, "text")) {
        ok = error_set(err, "it has a \"text\", which the first records lack: give --text-field");
    } else {
        ok = take_record(s, object, err);
    }
    json_decref(object);
    return ok;
}

static json_t *parse_line(struct text line, struct error *err)
{
    json_t *string =
        text_starts_with(line, "\"") ? json_loadb(line.data, (size_t)line.bytes, JSON_DECODE_ANY, NULL) : NULL;
    return string ? string : json_parse_record(line.data, line.bytes, err);
}

static bool read_json_block(struct text_stream *s, struct error *err)
{
    struct buffer block = {0};
    int64_t line = s->lines;
    bool ok = read_lines(s, SEPARATOR_NONE, &block, err);
    for (struct text rest = {block.data, block.length}; ok && rest.bytes > 0;) {
        struct text text = text_trim(text_take_line(&rest));
        json_t *record = text.bytes > 0 ? parse_line(text, err) : NULL;
        line++;
        ok = text.bytes == 0 || (record && take_json(s, record, line, err)) ||
             error_context(err, "%s, line %" PRId64, input_name(s->in), line);
        json_decref(record);
    }
    buffer_free(&block);
    return ok;
}

static bool read_nothing(struct text_stream *s, struct error *err)
{
    (void)s, (void)err;
    return true;
}

/* Besides records, a file may hold bare strings: as a list, or in a file named .json or .jsonl, on a line each. */
static bool is_json(const struct input *in)
{
    struct text head = text_trim(input_head(in));
    const char *name = input_name(in), *slash = strrchr(name, '/');
    bool may_be_json = (head.bytes > 0 && strchr("[{\"", *head.data)) || text_starts_with(head, "null");
    return records_are_likely(in) || (may_be_json && strcasestr(slash ? slash : name, ".json")) ||
           (text_starts_with(head, "[") && text_starts_with(text_trim(text_after(head, 1)), "\""));
}

/* A list on each line is JSON Lines, whose rows must not be run together. */
static bool is_one_list(const struct input *in)
{
    struct text rest = text_trim(input_head(in)), line = text_take_line(&rest);
    if (!text_starts_with(line, "["))
        return false;
    json_t *first = json_loadb(line.data, (size_t)line.bytes, 0, NULL);
    bool has_more_lists = first && rest.bytes > 0;
    json_decref(first);
    return !has_more_lists;
}

/* The records of the first block choose the key together. */
static bool open_json(struct text_stream *s, struct error *err)
{
    bool is_list = is_one_list(s->in);
    s->read_block = is_list ? read_nothing : read_json_block;
    s->block_end = is_list ? s->total_bytes : 0;
    s->first = (struct table){input_name(s->in), .has_header = true, .is_json = true, .settings.texts = 1};
    s->held = json_array();
    bool ok = is_list ? records_read(s->in, take_json, s, err) : read_json_block(s, err);
    ok = ok && (json_array_size(s->held) == 0 || choose_column(s, err));
    s->lacks_text_key = !s->request->table.text_fields;
    for (int64_t row = 0; ok && row < s->first.grid.row_count; row++) {
        const json_t *record = json_array_get(s->held, (size_t)row);
        s->lacks_text_key &= !json_object_get(record, "text");
        ok = take_record(s, record, err) || table_error_at_row(&s->first, row, err);
    }
    json_decref(s->held);
    s->held = NULL;
    grid_free(&s->first.grid);
    return ok;
}

/* Parquet */

/* Chooses the column in a table of one row, which has a stand-in for each column's value, so that none is read. */
static bool choose_parquet_column(struct text_stream *s, struct error *err)
{
    json_t *record = json_object();
    for (int32_t column = 0; column < parquet_columns(s->shard); column++)
        json_object_set_new(record, parquet_column_name(s->shard, column),
                            parquet_column_kind(s->shard, column) == PARQUET_STRINGS ? json_string("a text")
                                                                                     : json_integer(0));
    s->first = (struct table){s->request->path, .has_header = true, .is_json = true, .settings.texts = 1};
    bool ok = table_add_record(&s->first, record, 0, err) && columns_choose(&s->columns, &s->first, s->request, err);
    json_decref(record);
    if (ok)
        log_info("%s: Parquet; text: \"%.40s\"", s->first.name, text_key(s));
    return ok;
}

static bool open_next_shard(struct text_stream *s, struct error *err)
{
    const char *path = s->files.items[s->next_shard++];
    parquet_close(s->shard);
    s->shard = parquet_open(path, err);
    s->next_row = 0;
    s->shard_start += s->shard_bytes;
    s->shard_bytes = size_on_disk(path);
    if (!s->shard || parquet_rows(s->shard) == 0)
        return s->shard;
    if (!s->first.name && !choose_parquet_column(s, err))
        return false;
    int32_t column = parquet_find_column(s->shard, text_key(s));
    return column >= 0 ? parquet_select(s->shard, column, err)
                       : error_set(err, "%s lacks the column \"%.40s\"", path, text_key(s));
}

static bool read_parquet_block(struct text_stream *s, struct error *err)
{
    while (!s->shard || s->next_row == parquet_rows(s->shard)) {
        if (s->next_shard == s->files.count)
            return true;
        if (!open_next_shard(s, err))
            return false;
    }
    bool ok = true;
    while (ok && s->texts.strings.length < BLOCK_BYTES && s->next_row < parquet_rows(s->shard)) {
        json_t *record = NULL;
        s->next_row++;
        ok = parquet_next(s->shard, &record, err) == PARQUET_ROW &&
             (take_record(s, record, err) ||
              error_context(err, "%s, row %" PRId64, parquet_path(s->shard), s->next_row));
        json_decref(record);
    }
    s->block_end =
        s->shard_start + (int64_t)((double)s->shard_bytes * (double)s->next_row / (double)parquet_rows(s->shard));
    return ok;
}

/* The stream */

static bool open_files(struct text_stream *s, struct error *err)
{
    const struct task_request *r = s->request;
    if (!task_list_files(r->path, FOR_TRAINING, &s->files, err))
        return false;
    for (int64_t i = 0; i < s->files.count; i++)
        s->total_bytes += size_on_disk(s->files.items[i]);
    if (parquet_recognise(s->files.items[0])) {
        s->read_block = read_parquet_block;
        return read_parquet_block(s, err);
    }
    s->in = task_open_file(s->files.items[0], r->encoding, err);
    return s->in && (r->table.separator == SEPARATOR_AUTO && is_json(s->in) ? open_json : open_delimited)(s, err);
}

struct text_stream *text_stream_open(const struct task_request *r, struct error *err)
{
    struct text_stream *s = memory_alloc(1, sizeof *s);
    s->request = r;
    if (open_files(s, err) && (s->texts.size > 0 || error_set(err, "%s has no texts", request_name(r))))
        return s;
    text_stream_close(s);
    return NULL;
}

void text_stream_close(struct text_stream *s)
{
    if (!s)
        return;
    parquet_close(s->shard);
    vocab_free(&s->texts);
    columns_free(&s->columns);
    table_free(&s->first);
    input_close(s->in);
    file_names_free(&s->files);
    free(s);
}

/* A block may have lines and yet no text, if it holds nothing but repeated headers. */
bool text_stream_next(struct text_stream *s, struct text *text, struct error *err)
{
    for (int64_t lines = -1; s->given == s->texts.size && lines != s->lines;) {
        vocab_free(&s->texts);
        s->texts = (struct vocab){0};
        s->given = 0;
        s->block_start = s->block_end;
        lines = s->lines;
        if (!s->read_block(s, err))
            return false;
    }
    *text = s->given < s->texts.size ? vocab_token(&s->texts, s->given++) : (struct text){0};
    return true;
}

int64_t text_stream_total_bytes(const struct text_stream *s)
{
    return s->total_bytes;
}

int64_t text_stream_done_bytes(const struct text_stream *s)
{
    return s->block_start + (s->block_end - s->block_start) * s->given / max64(s->texts.size, 1);
}
