#include "tokenizer/wordpiece.h"

#include "base/integer.h"
#include "io/utf8.h"

#include <stdlib.h>

bool wordpiece_is_too_long(const struct wordpiece *w, struct text word)
{
    return word.bytes > w->max_word_chars && utf8_count(word) > w->max_word_chars;
}

/*
 * Returns the id of the longest entry that `key` starts with, and shortens `key` to it. The entry must be longer than
 * `prefix_bytes`. Returns VOCAB_ABSENT if there is none.
 */
static int32_t longest_piece(const struct vocab *v, struct text *key, int64_t prefix_bytes)
{
    for (key->bytes = min64(key->bytes, v->longest_bytes); key->bytes > prefix_bytes; key->bytes--) {
        int32_t id = vocab_find(v, *key);
        if (id != VOCAB_ABSENT)
            return id;
    }
    return VOCAB_ABSENT;
}

/* Returns false if some part matches no piece. A later piece gets its prefix by overwriting bytes that were used. */
static bool append_pieces(const struct subword_model *m, struct text word, struct word_pieces *out)
{
    char storage[WORDPIECE_MAX_PREFIX_BYTES + 4 * WORDPIECE_MAX_WORD_CHARS];
    char *copy = memcpy(storage + WORDPIECE_MAX_PREFIX_BYTES, word.data, (size_t)word.bytes);
    for (int64_t start = 0; start < word.bytes;) {
        int64_t prefix_bytes = start > 0 ? (int64_t)strlen(m->wordpiece->prefix) : 0;
        struct text key = {memcpy(copy + start - prefix_bytes, m->wordpiece->prefix, (size_t)prefix_bytes),
                           prefix_bytes + word.bytes - start};
        int32_t id = longest_piece(&m->vocab, &key, prefix_bytes);
        if (id == VOCAB_ABSENT)
            return false;
        word_pieces_add(out, id, start, start + key.bytes - prefix_bytes);
        start += key.bytes - prefix_bytes;
    }
    return true;
}

static void split_word(const struct subword_model *m, struct text word, struct word_pieces *out)
{
    int64_t before = out->count;
    if (!wordpiece_is_too_long(m->wordpiece, word) && append_pieces(m, word, out))
        return;
    out->count = before;
    word_pieces_add(out, m->unknown, 0, word.bytes);
}

static bool read_json(struct subword_model *m, const json_t *json, struct error *err)
{
    m->wordpiece = memory_alloc(1, sizeof *m->wordpiece);
    const char *prefix = json_string_at(json, "continuing_subword_prefix", WORDPIECE_PREFIX);
    if (strlen(prefix) > WORDPIECE_MAX_PREFIX_BYTES)
        return error_set(err, "its continuing_subword_prefix must have at most %d bytes", WORDPIECE_MAX_PREFIX_BYTES);
    memcpy(m->wordpiece->prefix, prefix, strlen(prefix));
    int64_t chars = json_integer_value(json_object_get(json, "max_input_chars_per_word"));
    if (chars < 1 || chars > WORDPIECE_MAX_WORD_CHARS)
        return error_set(err, "its max_input_chars_per_word must lie between 1 and %d", WORDPIECE_MAX_WORD_CHARS);
    m->wordpiece->max_word_chars = (int)chars;
    return subword_read_vocab(m, json_object_get(json, "vocab"), err);
}

static bool complete(struct subword_model *m, struct error *err)
{
    return (m->unknown != VOCAB_ABSENT && m->unknown < m->pieces) ||
           error_set(err, "the vocabulary has no %.40s, which WordPiece needs for unknown words: add that entry",
                     m->unknown_name ? m->unknown_name : "[UNK]");
}

static json_t *write_json(const struct subword_model *m)
{
    return json_pack("{ss ss ss si so}", "type", "WordPiece", "unk_token", vocab_token(&m->vocab, m->unknown).data,
                     "continuing_subword_prefix", m->wordpiece->prefix, "max_input_chars_per_word",
                     m->wordpiece->max_word_chars, "vocab", subword_vocab_json(m));
}

static void close_wordpiece(struct subword_model *m)
{
    free(m->wordpiece);
}

const struct subword_algorithm wordpiece_algorithm = {"WordPiece", read_json,       complete,
                                                      write_json,  close_wordpiece, split_word};
