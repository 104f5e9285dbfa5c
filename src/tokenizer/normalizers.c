#include "tokenizer/normalizers.h"

#include "base/integer.h"
#include "io/base64.h"
#include "tokenizer/steps.h"
#include "tokenizer/unicode_forms.h"

#include <stdlib.h>

enum { MAX_STEPS = 1000, MAX_CONTENT_BYTES = 1000 };

static const char *const names[] = {
    [NORMALIZER_BERT] = "BertNormalizer",
    [NORMALIZER_NFC] = "NFC",
    [NORMALIZER_NFD] = "NFD",
    [NORMALIZER_NFKC] = "NFKC",
    [NORMALIZER_NFKD] = "NFKD",
    [NORMALIZER_LOWERCASE] = "Lowercase",
    [NORMALIZER_STRIP_ACCENTS] = "StripAccents",
    [NORMALIZER_STRIP] = "Strip",
    [NORMALIZER_REPLACE] = "Replace",
    [NORMALIZER_PREPEND] = "Prepend",
    [NORMALIZER_PRECOMPILED] = "Precompiled",
    [NORMALIZER_NMT] = "Nmt",
};

/* Steps that look at one character at a time */

enum { MAX_MAPPED = 3 };

/* Writes the characters that `code` becomes, and returns their number. codes[0] starts as `code`. */
typedef int character_map(int32_t code, int32_t codes[MAX_MAPPED]);

static inline void map_characters(struct rewriter *r, character_map *map)
{
    const char *text = r->in.text.data, *end = text + r->in.text.bytes;
    for (const char *at = text, *start = at; at < end; start = at) {
        int32_t code = unicode_next(&at, end), codes[MAX_MAPPED] = {code};
        int count = map(code, codes);
        if (count == 1 && codes[0] == code)
            continue;
        char utf8[4 * MAX_MAPPED];
        int64_t bytes = 0;
        for (int i = 0; i < count; i++)
            bytes += unicode_encode(codes[i], utf8 + bytes).bytes;
        rewriter_replace(r, start - text, at - text, (struct text){utf8, bytes});
    }
}

static int clean_as_bert(int32_t code, int32_t codes[MAX_MAPPED])
{
    if (code >= ' ' && code < 127)
        return 1;
    codes[0] = unicode_is_space(code) ? ' ' : code;
    return !unicode_is_ignored(code);
}

static int separate_ideograph(int32_t code, int32_t codes[MAX_MAPPED])
{
    if (code < 128 || !unicode_is_ideograph(code))
        return 1;
    codes[0] = codes[2] = ' ';
    codes[1] = code;
    return 3;
}

static int drop_accent(int32_t code, int32_t codes[MAX_MAPPED])
{
    codes[0] = code;
    return !unicode_is_accent(code);
}

static int drop_mark(int32_t code, int32_t codes[MAX_MAPPED])
{
    codes[0] = code;
    return !unicode_is_mark(code);
}

static int lowercase(int32_t code, int32_t codes[MAX_MAPPED])
{
    return code < 128 && (code < 'A' || code > 'Z') ? 1 : unicode_lowercase(code, codes);
}

/* SentencePiece's rules for machine translation remove control characters, and turn other invisible ones into spaces.
 */
static int clean_as_nmt(int32_t code, int32_t codes[MAX_MAPPED])
{
    static const int32_t spaces[] = {'\t',   '\n',   '\f',   '\r',   0x1680, 0x200B, 0x200C, 0x200D,
                                     0x200E, 0x200F, 0x2028, 0x2029, 0x2581, 0xFEFF, 0xFFFD};
    for (int i = 0; (code < ' ' || code >= 128) && i < COUNT_OF(spaces); i++)
        codes[0] = code == spaces[i] ? ' ' : codes[0];
    return !((codes[0] > 0 && codes[0] < ' ') || code == 0x7F || code == 0x8F || code == 0x9F);
}

/* Steps that look at the whole text */

