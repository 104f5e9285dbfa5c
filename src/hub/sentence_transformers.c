#include "hub/sentence_transformers.h"

#include "base/file.h"
#include "base/integer.h"
#include "hub/inherited.h"
#include "io/json.h"
#include "io/text.h"

#define MODULES_FILE "modules.json"
#define ENCODER_FILE "sentence_bert_config.json"
#define MODEL_FILE "config_sentence_transformers.json"
#define POOLING_FOLDER "1_Pooling"

/* Reading */

struct folder_reading {
    const struct model_info *model;
    struct head head;
    json_t *settings;
};

bool sentence_transformers_describes(const struct model_info *model)
{
    return model->config.head.kind == HEAD_NONE && inherited_has_file(model->inherited, &model->config, MODULES_FILE);
}

static bool is_unset(const json_t *value)
{
    return json_is_null(value) || json_is_false(value) || (json_is_object(value) && json_object_size(value) == 0);
}

/* Refuses any key that is set, unless `allowed`, a JSON object, has null for it, or the same value. */
static bool check_keys(json_t *config, const char *allowed, struct error *err)
{
    json_t *known = json_loads(allowed, 0, NULL);
    bool ok = json_is_object(config) || error_set(err, "it is not a JSON object");
    for (void *at = json_object_iter(config); ok && at; at = json_object_iter_next(config, at)) {
        const json_t *value = json_object_iter_value(at), *usual = json_object_get(known, json_object_iter_key(at));
        ok = is_unset(value) || json_is_null(usual) || json_equal(value, usual) ||
             error_set(err, "bertmill does not implement this value of \"%.60s\"", json_object_iter_key(at));
    }
    json_decref(known);
    return ok;
}

static bool copy_count(json_t *settings, const char *name, const json_t *config, const char *key, struct error *err)
{
    json_t *value = json_object_get(config, key);
    if (!value || json_is_null(value))
        return true;
    json_object_set(settings, name, value);
    return json_integer_value(value) > 0 || error_set(err, "\"%s\" must be a positive whole number", key);
}

static bool read_encoder(struct folder_reading *r, json_t *config, struct error *err)
{
    static const char allowed[] =
        "{\"max_seq_length\": null, \"do_lower_case\": null, \"unpad_inputs\": null,"
        " \"transformer_task\": \"feature-extraction\", \"module_output_name\": \"token_embeddings\","
        " \"modality_config\": {\"text\": {\"method\": \"forward\", \"method_output_name\": \"last_hidden_state\"}}}";
    if (json_flag_at(config, "do_lower_case", false))
        json_object_set_new(r->settings, "lowercase", json_true());
    return check_keys(config, allowed, err) && copy_count(r->settings, "seq_len", config, "max_seq_length", err);
}

/* Before version 6, each mode had a flag of its own. */
static bool read_pooling(struct folder_reading *r, json_t *config, struct error *err)
{
    const json_t *mode = json_object_get(config, "pooling_mode");
    mode = json_array_size(mode) == 1 ? json_array_get(mode, 0) : mode;
    bool is_first = json_flag_at(config, "pooling_mode_cls_token", false);
    const char *name = mode ? json_string_value(mode) : is_first ? "cls" : "mean";
    if (!name || (!mode && is_first && json_flag_at(config, "pooling_mode_mean_tokens", false)))
        return error_set(err, "it joins several kinds of pooling, and bertmill takes either mean or cls");
    if (strcmp(name, "mean") != 0 && strcmp(name, "cls") != 0)
        return error_set(err, "bertmill does not implement the pooling \"%.40s\", but only mean and cls", name);
    r->head.kind = strcmp(name, "cls") == 0 ? HEAD_FIRST_VECTOR : HEAD_MEAN_VECTOR;
    if (!json_flag_at(config, "include_prompt", true))
        json_object_set_new(r->settings, "include_prompt", json_false());
    return check_keys(
        config,
        "{\"word_embedding_dimension\": null, \"embedding_dimension\": null, \"pooling_mode\": null,"
        " \"include_prompt\": null, \"pooling_mode_cls_token\": null, \"pooling_mode_mean_tokens\": null}",
        err);
}

static bool read_normalize(struct folder_reading *r, json_t *config, struct error *err)
{
    json_object_set_new(r->settings, "normalize", json_true());
    return check_keys(
        config, "{\"module_input_name\": \"sentence_embedding\", \"module_output_name\": \"sentence_embedding\"}", err);
}

static bool read_model(struct folder_reading *r, json_t *config, struct error *err)
{
    json_t *prompts = json_object_get(config, "prompts"), *own = json_object_get(r->settings, "prompts");
    for (void *at = json_object_iter(prompts); at; at = json_object_iter_next(prompts, at))
        json_object_set_new(own, json_object_iter_key(at),
                            json_string(json_string_at(prompts, json_object_iter_key(at), "")));
    const char *usual = json_string_at(config, "default_prompt_name", NULL);
    if (usual && !json_object_get(own, usual))
        return error_set(err, "its \"default_prompt_name\" is \"%.40s\", which is not among its prompts", usual);
    if (usual)
        json_object_set_new(r->settings, "default_prompt", json_string(usual));
    json_object_set_new(r->settings, "similarity", json_string(json_string_at(config, "similarity_fn_name", "cosine")));
    const char *type = json_string_at(config, "model_type", "SentenceTransformer");
    if (strcmp(type, "SentenceTransformer") != 0)
        return error_set(err, "it describes a %.40s, and not a model of dense embeddings", type);
    return copy_count(r->settings, "truncate_dim", config, "truncate_dim", err);
}

typedef bool config_reader(struct folder_reading *r, json_t *config, struct error *err);

