#include "tokenizer/byte_level.h"

#include "base/integer.h"
#include "tokenizer/unicode.h"

enum word_kind { LETTERS, NUMBERS, WHITE_SPACE, OTHERS };

static inline enum word_kind take_kind(const char **at, const char *end)
{
    int32_t code = unicode_next(at, end);
    if ((code >= 'a' && code <= 'z') || unicode_is_letter(code))
        return LETTERS;
    return unicode_is_white(code) ? WHITE_SPACE : unicode_is_number(code) ? NUMBERS : OTHERS;
}

int64_t byte_level_word_bytes(struct text text)
{
    static const char *const endings[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
    for (int i = 0; text.data[0] == '\'' && i < COUNT_OF(endings); i++)
        if (text_starts_with(text, endings[i]))
            return (int64_t)strlen(endings[i]);
    const char *end = text.data + text.bytes, *last = text.data + (text.data[0] == ' ' && text.bytes > 1), *at = last;
    enum word_kind kind = take_kind(&at, end);
    for (const char *next = at; at < end && take_kind(&next, end) == kind; at = next)
        last = at;
    return (kind == WHITE_SPACE && at < end && last > text.data ? last : at) - text.data;
}

int32_t byte_level_letter(uint8_t byte)
{
    enum { FIRST = 0x100, DELETE = 0x7F, NO_BREAK_SPACE = 0xA0, SOFT_HYPHEN = 0xAD, LAST = 0x143 };
    if (byte <= ' ')
        return FIRST + byte;
    if (byte >= DELETE && byte <= NO_BREAK_SPACE)
        return FIRST + ' ' + 1 + byte - DELETE;
    return byte == SOFT_HYPHEN ? LAST : byte;
}

void byte_level_spell(struct aligned_view word, struct aligned_text *out)
{
    aligned_reserve(out, 2 * word.text.bytes);
    char *data = out->data;
    int64_t end = out->bytes;
    for (int64_t i = 0; i < word.text.bytes; i++) {
        int32_t letter = byte_level_letter((uint8_t)word.text.data[i]);
        int64_t start = end;
        if (letter >= 128)
            data[end++] = (char)(0xC0 | letter >> 6);
        data[end++] = (char)(letter >= 128 ? 0x80 | (letter & 0x3F) : letter);
        if (out->alignment != ALIGN_NOTHING)
            out->spans[start] = out->spans[end - 1] = aligned_source(word, i, i + 1);
    }
    out->bytes = end;
}

bool byte_level_decode(struct text letters, struct buffer *bytes)
{
    for (const char *at = letters.data, *end = at + letters.bytes; at < end;) {
        int32_t letter = unicode_next(&at, end);
        int byte = 0;
        while (byte < 256 && byte_level_letter((uint8_t)byte) != letter)
            byte++;
        if (byte == 256)
            return false;
        buffer_append(bytes, &(uint8_t){(uint8_t)byte}, 1);
    }
    return true;
}
