#include "task/tag/tag_records.h"

#include "base/integer.h"
#include "io/parquet/parquet.h"
#include "io/records.h"
#include "task/table/names.h"

#include <stdlib.h>

struct record_reader {
    struct sentences *s;
    const struct tag_fields *fields;
    char *words, *tags, *id; /* the keys, which the first record decides. Each may be NULL */
    bool has_keys;
};

/* Choosing the keys */

/* Returns, as a new string, the record's key with the first of these names that it has, or NULL. */
static char *find_key(json_t *record, const char *names, bool must_be_list)
{
    for (struct text rest = text_of(names ? names : ""); rest.bytes > 0;) {
        struct text name = names_take(&rest);
        for (void *at = json_object_iter(record); at; at = json_object_iter_next(record, at))
            if (names_equal(text_of(json_object_iter_key(at)), name) &&
                (!must_be_list || json_is_array(json_object_iter_value(at))))
                return string_copy(json_object_iter_key(at));
    }
    return NULL;
}

static char *choose_key(json_t *record, const char *given, const char *stored, const char *usual_lists)
{
    char *key = find_key(record, given ? given : stored, false);
    return key || given ? key : find_key(record, usual_lists, true);
}

static bool refuse_missing(json_t *record, const char *what, const char *option, struct error *err)
{
    struct buffer keys = {0};
    buffer_append(&keys, "", 0);
    for (void *at = json_object_iter(record); at && keys.length < 400; at = json_object_iter_next(record, at))
        buffer_printf(&keys, "%s\"%.40s\"", keys.length ? ", " : "", json_object_iter_key(at));
    error_format(err, STATUS_BAD_INPUT, "%s cannot be found: give --%s, from %s", what, option, keys.data);
    buffer_free(&keys);
    return false;
}

/* A record may hold the gold tags too. Returns false unless one key is named as predictions are, or is alone. */
static bool choose_predictions(struct record_reader *r, json_t *record)
{
    int lists = 0;
    for (void *at = json_object_iter(record); at; at = json_object_iter_next(record, at))
        lists +=
            json_is_array(json_object_iter_value(at)) && names_contain(TAG_NAMES, text_of(json_object_iter_key(at)));
    char *named = find_key(record, PREDICTED_NAMES, true);
    if (!named)
        return lists == 1;
    free(r->tags);
    r->tags = named;
    return true;
}

static bool choose_keys(struct record_reader *r, json_t *record, const char *format, struct error *err)
{
    const struct tag_fields *f = r->fields;
    enum sentence_content content = r->s->content;
    r->has_keys = true;
    r->words = choose_key(record, f->words, f->stored_words, WORD_NAMES "," TEXT_NAMES);
    if (!r->words && !f->words && content == CONTENT_WORDS)
        r->words = find_key(record, TEXT_NAMES "," WORD_NAMES, false);
    r->tags = content == CONTENT_WORDS ? NULL : choose_key(record, f->tags, f->stored_tags, TAG_NAMES);
    if (content == CONTENT_TAGS && !f->tags && !choose_predictions(r, record))
        return refuse_missing(record, "the list of predicted tags", "prediction-field", err);
    r->id = find_key(record, f->id ? f->id : ID_NAMES, false);
    r->s->lacks_words = !r->words;
    if (!r->words && content != CONTENT_TAGS)
        return refuse_missing(record, content == CONTENT_WORDS ? "the text or the list of words" : "the list of words",
                              "text-field", err);
    if (!r->tags && content != CONTENT_WORDS)
        return refuse_missing(record, "the list of tags", content == CONTENT_TAGS ? "prediction-field" : "label-field",
                              err);
    if (!r->id && f->id)
        return refuse_missing(record, "the id", "id-field", err);
    buffer_printf(&r->s->layout, "%s", format);
    if (r->words)
        buffer_printf(&r->s->layout, "; words: \"%.40s\"", r->words);
    if (r->tags)
        buffer_printf(&r->s->layout, "; tags: \"%.40s\"", r->tags);
    return true;
}

/* Reading the records */

/* Returns a string or an integer as text. For any other value, and a string with a NUL, `data` is NULL. */
static struct text scalar_text(const json_t *value, char digits[JSON_KEY_DIGITS])
{
    bool is_text = json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value);
    return is_text || json_is_integer(value) ? text_of(json_as_key(value, digits)) : (struct text){0};
}

