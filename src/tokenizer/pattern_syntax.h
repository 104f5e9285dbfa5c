/* Hugging Face's tokenizers runs regular expressions with Oniguruma, whose syntax is close to PCRE2's but not equal. */
#pragma once

#include "base/memory.h"

/* Appends the PCRE2 expression that has the same meaning. Refuses, by name, any construct for which it knows none. */
bool pattern_translate(const char *oniguruma, struct buffer *pcre2, struct error *err);
