/*
 * utf8proc supplies the tables. Its own normalization cannot be used whole, because that does not say which character
 * came from where.
 */
#include "tokenizer/unicode_forms.h"

#include "base/integer.h"
#include "tokenizer/unicode.h"

#include <stdlib.h>
#include <utf8proc.h>

enum { FIRST_JAMO = 0x1100, LAST_JAMO = 0x11FF, FIRST_SYLLABLE = 0xAC00, LAST_SYLLABLE = 0xD7A3 };

struct form_char {
    int32_t code, combining_class;
    int64_t order; /* its place before the marks are sorted */
    int64_t takes; /* how many characters of the input it stands for. The later parts of a decomposition have 0 */
};

struct form_chars {
    struct form_char *items;
    int64_t count, capacity;
};

/* Whether the form leaves the character as it is, and never joins it to the one before or moves it. */
static bool is_inert(struct unicode_form form, int32_t code)
{
    if (code < 128)
        return true;
    const utf8proc_property_t *p = utf8proc_get_property(code);
    bool decomposes = (p->decomp_seqindex != UINT16_MAX && (form.compatibility || !p->decomp_type)) ||
                      (!form.composes && code >= FIRST_SYLLABLE && code <= LAST_SYLLABLE);
    return !decomposes && !(p->category >= UTF8PROC_CATEGORY_MN && p->category <= UTF8PROC_CATEGORY_ME) &&
           !(code >= FIRST_JAMO && code <= LAST_JAMO);
}

static void decompose(struct unicode_form form, struct text text, struct form_chars *out)
{
    out->count = 0;
    for (const char *at = text.data, *end = at + text.bytes; at < end;) {
        int32_t parts[UNICODE_MAX_DECOMPOSED];
        int count = unicode_decompose(unicode_next(&at, end), form.compatibility, parts);
        out->items = memory_reserve(out->items, &out->capacity, out->count + count, sizeof *out->items);
        for (int i = 0; i < count; i++, out->count++)
            out->items[out->count] =
                (struct form_char){parts[i], utf8proc_get_property(parts[i])->combining_class, out->count, i == 0};
    }
}

static int compare_marks(const void *left, const void *right)
{
    const struct form_char *a = left, *b = right;
    return a->combining_class != b->combining_class ? a->combining_class - b->combining_class
                                                    : (a->order > b->order) - (a->order < b->order);
}

static void sort_marks(struct form_chars *c)
{
    for (int64_t start = 0, end = 0; start < c->count; start = ++end) {
        while (end < c->count && c->items[end].combining_class != 0)
            end++;
        if (end - start > 1)
            qsort(c->items + start, (size_t)(end - start), sizeof *c->items, compare_marks);
    }
}

/* Returns the character that two compose to, or -1. */
static int32_t composition(int32_t first, int32_t second)
{
    enum { BEFORE_FINAL_JAMO = 0x11A7 }; /* utf8proc 2.8 takes it for an empty final consonant, and drops it */
    int32_t codes[] = {first, second};
    return second != BEFORE_FINAL_JAMO && utf8proc_normalize_utf32(codes, 2, UTF8PROC_STABLE | UTF8PROC_COMPOSE) == 1
               ? codes[0]
               : -1;
}

/* A character joins the last base character, unless a mark of its own class or a higher one lies between them. */
static void compose(struct form_chars *c)
{
    int64_t kept = 0, base = -1;
    for (int64_t i = 0; i < c->count; i++) {
        struct form_char next = c->items[i];
        bool is_reachable =
            base >= 0 && (base == kept - 1 || c->items[kept - 1].combining_class < next.combining_class);
        int32_t composed = is_reachable ? composition(c->items[base].code, next.code) : -1;
        if (composed >= 0) {
            c->items[base].code = composed;
            c->items[base].takes += next.takes;
            continue;
        }
        base = next.combining_class == 0 ? kept : base;
        c->items[kept++] = next;
    }
    c->count = kept;
}

static bool is_unchanged(const struct form_chars *c, struct text text)
{
    const char *at = text.data, *end = at + text.bytes;
    for (int64_t i = 0; i < c->count; i++)
        if (c->items[i].takes != 1 || c->items[i].code != unicode_next(&at, end))
            return false;
    return true;
}

/* Each new character is aligned to the input that it takes, or else to the character that was taken last. */
static void replace_run(struct rewriter *r, int64_t start, int64_t end, const struct form_chars *c)
{
    rewriter_drop(r, start, end);
    for (const struct form_char *next = c->items; next < c->items + c->count; next++) {
        int64_t first = next->takes > 0 ? start : max64(start - 1, 0);
        for (int64_t i = 0; i < next->takes; i++)
            start += unicode_char_bytes(r->in.text.data[start]);
        bool takes_all = next->takes > 0 && r->out->alignment == ALIGN_TO_ALL;
        char utf8[4];
        aligned_append(r->out, unicode_encode(next->code, utf8),
                       aligned_source(r->in, first, takes_all ? start : first + 1));
    }
}

/* Only runs of characters that are not inert are normalized, each together with the character before it. */
void unicode_form_apply(struct unicode_form form, struct rewriter *r)
{
    struct form_chars chars = {0};
    const char *text = r->in.text.data, *end = text + r->in.text.bytes;
    for (const char *at = text, *start = text; at < end;) {
        const char *current = at;
        if (is_inert(form, unicode_next(&at, end))) {
            start = current;
            continue;
        }
        for (const char *next = at; at < end && !is_inert(form, unicode_next(&next, end));)
            at = next;
        struct text run = {start, at - start};
        decompose(form, run, &chars);
        sort_marks(&chars);
        if (form.composes)
            compose(&chars);
        if (!is_unchanged(&chars, run))
            replace_run(r, start - text, at - text, &chars);
    }
    free(chars.items);
}
