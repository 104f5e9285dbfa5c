#include "tokenizer/pattern_syntax.h"

#include "base/integer.h"
#include "io/text.h"

#include <ctype.h>
#include <stdlib.h>

#define WORD \
    "\\p{L}\\p{M}\\p{Nd}\\p{Nl}\\p{Pc}\\x{24b6}-\\x{24e9}\\x{1f130}-\\x{1f149}\\x{1f150}-\\x{1f169}\\x{1f170}-\\x{" \
    "1f189}"

/* Outside a class, Oniguruma's \w also takes the superscripts and fractions of Latin-1. */
#define WORD_OUTSIDE_CLASS WORD "\\xb2\\xb3\\xb9\\xbc-\\xbe"

#define IS_WORD "[" WORD_OUTSIDE_CLASS "]"
#define SPACE "\\t-\\r\\x85\\p{Z}"

/* The escapes whose meaning differs. `in_class` is NULL if a class cannot hold the escape. */
static const struct {
    char letter;
    const char *alone, *in_class;
} escapes[] = {
    {'w', IS_WORD, WORD},
    {'W', "[^" WORD_OUTSIDE_CLASS "]", "\\p{Cs}"}, /* that matches nothing, and close_class() does the rest */
    {'s', "[" SPACE "]", SPACE},
    {'S', "[^" SPACE "]", "\\S\\x{180e}"},
    {'h', "[0-9A-Fa-f]", "0-9A-Fa-f"},
    {'H', "[^0-9A-Fa-f]", NULL},
    {'v', "\\x0b", "\\x0b"},
    {'b', "(?:(?<=" IS_WORD ")(?!" IS_WORD ")|(?<!" IS_WORD ")(?=" IS_WORD "))", "\\x08"},
    {'B', "(?:(?<=" IS_WORD ")(?=" IS_WORD ")|(?<!" IS_WORD ")(?!" IS_WORD "))", NULL},
};

/* The escapes with a letter or a digit that mean the same in both. */
#define SHARED_ESCAPES "dDtnrfaeAzZR0123456789"

struct translation {
    const char *at;
    struct buffer *out;
    int class_depth;
    int64_t class_start;      /* in `out` */
    bool class_has_non_words; /* it holds \W */
};

static bool refuse(const char *construct, int bytes, const char *remedy, struct error *err)
{
    return error_set(err, "\"%.*s\" is not supported there: %s", bytes, construct, remedy);
}

static void copy(struct translation *t, int64_t bytes)
{
    buffer_append(t->out, t->at, bytes);
    t->at += bytes;
}

/* \p{Han} is a script in Oniguruma. PCRE2 would also take the characters that are only used together with that script.
 */
static bool translate_property(struct translation *t, struct error *err)
{
    const char *end = strchr(t->at, '}');
    if (t->at[2] != '{' || !end)
        return refuse(t->at, 2, "put the property's name in braces", err);
    copy(t, 3 + (t->at[3] == '^'));
    buffer_printf(t->out, "%s", end - t->at > 2 ? "sc:" : "");
    copy(t, end + 1 - t->at);
    return true;
}

static bool translate_escape(struct translation *t, struct error *err)
{
    char letter = t->at[1];
    for (int i = 0; i < COUNT_OF(escapes); i++) {
        if (escapes[i].letter != letter)
            continue;
        const char *meaning = t->class_depth > 0 ? escapes[i].in_class : escapes[i].alone;
        if (!meaning)
            return refuse(t->at, 2, "list the characters", err);
        buffer_printf(t->out, "%s", meaning);
        t->class_has_non_words |= t->class_depth > 0 && letter == 'W';
        t->at += 2;
        return true;
    }
    if (letter == 'p' || letter == 'P')
        return translate_property(t, err);
    if (letter == 'u' && strspn(t->at + 2, "0123456789ABCDEFabcdef") >= 4) {
        buffer_printf(t->out, "\\x{%.4s}", t->at + 2);
        t->at += 6;
        return true;
    }
    /* \xHH is a byte in Oniguruma, and a character in PCRE2, so the two agree only below 0x80. */
    bool is_shared_code = letter == 'x' && (t->at[2] == '{' || (t->at[2] >= '0' && t->at[2] <= '7'));
    if (!is_shared_code && isalnum((uint8_t)letter) && !strchr(SHARED_ESCAPES, letter))
        return refuse(t->at, 2, "write the expression without it", err);
    copy(t, letter ? 2 : 1);
    return true;
}