static void strip(const struct normalizer *n, struct rewriter *r)
{
    struct text all = r->in.text, rest = n->strips_left ? unicode_trim_start(all) : all;
    if (rest.bytes < all.bytes)
        rewriter_drop(r, 0, all.bytes - rest.bytes);
    int64_t trailing = n->strips_right ? rest.bytes - unicode_trim_end(rest).bytes : 0;
    if (trailing > 0)
        rewriter_drop(r, all.bytes - trailing, all.bytes);
}

/* The content is aligned to the last character of the match. */
static void replace(const struct normalizer *n, struct rewriter *r, struct matcher **matcher)
{
    struct pattern_search search = {.text = r->in.text};
    for (struct byte_span match; pattern_next(n->pattern, matcher, &search, &match);) {
        struct byte_span source = aligned_source(r->in, max64(match.end - 1, 0), max64(match.end, 1));
        rewriter_drop(r, match.start, match.end);
        aligned_append(r->out, text_of(n->content),
                       match.end > 0 ? source : (struct byte_span){source.start, source.start});
    }
}

static void prepend(const struct normalizer *n, struct rewriter *r)
{
    if (r->in.text.bytes == 0)
        return;
    rewriter_drop(r, 0, 0);
    aligned_append(r->out, text_of(n->content), aligned_source(r->in, 0, 1));
}

/* Applying the steps */

/* Ends one pass over the text, and starts the next on its result. The passes write to the two buffers in turn. */
static void next_pass(struct rewriter *r, struct normalizing *memory)
{
    if (!r->has_changed)
        return;
    struct aligned_text *other = &memory->texts[r->out == &memory->texts[0]];
    aligned_clear(other, r->out->alignment);
    *r = (struct rewriter){.in = rewriter_finish(r), .out = other};
}

static void apply_bert(const struct normalizer *n, struct rewriter *r, struct normalizing *memory)
{
    if (n->bert_cleans)
        map_characters(r, clean_as_bert);
    next_pass(r, memory);
    if (n->bert.split_ideographs)
        map_characters(r, separate_ideograph);
    next_pass(r, memory);
    if (n->bert.strip_accents) {
        unicode_form_apply((struct unicode_form){0}, r);
        next_pass(r, memory);
        map_characters(r, drop_accent);
    }
    next_pass(r, memory);
    if (n->bert.lowercase)
        map_characters(r, lowercase);
}

static void apply(const struct normalizer *n, struct rewriter *r, struct normalizing *memory)
{
    switch (n->kind) {
    case NORMALIZER_BERT:
        apply_bert(n, r, memory);
        break;
    case NORMALIZER_NFC:
    case NORMALIZER_NFD:
    case NORMALIZER_NFKC:
    case NORMALIZER_NFKD:
        unicode_form_apply(
            (struct unicode_form){.compatibility = n->kind == NORMALIZER_NFKC || n->kind == NORMALIZER_NFKD,
                                  .composes = n->kind == NORMALIZER_NFC || n->kind == NORMALIZER_NFKC},
            r);
        break;
    case NORMALIZER_LOWERCASE:
        map_characters(r, lowercase);
        break;
    case NORMALIZER_STRIP_ACCENTS:
        map_characters(r, drop_mark);
        break;
    case NORMALIZER_STRIP:
        strip(n, r);
        break;
    case NORMALIZER_REPLACE:
        replace(n, r, &memory->matcher);
        break;
    case NORMALIZER_PREPEND:
        prepend(n, r);
        break;
    case NORMALIZER_PRECOMPILED:
        charsmap_apply(&n->charsmap, r);
        break;
    case NORMALIZER_NMT:
        map_characters(r, clean_as_nmt);
        break;
    }
}

