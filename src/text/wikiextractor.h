/* WikiExtractor escapes an article's text and title as XML does, both in its <doc> files and in its JSON Lines. */
#pragma once

#include "io/json.h"

/* Whether a record of JSON Lines is from a release of WikiExtractor that escapes its text. */
bool wikiextractor_wrote(const json_t *record);

/* Undoes that one escaping in place, so "&amp;lt;" becomes "&lt;", as the article had it. Returns the new length. */
int64_t wikiextractor_unescape(char *text, int64_t bytes);
