/* Reads sentences from JSON or Parquet records, each of which has a list of words and a list of tags, or raw text. */
#pragma once

#include "base/file.h"
#include "io/input.h"
#include "task/tag/sentences.h"
#include "task/tag/tag_fields.h"

bool tag_records_read_json(struct sentences *s, struct input *in, const struct tag_fields *fields, struct error *err);

/* `files` are the shards of one table. */
bool tag_records_read_parquet(struct sentences *s, const struct file_names *files, const struct tag_fields *fields,
                              struct error *err);
