/* Reads and writes the post-processor, which puts special tokens around one text or two, and may trim offsets. */
#include "tokenizer/files/files.h"

#include "base/integer.h"
#include "tokenizer/steps.h"

#include <stdlib.h>

#define REMEDY "to pretrain a new model, make the \"post_processor\" null and give the tokenizer.json alone"

enum processor_kind { PROCESSOR_BERT, PROCESSOR_ROBERTA, PROCESSOR_TEMPLATE, PROCESSOR_BYTE_LEVEL };

static const char *const names[] = {"BertProcessing", "RobertaProcessing", "TemplateProcessing", "ByteLevel"};

/* A template is an array of parts. A text is {"Sequence": {"id": "A", ...}}, and a token is a "SpecialToken". */
static const json_t *token_at(const json_t *parts, size_t i)
{
    return json_object_get(json_array_get(parts, i), "SpecialToken");
}

/*
 * Spells a template with a letter and a type for each part, as in "c0A0s0". The letters are c and s for the tokens
 * `cls` and `sep`, and ? for any other token.
 */
static char *outline(const json_t *parts, const char *cls, const char *sep)
{
    struct buffer text = {0};
    buffer_append(&text, "", 0);
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *token = token_at(parts, i),
                     *part = token ? token : json_object_get(json_array_get(parts, i), "Sequence");
        const char *id = json_string_at(part, "id", "?");
        bool is_cls = strcmp(id, cls) == 0 && (i == 0 || strcmp(cls, sep) != 0);
        int type = (int)json_integer_value(json_object_get(part, "type_id"));
        /* Funnel gives its first token type 2, which its attention ignores. */
        buffer_printf(&text, "%.1s%d",
                      !token                 ? id
                      : is_cls               ? "c"
                      : strcmp(id, sep) == 0 ? "s"
                                             : "?",
                      i == 0 && type == 2 && strcmp(cls, "<cls>") == 0 ? 0 : type);
    }
    return text.data;
}

static bool refuse_template(const char *which, const json_t *parts, struct error *err)
{
    struct buffer text = {0};
    buffer_append(&text, "", 0);
    for (size_t i = 0; i < json_array_size(parts) && i < 16; i++) {
        const json_t *token = token_at(parts, i),
                     *part = token ? token : json_object_get(json_array_get(parts, i), "Sequence");
        buffer_printf(&text, "%s%s%.40s:%d", i ? " " : "", token ? "" : "$", json_string_at(part, "id", "?"),
                      (int)json_integer_value(json_object_get(part, "type_id")));
    }
    error_format(err, STATUS_BAD_INPUT,
                 "its template for %s, \"%s\", is not supported, since bertmill puts one token before a text and one "
                 "after it: " REMEDY,
                 which, text.data);
    buffer_free(&text);
    return false;
}

/* tokenizers gives "$A $B:1" to a template that was made only for one text. */
static bool read_pair_template(struct post_processor *p, const char *pair)
{
    static const struct {
        const char *outline;
        int opener, opener_type, second_type;
    } layouts[] = {
        {"c0A0s0B1s1", OPENER_NONE, 0, 1},  {"c0A0s0B0s0", OPENER_NONE, 0, 0},  {"c0A0s0s0B0s0", OPENER_SEP, 0, 0},
        {"c0A0s0s0B1s1", OPENER_SEP, 0, 1}, {"c0A0s0s1B1s1", OPENER_SEP, 1, 1}, {"c0A0s0c0B0s0", OPENER_CLS, 0, 0},
        {"c0A0s0c1B1s1", OPENER_CLS, 1, 1},
    };
    for (int i = 0; i < COUNT_OF(layouts); i++) {
        if (strcmp(pair, layouts[i].outline) != 0)
            continue;
        p->has_pair_template = true;
        p->opener = layouts[i].opener;
        p->opener_type = layouts[i].opener_type;
        p->second_type = layouts[i].second_type;
    }
    return p->has_pair_template || strcmp(pair, "A0B1") == 0;
}

/* A template calls a token by a key of its own, under which it lists the token's entry and id. */
static int64_t take_template_token(struct tokenizer *t, enum token_role role, const json_t *json, const char *key)
{
    const json_t *token = json_object_get(json_object_get(json, "special_tokens"), key),
                 *ids = json_object_get(token, "ids");
    const char *entry = json_string_value(json_array_get(json_object_get(token, "tokens"), 0));
    tokenizer_name_role(t, role, entry ? entry : key);
    return json_array_size(ids) == 1 ? json_integer_value(json_array_get(ids, 0)) : VOCAB_ABSENT;
}

static bool read_template(struct tokenizer *t, const json_t *json, struct error *err)
{
    struct post_processor *p = &t->post_processor;
    const json_t *single = json_object_get(json, "single"), *pair = json_object_get(json, "pair");
    const char *cls = json_string_at(token_at(single, 0), "id", ""),
               *sep = json_string_at(token_at(single, 2), "id", "");
    char *one = outline(single, cls, sep), *two = outline(pair, cls, sep);
    p->has_template = strcmp(one, "c0A0s0") == 0;
    bool ok = (p->has_template || strcmp(one, "A0") == 0 || refuse_template("one text", single, err)) &&
              (read_pair_template(p, two) || refuse_template("pairs", pair, err));
    if (p->has_template) {
        p->cls = take_template_token(t, ROLE_CLS, json, cls);
        p->sep = take_template_token(t, ROLE_SEP, json, sep);
    }
    free(one);
    free(two);
    return ok;
}

