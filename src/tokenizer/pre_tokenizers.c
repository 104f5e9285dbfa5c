/* Each step hands every part that it finds to the next step at once, so no list of words is ever built. */
#include "tokenizer/pre_tokenizers.h"

#include "base/integer.h"
#include "tokenizer/byte_level.h"
#include "tokenizer/steps.h"
#include "tokenizer/unicode.h"

/* NOLINTBEGIN(misc-no-recursion): a step calls the next one, at most PRE_TOKENIZERS_MAX deep */

static void run_step(struct splitting *s, const struct pre_tokenizer *step, struct aligned_view text);

/* Hands the bytes [start, end) of a text to the step after `step`. */
static inline void pass_on(struct splitting *s, const struct pre_tokenizer *step, struct aligned_view text,
                           int64_t start, int64_t end)
{
    if (start < end && step + 1 == s->end)
        s->take(s->context, aligned_part(text, start, end));
    else if (start < end)
        run_step(s, step + 1, aligned_part(text, start, end));
}

/* Splitting at delimiters */

/* Takes the stretches of a text in order, each either a delimiter or not, and joins them into parts. */
struct cutter {
    struct splitting *splitting;
    const struct pre_tokenizer *step;
    struct aligned_view text;
    int64_t start, end; /* of the part that is not yet complete */
    bool ends_in_delimiter;
};

static inline void cutter_flush(struct cutter *c)
{
    if (c->step->behavior != SPLIT_REMOVED || !c->ends_in_delimiter)
        pass_on(c->splitting, c->step, c->text, c->start, c->end);
    c->start = c->end;
}

static inline void cutter_extend(struct cutter *c, int64_t end, bool is_delimiter)
{
    enum split_behavior behavior = c->step->behavior;
    bool joins = (behavior == SPLIT_CONTIGUOUS && is_delimiter == c->ends_in_delimiter) ||
                 (behavior == SPLIT_MERGED_WITH_PREVIOUS && is_delimiter && !c->ends_in_delimiter) ||
                 (behavior == SPLIT_MERGED_WITH_NEXT && !is_delimiter && c->ends_in_delimiter);
    if (!joins)
        cutter_flush(c);
    c->end = end;
    c->ends_in_delimiter = is_delimiter;
}

static inline void cutter_take_match(struct cutter *c, struct byte_span match)
{
    if (match.start > c->end)
        cutter_extend(c, match.start, c->step->inverts);
    cutter_extend(c, match.end, !c->step->inverts);
}

static inline void cutter_finish(struct cutter *c)
{
    if (c->text.text.bytes > c->end)
        cutter_extend(c, c->text.text.bytes, c->step->inverts);
    cutter_flush(c);
}

static inline void split_at_characters(struct cutter *c, bool (*is_delimiter)(int32_t code))
{
    const char *text = c->text.text.data, *end = text + c->text.text.bytes;
    for (const char *at = text, *start = at; at < end; start = at)
        if (is_delimiter(unicode_next(&at, end)))
            cutter_take_match(c, (struct byte_span){start - text, at - text});
    cutter_finish(c);
}

static void split_at_mark(struct cutter *c)
{
    struct text text = c->text.text, mark = text_of(c->step->mark);
    for (int64_t at = 0; at + mark.bytes <= text.bytes; at++)
        if (text.data[at] == mark.data[0] && text_equals((struct text){text.data + at, mark.bytes}, mark))
            cutter_take_match(c, (struct byte_span){at, at + mark.bytes});
    cutter_finish(c);
}

static void split_at_pattern(struct cutter *c)
{
    struct pattern_search search = {.text = c->text.text};
    for (struct byte_span match; pattern_next(c->step->pattern, &c->splitting->matcher, &search, &match);)
        cutter_take_match(c, match);
    cutter_finish(c);
}

