/* Pieces of a page. All text from a run folder goes through html_text. */
#pragma once

#include "base/memory.h"

/* Escaped, for an element or a quoted attribute. Bytes that are not UTF-8 are dropped. */
void html_text(struct buffer *page, const char *text);

/* <tag>, the escaped text, and </tag>. */
void html_element(struct buffer *page, const char *tag, const char *format, ...) PRINTF_LIKE(3);

/* For the run, or the part of a whole, of this index. They are told apart without red and green. */
const char *html_colour(int64_t index);

/* A square of that colour, and the text. */
void html_key(struct buffer *page, int64_t index, const char *text);