struct aligned_view normalizers_apply(const struct normalizers *n, struct aligned_view text, enum alignment alignment,
                                      struct normalizing *memory)
{
    struct rewriter r = {.in = text, .out = &memory->texts[0]};
    aligned_clear(r.out, alignment);
    for (int64_t i = 0; i < n->count; i++) {
        apply(&n->steps[i], &r, memory);
        next_pass(&r, memory);
    }
    return r.in;
}

void normalizing_free(struct normalizing *memory)
{
    aligned_free(&memory->texts[0]);
    aligned_free(&memory->texts[1]);
    matcher_free(memory->matcher);
}

/* Reading and writing */

static struct normalizer *insert(struct normalizers *n, int64_t place, enum normalizer_kind kind)
{
    n->steps = memory_reserve(n->steps, &n->capacity, n->count + 1, sizeof *n->steps);
    memmove(&n->steps[place + 1], &n->steps[place], (size_t)(n->count++ - place) * sizeof *n->steps);
    n->steps[place] = (struct normalizer){.kind = kind};
    return &n->steps[place];
}

static bool read_content(struct normalizer *n, const json_t *json, const char *key, struct error *err)
{
    const char *content = json_string_at(json, key, NULL);
    if (!content || strlen(content) > MAX_CONTENT_BYTES)
        return error_set(err, "its \"%s\" must be a string of at most %d bytes", key, MAX_CONTENT_BYTES);
    n->content = string_copy(content);
    return true;
}

static bool read_settings(struct normalizer *n, const json_t *json, struct error *err)
{
    switch (n->kind) {
    case NORMALIZER_BERT:
        n->bert_cleans = json_flag_at(json, "clean_text", true);
        n->bert.split_ideographs = json_flag_at(json, "handle_chinese_chars", true);
        n->bert.lowercase = json_flag_at(json, "lowercase", true);
        n->bert.strip_accents = json_flag_at(json, "strip_accents", n->bert.lowercase);
        return true;
    case NORMALIZER_STRIP:
        n->strips_left = json_flag_at(json, "strip_left", true);
        n->strips_right = json_flag_at(json, "strip_right", true);
        return true;
    case NORMALIZER_REPLACE:
        n->pattern = pattern_read(json_object_get(json, "pattern"), err);
        return n->pattern && read_content(n, json, "content", err);
    case NORMALIZER_PREPEND:
        return read_content(n, json, "prepend", err);
    case NORMALIZER_PRECOMPILED:
        return (base64_decode(json_string_at(json, "precompiled_charsmap", ""), &n->charsmap.table) &&
                charsmap_complete(&n->charsmap)) ||
               error_set(err, "its precompiled_charsmap is damaged: copy the file again");
    default:
        return true;
    }
}

/* Each Replace may multiply the length of the text, so this follows what one puts in through the later steps. */
static bool check_growth(const struct normalizers *n, int64_t first, struct error *err)
{
    enum { MAX_GROWN_BYTES = 16 * MAX_CONTENT_BYTES };
    struct normalizing memory = {0};
    struct rewriter r = {.in = {.text = text_of(n->steps[first].content)}, .out = &memory.texts[0]};
    for (int64_t i = first + 1; i < n->count && r.in.text.bytes <= MAX_GROWN_BYTES; i++) {
        apply(&n->steps[i], &r, &memory);
        next_pass(&r, &memory);
    }
    normalizing_free(&memory);
    return r.in.text.bytes <= MAX_GROWN_BYTES ||
           error_set(err,
                     "its normalizers make a text thousands of times longer: correct the \"content\" of each Replace");
}

bool normalizers_read(struct normalizers *n, const json_t *json, struct error *err)
{
    json_t *steps = steps_flatten(json, "normalizers");
    bool ok = json_array_size(steps) <= MAX_STEPS || error_set(err, "it has over %d normalizers: use fewer", MAX_STEPS);
    for (size_t i = 0; ok && i < json_array_size(steps); i++) {
        const json_t *step = json_array_get(steps, i);
        int kind = steps_choose("normalizer", json_string_at(step, "type", ""), names, COUNT_OF(names), err);
        ok = kind >= 0 && (read_settings(insert(n, n->count, (enum normalizer_kind)kind), step, err) ||
                           error_context(err, "the normalizer %s", names[kind]));
    }
    json_decref(steps);
    for (int64_t i = 0; ok && i < n->count; i++)
        ok = !n->steps[i].content || check_growth(n, i, err);
    return ok;
}