/* A class within a class adds its characters, so the inner brackets are left out. */
static bool open_class(struct translation *t, struct error *err)
{
    if (t->class_depth > 0 && (t->at[1] == '^' || t->at[1] == ':'))
        return refuse(t->at, 2, "list the characters, or use a category such as \\p{L}", err);
    if (t->class_depth++ > 0) {
        t->at++;
    } else {
        t->class_start = t->out->length;
        t->class_has_non_words = false;
        copy(t, 1 + (t->at[1] == '^'));
    }
    if (*t->at && strchr("]-:.=", *t->at)) {
        buffer_printf(t->out, "\\");
        copy(t, 1);
    }
    return true;
}

/* A class cannot hold the complement of another in PCRE2, so \W becomes an alternative, or in [^...] a lookahead. */
static void close_class(struct translation *t)
{
    copy(t, 1);
    if (!t->class_has_non_words)
        return;
    char *class = string_copy(t->out->data + t->class_start);
    t->out->length = t->class_start;
    buffer_printf(t->out, "(?:%s%s)", class[1] == '^' ? "(?=[" WORD "])" : "[^" WORD "]|", class);
    free(class);
}

static bool translate_in_class(struct translation *t, struct error *err)
{
    if (strncmp(t->at, "&&", 2) == 0)
        return refuse(t->at, 2, "list the characters, or use a lookahead", err);
    if (*t->at == '-' && t->at[1] == ']')
        buffer_printf(t->out, "\\");
    if (*t->at != ']')
        copy(t, 1);
    else if (--t->class_depth > 0)
        t->at++;
    else
        close_class(t);
    return true;
}

/* Of the options, only i has the same meaning in both. */
static bool open_group(struct translation *t, struct error *err)
{
    static const char *const shared[] = {"(?:", "(?=", "(?!", "(?<", "(?>", "(?i:", "(?-i:"};
    bool is_shared = (t->at[1] != '?' && t->at[1] != '*') || (t->out->length == 0 && strncmp(t->at, "(?i)", 4) == 0);
    for (int i = 0; i < COUNT_OF(shared); i++)
        is_shared |= strncmp(t->at, shared[i], strlen(shared[i])) == 0;
    if (!is_shared)
        return refuse(t->at, 3, "write the expression without it", err);
    copy(t, 1);
    return true;
}

/* In Oniguruma, {,n} starts at 0, and a + after the braces or a ? after {n} repeats the whole once more. */
static bool translate_braces(struct translation *t, struct error *err)
{
    int bytes = 1 + (int)strspn(t->at + 1, "0123456789,");
    if (t->at[bytes] != '}' || strcspn(t->at, "0123456789") > (size_t)bytes) {
        copy(t, 1);
        return true;
    }
    if (t->at[bytes + 1] == '+' || (t->at[bytes + 1] == '?' && !memchr(t->at, ',', (size_t)bytes)))
        return refuse(t->at, bytes + 2, "put what is repeated, with its braces, in a group (?:...)", err);
    copy(t, 1);
    buffer_printf(t->out, "%s", *t->at == ',' ? "0" : "");
    return true;
}

static bool translate_next(struct translation *t, struct error *err)
{
    if (*t->at == '\\')
        return translate_escape(t, err);
    if (*t->at == '[')
        return open_class(t, err);
    if (t->class_depth > 0)
        return translate_in_class(t, err);
    if (*t->at == '(')
        return open_group(t, err);
    if (*t->at == '{')
        return translate_braces(t, err);
    copy(t, 1);
    return true;
}

bool pattern_translate(const char *oniguruma, struct buffer *pcre2, struct error *err)
{
    struct translation t = {.at = oniguruma, .out = pcre2};
    buffer_append(pcre2, "", 0);
    while (*t.at)
        if (!translate_next(&t, err))
            return false;
    return true;
}
