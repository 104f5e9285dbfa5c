/* The pattern of a Replace or a Split: a literal string, or a regular expression, which PCRE2 runs. */
#pragma once

#include "io/json.h"
#include "io/text.h"

struct pattern;

/* Reads {"String": ...} or {"Regex": ...}. Returns NULL on failure. */
struct pattern *pattern_read(const json_t *json, struct error *err);
json_t *pattern_json(const struct pattern *p);
void pattern_free(struct pattern *p);

/* Whether the pattern is exactly this literal string, or this regular expression. */
bool pattern_is(const struct pattern *p, bool is_regex, const char *source);

/* Returns the literal string, or NULL for a regular expression. */
const char *pattern_literal(const struct pattern *p);

/* A thread's memory for matching. pattern_next() allocates it when it is first needed. */
struct matcher;
void matcher_free(struct matcher *m);

/* Starts as {.text = ...}, which is valid UTF-8. */
struct pattern_search {
    struct text text;
    int64_t from;
    bool follows_match; /* a match ended at `from`, so an empty one there does not count */
};

/* Finds the next match. It is fatal if that takes PCRE2 too many steps, which pattern_read() tries to foresee. */
bool pattern_next(const struct pattern *p, struct matcher **matcher, struct pattern_search *s, struct byte_span *match);
