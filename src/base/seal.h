/* The last line of an HTML or Markdown file: a comment with a hash of all before it, which shows that nobody has edited
 * it. */
#pragma once

#include "base/memory.h"

void seal_append(struct buffer *text);

/* False too if the file cannot be read. */
bool seal_is_intact(const char *path);
