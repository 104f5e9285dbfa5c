/* Finds the strays in text: bytes that are not UTF-8, and NULs. */
#pragma once

#include "base/memory.h"
#include "io/text.h"

/* How many bytes come before the first stray. */
int64_t utf8_valid_bytes(struct text text);

/* Appends the text without its strays. */
void utf8_drop_strays(struct text text, struct buffer *into);

/* Whether the byte is a later one of a character. */
static inline bool utf8_continues(char byte)
{
    return (byte & 0xC0) == 0x80;
}

/* Of valid text: how many characters it has, and where the one after so many starts, or -1 past its end. */
int64_t utf8_count(struct text text);
int64_t utf8_offset(struct text text, int64_t characters);

static inline struct text utf8_without_bom(struct text text)
{
    return text_starts_with(text, "\xef\xbb\xbf") ? text_after(text, 3) : text;
}