static bool add_words(const struct record_reader *r, const json_t *words, const json_t *tags, int64_t line,
                      struct error *err)
{
    for (size_t i = 0; i < json_array_size(words ? words : tags); i++) {
        char digits[2][JSON_KEY_DIGITS];
        struct text word = words ? scalar_text(json_array_get(words, i), digits[0]) : text_of(""),
                    tag = tags ? text_trim(scalar_text(json_array_get(tags, i), digits[1])) : text_of("");
        if (!word.data || (tags && tag.bytes == 0))
            return error_set(err, "item %zu of \"%.40s\" must be a string or an integer%s", i + 1,
                             word.data ? r->tags : r->words, word.data ? ", and not empty" : "");
        sentences_add_word(r->s, word, tag, line);
    }
    return true;
}

static bool take_record(void *reader, json_t *record, int64_t line, struct error *err)
{
    struct record_reader *r = reader;
    if (!json_is_object(record))
        return error_set(err, "it is not an object");
    if (!r->has_keys && !choose_keys(r, record, "JSON", err))
        return false;
    const json_t *words = r->words ? json_object_get(record, r->words) : NULL,
                 *tags = r->tags ? json_object_get(record, r->tags) : NULL;
    json_t *id = r->id ? json_object_get(record, r->id) : NULL;
    id = json_is_string(id) || json_is_integer(id) ? id : NULL;
    char digits[JSON_KEY_DIGITS];
    if (r->s->content == CONTENT_WORDS && json_is_string(words) && scalar_text(words, digits).data) {
        sentences_add_text(r->s, text_of(json_string_value(words)), json_incref(id));
        return true;
    }
    if (r->words && !json_is_array(words))
        return error_set(err, "its \"%.40s\" must be a list of words%s", r->words,
                         r->s->content == CONTENT_WORDS ? ", or a text without NUL characters" : "");
    if (r->tags && !json_is_array(tags))
        return error_set(err, "its \"%.40s\" must be a list of tags", r->tags);
    if (words && tags && json_array_size(words) != json_array_size(tags))
        return error_set(err, "it has %zu words and %zu tags: give each word one tag", json_array_size(words),
                         json_array_size(tags));
    sentences_begin(r->s, json_incref(id));
    return add_words(r, words, tags, line, err);
}

static void reader_free(struct record_reader *r)
{
    free(r->words);
    free(r->tags);
    free(r->id);
}

bool tag_records_read_json(struct sentences *s, struct input *in, const struct tag_fields *fields, struct error *err)
{
    struct record_reader r = {s, .fields = fields};
    bool ok = records_read(in, take_record, &r, err);
    reader_free(&r);
    return ok;
}

/* Parquet */

/* Chooses the keys from a record that has an empty value for each column, so that only those columns are read. */
static bool choose_columns(struct record_reader *r, const struct parquet *p, struct error *err)
{
    json_t *record = json_object();
    for (int32_t column = 0; column < parquet_columns(p); column++)
        json_object_set_new(record, parquet_column_name(p, column),
                            parquet_column_kind(p, column) == PARQUET_LISTS ? json_array() : json_null());
    bool ok = choose_keys(r, record, "Parquet", err) || error_context(err, "%s", parquet_path(p));
    json_decref(record);
    return ok;
}

static bool examine_shard(struct record_reader *r, const struct parquet *p, struct error *err)
{
    bool is_first = !r->has_keys;
    if (is_first && !choose_columns(r, p, err))
        return false;
    int32_t column = r->tags ? parquet_find_column(p, r->tags) : -1;
    json_t *names = column >= 0 ? parquet_class_names(p, column) : NULL;
    bool are_same = is_first || names == r->s->class_names || json_equal(names, r->s->class_names);
    json_decref(r->s->class_names);
    r->s->class_names = names;
    return are_same || error_set(err, "%s has other names for its tags than the files before it: give only one of them",
                                 parquet_path(p));
}

static bool read_shard(struct record_reader *r, const char *path, struct error *err)
{
    struct parquet *p = parquet_open(path, err);
    /* A writer cannot tell the types of an empty table, so an empty shard's columns do not matter. */
    bool is_empty = p && parquet_rows(p) == 0, ok = p && (is_empty || examine_shard(r, p, err));
    parquet_close(p);
    const char *chosen[] = {r->words, r->tags, r->id}, *keys[COUNT_OF(chosen) + 1] = {0};
    for (int i = 0, count = 0; i < COUNT_OF(chosen); i++)
        if (chosen[i])
            keys[count++] = chosen[i];
    return ok && (is_empty || records_read_parquet(path, keys, take_record, r, err));
}

bool tag_records_read_parquet(struct sentences *s, const struct file_names *files, const struct tag_fields *fields,
                              struct error *err)
{
    struct record_reader r = {s, .fields = fields};
    bool ok = true;
    for (int64_t i = 0; ok && i < files->count; i++)
        ok = read_shard(&r, files->items[i], err);
    reader_free(&r);
    return ok;
}
