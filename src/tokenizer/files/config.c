/*
 * Reads the configuration files beside a tokenizer in a Hugging Face folder. In transformers they overrule its
 * tokenizer.json. Every key that can change the ids of a text in transformers 4 or 5 is obeyed or refused, here or in
 * config_tokens.c. The other keys are harmless, and are kept for an export.
 */
#include "tokenizer/files/files.h"

#include "base/file.h"
#include "base/integer.h"
#include "base/log.h"
#include "io/utf8.h"
#include "tokenizer/wordpiece.h"

#include <math.h>
#include <stdlib.h>

/* The supported tokenizer classes of transformers. Others, such as BertJapaneseTokenizer, split text differently. */
static const struct tokenizer_class {
    const char *name; /* without "Fast" */
    enum class_kind kind;
    const char *families; /* the model_types for which it is the default class, each between spaces */
    bool gives_types[2];  /* whether it returns token_type_ids by default, in transformers 4 and in 5 */
} classes[] = {
    {"BertTokenizer", CLASS_BERT, " bert ", {true, true}},
    {"ElectraTokenizer", CLASS_BERT, " electra ", {true, true}},
    {"DistilBertTokenizer", CLASS_BERT, " distilbert ", {false, false}},
    {"FunnelTokenizer", CLASS_BERT, " funnel ", {true, false}},
    {"RobertaTokenizer", CLASS_ROBERTA, " roberta roberta-prelayernorm ", {false, false}},
    {"LongformerTokenizer", CLASS_ROBERTA, " longformer ", {false, false}},
    {"AlbertTokenizer", CLASS_ALBERT, " albert ", {true, false}},
    {"XLMRobertaTokenizer", CLASS_XLM_ROBERTA, " xlm-roberta ", {false, false}},
    {"PreTrainedTokenizer", CLASS_GENERIC, " modernbert ", {true, false}},
    {"TokenizersBackend", CLASS_GENERIC, "", {false, false}},
};

/* Keys that must be absent, be null, or have this one value. */
static const struct {
    const char *key, *value, *reason;
} fixed_keys[] = {
    {"truncation_side", "\"right\"", "cuts a long text at its end"},
    {"split_special_tokens", "false", "gives a special token in the text its own id"},
    {"clean_text", "true", "takes that setting from tokenizer.json"},
    {"word_tokenizer_type", "\"basic\"", "has no other way to find words"},
    {"subword_tokenizer_type", "\"wordpiece\"", "has no other way to split words into pieces"},
    {"auto_map", "null", "runs no code from a model's folder"},
    {"init_inputs", "[]", "reads only settings that have a name"},
    {"fast_tokenizer_files", "null", "reads only tokenizer.json"},
    {"gguf_file", "null", "reads no GGUF"},
    {"vocab", "null", "takes the vocabulary from its own file"},
    {"merges", "null", "takes the merges from their own file"},
    {"post_processor", "null", "takes the post_processor from tokenizer.json"},
};

/* Keys that are not kept for an export, which either writes them afresh or has other files than those they describe. */
static const char *const dropped_keys[] = {
    "tokenizer_class",
    "model_input_names",
    "added_tokens_decoder",
    "model_specific_special_tokens",
    "do_lower_case",
    "strip_accents",
    "keep_accents",
    "tokenize_chinese_chars",
    "max_len",
    "name_or_path",
    "is_local",
    "local_files_only",
    "backend",
    "from_slow",
    "vocab_file",
    "merges_file",
    "tokenizer_file",
    "full_tokenizer_file",
    "special_tokens_map_file",
};

struct folder {
    json_t *config; /* tokenizer_config.json, with what transformers takes from special_tokens_map.json */
    json_t *model, *added;
    bool has_config, has_model;
    long version;                        /* the major version of the transformers that saved the folder, or 0 */
    const struct tokenizer_class *class; /* NULL if there is none that could load the folder */
    bool class_builds;                   /* the class's defaults overrule the tokenizer's file */
};

/*
 * Reads a JSON file of the folder, or returns an empty object if it does not exist. The lenient parser is used because
 * "model_max_length" may be 1e30 written as an integer.
 */