/* Drops white space. BERT makes each punctuation mark a word, and Whitespace each run of \w or of anything else. */
static void split_into_runs(struct splitting *s, const struct pre_tokenizer *step, struct aligned_view text)
{
    const char *data = text.text.data, *end = data + text.text.bytes, *start = data;
    bool was_word = false;
    for (const char *at = data, *current = at; at < end; current = at) {
        int32_t code = unicode_next(&at, end);
        bool is_bert = step->kind == PRE_TOKENIZER_BERT, is_white = unicode_is_white(code);
        bool is_word = !is_white && (is_bert ? !unicode_is_punctuation(code) : unicode_is_in_word(code));
        if (is_white || is_word != was_word || (is_bert && !is_word)) {
            pass_on(s, step, text, start - data, current - data);
            start = is_white ? at : current;
        }
        was_word = is_word;
    }
    pass_on(s, step, text, start - data, end - data);
}

/* Steps that also change the text */

static struct rewriter begin_rewriting(struct splitting *s, const struct pre_tokenizer *step, struct aligned_view text)
{
    struct aligned_text *out = &s->texts[step - s->first];
    aligned_clear(out, s->alignment);
    return (struct rewriter){.in = text, .out = out};
}

static void add_prefix(struct rewriter *r, const struct pre_tokenizer *step, const char *prefix)
{
    struct byte_span first = aligned_source(r->in, 0, 1);
    if ((step->prefix == PREFIX_ALWAYS || (step->prefix == PREFIX_AT_TEXT_START && first.start == 0)) &&
        r->in.text.data[0] != ' ' && !text_starts_with(r->in.text, prefix)) {
        aligned_append(r->out, text_of(prefix), first);
        r->has_changed = true;
    }
}

static void run_metaspace(struct cutter *c)
{
    struct rewriter r = begin_rewriting(c->splitting, c->step, c->text);
    add_prefix(&r, c->step, c->step->mark);
    for (int64_t at = 0; at < r.in.text.bytes; at++)
        if (r.in.text.data[at] == ' ')
            rewriter_replace(&r, at, at + 1, text_of(c->step->mark));
    c->text = rewriter_finish(&r);
    if (c->step->splits)
        split_at_mark(c);
    else
        cutter_finish(c);
}

static void run_byte_level(struct splitting *s, const struct pre_tokenizer *step, struct aligned_view text)
{
    struct rewriter r = begin_rewriting(s, step, text);
    add_prefix(&r, step, " ");
    text = rewriter_finish(&r);
    for (int64_t start = 0, end = 0; start < text.text.bytes; start = end) {
        end = step->splits ? start + byte_level_word_bytes(text_after(text.text, start)) : text.text.bytes;
        aligned_clear(&s->spelled, s->alignment);
        byte_level_spell(aligned_part(text, start, end), &s->spelled);
        pass_on(s, step, aligned_view_of(&s->spelled), 0, s->spelled.bytes);
    }
}

static void run_step(struct splitting *s, const struct pre_tokenizer *step, struct aligned_view text)
{
    struct cutter c = {.splitting = s, .step = step, .text = text};
    switch (step->kind) {
    case PRE_TOKENIZER_BERT:
    case PRE_TOKENIZER_WHITESPACE:
        split_into_runs(s, step, text);
        break;
    case PRE_TOKENIZER_WHITESPACE_SPLIT:
        split_at_characters(&c, unicode_is_white);
        break;
    case PRE_TOKENIZER_PUNCTUATION:
        split_at_characters(&c, unicode_is_punctuation);
        break;
    case PRE_TOKENIZER_DIGITS:
        split_at_characters(&c, unicode_is_number);
        break;
    case PRE_TOKENIZER_SPLIT:
        split_at_pattern(&c);
        break;
    case PRE_TOKENIZER_DELIMITER:
        split_at_mark(&c);
        break;
    case PRE_TOKENIZER_METASPACE:
        run_metaspace(&c);
        break;
    case PRE_TOKENIZER_BYTE_LEVEL:
        run_byte_level(s, step, text);
        break;
    }
}

/* NOLINTEND(misc-no-recursion) */

void pre_tokenizers_apply(const struct pre_tokenizers *p, struct aligned_view text, struct splitting *s)
{
    s->first = p->steps;
    s->end = p->steps + p->count;
    if (text.text.bytes > 0 && p->count > 0)
        run_step(s, s->first, text);
    else if (text.text.bytes > 0)
        s->take(s->context, text);
}

