/* What the normalizers and word splitters do to one character. */
#pragma once

#include "io/text.h"

struct normalization {
    bool lowercase, strip_accents;
    bool split_ideographs; /* each Han character is a word */
};

enum char_role {
    CHAR_IN_WORD,
    CHAR_ALONE, /* a word of its own */
    CHAR_SPACE,
};

struct normal_char {
    char utf8[4];
    uint8_t bytes;
    uint8_t role; /* enum char_role */
};

enum { UNICODE_MAX_PARTS = 4, UNICODE_REPLACEMENT = 0xFFFD };

/*
 * Normalizes a character as BERT does. Writes the characters that `code` becomes, and returns their number, which is 0
 * if it is removed.
 */
int unicode_normalize(struct normalization n, int32_t code, struct normal_char parts[UNICODE_MAX_PARTS]);

enum { UNICODE_MAX_DECOMPOSED = 20 };

/* Returns the text's NFKC case folding as a new string, for comparisons that ignore case, width and accent encoding. */
char *unicode_casefold(const char *text);

/* Whether BERT treats the character as a space. It treats a few of Unicode's white space characters as controls. */
bool unicode_is_space(int32_t code);
/* Whether the character is white space in Unicode. */
static inline bool unicode_is_white(int32_t code)
{
    return code < 128 ? code == ' ' || (code >= '\t' && code <= '\r') : code == 0x85 || unicode_is_space(code);
}

/* These classes are BERT's: the characters that it removes, that are words of their own, and that are accents. */
bool unicode_is_ignored(int32_t code);
bool unicode_is_ideograph(int32_t code);
bool unicode_is_punctuation(int32_t code);
bool unicode_is_accent(int32_t code);

/* These are Unicode's categories L, M and N. */
bool unicode_is_letter(int32_t code);
bool unicode_is_mark(int32_t code);
bool unicode_is_number(int32_t code);

/* Whether \w matches the character, by Unicode's standard for regular expressions. */
bool unicode_is_in_word(int32_t code);

/* Writes the lowercase form of a character, and returns its length. */
int unicode_lowercase(int32_t code, int32_t codes[2]);

/* Writes the canonical or the compatibility decomposition of a character, and returns its length. */
int unicode_decompose(int32_t code, bool compatibility, int32_t codes[UNICODE_MAX_DECOMPOSED]);

/* Returns the length of the character that starts with this byte, in valid UTF-8. */
static inline int unicode_char_bytes(char first)
{
    return (uint8_t)first < 0xC0 ? 1 : (uint8_t)first < 0xE0 ? 2 : (uint8_t)first < 0xF0 ? 3 : 4;
}

int32_t unicode_next_beyond_ascii(const char **at, const char *end);

/*
 * Decodes the character at `*at`, which is before `end`, and moves past it. An invalid byte gives UNICODE_REPLACEMENT.
 */
static inline int32_t unicode_next(const char **at, const char *end)
{
    return (uint8_t) * *at < 128 ? *(*at)++ : unicode_next_beyond_ascii(at, end);
}

/* Decodes the character before `*at`, which is after `start`, and moves to its first byte. */
int32_t unicode_previous(const char **at, const char *start);

/* Encodes a character in `utf8`, and returns a view of it. */
struct text unicode_encode(int32_t code, char utf8[4]);

/* These return the text without the white space at its start, or at its end. */
struct text unicode_trim_start(struct text text);
struct text unicode_trim_end(struct text text);
