#include "io/records.h"

#include "io/utf8.h"
#include "world/watchdog.h"

#include <inttypes.h>
#include <math.h>

bool records_are_likely(const struct input *in)
{
    struct text head = text_trim(input_head(in));
    /* A comment or a Markdown fence is no JSON, but the error should say so, and not speak of columns. */
    if (text_starts_with(head, "#") || text_starts_with(head, "//") || text_starts_with(head, "```"))
        text_take_line(&head);
    head = text_trim(head);
    if (text_starts_with(head, "["))
        head = text_trim(text_after(head, 1));
    return text_starts_with(head, "{") && text_starts_with(text_trim(text_after(head, 1)), "\"");
}

/* Returns a new reference, in which the reals that are exact whole numbers are integers. */
static json_t *with_integers(json_t *value)
{
    double real = json_real_value(value);
    if (json_is_real(value) && real == floor(real) && fabs(real) < 0x1p53)
        return json_integer((json_int_t)real);
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_set_new(value, i, with_integers(json_array_get(value, i)));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        json_object_iter_set_new(value, at, with_integers(json_object_iter_value(at)));
    return json_incref(value);
}

/* Ids must stay integers, though json_parse_record, which accepts more, reads every number as a real. */
static json_t *parse(struct text text, struct error *err)
{
    json_t *value = json_parse(text.data, text.bytes, err);
    json_t *lenient = value ? NULL : json_parse_record(text.data, text.bytes, err);
    value = lenient ? with_integers(lenient) : value;
    json_decref(lenient);
    return value;
}

/* It does not use input_line, whose lines have a limit: a whole data set is often saved on one line. */
struct reader {
    struct input *in;
    record_taker *take;
    void *context;
    struct buffer text; /* whole lines, and then the start of one */
    int64_t line;       /* the number of the last that was taken */
};

/* Reads until the text has a further line ending or, with `to_end`, until the file ends. */
static bool read_more(struct reader *r, bool to_end, struct error *err)
{
    for (bool is_enough = false; !is_enough && input_position(r->in) != INT64_MAX;) {
        int64_t start = r->text.length;
        watchdog_progress();
        if (!input_take(r->in, INPUT_HEAD_BYTES, &r->text, err))
            return false;
        is_enough = !to_end && memchr(r->text.data + start, '\n', (size_t)(r->text.length - start));
    }
    return true;
}

/* `text` starts at the line `first`. */
static bool check_encoding(const struct reader *r, struct text text, int64_t first, struct error *err)
{
    struct text valid = {text.data, utf8_valid_bytes(text)};
    return valid.bytes == text.bytes ||
           error_set(err, "%s, line %" PRId64 ": a byte is not text in this encoding: give the file's --encoding",
                     input_name(r->in), first + text_count_endings(valid));
}

/* Takes the reference. */
static bool take_value(const struct reader *r, json_t *value, int64_t line, struct error *err)
{
    bool ok = value && (json_is_array(value) || r->take(r->context, value, line, err));
    for (size_t i = 0; ok && i < json_array_size(value); i++)
        ok = r->take(r->context, json_array_get(value, i), 0, err) || error_context(err, "record %zu", i + 1);
    json_decref(value);
    return ok;
}

static bool take_whole_file(struct reader *r, struct error *err)
{
    if (!read_more(r, true, err))
        return false;
    struct text text = utf8_without_bom((struct text){r->text.data, r->text.length});
    return check_encoding(r, text, 1, err) &&
           (take_value(r, parse(text, err), 0, err) || error_context(err, "%s", input_name(r->in)));
}

static bool take_lines(struct reader *r, struct error *err)
{
    for (bool is_first = true, has_ended = false; !has_ended;) {
        if (!read_more(r, false, err))
            return false;
        has_ended = input_position(r->in) == INT64_MAX;
        struct text rest = {r->text.data, r->text.length};
        while (rest.bytes > 0 && (has_ended || memchr(rest.data, '\n', (size_t)rest.bytes))) {
            struct text line = utf8_without_bom(text_take_line(&rest));
            if (!check_encoding(r, line, ++r->line, err))
                return false;
            if (text_trim(line).bytes == 0)
                continue;
            json_t *value = parse(line, err);
            if (!value && is_first)
                return take_whole_file(r, err);
            if (!take_value(r, value, r->line, err))
                return error_context(err, "%s, line %" PRId64, input_name(r->in), r->line);
            is_first = false;
        }
        buffer_drop_front(&r->text, r->text.length - rest.bytes);
    }
    return true;
}

bool records_read(struct input *in, record_taker *take, void *context, struct error *err)
{
    struct reader r = {in, take, .context = context};
    buffer_append(&r.text, "", 0);
    bool ok = take_lines(&r, err);
    buffer_free(&r.text);
    return ok;
}

bool records_read_file(const char *path, const char *encoding, record_taker *take, void *context, struct error *err)
{
    struct input *in = input_open(path, encoding, err);
    bool ok = in && records_read(in, take, context, err);
    input_close(in);
    return ok;
}
