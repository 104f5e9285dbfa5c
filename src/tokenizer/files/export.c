/*
 * Writes a tokenizer as Hugging Face's files. Corpora and checkpoints store a tokenizer.json, and are matched by
 * comparing its text. It therefore leaves out what cannot change an id, and its form must never change.
 */
#include "tokenizer/files/files.h"

#include "base/file.h"
#include "base/integer.h"
#include "tokenizer/bpe.h"
#include "tokenizer/steps.h"
#include "tokenizer/wordpiece.h"

#include <stdlib.h>

static bool holds_white_space(const char *text)
{
    for (const char *end = text + strlen(text); text < end;)
        if (unicode_is_white(unicode_next(&text, end)))
            return true;
    return false;
}

static bool squeezes_spaces(const struct normalizer *n)
{
    return n->kind == NORMALIZER_REPLACE && pattern_is(n->pattern, true, " {2,}") && strcmp(n->content, " ") == 0;
}

/* Whether white space only ever separates words, so that it does not matter how much of it there is. */
static bool ignores_white_space(const struct tokenizer *t)
{
    for (int64_t i = 0; i < t->normalizers.count; i++) {
        const struct normalizer *n = &t->normalizers.steps[i];
        const char *literal = n->kind == NORMALIZER_REPLACE ? pattern_literal(n->pattern) : NULL;
        if (n->kind == NORMALIZER_PREPEND || (n->kind == NORMALIZER_REPLACE && !squeezes_spaces(n) &&
                                              (!literal || !*literal || holds_white_space(literal))))
            return false;
    }
    enum pre_tokenizer_kind first = t->pre_tokenizers.steps[0].kind;
    return t->pre_tokenizers.count > 0 && (first == PRE_TOKENIZER_BERT || first == PRE_TOKENIZER_WHITESPACE_SPLIT) &&
           !added_tokens_hold_white_space(&t->added);
}

/*
 * A tokenizer.json has no place for the padding, the mask, or an unknown token that the model never gives. The stored
 * form therefore marks such a token if its name is unusual.
 */
static const char *unusual_role(const struct tokenizer *t, int32_t id)
{
    static const enum token_role roles[] = {ROLE_MASK, ROLE_PAD, ROLE_UNKNOWN};
    bool model_names_unknown = !t->model.bpe || !bpe_spells_any_text(t->model.bpe);
    for (int i = 0; i < COUNT_OF(roles) - model_names_unknown; i++)
        if (id == t->role_ids[roles[i]] && strcmp(tokenizer_token(t, id), tokenizer_usual_name(t, roles[i])) != 0)
            return tokenizer_role_keys[roles[i]];
    return NULL;
}

static json_t *added_tokens_json(const struct tokenizer *t, bool for_export)
{
    json_t *list = json_array();
    bool strips = !ignores_white_space(t);
    for (int32_t id = 0; id < tokenizer_size(t); id++) {
        const struct added_token *added = added_tokens_find(&t->added, tokenizer_token(t, id));
        if (added && (added->id == id || id >= t->model.pieces))
            json_array_append_new(list, json_pack("{si ss sb sb sb sb sb ss*}", "id", id, "content",
                                                  tokenizer_token(t, id), "single_word", added->single_word, "lstrip",
                                                  strips && added->lstrip, "rstrip", strips && added->rstrip,
                                                  "normalized", added->normalized, "special", added->special, "role",
                                                  for_export ? NULL : unusual_role(t, id)));
    }
    return list;
}

/* Unigram's normalizer is always a Sequence. */
static json_t *normalizer_json(const struct tokenizer *t)
{
    const struct normalizers *n = &t->normalizers;
    json_t *steps = normalizers_json(n);
    if (n->count > 0 && squeezes_spaces(&n->steps[n->count - 1]) && ignores_white_space(t))
        json_array_remove(steps, (size_t)n->count - 1);
    return t->model.unigram ? json_pack("{ss so}", "type", "Sequence", "normalizers", steps)
                            : steps_join(steps, "normalizers");
}

/* Returns the decoder that undoes the pipeline, or else the file's own. */
static json_t *decoder_json(const struct tokenizer *t)
{
    const struct pre_tokenizer *metaspace = pre_tokenizers_find(&t->pre_tokenizers, PRE_TOKENIZER_METASPACE);
    const struct subword_model *m = &t->model;
    if (m->is_byte_level && !m->wordpiece)
        return pre_tokenizer_json(
            &(struct pre_tokenizer){.kind = PRE_TOKENIZER_BYTE_LEVEL, .prefix = PREFIX_ALWAYS, .splits = true});
    if (metaspace && !m->wordpiece && (metaspace->prefix != PREFIX_NEVER || !t->decoder))
        return m->falls_back_to_bytes ? json_pack("{ss s[{ss} o]}", "type", "Sequence", "decoders", "type",
                                                  "ByteFallback", pre_tokenizer_json(metaspace))
                                      : pre_tokenizer_json(metaspace);
    if (m->wordpiece && !metaspace && !m->is_byte_level)
        return json_pack("{ss ss sb}", "type", "WordPiece", "prefix", m->wordpiece->prefix, "cleanup", true);
    return t->decoder ? json_incref(t->decoder) : json_null();
}

