#include "io/records.h"

#include "dist/watchdog.h"
#include "io/parquet/parquet.h"
#include "io/utf8.h"

#include <inttypes.h>

bool records_are_likely(const struct input *in)
{
    struct text head = text_trim(input_head(in));
    /* Skip a comment or a Markdown fence. Such a file should be refused as invalid JSON, and not as a bad table. */
    if (text_starts_with(head, "#") || text_starts_with(head, "//") || text_starts_with(head, "```"))
        text_take_line(&head);
    head = text_trim(head);
    if (text_starts_with(head, "["))
        head = text_trim(text_after(head, 1));
    return text_starts_with(head, "{") && text_starts_with(text_trim(text_after(head, 1)), "\"");
}

/* This does not use input_line, which limits a line's length, because a whole data set is often saved on one line. */
static bool read_text(struct input *in, struct buffer *text, struct error *err)
{
    do {
        watchdog_progress();
        if (!input_take(in, INPUT_HEAD_BYTES, text, err))
            return false;
    } while (input_position(in) != INT64_MAX);
    return input_check_text(in, (struct text){text->data, text->length}, err);
}

/* Passes `value`, or each element of an array, to the callback, and releases it. Returns false if it is NULL. */
static bool take_value(record_callback *take, void *context, json_t *value, int64_t line, struct error *err)
{
    bool ok = value && (json_is_array(value) || take(context, value, line, err));
    for (size_t i = 0; ok && i < json_array_size(value); i++)
        ok = take(context, json_array_get(value, i), 0, err) || error_context(err, "record %zu", i + 1);
    json_decref(value);
    return ok;
}

bool records_read(struct input *in, record_callback *take, void *context, struct error *err)
{
    struct buffer text = {0};
    bool ok = read_text(in, &text, err), is_first = true;
    struct text whole = utf8_without_bom((struct text){text.data, text.length}), rest = whole;
    for (int64_t number = 1; ok && rest.bytes > 0; number++) {
        struct text line = utf8_without_bom(text_take_line(&rest));
        if (text_trim(line).bytes == 0)
            continue;
        watchdog_progress();
        json_t *value = json_parse_record(line.data, line.bytes, err);
        if (!value && is_first) {
            ok = take_value(take, context, json_parse_record(whole.data, whole.bytes, err), 0, err) ||
                 error_context(err, "%s", input_name(in));
            break;
        }
        ok = take_value(take, context, value, number, err) ||
             error_context(err, "%s, line %" PRId64, input_name(in), number);
        is_first = false;
    }
    buffer_free(&text);
    return ok;
}

bool records_read_parquet(const char *path, const char *const *keys, record_callback *take, void *context,
                          struct error *err)
{
    struct parquet *p = parquet_open(path, err);
    bool ok = p;
    for (; ok && *keys; keys++)
        ok = parquet_find_column(p, *keys) < 0 || parquet_select(p, parquet_find_column(p, *keys), err);
    for (int64_t row = 0; ok && row < parquet_rows(p); row++) {
        json_t *record = NULL;
        watchdog_progress();
        ok = parquet_next(p, &record, err) == PARQUET_ROW && parquet_check_memory(p, 0, err) &&
             (take(context, record, 0, err) || error_context(err, "%s, row %" PRId64, path, row + 1));
        json_decref(record);
    }
    parquet_close(p);
    return ok;
}

bool records_read_file(const char *path, const char *const *keys, record_callback *take, void *context,
                       struct error *err)
{
    if (parquet_recognise(path))
        return records_read_parquet(path, keys, take, context, err);
    struct input *in = input_open(path, NULL, err);
    bool ok = in && records_read(in, take, context, err);
    input_close(in);
    return ok;
}
