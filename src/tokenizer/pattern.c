#include "tokenizer/pattern.h"

#include "base/integer.h"
#include "io/utf8.h"
#include "tokenizer/pattern_syntax.h"
#include "tokenizer/unicode.h"

#include <stdlib.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { MAX_PATTERN_BYTES = 16384, MAX_MATCH_BYTES = 1 << 29, MATCH_STEPS = 1000 * 1000 * 1000 };

struct pattern {
    char *source;
    bool is_regex;
    pcre2_code *code; /* NULL for a literal that is not empty */
};

struct matcher {
    pcre2_match_data *data;
    pcre2_match_context *context;
    pcre2_jit_stack *stack;
};

static struct matcher *matcher_create(uint32_t max_steps)
{
    struct matcher *m = memory_alloc(1, sizeof *m);
    m->data = pcre2_match_data_create(1, NULL);
    m->context = pcre2_match_context_create(NULL);
    if (!m->data || !m->context)
        fatal("out of memory");
    /* The stack is only reserved until it is used. It is NULL if PCRE2 was built without its JIT compiler. */
    m->stack = pcre2_jit_stack_create(1 << 15, MAX_MATCH_BYTES, NULL);
    pcre2_jit_stack_assign(m->context, NULL, m->stack);
    pcre2_set_match_limit(m->context, max_steps);
    pcre2_set_heap_limit(m->context, MAX_MATCH_BYTES / 1024);
    return m;
}

void matcher_free(struct matcher *m)
{
    if (!m)
        return;
    pcre2_match_data_free(m->data);
    pcre2_match_context_free(m->context);
    pcre2_jit_stack_free(m->stack);
    free(m);
}

/* Returns what pcre2_match() does. */
static int run(const struct pattern *p, struct matcher *m, struct text text, int64_t from)
{
    return pcre2_match(p->code, (PCRE2_SPTR)text.data, (size_t)text.bytes, (size_t)from, PCRE2_NO_UTF_CHECK, m->data,
                       m->context);
}

struct pcre2_message {
    char text[160];
};

static struct pcre2_message message_for(int status)
{
    struct pcre2_message message = {0};
    pcre2_get_error_message(status, (PCRE2_UCHAR *)message.text, sizeof message.text);
    return message;
}

static bool find(const struct pattern *p, struct matcher **m, struct text text, int64_t from, struct byte_span *match)
{
    if (!p->code) {
        const char *found = memmem(text.data + from, (size_t)(text.bytes - from), p->source, strlen(p->source));
        if (found)
            *match = (struct byte_span){found - text.data, found - text.data + (int64_t)strlen(p->source)};
        return found;
    }
    *m = *m ? *m : matcher_create(MATCH_STEPS);
    int status = run(p, *m, text, from);
    if (status == PCRE2_ERROR_NOMATCH)
        return false;
    if (status < 0)
        fatal("the tokenizer's regular expression \"%.60s\" cannot be matched against this text (%s): simplify it",
              p->source, message_for(status).text);
    const size_t *offsets = pcre2_get_ovector_pointer((*m)->data);
    *match = (struct byte_span){(int64_t)offsets[0], (int64_t)offsets[1]};
    return true;
}

bool pattern_next(const struct pattern *p, struct matcher **matcher, struct pattern_search *s, struct byte_span *match)
{
    while (s->text.bytes > 0 && find(p, matcher, s->text, s->from, match)) {
        if (match->end > s->from || !s->follows_match) {
            s->from = match->end;
            s->follows_match = true;
            return true;
        }
        if (s->from == s->text.bytes)
            break;
        s->from += unicode_char_bytes(s->text.data[s->from]);
        s->follows_match = false;
    }
    return false;
}

/*
 * An expression such as (a+)+b takes exponential time on a run of one character. This tries a short run of each kind of
 * character, and of each one that the expression names, so that such an expression is refused before any text is read.
 */
static bool backtracks_without_end(const struct pattern *p)
{
    enum { RUN = 48, PROBE_STEPS = 1000 * 1000 };
    struct matcher *m = matcher_create(PROBE_STEPS);
    char *characters = string_format("aA1 \n.\u00e9\u0301\u4e2d%.200s", p->source);
    struct text valid = {characters, utf8_valid_bytes(text_of(characters))};
    struct buffer probe = {0};
    int status = 0;
    for (int64_t at = 0; at < valid.bytes && status >= PCRE2_ERROR_NOMATCH; at += unicode_char_bytes(characters[at])) {
        probe.length = 0;
        for (int i = 0; i < RUN; i++)
            buffer_append(&probe, characters + at, unicode_char_bytes(characters[at]));
        /* The rest of the probe has every character, since PCRE2 gives up at once if one that it needs is missing. */
        buffer_printf(&probe, "\x01%.*s", (int)valid.bytes, valid.data);
        status = run(p, m, (struct text){probe.data, probe.length}, 0);
    }
    buffer_free(&probe);
    free(characters);
    matcher_free(m);
    return status < PCRE2_ERROR_NOMATCH;
}

static bool compile(struct pattern *p, struct error *err)
{
    struct buffer translated = {0};
    int status = 0;
    size_t offset = 0;
    bool ok = pattern_translate(p->source, &translated, err);
    if (ok)
        p->code =
            pcre2_compile((PCRE2_SPTR)translated.data, (size_t)translated.length,
                          PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, &status, &offset, NULL);
    buffer_free(&translated);
    if (status == PCRE2_ERROR_UNKNOWN_UNICODE_PROPERTY)
        return error_set(err,
                         "a property in it is not supported: use a script, or a category's short name, as in \\p{Lu}");
    if (!p->code)
        return ok && error_set(err, "PCRE2 cannot compile it (%s): correct it", message_for(status).text);
    /* If this fails, PCRE2 interprets the expression. */
    pcre2_jit_compile(p->code, PCRE2_JIT_COMPLETE);
    return !backtracks_without_end(p) ||
           error_set(err, "it takes exponential time on some texts: remove the repetition within a repetition");
}

struct pattern *pattern_read(const json_t *json, struct error *err)
{
    const char *regex = json_string_at(json, "Regex", NULL), *source = json_string_at(json, "String", regex);
    if (!source || strlen(source) > MAX_PATTERN_BYTES) {
        error_format(err, STATUS_BAD_INPUT, "its \"pattern\" must hold a \"String\" or a \"Regex\" of at most %d bytes",
                     MAX_PATTERN_BYTES);
        return NULL;
    }
    struct pattern *p = memory_alloc(1, sizeof *p);
    *p = (struct pattern){.source = string_copy(source), .is_regex = source == regex};
    if ((!p->is_regex && *source) || compile(p, err))
        return p;
    error_prepend(err, "the regular expression \"%.60s\"", source);
    pattern_free(p);
    return NULL;
}

json_t *pattern_json(const struct pattern *p)
{
    return json_pack("{ss}", p->is_regex ? "Regex" : "String", p->source);
}

bool pattern_is(const struct pattern *p, bool is_regex, const char *source)
{
    return p->is_regex == is_regex && strcmp(p->source, source) == 0;
}

const char *pattern_literal(const struct pattern *p)
{
    return p->is_regex ? NULL : p->source;
}

void pattern_free(struct pattern *p)
{
    if (!p)
        return;
    pcre2_code_free(p->code);
    free(p->source);
    free(p);
}
