/* What the normalizers and word splitters do to one character. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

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

/* As BERT has it. Writes the characters that `code` becomes and returns their count, which is 0 if it vanishes. */
int unicode_normalize(struct normalization n, int32_t code, struct normal_char parts[UNICODE_MAX_PARTS]);

enum { UNICODE_MAX_FOLDED = 20 };

/* The same as ALBERT has it, whose stripping of accents also replaces ligatures and the like. */
int unicode_fold(struct normalization n, int32_t code, int32_t codes[UNICODE_MAX_FOLDED]);

/* A new string, in which case, width and the way of writing accents no longer count. */
char *unicode_plain_form(const char *text);

/* To BERT, which takes a few of Unicode's white characters for controls. */
bool unicode_is_space(int32_t code);
bool unicode_is_white(int32_t code);

/* Decodes the character at `*at`, which is before `end`, and moves past it. A stray byte is UNICODE_REPLACEMENT. */
int32_t unicode_next(const char **at, const char *end);