void splitting_free(struct splitting *s)
{
    for (int i = 0; i < PRE_TOKENIZERS_MAX; i++)
        aligned_free(&s->texts[i]);
    aligned_free(&s->spelled);
    matcher_free(s->matcher);
}

/* Reading and writing */

static const char *const names[] = {
    [PRE_TOKENIZER_BERT] = "BertPreTokenizer",
    [PRE_TOKENIZER_WHITESPACE] = "Whitespace",
    [PRE_TOKENIZER_WHITESPACE_SPLIT] = "WhitespaceSplit",
    [PRE_TOKENIZER_PUNCTUATION] = "Punctuation",
    [PRE_TOKENIZER_DIGITS] = "Digits",
    [PRE_TOKENIZER_SPLIT] = "Split",
    [PRE_TOKENIZER_DELIMITER] = "CharDelimiterSplit",
    [PRE_TOKENIZER_METASPACE] = "Metaspace",
    [PRE_TOKENIZER_BYTE_LEVEL] = "ByteLevel",
};
static const char *const behaviors[] = {"Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"};
static const char *const prefix_schemes[] = {"never", "always", "first"};

static bool read_behavior(struct pre_tokenizer *p, const json_t *json, struct error *err)
{
    int behavior =
        steps_choose("behavior", json_string_at(json, "behavior", "Isolated"), behaviors, COUNT_OF(behaviors), err);
    p->behavior = behavior < 0 ? SPLIT_REMOVED : (enum split_behavior)behavior;
    return behavior >= 0;
}

static bool read_mark(struct pre_tokenizer *p, const json_t *json, const char *key, struct error *err)
{
    struct text mark = text_of(json_string_at(json, key, ""));
    if (utf8_count(mark) != 1)
        return error_set(err, "its \"%s\" must be one character", key);
    memcpy(p->mark, mark.data, (size_t)mark.bytes);
    return true;
}

/* Early files have "add_prefix_space" in place of "prepend_scheme". */
static bool read_metaspace(struct pre_tokenizer *p, const json_t *json, struct error *err)
{
    const char *scheme =
        json_flag_at(json, "add_prefix_space", true) ? json_string_at(json, "prepend_scheme", "always") : "never";
    int prefix = steps_choose("prepend_scheme", scheme, prefix_schemes, COUNT_OF(prefix_schemes), err);
    p->prefix = prefix < 0 ? PREFIX_NEVER : (enum prefix_scheme)prefix;
    p->splits = json_flag_at(json, "split", true);
    p->behavior = SPLIT_MERGED_WITH_NEXT;
    return prefix >= 0 && read_mark(p, json, "replacement", err);
}

static bool read_settings(struct pre_tokenizer *p, const json_t *json, struct error *err)
{
    switch (p->kind) {
    case PRE_TOKENIZER_PUNCTUATION:
        return read_behavior(p, json, err);
    case PRE_TOKENIZER_DIGITS:
        p->behavior = json_flag_at(json, "individual_digits", false) ? SPLIT_ISOLATED : SPLIT_CONTIGUOUS;
        return true;
    case PRE_TOKENIZER_SPLIT:
        p->inverts = json_flag_at(json, "invert", false);
        p->pattern = pattern_read(json_object_get(json, "pattern"), err);
        return p->pattern && read_behavior(p, json, err);
    case PRE_TOKENIZER_DELIMITER:
        return read_mark(p, json, "delimiter", err);
    case PRE_TOKENIZER_METASPACE:
        return read_metaspace(p, json, err);
    case PRE_TOKENIZER_BYTE_LEVEL:
        p->prefix = json_flag_at(json, "add_prefix_space", false) ? PREFIX_ALWAYS : PREFIX_NEVER;
        p->splits = json_flag_at(json, "use_regex", true);
        return true;
    default:
        return true;
    }
}

