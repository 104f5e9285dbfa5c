#include "tokenizer/subword.h"

#include "base/integer.h"

#include <stdio.h>
#include <stdlib.h>

void subword_append_unused(struct vocab *v)
{
    char name[32];
    snprintf(name, sizeof name, "[unused id %d]", v->size);
    vocab_append(v, text_of(name));
}

/* Fills tokens[capacity], indexed by id, and raises `*count` to the highest id plus one. */
static bool sort_by_id(json_t *entries, const char **tokens, int64_t capacity, int32_t *count, struct error *err)
{
    const char *token = NULL;
    json_t *value = NULL;
    json_object_foreach(entries, token, value)
    {
        int64_t id = json_is_integer(value) ? json_integer_value(value) : -1;
        if (id < 0 || id >= capacity || tokens[id])
            return error_set(err, "the ids of its vocabulary are not distinct whole numbers that count up from 0");
        tokens[id] = token;
        *count = (int32_t)max64(*count, id + 1);
    }
    return true;
}

bool subword_read_vocab(struct subword_model *m, json_t *entries, struct error *err)
{
    /* There may be more ids than entries, since a vocab.txt with repeated lines leaves a few ids unused. */
    int64_t capacity = min64(2 * (int64_t)json_object_size(entries), VOCAB_MAX_ENTRIES);
    const char **tokens = memory_alloc(capacity, sizeof *tokens);
    bool ok = sort_by_id(entries, tokens, capacity, &m->pieces, err);
    for (int32_t id = 0; ok && id < m->pieces; id++) {
        if (tokens[id] && *tokens[id])
            vocab_append(&m->vocab, text_of(tokens[id]));
        else
            subword_append_unused(&m->vocab);
    }
    vocab_index(&m->vocab, m->vocab.size);
    free(tokens);
    return ok;
}

json_t *subword_vocab_json(const struct subword_model *m)
{
    json_t *entries = json_object();
    for (int32_t id = 0; id < m->pieces; id++)
        json_object_set_new(entries, vocab_token(&m->vocab, id).data, json_integer(id));
    return entries;
}

bool subword_complete(struct subword_model *m, int32_t unknown, struct error *err)
{
    m->unknown = unknown;
    bool has_any = false;
    for (int byte = 0; byte < COUNT_OF(m->byte_ids); byte++) {
        char name[16];
        snprintf(name, sizeof name, "<0x%02X>", byte);
        m->byte_ids[byte] = m->falls_back_to_bytes ? vocab_find(&m->vocab, text_of(name)) : VOCAB_ABSENT;
        has_any |= m->byte_ids[byte] != VOCAB_ABSENT;
    }
    m->falls_back_to_bytes = has_any;
    return m->algorithm->complete(m, err);
}

bool subword_has_bytes(const struct subword_model *m, struct text text)
{
    for (int64_t i = 0; i < text.bytes; i++)
        if (m->byte_ids[(uint8_t)text.data[i]] == VOCAB_ABSENT)
            return false;
    return true;
}

void subword_free(struct subword_model *m)
{
    if (m->algorithm)
        m->algorithm->close(m);
    vocab_free(&m->vocab);
    free(m->unknown_name);
}
