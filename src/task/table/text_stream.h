/*
 * Reads one text from each row of a file of any size, in bounded memory. The file is one that predict takes: plain
 * lines, a delimited table, JSON Lines or Parquet. Only a JSON list is held whole.
 */
#pragma once

#include "task/task.h"

struct text_stream;

/* Reads the start of the request's file, and logs its layout. Returns NULL on failure. It borrows the request. */
struct text_stream *text_stream_open(const struct task_request *r, struct error *err);
void text_stream_close(struct text_stream *s);

/* Gives the next text, which is valid until the next call. After the last, text->data is NULL. */
bool text_stream_next(struct text_stream *s, struct text *text, struct error *err);

/* These return the size of the input on disk, or 0 if that is not known, and about how much of it has been given. */
int64_t text_stream_total_bytes(const struct text_stream *s);
int64_t text_stream_done_bytes(const struct text_stream *s);