static bool read_step(struct pre_tokenizers *p, const json_t *json, struct error *err)
{
    int kind = steps_choose("pre_tokenizer", json_string_at(json, "type", ""), names, COUNT_OF(names), err);
    if (kind < 0)
        return false;
    if (p->count == PRE_TOKENIZERS_MAX)
        return error_set(err, "it has over %d pre_tokenizers: use fewer", PRE_TOKENIZERS_MAX);
    if (kind == PRE_TOKENIZER_BYTE_LEVEL && pre_tokenizers_find(p, PRE_TOKENIZER_BYTE_LEVEL))
        return error_set(err, "a second pre_tokenizer ByteLevel is not supported: make the tokenizer with one");
    struct pre_tokenizer *step = &p->steps[p->count++];
    step->kind = (enum pre_tokenizer_kind)kind;
    return read_settings(step, json, err) || error_context(err, "the pre_tokenizer %s", names[kind]);
}

bool pre_tokenizers_read(struct pre_tokenizers *p, const json_t *json, struct error *err)
{
    json_t *steps = steps_flatten(json, "pretokenizers");
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(steps); i++)
        ok = read_step(p, json_array_get(steps, i), err);
    json_decref(steps);
    return ok;
}

json_t *pre_tokenizer_json(const struct pre_tokenizer *step)
{
    const char *type = names[step->kind];
    switch (step->kind) {
    case PRE_TOKENIZER_PUNCTUATION:
        return json_pack("{ss ss}", "type", type, "behavior", behaviors[step->behavior]);
    case PRE_TOKENIZER_DIGITS:
        return json_pack("{ss sb}", "type", type, "individual_digits", step->behavior == SPLIT_ISOLATED);
    case PRE_TOKENIZER_SPLIT:
        return json_pack("{ss so ss sb}", "type", type, "pattern", pattern_json(step->pattern), "behavior",
                         behaviors[step->behavior], "invert", step->inverts);
    case PRE_TOKENIZER_DELIMITER:
        return json_pack("{ss ss}", "type", type, "delimiter", step->mark);
    case PRE_TOKENIZER_METASPACE:
        return json_pack("{ss ss ss sb}", "type", type, "replacement", step->mark, "prepend_scheme",
                         prefix_schemes[step->prefix], "split", step->splits);
    case PRE_TOKENIZER_BYTE_LEVEL:
        return json_pack("{ss sb sb sb}", "type", type, "add_prefix_space", step->prefix == PREFIX_ALWAYS,
                         "trim_offsets", true, "use_regex", step->splits);
    default:
        return json_pack("{ss}", "type", type);
    }
}

json_t *pre_tokenizers_json(const struct pre_tokenizers *p)
{
    json_t *steps = json_array();
    for (int i = 0; i < p->count; i++)
        json_array_append_new(steps, pre_tokenizer_json(&p->steps[i]));
    return steps_join(steps, "pretokenizers");
}

const struct pre_tokenizer *pre_tokenizers_find(const struct pre_tokenizers *p, enum pre_tokenizer_kind kind)
{
    for (int i = 0; i < p->count; i++)
        if (p->steps[i].kind == kind)
            return &p->steps[i];
    return NULL;
}

/* A Split is tried on two words. */
bool pre_tokenizer_drops_spaces(const struct pre_tokenizer *step)
{
    if (step->kind != PRE_TOKENIZER_SPLIT)
        return step->kind == PRE_TOKENIZER_BERT || step->kind == PRE_TOKENIZER_WHITESPACE ||
               step->kind == PRE_TOKENIZER_WHITESPACE_SPLIT ||
               (step->kind == PRE_TOKENIZER_DELIMITER && *step->mark == ' ');
    struct pattern_search search = {.text = text_of("a b")};
    struct matcher *matcher = NULL;
    bool matches_space = false;
    for (struct byte_span match; pattern_next(step->pattern, &matcher, &search, &match);)
        matches_space |= match.start <= 1 && match.end > 1;
    matcher_free(matcher);
    return step->behavior == SPLIT_REMOVED && matches_space != step->inverts;
}

void pre_tokenizers_free(struct pre_tokenizers *p)
{
    for (int i = 0; i < p->count; i++)
        pattern_free(p->steps[i].pattern);
}
