#include "hub/inherited.h"

#include "base/file.h"
#include "base/integer.h"
#include "io/base64.h"
#include "io/json.h"
#include "io/utf8.h"
#include "model/config_json.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MODULES_FILE "modules.json"

/* The limit on the total size of the files in base64, since they must fit in a checkpoint's metadata. */
enum { MAX_KEPT_BYTES = 200 << 20 };

static const char *const sentence_transformers_files[] = {
    MODULES_FILE,
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "sentence_roberta_config.json",
    "sentence_distilbert_config.json",
    "sentence_albert_config.json",
};

/* These keys of config.json are not inherited: they describe the original files, or an export writes them anew. */
static const char *const dropped_keys[] = {
    "_name_or_path", "transformers_version", "torch_dtype", "tokenizer_class", "architectures",
};

/* These keys are valid only while the model has its original head. */
static const char *const head_keys[] = {"sentence_transformers",
                                        "sbert_ce_default_activation_function",
                                        "finetuning_task",
                                        "id2label",
                                        "label2id",
                                        "num_labels",
                                        "_num_labels",
                                        "problem_type"};

static bool stays_within_folder(const char *name)
{
    return *name != '/' && !strstr(name, "..");
}

struct kept_files {
    const char *folder;
    json_t *files; /* each file's contents by name, in base64, since a module may have binary weights */
    int64_t bytes;
};

