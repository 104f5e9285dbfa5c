/* The special and added tokens that a Hugging Face folder names outside its tokenizer.json. */
#include "tokenizer/files/files.h"

#include "base/integer.h"

#include <stdio.h>
#include <stdlib.h>

#define LIST_KEY "additional_special_tokens"
#define NEWER_LIST_KEY "extra_special_tokens" /* a list, or an object of roles */

/*
 * Returns a token's text. A token is a string, or an object with "content" and flags. Returns NULL for anything else.
 */
static const char *content_of(const json_t *token)
{
    return json_string_at(token, "content", json_string_value(token));
}

void tokenizer_merge_special_tokens(json_t *config, json_t *map)
{
    for (void *at = json_object_iter(map); at; at = json_object_iter_next(map, at)) {
        json_t *value = json_object_iter_value(at);
        if (json_array_extend(json_object_get(config, json_object_iter_key(at)), value) != 0)
            json_object_set(config, json_object_iter_key(at), value);
    }
}

static bool has_role(const struct tokenizer *t, const char *content)
{
    bool found = false;
    for (int role = 0; role < ROLE_COUNT; role++)
        found |= strcmp(content, tokenizer_role_name(t, (enum token_role)role)) == 0;
    return found;
}

/* Adds a token, or replaces the flags of one that was added before. It gets `new_id` if the vocabulary lacks it. */
static bool add_token(struct tokenizer *t, json_t *token, int64_t new_id, bool special, struct error *err)
{
    const char *content = content_of(token);
    int32_t id = tokenizer_find(t, content);
    const struct added_token *old = added_tokens_find(&t->added, content);
    special = old ? old->special : special || has_role(t, content);
    json_t *entry = json_pack("{sI ss sb}", "id", (json_int_t)(id == VOCAB_ABSENT ? new_id : id), "content", content,
                              "special", special);
    json_object_update_missing(entry, token);
    json_object_set_new(entry, "normalized", json_boolean(json_flag_at(token, "normalized", !special)));
    bool ok = tokenizer_read_added_token(t, entry, err);
    json_decref(entry);
    return ok;
}

/*
 * The five special tokens need no adding unless they have flags, since tokenizer_complete() adds them with the
 * defaults.
 */
static bool needs_adding(const struct tokenizer *t, const json_t *token)
{
    return !added_tokens_find(&t->added, content_of(token)) &&
           !(json_is_string(token) && has_role(t, content_of(token)));
}

static bool take_decoder(struct tokenizer *t, json_t *by_id, struct error *err)
{
    bool ok = true;
    for (void *at = json_object_iter(by_id); ok && at; at = json_object_iter_next(by_id, at)) {
        json_t *token = json_object_iter_value(at);
        ok = content_of(token) ? add_token(t, token, strtoll(json_object_iter_key(at), NULL, 10),
                                           json_flag_at(token, "special", false), err)
                               : error_set(err, "each of \"added_tokens_decoder\" needs a \"content\"");
    }
    return ok;
}

/* Stores a token in `special`, keyed by its content. Returns a new reference to a plain string to replace the token. */
static json_t *collect(json_t *special, json_t *token)
{
    if (!content_of(token))
        return json_incref(token);
    if (!json_is_object(json_object_get(special, content_of(token))))
        json_object_set(special, content_of(token), token);
    return json_string(content_of(token));
}

static void collect_roles(json_t *special, json_t *roles, const char *suffix)
{
    for (void *at = json_object_iter(roles); at; at = json_object_iter_next(roles, at))
        if (text_ends_with(text_of(json_object_iter_key(at)), suffix))
            json_object_iter_set_new(roles, at, collect(special, json_object_iter_value(at)));
}

/*
 * Returns a new object of all the special tokens. It rewrites them in `config` in the form that every version of
 * transformers reads.
 */
