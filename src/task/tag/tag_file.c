#include "task/tag/tag_file.h"

#include "base/log.h"
#include "io/parquet/parquet.h"
#include "io/records.h"
#include "task/table/columns.h"
#include "task/table/names.h"
#include "task/tag/conll.h"
#include "task/tag/tag_records.h"
#include "task/tag/tag_scheme.h"

#include <stdlib.h>

/* Formats */

/* Raw text comes in the files that a classifier takes: one text on each line, or a table with a column of texts. */
static bool read_raw_texts(struct sentences *s, const char *text, const char *name, const struct task_request *r,
                           struct error *err)
{
    struct table table = {0};
    struct columns columns = {0};
    bool ok = table_parse(&table, text, name, r, (struct table_settings){.texts = 1}, err) &&
              columns_choose(&columns, &table, r, err);
    for (int64_t row = 0; ok && row < table.grid.row_count; row++)
        sentences_add_text(s, text_of(grid_cell(&table.grid, row, columns.texts.items[0])),
                           columns_id(&columns, &table, row));
    if (ok) {
        char *layout = columns_describe(&columns, &table);
        buffer_printf(&s->layout, "raw text; %s", layout);
        free(layout);
    }
    columns_free(&columns);
    table_free(&table);
    return ok;
}

static bool read_columns(struct sentences *s, struct input *in, const struct task_request *r,
                         const struct tag_fields *fields, struct error *err)
{
    struct buffer text = {0};
    bool ok = delimited_read(&text, in, err);
    struct text whole = {text.data, text.length};
    bool describes_table = r->table.separator != SEPARATOR_AUTO || r->table.header != CHOICE_AUTO || fields->id;
    if (ok && s->content == CONTENT_WORDS &&
        (describes_table || !conll_is_likely(whole, json_object_get(r->settings, "labels"))))
        ok = read_raw_texts(s, text.data, input_name(in), r, err);
    else if (ok)
        ok = conll_read(s, whole, input_name(in), fields, err);
    buffer_free(&text);
    return ok;
}

static bool read_file(struct sentences *s, const struct task_request *r, struct error *err)
{
    struct tag_fields fields = {
        .words = r->is_dev_file ? NULL : r->table.text_fields,
        .tags = r->is_dev_file ? NULL : r->table.label_fields,
        .id = r->table.id_field,
        .stored_words = json_string_at(r->settings, "text_field", NULL),
        .stored_tags = json_string_at(r->settings, "label_field", NULL),
        .stored_columns = json_integer_value(json_object_get(r->settings, "columns")),
    };
    struct file_names files = {0};
    bool ok = task_list_files(r->path, r->purpose, &files, err);
    if (ok && parquet_recognise(files.items[0])) {
        ok = tag_records_read_parquet(s, &files, &fields, err);
    } else if (ok) {
        struct input *in = task_open_file(files.items[0], r->encoding, err);
        ok = in && (r->table.separator == SEPARATOR_AUTO && records_are_likely(in)
                        ? tag_records_read_json(s, in, &fields, err)
                        : read_columns(s, in, r, &fields, err));
        input_close(in);
    }
    file_names_free(&files);
    return ok;
}

/* Tags that are numbers */

static bool is_integer(struct text name)
{
    const char *digits = name.data + (name.data[0] == '-');
    return *digits && !digits[strspn(digits, "0123456789")];
}

static bool are_numbers(const struct vocab *names)
{
    for (int32_t i = 0; i < names->size; i++)
        if (!is_integer(vocab_token(names, i)))
            return false;
    return names->size > 0;
}

/* The list may be pasted as Python prints it, with brackets and quotes. */
static json_t *parse_names(const char *list)
{
    json_t *names = json_array();
    for (struct text rest = cell_labels(text_trim(text_of(list))); rest.bytes > 0;) {
        struct text name = cell_take_label(&rest, ',');
        json_array_append_new(names, json_stringn(name.data, (size_t)name.bytes));
    }
    return names;
}

/* The stored names are those of the column that the model was trained on. */
static json_t *stored_names(const struct task_request *r)
{
    const char *field = r->table.label_fields;
    bool is_other = field && !r->is_dev_file && r->head.outputs > 0 &&
                    strcmp(field, json_string_at(r->settings, "label_field", "")) != 0;
    return is_other ? NULL : json_incref(json_object_get(r->settings, "tag_names"));
}

static bool check_distinct(const json_t *names, struct error *err)
{
    struct vocab seen = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        ok = (name && *name && vocab_intern(&seen, text_of(name)) == (int32_t)i) ||
             error_set(err, "the tag %zu has no name of its own: give --tag-names, with each name once", i);
    }
    vocab_free(&seen);
    return ok;
}

/*
 * A model's own order of tags is no guide, since a published model seldom has that of the data set it was trained on.
 */
