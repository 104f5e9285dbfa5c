/* The files beside a tokenizer in a Hugging Face folder. In transformers, they overrule its tokenizer.json. */
#include "text/scheme.h"

#include "base/file.h"
#include "base/integer.h"
#include "io/utf8.h"

#include <stdlib.h>

/* An empty object if there is no such file. A "model_max_length" may be 1e30, written out. */
static json_t *read_optional(const char *folder, const char *name, struct error *err)
{
    char *path = path_join(folder, name);
    struct buffer text = {0};
    json_t *json = path_exists(path) ? NULL : json_object();
    if (!json && file_read(path, JSON_MOST_FILE_BYTES, &text, err)) {
        struct text content = utf8_without_bom((struct text){text.data, text.length});
        json = json_parse_record(content.data, content.bytes, err);
        if (!json)
            error_prepend(err, "%s", path);
    }
    buffer_free(&text);
    free(path);
    return json;
}

/* Others, such as BertJapaneseTokenizer, cut the same vocabulary in ways of their own. */
static bool check_class(const json_t *config, struct error *err)
{
    static const char *const known[] = {
        "BertTokenizer",       "DistilBertTokenizer", "ElectraTokenizer",  "RobertaTokenizer", "AlbertTokenizer",
        "LongformerTokenizer", "PreTrainedTokenizer", "TokenizersBackend", "FunnelTokenizer",
    };
    const char *name = json_string_at(config, "tokenizer_class", known[0]);
    for (int i = 0; i < COUNT_OF(known); i++)
        if (text_starts_with(text_of(name), known[i]))
            return true;
    return tokenizer_expect("tokenizer_class", name, "BertTokenizer, RobertaTokenizer and their like", err);
}

static bool check_is_literal(const struct tokenizer *t, const char *token, struct error *err)
{
    const struct special_names *n = &t->scheme->names;
    const char *const special[] = {n->pad, n->unknown, n->cls, n->sep, n->mask};
    bool is_literal = !token;
    for (int i = 0; !is_literal && i < COUNT_OF(special); i++)
        is_literal = strcmp(token, special[i]) == 0;
    for (int64_t i = 0; !is_literal && i < t->literal_count; i++)
        is_literal = strcmp(token, tokenizer_token(t, t->literals[i].id)) == 0;
    return is_literal || error_set(err,
                                   "it adds the token \"%.40s\" outside a tokenizer.json: load the tokenizer in "
                                   "transformers, and write it again with save_pretrained()",
                                   token);
}

static const char *token_in(const json_t *entry)
{
    return json_string_at(entry, "content", json_string_value(entry));
}

static bool check_added_tokens(const struct tokenizer *t, const json_t *config, json_t *added, struct error *err)
{
    static const char *const lists[] = {"additional_special_tokens", "extra_special_tokens"};
    bool ok = true;
    for (void *at = json_object_iter(added); ok && at; at = json_object_iter_next(added, at))
        ok = check_is_literal(t, json_object_iter_key(at), err);
    json_t *by_id = json_object_get(config, "added_tokens_decoder");
    for (void *at = json_object_iter(by_id); ok && at; at = json_object_iter_next(by_id, at))
        ok = check_is_literal(t, token_in(json_object_iter_value(at)), err);
    for (int i = 0; i < COUNT_OF(lists); i++)
        for (size_t k = 0; ok && k < json_array_size(json_object_get(config, lists[i])); k++)
            ok = check_is_literal(t, token_in(json_array_get(json_object_get(config, lists[i]), k)), err);
    return ok;
}

/* As transformers' defaults have it, a config that speaks of accents alone lowercases. */
static void take_casing(struct tokenizer *t, const json_t *config, bool *is_stated)
{
    struct normalization *n = &t->normalization;
    const char *accents = t->wordpiece ? "strip_accents" : "keep_accents";
    n->split_ideographs = t->wordpiece && json_flag_at(config, "tokenize_chinese_chars", n->split_ideographs);
    if (t->bpe || !(json_is_boolean(json_object_get(config, "do_lower_case")) ||
                    json_is_boolean(json_object_get(config, accents))))
        return;
    n->lowercase = json_flag_at(config, "do_lower_case", true);
    n->strip_accents =
        t->wordpiece ? json_flag_at(config, accents, n->lowercase) : !json_flag_at(config, accents, false);
    *is_stated = true;
}

bool tokenizer_apply_config(struct tokenizer *t, const char *folder, bool *casing_is_stated, struct error *err)
{
    json_t *config = read_optional(folder, "tokenizer_config.json", err);
    json_t *added = config ? read_optional(folder, "added_tokens.json", err) : NULL;
    bool ok = added && ((check_class(config, err) && check_added_tokens(t, config, added, err) &&
                         (t->wordpiece || tokenizer_expect_flag(config, "add_prefix_space", !t->bpe, err))) ||
                        error_context(err, "%s", folder));
    if (ok)
        take_casing(t, config, casing_is_stated);
    json_decref(added);
    json_decref(config);
    return ok;
}