static json_t *read_optional(const char *folder, const char *name, struct error *err)
{
    char *path = path_join(folder, name);
    struct buffer text = {0};
    json_t *json = path_exists(path) ? NULL : json_object();
    if (!json && file_read(path, JSON_MAX_FILE_BYTES, &text, err)) {
        struct text content = utf8_without_bom((struct text){text.data, text.length});
        json = json_parse_record(content.data, content.bytes, err);
        if (!json)
            error_prepend(err, "%s", path);
    }
    buffer_free(&text);
    free(path);
    return json;
}

/* If there is an "added_tokens_decoder", transformers reads neither special_tokens_map.json nor added_tokens.json. */
static bool read_files(struct folder *f, const char *path, struct error *err)
{
    f->has_config = folder_holds(path, "tokenizer_config.json");
    f->has_model = folder_holds(path, "config.json");
    f->config = read_optional(path, "tokenizer_config.json", err);
    f->model = f->config ? read_optional(path, "config.json", err) : NULL;
    if (!f->model)
        return false;
    /*
     * Without tokenizer_config.json, the tokenizer was copied here by hand, so the model's version does not apply to
     * it.
     */
    f->version = f->has_config ? strtol(json_string_at(f->model, "transformers_version", "0"), NULL, 10) : 0;
    if (json_object_get(f->config, "added_tokens_decoder"))
        return true;
    json_t *map = read_optional(path, "special_tokens_map.json", err);
    f->added = map ? read_optional(path, "added_tokens.json", err) : NULL;
    tokenizer_merge_special_tokens(f->config, map);
    json_decref(map);
    return f->added;
}

static void folder_free(struct folder *f)
{
    json_decref(f->added);
    json_decref(f->model);
    json_decref(f->config);
}

static bool is_named(const struct tokenizer_class *c, const char *name)
{
    const char *rest = text_starts_with(text_of(name), c->name) ? name + strlen(c->name) : NULL;
    return rest && (!*rest || strcmp(rest, "Fast") == 0);
}

/* Returns the name of the class that the folder states, or NULL. */
static const char *stated_class(const struct folder *f)
{
    return json_string_at(f->config, "tokenizer_class", json_string_at(f->model, "tokenizer_class", NULL));
}

/* Returns the class that AutoTokenizer would choose, or NULL if that is not a supported one. */
static const struct tokenizer_class *chosen_class(const struct folder *f)
{
    const struct tokenizer_class *chosen = NULL;
    char *family = string_format(" %s ", json_string_at(f->model, "model_type", "none"));
    for (const struct tokenizer_class *c = classes; c < classes + COUNT_OF(classes); c++)
        if (stated_class(f) ? is_named(c, stated_class(f)) : strstr(c->families, family) != NULL)
            chosen = c;
    free(family);
    return chosen;
}

static bool find_class(struct folder *f, const struct tokenizer *t, const char *path, struct error *err)
{
    const char *name = stated_class(f);
    f->class = chosen_class(f);
    if (!f->class)
        return !name || error_set(err,
                                  "its tokenizer_class \"%.40s\" is not supported: if its tokenizer.json or "
                                  "SentencePiece model does all the work, make it \"" GENERIC_CLASS "\"",
                                  name);
    bool is_generic = f->class->kind == CLASS_GENERIC;
    f->class_builds = !is_generic && f->class->kind == class_of_pipeline(t);
    bool can_load = f->class_builds || (t->source == FROM_TOKENIZER_JSON && (is_generic || (name && f->version < 5)));
    if (!can_load && f->class->kind == CLASS_XLM_ROBERTA && t->source == FROM_SENTENCEPIECE)
        return error_set(err, "its SentencePiece model is not of the kind that XLM-R's tokenizer expects: load the "
                              "tokenizer in transformers, and write it again with save_pretrained()");
    if (can_load && !is_generic && !f->class_builds && f->version == 0)
        log_warning(
            "%s: bertmill follows its tokenizer.json, as transformers 4 does, but transformers 5 builds another "
            "tokenizer for the class %s: to get these ids in both, make the class \"" GENERIC_CLASS "\"",
            path, name);
    if (!can_load && name && !is_generic)
        return error_set(err,
                         "its tokenizer_class is %s, which builds another kind of tokenizer than its files hold: to "
                         "use them as they are, make it \"" GENERIC_CLASS "\"",
                         name);
    f->class = can_load ? f->class : NULL;
    return true;
}