static bool name_numbered_tags(struct sentences *s, const struct task_request *r, struct error *err)
{
    if (r->tag_names || !s->class_names) {
        json_decref(s->class_names);
        s->class_names = r->tag_names ? parse_names(r->tag_names) : stored_names(r);
    }
    if (!s->class_names)
        return error_set(
            err,
            "%s has numbers for its tags, and does not say what they stand for: give their names in order, "
            "as in --tag-names O,B-PER,I-PER",
            request_name(r));
    struct vocab names = {0};
    bool ok = check_distinct(s->class_names, err);
    for (int32_t i = 0; ok && i < s->tag_names.size; i++) {
        struct text number = vocab_token(&s->tag_names, i);
        const char *name = value_class_name(s->class_names, number);
        ok = (name && vocab_intern(&names, text_of(name)) == i) ||
             error_set(err,
                       "the tag %.40s has no name, since the names are for the tags 0 to %zu: correct it, or give "
                       "--tag-names",
                       number.data, json_array_size(s->class_names) - 1) ||
             sentences_error_at_tag(s, request_name(r), i, err);
    }
    vocab_free(&s->tag_names);
    s->tag_names = names;
    return ok;
}

/* Checking the tags */

/* Returns an earlier tag that differs from this one only in case, or VOCAB_ABSENT. */
static int32_t find_respelling(const struct vocab *names, int32_t tag)
{
    for (int32_t earlier = 0; earlier < tag; earlier++)
        if (names_equal(vocab_token(names, earlier), vocab_token(names, tag)))
            return earlier;
    return VOCAB_ABSENT;
}

/* Plain tags mark entities only if "outside" is spelled O. A tag like 0 on most of the words must have meant that. */
static bool check_outside(const struct sentences *s, const char *file, struct error *err)
{
    int64_t suspects = 0;
    int32_t suspect = 0;
    for (int64_t i = 0; i < s->word_count; i++) {
        if (!names_contain("0,o,-,_,none", vocab_token(&s->tag_names, s->tags[i])))
            continue;
        suspects++;
        suspect = s->tags[i];
    }
    return 3 * suspects <= 2 * s->word_count ||
           error_set(err,
                     "most words have the tag \"%.40s\": if that means that they are outside of any entity, write it "
                     "as the letter O",
                     vocab_token(&s->tag_names, suspect).data) ||
           sentences_error_at_tag(s, file, suspect, err);
}

static bool check_tags(const struct sentences *s, const char *file, struct error *err)
{
    enum tag_scheme scheme = tag_scheme_of(&s->tag_names);
    for (int32_t i = 0; scheme != SCHEME_WORDS && i < s->tag_names.size; i++) {
        const char *name = vocab_token(&s->tag_names, i).data;
        int32_t other = find_respelling(&s->tag_names, i);
        if (!tag_fits_scheme(scheme, text_of(name)))
            error_format(err, STATUS_BAD_INPUT,
                         "the tag \"%.40s\" is not the letter O, and has no %s as the other tags do: correct it", name,
                         scheme == SCHEME_PREFIXES ? "prefix such as B- or I-" : "suffix such as -B or -I");
        else if (other != VOCAB_ABSENT)
            error_format(err, STATUS_BAD_INPUT, "the tag \"%.40s\" is also spelled \"%.40s\": use one spelling", name,
                         vocab_token(&s->tag_names, other).data);
        else
            continue;
        return sentences_error_at_tag(s, file, i, err);
    }
    return scheme != SCHEME_WORDS || s->content != CONTENT_WORDS_AND_TAGS || s->class_names ||
           check_outside(s, file, err);
}

bool tag_file_read(struct sentences *s, const struct task_request *r, struct error *err)
{
    if (!r->path && r->texts[1])
        return error_set(err, "the model tags one text, and not a pair: leave out --second-text");
    if (!r->path) {
        sentences_add_text(s, text_of(r->texts[0]), NULL);
        return true;
    }
    if (!read_file(s, r, err))
        return false;
    if (s->word_count == 0)
        return error_set(err, "%s has no words", request_name(r));
    if ((are_numbers(&s->tag_names) && !name_numbered_tags(s, r, err)) || !check_tags(s, request_name(r), err))
        return false;
    log_info("%s: %s sentence%s with %s word%s; %s", request_name(r), format_count(s->count).text,
             s->count == 1 ? "" : "s", format_count(s->word_count).text, s->word_count == 1 ? "" : "s", s->layout.data);
    return true;
}

void tag_file_store_settings(const struct sentences *s, const struct task_request *r)
{
    json_object_update_new(r->settings, json_pack("{sI ss* ss* sO*}", "columns", (json_int_t)s->columns, "text_field",
                                                  r->table.text_fields, "label_field", r->table.label_fields,
                                                  "tag_names", s->class_names));
}
