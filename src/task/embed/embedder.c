#include "task/embed/embedder.h"

#include "base/log.h"
#include "io/json.h"
#include "io/utf8.h"
#include "task/table/names.h"
#include "task/table/table.h"

#include <inttypes.h>
#include <math.h>

#define DEFAULT_TEMPERATURE 0.05

/* The names that published models give to the prompt of each role, in the order of preference. */
static const char *const prompt_names[] = {[TEXT_QUERY] = "query", [TEXT_DOCUMENT] = "document,passage,corpus"};

struct head embedder_head(const struct task_request *r, struct head own)
{
    return (struct head){r->embedding.pooling ? r->embedding.pooling : own.kind, own.outputs};
}

/* An option cannot be empty, so the word "none" stands for no prefix. */
static const char *given_prefix(const struct task_request *r, enum text_role role)
{
    const char *given = r->embedding.prefixes[role];
    return given && strcmp(given, "none") == 0 ? "" : given;
}

static const char *default_prompt(const json_t *settings)
{
    return json_string_at(json_object_get(settings, "prompts"), json_string_at(settings, "default_prompt", ""), "");
}

/* Returns NULL if the model has no prompt for the role. An empty one counts as none, as the library saves those. */
static const char *stored_prefix(const json_t *settings, enum text_role role)
{
    json_t *prompts = json_object_get(settings, "prompts");
    for (struct text rest = text_of(prompt_names[role]); rest.bytes > 0;) {
        struct text name = names_take(&rest);
        const json_t *prompt = json_object_getn(prompts, name.data, (size_t)name.bytes);
        if (json_string_length(prompt) > 0)
            return json_string_value(prompt);
    }
    return NULL;
}

const char *embedder_prefix(const struct task_request *r, enum text_role role)
{
    const char *given = given_prefix(r, role), *stored = stored_prefix(r->settings, role);
    return given ? given : stored ? stored : default_prompt(r->settings);
}

bool embedder_find_prompt(const json_t *settings, const char *name, const char **prefix, struct error *err)
{
    json_t *prompts = json_object_get(settings, "prompts");
    *prefix = name ? json_string_at(prompts, name, NULL) : default_prompt(settings);
    if (name && strcmp(name, "document") == 0 && stored_prefix(settings, TEXT_DOCUMENT))
        *prefix = stored_prefix(settings, TEXT_DOCUMENT);
    if (*prefix)
        return true;
    struct buffer names = {0};
    for (void *at = json_object_iter(prompts); at; at = json_object_iter_next(prompts, at))
        buffer_printf(&names, "%s%.40s", names.length ? ", " : "give one of ", json_object_iter_key(at));
    error_format(err, STATUS_BAD_INPUT, "the model has no prompt named \"%.40s\": %s%sgive the text itself as --prefix",
                 name, names.data ? names.data : "", names.data ? ", or " : "");
    buffer_free(&names);
    return false;
}

static bool lowercases(const struct tokenizer *t)
{
    struct ids upper = {0}, lower = {0};
    tokenizer_encode(t, "THE Mill", 8, &upper);
    tokenizer_encode(t, "the mill", 8, &lower);
    bool same = upper.count == lower.count &&
                (upper.count == 0 || memcmp(upper.items, lower.items, (size_t)upper.count * sizeof *upper.items) == 0);
    ids_free(&upper);
    ids_free(&lower);
    return same;
}

bool embedder_check(const struct task_request *r, const char *prefix, struct error *err)
{
    if (utf8_valid_bytes(text_of(prefix)) < (int64_t)strlen(prefix))
        return error_set(err, "the prefix is not UTF-8");
    if (json_flag_at(r->settings, "lowercase", false) && !lowercases(r->tokenizer))
        return error_set(err,
                         "the model sets \"do_lower_case\" for sentence-transformers over a cased tokenizer, which "
                         "bertmill does not implement: remove the key, and lower-case your texts");
    return !*prefix || json_flag_at(r->settings, "include_prompt", true) ||
           error_set(err, "the model's pooling sets \"include_prompt\" to false, which bertmill does not implement for "
                          "texts that have a prefix");
}

bool embedder_check_similarity(const struct task_request *r, struct error *err)
{
    const char *name = json_string_at(r->settings, "similarity", "cosine");
    return strcmp(name, "cosine") == 0 || (strcmp(name, "dot") == 0 && json_flag_at(r->settings, "normalize", false)) ||
           error_set(err,
                     "the model's \"similarity_fn_name\" is \"%.40s\", and bertmill compares vectors only by their "
                     "cosine: set it to \"cosine\", or compare the vectors of bertmill embed yourself",
                     name);
}