/*
 * Rewrites the merges from ["a", "b"], which tokenizers reads only since 0.20, to "a b", which it always reads. They
 * are left as pairs if any piece holds a space.
 */
static void join_merges(json_t *model)
{
    json_t *pairs = json_object_get(model, "merges"), *lines = json_array();
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        const char *left = json_string_value(json_array_get(json_array_get(pairs, i), 0)),
                   *right = json_string_value(json_array_get(json_array_get(pairs, i), 1));
        if (!strchr(left, ' ') && !strchr(right, ' '))
            json_array_append_new(lines, json_pack("s++", left, " ", right));
    }
    if (pairs && json_array_size(lines) == json_array_size(pairs))
        json_object_set(model, "merges", lines);
    json_decref(lines);
}

static char *json_form(const struct tokenizer *t, bool for_export)
{
    json_t *root = json_pack("{ss sn sn so so so so so so}", "version", "1.0", "truncation", "padding", "added_tokens",
                             added_tokens_json(t, for_export), "normalizer", normalizer_json(t), "pre_tokenizer",
                             pre_tokenizers_json(&t->pre_tokenizers), "post_processor", post_processor_json(t),
                             "decoder", decoder_json(t), "model", t->model.algorithm->write(&t->model));
    if (for_export)
        join_merges(json_object_get(root, "model"));
    char *text = json_text(root);
    json_decref(root);
    return text;
}

char *tokenizer_json(const struct tokenizer *t)
{
    return json_form(t, false);
}

/* Returns NULL unless a vocab.txt would load as this tokenizer's model. */
static char *vocab_text(const struct tokenizer *t)
{
    struct buffer lines = {0};
    bool fits = class_of_pipeline(t) == CLASS_BERT;
    for (int32_t id = 0; fits && id < t->model.pieces; id++) {
        fits = !strpbrk(tokenizer_token(t, id), "\r\n");
        buffer_printf(&lines, "%s\n", tokenizer_token(t, id));
    }
    if (!fits)
        buffer_free(&lines);
    return lines.data;
}

/* Returns the keys from which transformers rebuilds the normalizer and the pre-tokenizer. */
static json_t *pipeline_settings(const struct tokenizer *t)
{
    struct normalization n = normalizers_casing(&t->normalizers);
    if (normalizers_are_berts(&t->normalizers))
        return json_pack("{sb sb sb}", "do_lower_case", n.lowercase, "strip_accents", n.strip_accents,
                         "tokenize_chinese_chars", n.split_ideographs);
    if (class_of_pipeline(t) == CLASS_ALBERT)
        return json_pack("{sb sb}", "do_lower_case", n.lowercase, "keep_accents", !n.strip_accents);
    bool adds_space =
        tokenizer_splits_only_by(t, PRE_TOKENIZER_BYTE_LEVEL) && t->pre_tokenizers.steps[0].prefix == PREFIX_ALWAYS;
    return adds_space ? json_pack("{sb}", "add_prefix_space", true) : json_object();
}

static char *config_text(const struct tokenizer *t, struct tokenizer_folder beside)
{
    json_t *inputs = json_pack("[s s* s]", "input_ids", beside.omits_types ? NULL : "token_type_ids", "attention_mask");
    json_t *config = json_pack("{ss so}", "tokenizer_class", class_name_for_export(t), "model_input_names", inputs);
    for (int role = 0; role < ROLE_COUNT; role++)
        if (t->role_ids[role] != VOCAB_ABSENT)
            json_object_set_new(config, tokenizer_role_keys[role], json_string(tokenizer_token(t, t->role_ids[role])));
    json_object_update_new(config, pipeline_settings(t));
    json_object_update_missing(config, beside.settings);
    char *text = json_text(config);
    json_decref(config);
    return text;
}

/* Writes `text` to a file in the folder, and frees it. It writes nothing if `text` is NULL. */
static bool write_file(const char *folder, const char *name, char *text, struct error *err)
{
    char *path = path_join(folder, name);
    bool ok = !text || file_replace(path, text, (int64_t)strlen(text), err);
    free(path);
    free(text);
    return ok;
}

bool tokenizer_export(const struct tokenizer *t, const char *folder, struct tokenizer_folder beside, struct error *err)
{
    return write_file(folder, "tokenizer.json", json_form(t, true), err) &&
           write_file(folder, "vocab.txt", vocab_text(t), err) &&
           write_file(folder, "tokenizer_config.json", config_text(t, beside), err);
}
