#include "tokenizer/bert_words.h"

enum { KNOWN_CODES = 0x10000 };

struct bert_words {
    struct normalization normalization;
    char letters[256]; /* by byte: what an ASCII letter or digit becomes, and 0 for any other byte */
    struct normal_char known[KNOWN_CODES]; /* by code point. Where `bytes` is 0, call unicode_normalize() */
};

struct bert_words *bert_words_create(struct normalization normalization)
{
    struct bert_words *b = memory_alloc(1, sizeof *b);
    b->normalization = normalization;
    for (int32_t code = 0; code < KNOWN_CODES; code++) {
        struct normal_char parts[UNICODE_MAX_PARTS];
        if (unicode_normalize(normalization, code, parts) != 1)
            continue;
        b->known[code] = parts[0];
        if (code < 128 && parts[0].role == CHAR_IN_WORD)
            b->letters[code] = parts[0].utf8[0];
    }
    return b;
}

static inline void end_word(struct aligned_text *word, struct splitting *s)
{
    if (word->bytes > 0)
        s->take(s->context, aligned_view_of(word));
    word->bytes = 0;
}

static inline void take_char(const struct normal_char *c, struct byte_span source, struct aligned_text *word,
                             struct splitting *s)
{
    if (c->role != CHAR_IN_WORD)
        end_word(word, s);
    if (c->role != CHAR_SPACE)
        aligned_append(word, (struct text){c->utf8, c->bytes}, source);
    if (c->role == CHAR_ALONE)
        end_word(word, s);
}

/* Appends the run of ASCII letters and digits from `start` on, and returns where it ends. */
static inline int64_t take_letters(const struct bert_words *b, struct aligned_view text, int64_t start,
                                   struct aligned_text *word)
{
    aligned_reserve(word, text.text.bytes - start);
    char *restrict data = word->data + word->bytes;
    int64_t end = start;
    for (char letter; end < text.text.bytes && (letter = b->letters[(uint8_t)text.text.data[end]]); end++)
        *data++ = letter;
    for (int64_t i = start; word->alignment != ALIGN_NOTHING && i < end; i++)
        word->spans[word->bytes + i - start] = aligned_source(text, i, i + 1);
    word->bytes += end - start;
    return end;
}

void bert_words_split(const struct bert_words *b, struct aligned_view text, struct splitting *s)
{
    struct aligned_text *word = &s->spelled;
    aligned_clear(word, s->alignment);
    const char *data = text.text.data, *end = data + text.text.bytes;
    for (int64_t start = 0; (start = take_letters(b, text, start, word)) < text.text.bytes;) {
        if (data[start] == ' ') {
            end_word(word, s);
            start++;
            continue;
        }
        const char *next = data + start;
        int32_t code = unicode_next(&next, end);
        struct byte_span source = aligned_source(text, start, next - data);
        struct normal_char parts[UNICODE_MAX_PARTS];
        bool is_known = code < KNOWN_CODES && b->known[code].bytes > 0;
        for (int i = 0, count = is_known ? 1 : unicode_normalize(b->normalization, code, parts); i < count; i++)
            take_char(is_known ? &b->known[code] : &parts[i], source, word, s);
        start = next - data;
    }
    end_word(word, s);
}