static json_t *collect_special_tokens(json_t *config)
{
    json_t *special = json_object(), *names = json_array();
    collect_roles(special, config, "_token");
    collect_roles(special, json_object_get(config, NEWER_LIST_KEY), "");
    static const char *const keys[] = {LIST_KEY, NEWER_LIST_KEY};
    for (int k = 0; k < COUNT_OF(keys); k++) {
        json_t *list = json_object_get(config, keys[k]);
        for (size_t i = 0; i < json_array_size(list); i++)
            json_array_append_new(names, collect(special, json_array_get(list, i)));
        if (json_object_size(list) == 0)
            json_object_del(config, keys[k]);
    }
    if (json_array_size(names) > 0)
        json_object_set(config, LIST_KEY, names);
    json_decref(names);
    return special;
}

/*
 * The model and the template name their own tokens, which the generic class uses whatever the config says. The other
 * classes use the config's in transformers 5 and the file's in transformers 4, so the two must agree.
 */
static bool take_roles(struct tokenizer *t, const json_t *config, bool class_builds, struct error *err)
{
    static const char *const other_keys[ROLE_COUNT] = {[ROLE_CLS] = "bos_token", [ROLE_SEP] = "eos_token"};
    for (int i = 0; i < ROLE_COUNT; i++) {
        enum token_role role = (enum token_role)i;
        const char *name = json_string_at(config, tokenizer_role_keys[role], NULL), *in_file = t->role_names[role];
        if (name && in_file && class_builds && strcmp(name, in_file) != 0)
            return error_set(err,
                             "its \"%s\" is %.40s, but its tokenizer's own file has %.40s for that: make them agree",
                             tokenizer_role_keys[role], name, in_file);
        if (!name && other_keys[role] && tokenizer_find(t, tokenizer_usual_name(t, role)) == VOCAB_ABSENT)
            name = json_string_at(config, other_keys[role], NULL);
        if (name && !in_file)
            tokenizer_name_role(t, role, name);
    }
    return true;
}

/* added_tokens.json is sorted by token, and new entries must be added in the order of their ids. */
static bool take_added_file(struct tokenizer *t, json_t *added, const json_t *special, struct error *err)
{
    json_t *new_by_id = json_object();
    bool ok = true;
    char digits[JSON_KEY_DIGITS];
    for (void *at = json_object_iter(added); at; at = json_object_iter_next(added, at)) {
        const char *content = json_object_iter_key(at);
        json_t *name = json_string(content), *token = json_object_get(special, content);
        if (needs_adding(t, name) || tokenizer_find(t, content) == VOCAB_ABSENT)
            json_object_set(new_by_id, json_as_key(json_object_iter_value(at), digits), token ? token : name);
        json_decref(name);
    }
    while (ok && json_object_size(new_by_id) > 0) {
        snprintf(digits, sizeof digits, "%d", tokenizer_size(t));
        void *next = json_object_iter_at(new_by_id, digits);
        next = next ? next : json_object_iter(new_by_id);
        json_t *token = json_object_iter_value(next);
        ok = add_token(t, token, strtoll(json_object_iter_key(next), NULL, 10),
                       json_object_get(special, content_of(token)), err);
        json_object_del(new_by_id, json_object_iter_key(next));
    }
    json_decref(new_by_id);
    return ok || error_context(err, "added_tokens.json");
}

static bool take_special_tokens(struct tokenizer *t, json_t *special, struct error *err)
{
    bool ok = true;
    for (void *at = json_object_iter(special); ok && at; at = json_object_iter_next(special, at)) {
        json_t *token = json_object_iter_value(at);
        if (!needs_adding(t, token))
            continue;
        ok = tokenizer_find(t, content_of(token)) != VOCAB_ABSENT
                 ? add_token(t, token, VOCAB_ABSENT, true, err)
                 : error_set(err,
                             "it names the special token \"%.40s\", which its vocabulary lacks: load the tokenizer in "
                             "transformers, and write it again with save_pretrained()",
                             content_of(token));
    }
    return ok;
}

bool tokenizer_take_added_tokens(struct tokenizer *t, json_t *config, json_t *added, bool class_builds,
                                 struct error *err)
{
    json_t *special = collect_special_tokens(config);
    bool ok = take_roles(t, config, class_builds, err) &&
              take_decoder(t, json_object_get(config, "added_tokens_decoder"), err) &&
              take_added_file(t, added, special, err) && take_special_tokens(t, special, err);
    json_decref(special);
    return ok;
}
