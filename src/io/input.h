/*
 * Reads a file, packed or not, as UTF-8 text in bounded memory. Lines end in LF or CRLF, or in CR if the file's head
 * has no LF; the last may have no ending.
 */
#pragma once

#include "base/memory.h"
#include "io/text.h"

enum { INPUT_MAX_LINE_BYTES = 250 * 1000 * 1000, INPUT_HEAD_BYTES = 1 << 20 };

struct input;

/*
 * "-" is standard input. The text is in the encoding that its BOM declares, else in `encoding`, which is iconv's name
 * or NULL for UTF-8. Refuses what plainly is not text, by name where it can. NULL on failure.
 */
struct input *input_open(const char *path, const char *encoding, struct error *err);
void input_close(struct input *in);

bool input_check_encoding(const char *encoding, struct error *err);

/* The path, or "standard input". */
const char *input_name(const struct input *in);

/* About INPUT_HEAD_BYTES, with LF or CRLF endings, for recognising a format. Valid until anything is read. */
struct text input_head(const struct input *in);

/*
 * The next line without its ending or a BOM, valid until the next call. After the last one, `line->data` is NULL. Fails
 * on a damaged or truncated archive, a NUL, bytes that are not of the encoding, or too long a line.
 */
bool input_line(struct input *in, struct text *line, struct error *err);

/* Puts the name and the number of the line last read before the message. Yields false. */
bool input_blame(struct input *in, struct error *err);

/*
 * In place of input_line, a file can be read in stretches, whose lines may have any length. The caller counts lines and
 * checks the text, in which whatever did not decode is invalid UTF-8.
 */

/* Appends `bytes`, or fewer at the end. */
bool input_take(struct input *in, int64_t bytes, struct buffer *into, struct error *err);

/* Where in the stored file the next stretch is. INT64_MAX after the last. The same takes give the same positions. */
int64_t input_position(const struct input *in);

/* Before any take: moves on by `bytes` of text without reading them. False if this file cannot. */
bool input_jump(struct input *in, int64_t bytes);

/* Counts lines as read. Those that were jumped over need no counting. */
void input_count_lines(struct input *in, int64_t lines);

bool input_check_length(int64_t line_bytes, struct error *err);

/* Fails if the line has a NUL or did not decode. The message does not name the line. */
bool input_check_decoded(const struct input *in, struct text line, struct error *err);

/* The same for any number of whole lines that follow those counted so far. The message names the file and the line. */
bool input_check_text(struct input *in, struct text text, struct error *err);