static bool store_sizes(json_t *settings, const char *list, int64_t width, struct error *err)
{
    json_t *sizes = json_array();
    json_object_set_new(settings, "matryoshka", sizes);
    for (struct text rest = text_of(list); rest.bytes > 0;) {
        double size = 0;
        if (!value_is_number(names_take(&rest), &size) || size != floor(size) || size < 2 || size > (double)width ||
            json_array_size(sizes) == MAX_VECTOR_SIZES)
            return error_set(err, "--matryoshka takes up to %d whole numbers from 2 to the model's width, %" PRId64,
                             MAX_VECTOR_SIZES, width);
        for (size_t i = 0; i < json_array_size(sizes); i++)
            if (json_number_value(json_array_get(sizes, i)) == size)
                return error_set(err, "--matryoshka has %.0f twice", size);
        json_array_append_new(sizes, json_integer((json_int_t)size));
    }
    return true;
}

/*
 * The prefixes of training become the prompts "query" and "document". If the user has chosen one, the model's default
 * prompt no longer describes how it was trained.
 */
static void store_prompts(const struct task_request *r)
{
    json_t *prompts = json_deep_copy(json_object_get(r->pretrained_settings, "prompts"));
    json_object_set_new(r->settings, "prompts", prompts);
    json_t *prefixes[] = {json_string(embedder_prefix(r, TEXT_QUERY)), json_string(embedder_prefix(r, TEXT_DOCUMENT))};
    for (enum text_role role = TEXT_QUERY; role <= TEXT_DOCUMENT; role++) {
        bool is_given = given_prefix(r, role);
        json_t *prefix = prefixes[role];
        for (struct text rest = text_of(prompt_names[role]), first = rest;
             (is_given || json_string_length(prefix)) && rest.bytes > 0;) {
            struct text name = names_take(&rest);
            if (name.data == first.data || (is_given && json_object_getn(prompts, name.data, (size_t)name.bytes)))
                json_object_setn(prompts, name.data, (size_t)name.bytes, prefix);
        }
        json_decref(prefix);
    }
    if (given_prefix(r, TEXT_QUERY) || given_prefix(r, TEXT_DOCUMENT))
        json_object_del(r->settings, "default_prompt");
}

/* A model that had no settings gets unit vectors, since it is trained on their cosines. */
bool embedder_store_settings(const struct task_request *r, struct error *err)
{
    static const char *const kept_keys[] = {"default_prompt", "truncate_dim", "lowercase", "include_prompt"};
    const struct embedding_options *o = &r->embedding;
    for (int i = 0; i < COUNT_OF(kept_keys); i++)
        if (json_object_get(r->pretrained_settings, kept_keys[i]))
            json_object_set(r->settings, kept_keys[i], json_object_get(r->pretrained_settings, kept_keys[i]));
    store_prompts(r);
    if (!o->matryoshka && json_object_get(r->pretrained_settings, "matryoshka"))
        log_warning(
            "the model was trained with --matryoshka, and this run is not, so its shorter vectors may get worse");
    bool normalizes =
        o->normalizes ? o->normalizes == CHOICE_YES : json_flag_at(r->pretrained_settings, "normalize", true);
    json_object_update_new(r->settings, json_pack("{sb sf}", "normalize", normalizes, "temperature",
                                                  o->temperature > 0 ? o->temperature : DEFAULT_TEMPERATURE));
    return !o->matryoshka || store_sizes(r->settings, o->matryoshka, r->pretrained_head.outputs, err);
}

int64_t embedder_size(const json_t *settings, int64_t width)
{
    int64_t size = json_integer_value(json_object_get(settings, "truncate_dim"));
    return size > 0 ? min64(size, width) : width;
}

struct vector_loss embedder_loss(const json_t *settings, int64_t width)
{
    const json_t *sizes = json_object_get(settings, "matryoshka");
    double temperature = json_number_value(json_object_get(settings, "temperature"));
    struct vector_loss loss = {temperature > 0 ? temperature : DEFAULT_TEMPERATURE, .sizes = {(int32_t)width},
                               .size_count = 1};
    for (size_t i = 0; i < json_array_size(sizes) && i < MAX_VECTOR_SIZES; i++) {
        loss.sizes[i] = (int32_t)max64(1, min64(width, json_integer_value(json_array_get(sizes, i))));
        loss.size_count = (int)i + 1;
    }
    return loss;
}
