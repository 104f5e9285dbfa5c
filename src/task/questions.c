#include "task/questions.h"

#include "io/parquet/parquet.h"
#include "io/utf8.h"
#include "task/files.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

int32_t questions_store(struct questions *q, struct text text)
{
    require(q->strings.size < INT32_MAX - 2);
    vocab_append(&q->strings, text);
    return q->strings.size - 1;
}

bool questions_store_json(struct questions *q, const json_t *value, const char *key, int32_t *string, struct error *err)
{
    if (!json_is_string(value))
        return error_set(err, "\"%s\" is missing, or is not text: is the file of this task?", key);
    if (strlen(json_string_value(value)) < json_string_length(value))
        return error_set(err, "\"%s\" holds a NUL character", key);
    *string = questions_store(q, text_of(json_string_value(value)));
    return true;
}

void questions_add(struct questions *q, struct question question, const json_t *id)
{
    char number[32];
    snprintf(number, sizeof number, "%" PRId64, json_is_integer(id) ? (int64_t)json_integer_value(id) : q->count);
    question.id_is_number = !json_is_string(id);
    question.id = questions_store(q, text_of(question.id_is_number ? number : json_string_value(id)));
    q->items = memory_reserve(q->items, &q->capacity, q->count + 1, sizeof question);
    q->items[q->count++] = question;
}

bool questions_take_each(struct questions *q, const json_t *array, const char *noun, record_callback *take,
                         struct error *err)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (!take(q, json_array_get(array, i), 0, err))
            return error_context(err, "%s %zu", noun, i + 1);
    return true;
}

/* Ids must be unique, because predictions are looked up by id. */
static bool check_ids(const struct questions *q, struct error *err)
{
    struct vocab seen = {0};
    bool ok = true;
    for (int64_t i = 0; ok && i < q->count; i++) {
        int32_t first = vocab_intern(&seen, questions_text(q, q->items[i].id));
        ok = first == i ||
             error_set(err, "questions %d and %" PRId64 " have the same id: give each its own", first + 1, i + 1);
    }
    vocab_free(&seen);
    return ok;
}

/* A table gets a message of its own, because a JSON syntax error would not say which format is wanted. */
static bool read_records(struct questions *q, record_callback *layout, const char *path, const char *encoding,
                         struct error *err)
{
    /* The columns that a row may have in any layout of SQuAD or ReCoRD. */
    static const char *const keys[] = {"id",      "idx",   "question", "context", "answers",    "is_impossible",
                                       "passage", "query", "entities", "qas",     "paragraphs", "data",
                                       "version", NULL};
    if (parquet_recognise(path))
        return records_read_parquet(path, keys, layout, q, err);
    struct input *in = task_open_file(path, encoding, err);
    if (!in)
        return false;
    struct text head = text_trim(utf8_without_bom(input_head(in)));
    bool may_be_json = head.bytes == 0 || *head.data == '{' || *head.data == '[' || records_are_likely(in);
    bool ok =
        may_be_json
            ? records_read(in, layout, q, err)
            : error_set(
                  err,
                  "%s: not valid JSON: question answering takes a JSON file, or Parquet, in the format of SQuAD or "
                  "ReCoRD. A CSV or TSV file is for the task classify",
                  input_name(in));
    input_close(in);
    return ok;
}

bool questions_read(struct questions *q, record_callback *layout, const char *path, const char *encoding,
                    enum purpose purpose, struct error *err)
{
    *q = (struct questions){.purpose = purpose};
    struct file_names files = {0};
    bool ok = task_list_files(path, purpose, &files, err);
    for (int64_t i = 0; ok && i < files.count; i++)
        ok = read_records(q, layout, files.items[i], encoding, err);
    file_names_free(&files);
    return ok && (q->count > 0 || error_set(err, "%s holds no question", path)) &&
           (purpose != FOR_SCORING || check_ids(q, err) || error_context(err, "%s", path));
}

void questions_free(struct questions *q)
{
    vocab_free(&q->strings);
    free(q->items);
    *q = (struct questions){0};
}

uint64_t questions_fingerprint(const struct questions *q)
{
    uint64_t hash = XXH3_64bits(q->strings.strings.data, (size_t)q->strings.strings.length);
    for (int64_t i = 0; i < q->count; i++)
        hash = XXH3_64bits_withSeed(&q->items[i].answer_start, sizeof(int64_t), hash);
    return hash;
}

json_t *questions_prediction(const struct questions *q, int64_t index, struct text answer)
{
    const char *id = questions_text(q, q->items[index].id).data;
    return json_pack("{so ss%}", "id",
                     q->items[index].id_is_number ? json_integer(strtoll(id, NULL, 10)) : json_string(id), "answer",
                     answer.data, (size_t)answer.bytes);
}