static bool check_fixed_keys(const json_t *config, struct error *err)
{
    bool ok = true;
    for (int i = 0; ok && i < COUNT_OF(fixed_keys); i++) {
        json_t *value = json_object_get(config, fixed_keys[i].key);
        json_t *wanted = json_loads(fixed_keys[i].value, JSON_DECODE_ANY, NULL);
        ok = !value || json_is_null(value) || json_equal(value, wanted) ||
             error_set(err,
                       "\"%s\" must be %s, since bertmill %s: if the model can do without that setting, remove it from "
                       "tokenizer_config.json",
                       fixed_keys[i].key, fixed_keys[i].value, fixed_keys[i].reason);
        json_decref(wanted);
    }
    return ok;
}

/*
 * Checks the settings for truncation and for the special tokens around a text. transformers obeys them when it builds a
 * sequence, though the tokenize command does not need them.
 */
static bool check_sequences(const struct folder *f, const struct tokenizer *t, struct error *err)
{
    if (t->truncates_left && !json_is_string(json_object_get(f->config, "truncation_side")))
        return error_set(err, "the \"direction\" of its tokenizer.json's \"truncation\" is Left, and bertmill cuts a "
                              "long text at its end: if the model can do without that setting, make it Right");
    bool class_adds_specials = f->class_builds && f->version != 4;
    if (t->source == FROM_TOKENIZER_JSON && !t->post_processor.has_pair_template && f->has_model && f->class &&
        !class_adds_specials)
        return error_set(err,
                         "its tokenizer.json has no \"post_processor\" that puts %.40s and %.40s around %s, so "
                         "transformers does not, and bertmill always does: if the model can take them, add one, or to "
                         "pretrain a new model, give the tokenizer.json alone",
                         tokenizer_role_name(t, ROLE_CLS), tokenizer_role_name(t, ROLE_SEP),
                         t->post_processor.has_template ? "a pair of texts" : "a text");
    return true;
}

/*
 * RoBERTa's class always sets ByteLevel's prefix space, and ALBERT's and XLM-R's set Metaspace's. The generic class
 * sets ByteLevel's only in transformers 4.
 */
static bool take_prefix_space(const struct folder *f, struct tokenizer *t, struct error *err)
{
    const json_t *stated = json_object_get(f->config, "add_prefix_space");
    if (f->class_builds && t->model.unigram && json_is_false(stated))
        return error_set(err,
                         "its \"add_prefix_space\" is false, but its tokenizer's own file adds that space: remove it "
                         "from tokenizer_config.json");
    if (!tokenizer_splits_only_by(t, PRE_TOKENIZER_BYTE_LEVEL))
        return true;
    struct pre_tokenizer *byte_level = &t->pre_tokenizers.steps[0];
    enum prefix_scheme prefix = json_is_true(stated) ? PREFIX_ALWAYS : PREFIX_NEVER;
    if (f->class_builds || t->source == FROM_MERGES_TXT) {
        byte_level->prefix = prefix;
        t->post_processor.keeps_prefix_space = prefix == PREFIX_ALWAYS;
    }
    return !json_is_boolean(stated) || byte_level->prefix == prefix ||
           error_set(err, "\"add_prefix_space\" differs between its tokenizer_config.json and the pre_tokenizer of its "
                          "tokenizer.json, and so do the versions of transformers: make the two agree");
}

/*
 * A class that builds its own normalizer lowercases unless told not to, whatever tokenizer.json says. In transformers 4
 * only the WordPiece classes do that.
 */
