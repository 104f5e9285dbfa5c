#include "tokenizer/unicode.h"

#include "base/error.h"
#include "base/integer.h"
#include "base/memory.h"
#include "io/utf8.h"
#include "tokenizer/unicode_tables.h"

#include <utf8proc.h>

#define IS_IN(table, code) is_in(table, COUNT_OF(table), code)

enum { CAPITAL_I_WITH_DOT = 0x130, COMBINING_DOT_ABOVE = 0x307 };

/* Characters whose decomposition is newer than Hugging Face's tables. */
static const struct code_range KEPT_WHOLE[] = {
    {0x105C0, 0x105FF}, {0x11380, 0x113FF}, {0x11938, 0x11938}, {0x16100, 0x1613F}, {0x16D40, 0x16D7F}};

/* Capitals of Unicode 16 and 17, which Hugging Face knows and utf8proc may not. */
static const struct new_capitals {
    int32_t first, last, first_lowercase;
} NEW_CAPITALS[] = {
    {0x1C89, 0x1C89, 0x1C8A},    {0xA7CB, 0xA7CB, 0x0264},    {0xA7CC, 0xA7CC, 0xA7CD}, {0xA7CE, 0xA7CE, 0xA7CF},
    {0xA7D2, 0xA7D2, 0xA7D3},    {0xA7D4, 0xA7D4, 0xA7D5},    {0xA7DA, 0xA7DA, 0xA7DB}, {0xA7DC, 0xA7DC, 0x019B},
    {0x10D50, 0x10D65, 0x10D70}, {0x16EA0, 0x16EB8, 0x16EBB},
};

static bool is_in(const struct code_range *ranges, int count, int32_t code)
{
    int low = 0, high = count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (ranges[middle].last < code)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && ranges[low].first <= code;
}

bool unicode_is_space(int32_t code)
{
    return IS_IN(SPACES, code);
}

bool unicode_is_ignored(int32_t code)
{
    return IS_IN(IGNORED, code);
}

bool unicode_is_ideograph(int32_t code)
{
    return IS_IN(IDEOGRAPHS, code);
}

bool unicode_is_punctuation(int32_t code)
{
    return code < 128 ? code > ' ' && code < 127 && !unicode_is_letter(code) && !unicode_is_number(code)
                      : IS_IN(PUNCTUATION, code);
}

bool unicode_is_accent(int32_t code)
{
    return code >= 128 && IS_IN(ACCENTS, code);
}

static bool has_category(int32_t code, utf8proc_category_t first, utf8proc_category_t last)
{
    utf8proc_category_t category = utf8proc_category(code);
    return category >= first && category <= last;
}

bool unicode_is_letter(int32_t code)
{
    return code < 128 ? (code | 0x20) >= 'a' && (code | 0x20) <= 'z'
                      : has_category(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO);
}

bool unicode_is_mark(int32_t code)
{
    return code >= 128 && has_category(code, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME);
}