/* BERT's and RoBERTa's post-processors give each token as [entry, id]. */
static bool take_token(struct tokenizer *t, enum token_role role, const json_t *token, int64_t *id, struct error *err)
{
    const char *entry = json_string_value(json_array_get(token, 0));
    if (!entry)
        return error_set(err, "its post_processor does not name its %s: " REMEDY, tokenizer_role_keys[role]);
    tokenizer_name_role(t, role, entry);
    *id = json_integer_value(json_array_get(token, 1));
    return true;
}

static bool read_step(struct tokenizer *t, const json_t *json, struct error *err)
{
    struct post_processor *p = &t->post_processor;
    int kind = steps_choose("post_processor", json_string_at(json, "type", ""), names, COUNT_OF(names), err);
    if ((kind == PROCESSOR_ROBERTA || kind == PROCESSOR_BYTE_LEVEL) && json_flag_at(json, "trim_offsets", true)) {
        p->trims_offsets = true;
        p->keeps_prefix_space = json_flag_at(json, "add_prefix_space", true);
    }
    if (kind < 0 || kind == PROCESSOR_BYTE_LEVEL)
        return kind >= 0;
    if (p->has_template)
        return error_set(err, "a post_processor with two templates is not supported: " REMEDY);
    if (kind == PROCESSOR_TEMPLATE)
        return read_template(t, json, err);
    p->has_template = p->has_pair_template = true;
    p->opener = kind == PROCESSOR_ROBERTA ? OPENER_SEP : OPENER_NONE;
    p->second_type = kind == PROCESSOR_BERT;
    return take_token(t, ROLE_CLS, json_object_get(json, "cls"), &p->cls, err) &&
           take_token(t, ROLE_SEP, json_object_get(json, "sep"), &p->sep, err);
}

bool post_processor_read(struct tokenizer *t, const json_t *json, struct error *err)
{
    json_t *steps = steps_flatten(json, "processors");
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(steps); i++)
        ok = read_step(t, json_array_get(steps, i), err);
    json_decref(steps);
    return ok;
}

/* Writing */

static json_t *part_json(const char *kind, const char *id, int type)
{
    return json_pack("{s{ss si}}", kind, "id", id, "type_id", type);
}

static json_t *template_json(const struct tokenizer *t)
{
    struct pair_layout layout = tokenizer_pair_layout(t);
    const char *cls = tokenizer_token(t, t->role_ids[ROLE_CLS]), *sep = tokenizer_token(t, t->role_ids[ROLE_SEP]);
    json_t *single = json_pack("[ooo]", part_json("SpecialToken", cls, 0), part_json("Sequence", "A", 0),
                               part_json("SpecialToken", sep, 0));
    json_t *pair = json_copy(single), *tokens = json_object();
    json_array_append_new(pair, part_json("SpecialToken", tokenizer_token(t, layout.opener), layout.opener_type));
    json_array_append_new(pair, part_json("Sequence", "B", layout.second_type));
    json_array_append_new(pair, part_json("SpecialToken", sep, layout.second_type));
    for (int role = ROLE_CLS; role <= ROLE_SEP; role++) {
        const char *name = tokenizer_token(t, t->role_ids[role]);
        json_object_set_new(tokens, name,
                            json_pack("{ss s[i] s[s]}", "id", name, "ids", t->role_ids[role], "tokens", name));
    }
    return json_pack("{ss so so so}", "type", names[PROCESSOR_TEMPLATE], "single", single, "pair", pair,
                     "special_tokens", tokens);
}

static json_t *named_processor_json(const struct tokenizer *t, enum processor_kind kind)
{
    int32_t cls = t->role_ids[ROLE_CLS], sep = t->role_ids[ROLE_SEP];
    return json_pack("{ss s[si] s[si]}", "type", names[kind], "sep", tokenizer_token(t, sep), sep, "cls",
                     tokenizer_token(t, cls), cls);
}

/* Trimming changes no id, so RoBERTa's pipeline is always written with RoBERTa's own trimming. */
json_t *post_processor_json(const struct tokenizer *t)
{
    struct post_processor p = t->post_processor;
    if (p.opener == OPENER_SEP && p.second_type == 0) {
        if (class_of_pipeline(t) == CLASS_ROBERTA) {
            p.trims_offsets = true;
            p.keeps_prefix_space = t->pre_tokenizers.steps[0].prefix == PREFIX_ALWAYS;
        }
        json_t *json = named_processor_json(t, PROCESSOR_ROBERTA);
        json_object_set_new(json, "trim_offsets", json_boolean(p.trims_offsets));
        json_object_set_new(json, "add_prefix_space", json_boolean(p.keeps_prefix_space));
        return json;
    }
    json_t *steps = json_array();
    if (p.trims_offsets)
        json_array_append_new(steps, json_pack("{ss sb sb sb}", "type", names[PROCESSOR_BYTE_LEVEL], "add_prefix_space",
                                               p.keeps_prefix_space, "trim_offsets", true, "use_regex", true));
    json_array_append_new(steps, p.opener == OPENER_NONE ? named_processor_json(t, PROCESSOR_BERT) : template_json(t));
    return steps_join(steps, "processors");
}