static bool keep_file(struct kept_files *k, const char *name, struct error *err)
{
    char *path = path_join(k->folder, name);
    struct buffer bytes = {0};
    bool ok = file_read(path, (MAX_KEPT_BYTES - k->bytes) / 4 * 3, &bytes, err);
    char *text = base64_encode((struct text){bytes.data, bytes.length});
    k->bytes += (int64_t)strlen(text);
    json_object_set_new(k->files, name, json_string(text));
    free(text);
    buffer_free(&bytes);
    free(path);
    return ok;
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/*
 * Copies the files of a sentence-transformers module. A module without settings may have no folder. Symbolic links are
 * followed, since every file in Hugging Face's cache is one.
 */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the folder is */
static bool keep_module(struct kept_files *k, const char *module, struct error *err)
{
    char *path = path_join(k->folder, module);
    struct dirent **entries = NULL;
    int count = path_exists(path) ? scandir(path, &entries, is_visible, alphasort) : 0;
    bool ok = count >= 0 || error_set(err, "cannot list %s: %s", path, strerror(errno));
    for (int i = 0; i < count; i++) {
        char *name = path_join(module, entries[i]->d_name), *entry = path_join(path, entries[i]->d_name);
        ok = ok && (path_is_folder(entry) ? keep_module(k, name, err) : keep_file(k, name, err));
        free(entry);
        free(name);
        free(entries[i]);
    }
    free(entries);
    free(path);
    return ok;
}

static bool keep_files(json_t *files, const char *folder, struct error *err)
{
    struct kept_files k = {.folder = folder, .files = files};
    char *path = path_join(folder, MODULES_FILE);
    json_t *modules = path_exists(path) ? json_read_file(path, err) : json_array();
    bool ok = modules;
    for (int i = 0; ok && i < COUNT_OF(sentence_transformers_files); i++)
        ok =
            !folder_holds(folder, sentence_transformers_files[i]) || keep_file(&k, sentence_transformers_files[i], err);
    for (size_t i = 0; ok && i < json_array_size(modules); i++) {
        const char *module = json_string_at(json_array_get(modules, i), "path", "");
        bool is_encoder = !module[strspn(module, "./")] && stays_within_folder(module);
        ok = is_encoder ||
             ((stays_within_folder(module) ||
               error_set(err, "%s: the \"path\" %.100s leads out of the folder: move that module in", path, module)) &&
              keep_module(&k, module, err));
    }
    json_decref(modules);
    free(path);
    return ok;
}

static json_t *kept_keys(const struct model_config *model, const json_t *config)
{
    json_t *kept = json_deep_copy(config), *understood = model_config_json(model), *value = NULL;
    const char *key = NULL;
    void *next = NULL;
    json_object_foreach_safe(kept, next, key, value)
    {
        if (json_object_get(understood, key) || text_starts_with(text_of(key), "bertmill_"))
            json_object_del(kept, key);
    }
    for (int i = 0; i < COUNT_OF(dropped_keys); i++)
        json_object_del(kept, dropped_keys[i]);
    json_decref(understood);
    return kept;
}

static json_t *head_json(const struct model_config *model)
{
    return json_pack("{so* sb sb sb sI}", "tags", model->head.kind == HEAD_TAGS ? json_true() : NULL, "spans",
                     model->head.kind == HEAD_SPANS, "multi_label", model->head.kind == HEAD_MULTI_LABEL, "regression",
                     model->head.kind == HEAD_REGRESSION, "outputs", (json_int_t)model->head.outputs);
}

json_t *inherited_read(const char *folder, const struct model_config *model, const json_t *config,
                       const json_t *tokenizer_settings, struct error *err)
{
    json_t *inherited =
        json_pack("{sI so so so s{}}", "positions", (json_int_t)model->positions, "head", head_json(model), "config",
                  kept_keys(model, config), "tokenizer_config", json_deep_copy(tokenizer_settings), "files");
    if (keep_files(json_object_get(inherited, "files"), folder, err))
        return inherited;
    json_decref(inherited);
    return NULL;
}

static bool has_same_head(const json_t *inherited, const struct model_config *model)
{
    json_t *head = head_json(model);
    bool same = json_equal(head, json_object_get(inherited, "head"));
    json_decref(head);
    return same;
}

static bool is_extended(const json_t *inherited, const struct model_config *model)
{
    return json_integer_value(json_object_get(inherited, "positions")) < model->positions;
}

void inherited_add_config(const json_t *inherited, const struct model_config *model, json_t *config)
{
    json_t *kept = json_deep_copy(json_object_get(inherited, "config"));
    for (int i = 0; !has_same_head(inherited, model) && i < COUNT_OF(head_keys); i++)
        json_object_del(kept, head_keys[i]);
    json_object_update_missing(config, kept);
    json_decref(kept);
}

/* Returns the smallest length at which transformers and sentence-transformers may truncate a text. */
static int64_t min_length(const json_t *inherited, const struct model_config *model, int64_t task_length)
{
    return is_extended(inherited, model) ? model->positions : task_length;
}

json_t *inherited_tokenizer_settings(const json_t *inherited, const struct model_config *model, int64_t task_length)
{
    json_t *settings = json_object();
    json_object_update(settings, json_object_get(inherited, "tokenizer_config"));
    int64_t length = json_integer_value(json_object_get(settings, "model_max_length"));
    length = length < 1 ? model->positions : max64(length, min_length(inherited, model, task_length));
    json_object_set_new(settings, "model_max_length", json_integer(min64(length, model->positions)));
    return settings;
}

/* Raises "max_seq_length" to `min`. If the file has no such key, sentence-transformers uses the tokenizer's limit. */
static bool raise_length(struct buffer *file, int64_t min, struct error *err)
{
    json_t *settings = json_parse(file->data, file->length, err);
    if (!settings)
        return error_context(err, "the model's settings for sentence-transformers");
    json_t *length = json_object_get(settings, "max_seq_length");
    if (json_is_integer(length) && json_integer_value(length) < min) {
        json_integer_set(length, min);
        char *text = json_text(settings);
        file->length = 0;
        buffer_printf(file, "%s", text);
        free(text);
    }
    json_decref(settings);
    return true;
}

static bool write_file(const char *folder, const char *name, const char *base64, int64_t min, struct error *err)
{
    char *path = path_join(folder, name), *parent = path_parent(path);
    struct buffer bytes = {0};
    bool has_length = min > 0 && text_starts_with(text_of(name), "sentence_") && !strchr(name, '/');
    bool ok = ((base64 && stays_within_folder(name) && base64_decode(base64, &bytes)) ||
               error_set(err, "the model's copy of %.100s is damaged", name)) &&
              (!has_length || raise_length(&bytes, min, err)) && folder_create(parent, err) &&
              file_replace(path, bytes.data, bytes.length, err);
    buffer_free(&bytes);
    free(parent);
    free(path);
    return ok;
}

bool inherited_has_file(const json_t *inherited, const struct model_config *model, const char *name)
{
    return has_same_head(inherited, model) && json_object_get(json_object_get(inherited, "files"), name);
}

json_t *inherited_parse_file(const json_t *inherited, const char *name, struct error *err)
{
    struct buffer bytes = {0};
    buffer_append(&bytes, "", 0);
    bool ok = base64_decode(json_string_at(json_object_get(inherited, "files"), name, "?"), &bytes) ||
              error_set(err, "the model's copy of %.100s is damaged", name);
    struct text text = utf8_without_bom((struct text){bytes.data, bytes.length});
    json_t *json = ok ? json_parse(text.data, text.bytes, err) : NULL;
    buffer_free(&bytes);
    return json;
}

bool inherited_write_files(const json_t *inherited, const struct model_config *model, int64_t task_length,
                           const char *folder, struct error *err)
{
    json_t *files = has_same_head(inherited, model) ? json_object_get(inherited, "files") : NULL;
    bool ok = true;
    for (void *at = json_object_iter(files); ok && at; at = json_object_iter_next(files, at))
        ok = write_file(folder, json_object_iter_key(at), json_string_value(json_object_iter_value(at)),
                        min_length(inherited, model, task_length), err);
    return ok;
}