bool unicode_is_number(int32_t code)
{
    return code < 128 ? code >= '0' && code <= '9' : has_category(code, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

bool unicode_is_in_word(int32_t code)
{
    /* The two joiners, and the letters in circles and squares. */
    static const struct code_range others[] = {
        {0x200C, 0x200D}, {0x24B6, 0x24E9}, {0x1F130, 0x1F149}, {0x1F150, 0x1F169}, {0x1F170, 0x1F189}};
    return code < 128 ? unicode_is_letter(code) || unicode_is_number(code) || code == '_'
                      : has_category(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL) ||
                            utf8proc_category(code) == UTF8PROC_CATEGORY_PC || IS_IN(others, code);
}

static int32_t to_lowercase(int32_t code)
{
    if (code < 128)
        return code >= 'A' && code <= 'Z' ? code | 0x20 : code;
    for (const struct new_capitals *c = NEW_CAPITALS; c < NEW_CAPITALS + COUNT_OF(NEW_CAPITALS); c++)
        if (code >= c->first && code <= c->last)
            return c->first_lowercase + code - c->first;
    return utf8proc_tolower(code);
}

int unicode_lowercase(int32_t code, int32_t codes[2])
{
    codes[0] = to_lowercase(code);
    /* This is the only capital whose lowercase form is two characters. */
    codes[1] = COMBINING_DOT_ABOVE;
    return 1 + (code == CAPITAL_I_WITH_DOT);
}

int unicode_decompose(int32_t code, bool compatibility, int32_t codes[UNICODE_MAX_DECOMPOSED])
{
    codes[0] = code;
    if (code < 128 || IS_IN(KEPT_WHOLE, code))
        return 1;
    int count = (int)utf8proc_decompose_char(code, codes, UNICODE_MAX_DECOMPOSED,
                                             UTF8PROC_DECOMPOSE | (compatibility ? UTF8PROC_COMPAT : 0), NULL);
    require(count > 0 && count < UNICODE_MAX_DECOMPOSED);
    return count;
}

static int without_accents(int32_t code, int32_t codes[UNICODE_MAX_PARTS])
{
    int32_t parts[UNICODE_MAX_DECOMPOSED];
    int count = unicode_decompose(code, false, parts), kept = 0;
    require(count <= UNICODE_MAX_PARTS);
    for (int i = 0; i < count; i++)
        if (!unicode_is_accent(parts[i]))
            codes[kept++] = parts[i];
    return kept;
}

int unicode_normalize(struct normalization n, int32_t code, struct normal_char parts[UNICODE_MAX_PARTS])
{
    if (IS_IN(IGNORED, code))
        return 0;
    if (unicode_is_space(code)) {
        parts[0] = (struct normal_char){" ", 1, CHAR_SPACE};
        return 1;
    }

    int32_t codes[UNICODE_MAX_PARTS] = {code};
    int count = n.strip_accents ? without_accents(code, codes) : 1;
    if (n.lowercase && codes[0] == CAPITAL_I_WITH_DOT)
        codes[count++] = COMBINING_DOT_ABOVE;

    bool ideograph = n.split_ideographs && IS_IN(IDEOGRAPHS, code);
    for (int i = 0; i < count; i++) {
        int32_t part = n.lowercase ? to_lowercase(codes[i]) : codes[i];
        parts[i] = (struct normal_char){.role = ideograph || IS_IN(PUNCTUATION, part) ? CHAR_ALONE : CHAR_IN_WORD};
        parts[i].bytes = (uint8_t)utf8proc_encode_char(part, (uint8_t *)parts[i].utf8);
    }
    return count;
}

int32_t unicode_next_beyond_ascii(const char **at, const char *end)
{
    int32_t code = 0;
    int64_t bytes = utf8proc_iterate((const uint8_t *)*at, end - *at, &code);
    *at += bytes > 0 ? bytes : 1;
    return bytes > 0 ? code : UNICODE_REPLACEMENT;
}

int32_t unicode_previous(const char **at, const char *start)
{
    const char *end = *at;
    do
        --*at;
    while (*at > start && utf8_continues(**at));
    const char *first = *at;
    return unicode_next(&first, end);
}

struct text unicode_encode(int32_t code, char utf8[4])
{
    return (struct text){utf8, utf8proc_encode_char(code, (uint8_t *)utf8)};
}

char *unicode_casefold(const char *text)
{
    char *plain = (char *)utf8proc_NFKC_Casefold((const uint8_t *)text);
    return plain ? plain : string_copy(text);
}

struct text unicode_trim_start(struct text text)
{
    const char *end = text.data + text.bytes;
    for (const char *at = text.data; at < end && unicode_is_white(unicode_next(&at, end));)
        text = (struct text){at, end - at};
    return text;
}

struct text unicode_trim_end(struct text text)
{
    for (const char *at = text.data + text.bytes; at > text.data && unicode_is_white(unicode_previous(&at, text.data));)
        text.bytes = at - text.data;
    return text;
}