static json_t *step_json(const struct normalizer *n)
{
    const char *type = names[n->kind];
    switch (n->kind) {
    case NORMALIZER_BERT:
        return json_pack("{ss sb sb sb sb}", "type", type, "clean_text", n->bert_cleans, "handle_chinese_chars",
                         n->bert.split_ideographs, "strip_accents", n->bert.strip_accents, "lowercase",
                         n->bert.lowercase);
    case NORMALIZER_STRIP:
        return json_pack("{ss sb sb}", "type", type, "strip_left", n->strips_left, "strip_right", n->strips_right);
    case NORMALIZER_REPLACE:
        return json_pack("{ss so ss}", "type", type, "pattern", pattern_json(n->pattern), "content", n->content);
    case NORMALIZER_PREPEND:
        return json_pack("{ss ss}", "type", type, "prepend", n->content);
    case NORMALIZER_PRECOMPILED: {
        char *table = base64_encode((struct text){n->charsmap.table.data, n->charsmap.table.length});
        json_t *json = json_pack("{ss ss}", "type", type, "precompiled_charsmap", table);
        free(table);
        return json;
    }
    default:
        return json_pack("{ss}", "type", type);
    }
}

json_t *normalizers_json(const struct normalizers *n)
{
    json_t *steps = json_array();
    for (int64_t i = 0; i < n->count; i++)
        json_array_append_new(steps, step_json(&n->steps[i]));
    return steps;
}

void normalizers_free(struct normalizers *n)
{
    for (int64_t i = 0; i < n->count; i++) {
        pattern_free(n->steps[i].pattern);
        free(n->steps[i].content);
        buffer_free(&n->steps[i].charsmap.table);
    }
    free(n->steps);
}

/* Casing */

bool normalizers_are_berts(const struct normalizers *n)
{
    return n->count == 1 && n->steps[0].kind == NORMALIZER_BERT;
}

struct normalization normalizers_casing(const struct normalizers *n)
{
    struct normalization casing = {0};
    for (int64_t i = 0; i < n->count; i++) {
        const struct normalizer *step = &n->steps[i];
        casing.lowercase |= step->bert.lowercase || step->kind == NORMALIZER_LOWERCASE;
        casing.strip_accents |= step->bert.strip_accents || step->kind == NORMALIZER_STRIP_ACCENTS;
        casing.split_ideographs |= step->bert.split_ideographs;
    }
    return casing;
}

static bool replaces_tex_quote(const struct normalizer *n)
{
    return n->kind == NORMALIZER_REPLACE &&
           (pattern_is(n->pattern, false, "``") || pattern_is(n->pattern, false, "''"));
}

void normalizers_set_casing(struct normalizers *n, struct normalization casing)
{
    if (normalizers_are_berts(n)) {
        n->steps[0].bert = casing;
        return;
    }
    int64_t kept = 0, place = 0;
    for (int64_t i = 0; i < n->count; i++) {
        enum normalizer_kind kind = n->steps[i].kind;
        if (kind != NORMALIZER_NFKD && kind != NORMALIZER_STRIP_ACCENTS && kind != NORMALIZER_LOWERCASE)
            n->steps[kept++] = n->steps[i];
    }
    n->count = kept;
    while (place < n->count && replaces_tex_quote(&n->steps[place]))
        place++;
    if (casing.strip_accents) {
        insert(n, place++, NORMALIZER_NFKD);
        insert(n, place++, NORMALIZER_STRIP_ACCENTS);
    }
    if (casing.lowercase)
        insert(n, place, NORMALIZER_LOWERCASE);
}