static void take_casing(const struct folder *f, struct tokenizer *t, const char *path, bool *is_stated)
{
    bool is_json = t->source == FROM_TOKENIZER_JSON, is_berts = normalizers_are_berts(&t->normalizers);
    enum class_kind kind = f->class ? f->class->kind : CLASS_BERT;
    if (kind == CLASS_XLM_ROBERTA || (is_json && kind == CLASS_GENERIC) ||
        (t->source != FROM_SENTENCEPIECE && !is_berts && class_of_pipeline(t) != CLASS_ALBERT))
        return;
    struct normalization n = normalizers_casing(&t->normalizers);
    const char *accents = is_berts ? "strip_accents" : "keep_accents";
    bool takes_defaults = f->class_builds && (is_json ? is_berts || f->version >= 5 : f->has_config);
    bool states_case = json_is_boolean(json_object_get(f->config, "do_lower_case"));
    n.split_ideographs =
        is_berts && json_flag_at(f->config, "tokenize_chinese_chars", takes_defaults || n.split_ideographs);
    if (takes_defaults || states_case || json_is_boolean(json_object_get(f->config, accents))) {
        if (is_json && !n.lowercase && !states_case)
            log_warning(
                "%s has a cased tokenizer.json, but transformers lowercases its text, and so does bertmill: to keep "
                "case in both, put \"do_lower_case\": false in its tokenizer_config.json",
                path);
        /* Python takes null for false. */
        n.lowercase = json_flag_at(f->config, "do_lower_case", !json_object_get(f->config, "do_lower_case"));
        n.strip_accents =
            is_berts ? json_flag_at(f->config, accents, n.lowercase) : !json_flag_at(f->config, accents, false);
        *is_stated = true;
    }
    normalizers_set_casing(&t->normalizers, n);
}

static bool gives_types(const struct folder *f, const struct tokenizer *t)
{
    const json_t *names = json_object_get(f->config, "model_input_names");
    bool is_asked_for = !json_is_array(names) && (!f->class || f->class->gives_types[f->version >= 5]);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        is_asked_for |= name && strcmp(name, "token_type_ids") == 0;
    }
    const struct post_processor *p = &t->post_processor;
    return is_asked_for && !(p->has_pair_template && p->opener == OPENER_NONE && p->second_type == 0);
}

/*
 * Returns a copy of the settings to keep for an export. One huge number makes the parser read all numbers as reals, so
 * whole ones are turned back into integers. A string with a NUL is dropped, since it could not be read back.
 */
static json_t *kept_settings(json_t *config)
{
    json_t *kept = json_object();
    if (json_object_get(config, "max_len") && !json_object_get(config, "model_max_length"))
        json_object_set(config, "model_max_length", json_object_get(config, "max_len"));
    for (void *at = json_object_iter(config); at; at = json_object_iter_next(config, at)) {
        const json_t *value = json_object_iter_value(at);
        double real = json_real_value(value);
        char *text = json_dumps(value, JSON_ENCODE_ANY);
        json_object_set_new(kept, json_object_iter_key(at),
                            json_is_real(value) && real == floor(real) && fabs(real) <= INT32_MAX
                                ? json_integer((json_int_t)real)
                                : json_loads(text, JSON_DECODE_ANY, NULL));
        free(text);
    }
    for (int i = 0; i < COUNT_OF(dropped_keys); i++)
        json_object_del(kept, dropped_keys[i]);
    return kept;
}

bool tokenizer_apply_config(struct tokenizer *t, const char *folder, bool *casing_is_stated, struct error *err)
{
    struct folder f = {0};
    bool ok =
        read_files(&f, folder, err) &&
        ((find_class(&f, t, folder, err) && check_fixed_keys(f.config, err) && check_sequences(&f, t, err) &&
          take_prefix_space(&f, t, err) && tokenizer_take_added_tokens(t, f.config, f.added, f.class_builds, err)) ||
         error_context(err, "%s", folder));
    if (ok) {
        take_casing(&f, t, folder, casing_is_stated);
        if (t->model.wordpiece && f.class_builds && f.version >= 5)
            t->model.wordpiece->max_word_chars = WORDPIECE_DEFAULT_WORD_CHARS;
        t->folder = (struct tokenizer_folder){.omits_types = !gives_types(&f, t), .settings = kept_settings(f.config)};
    }
    folder_free(&f);
    return ok;
}

bool folder_has_xlm_roberta_class(const char *folder)
{
    struct folder f = {0};
    struct error reported_later;
    const struct tokenizer_class *class = read_files(&f, folder, &reported_later) ? chosen_class(&f) : NULL;
    folder_free(&f);
    return class && class->kind == CLASS_XLM_ROBERTA;
}