/* A file that is absent counts as an empty object. */
static bool read_config(struct folder_reading *r, const char *name, config_reader *read, struct error *err)
{
    json_t *config = inherited_has_file(r->model->inherited, &r->model->config, name)
                         ? inherited_parse_file(r->model->inherited, name, err)
                         : json_object();
    bool ok = (config && read(r, config, err)) || error_context(err, "%s", name);
    json_decref(config);
    return ok;
}

/* The library has moved its classes between releases, so only the package and the class's own name count. */
static bool is_of_class(const char *type, const char *name)
{
    return text_starts_with(text_of(type), "sentence_transformers.") && strcmp(strrchr(type, '.') + 1, name) == 0;
}

static bool read_module(struct folder_reading *r, size_t index, const json_t *module, struct error *err)
{
    static const char *const classes[] = {"Transformer", "Pooling", "Normalize"};
    const char *type = json_string_at(module, "type", "");
    if (index >= (size_t)COUNT_OF(classes) || !is_of_class(type, classes[index]))
        return error_set(err,
                         MODULES_FILE ": bertmill does not implement the module \"%.80s\" as number %zu. It takes a "
                                      "Transformer, then Pooling, and optionally Normalize",
                         type, index + 1);
    if (index == 0)
        return true;
    char *name = path_join(json_string_at(module, "path", ""), MODEL_CONFIG_FILE);
    bool ok = (index != 1 || inherited_has_file(r->model->inherited, &r->model->config, name) ||
               error_set(err, "%s is missing, and says how to pool: download it too", name)) &&
              read_config(r, name, index == 1 ? read_pooling : read_normalize, err);
    free(name);
    return ok;
}

static bool read_files(struct folder_reading *r, struct error *err)
{
    static const char *const encoder_files[] = {"sentence_albert_config.json", "sentence_distilbert_config.json",
                                                "sentence_roberta_config.json", ENCODER_FILE};
    json_t *modules = inherited_parse_file(r->model->inherited, MODULES_FILE, err);
    bool ok = modules;
    for (size_t i = 0; ok && i < json_array_size(modules); i++)
        ok = read_module(r, i, json_array_get(modules, i), err);
    ok = ok && (json_array_size(modules) > 1 || error_set(err, MODULES_FILE " has no module Pooling"));
    json_decref(modules);
    for (int i = 0; ok && i < COUNT_OF(encoder_files); i++)
        ok = read_config(r, encoder_files[i], read_encoder, err);
    return ok && read_config(r, MODEL_FILE, read_model, err);
}

bool sentence_transformers_adopt(const struct model_info *model, struct head *head, json_t **settings,
                                 struct error *err)
{
    if (head_gives_vectors(model->config.head)) {
        *head = model->config.head;
        *settings = json_deep_copy(model->task);
        return true;
    }
    struct folder_reading r = {
        model, {HEAD_MEAN_VECTOR, model->config.hidden}, json_pack("{ss s{}}", "name", EMBED_TASK_NAME, "prompts")};
    json_t *tokenizer = inherited_tokenizer_settings(model->inherited, &model->config, 0);
    json_object_set(r.settings, "seq_len", json_object_get(tokenizer, "model_max_length"));
    json_decref(tokenizer);
    bool has_files = sentence_transformers_describes(model);
    if (has_files)
        json_object_set_new(r.settings, "normalize", json_false());
    bool ok = !has_files || read_files(&r, err);
    json_int_t length = json_integer_value(json_object_get(r.settings, "seq_len"));
    json_object_set_new(r.settings, "seq_len", json_integer(min64(length, model->config.positions)));
    if (!ok)
        json_decref(r.settings);
    *head = r.head;
    *settings = ok ? r.settings : NULL;
    return ok;
}

/* Writing */

/* Releases the value. */
static bool write_json(const char *folder, const char *name, json_t *value, struct error *err)
{
    char *path = path_join(folder, name), *parent = path_parent(path);
    bool ok = folder_create(parent, err) && json_write_file(path, value, err);
    free(parent);
    free(path);
    json_decref(value);
    return ok;
}

static json_t *module_json(int index, const char *path, const char *name)
{
    return json_pack("{si so ss ss+}", "idx", index, "name", json_sprintf("%d", index), "path", path, "type",
                     "sentence_transformers.models.", name);
}

/* The names are those from before version 6, which every version reads. */
bool sentence_transformers_write(const struct model_info *model, const char *folder, struct error *err)
{
    const json_t *settings = model->task;
    bool pools_mean = model->config.head.kind == HEAD_MEAN_VECTOR;
    json_t *modules = json_pack("[oo]", module_json(0, "", "Transformer"), module_json(1, POOLING_FOLDER, "Pooling"));
    if (json_flag_at(settings, "normalize", false))
        json_array_append_new(modules, module_json(2, "2_Normalize", "Normalize"));
    return write_json(folder, MODULES_FILE, modules, err) &&
           write_json(folder, POOLING_FOLDER "/" MODEL_CONFIG_FILE,
                      json_pack("{sI sb sb}", "word_embedding_dimension", (json_int_t)model->config.hidden,
                                "pooling_mode_cls_token", !pools_mean, "pooling_mode_mean_tokens", pools_mean),
                      err) &&
           write_json(
               folder, ENCODER_FILE,
               json_pack("{sI sb}", "max_seq_length", (json_int_t)model_task_seq_len(model), "do_lower_case", false),
               err) &&
           write_json(folder, MODEL_FILE,
                      json_pack("{s{} sO? sO? ss sO*}", "__version__", "prompts", json_object_get(settings, "prompts"),
                                "default_prompt_name", json_object_get(settings, "default_prompt"),
                                "similarity_fn_name", "cosine", "truncate_dim",
                                json_object_get(settings, "truncate_dim")),
                      err);
}
