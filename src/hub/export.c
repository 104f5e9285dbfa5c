#include "hub/export.h"

#include "base/file.h"
#include "base/log.h"
#include "graph/weights.h"
#include "hub/inherited.h"
#include "hub/sentence_transformers.h"
#include "io/json.h"
#include "io/safetensors.h"
#include "model/config_json.h"
#include "model/head_config.h"
#include "tokenizer/tokenizer.h"

#include <stdlib.h>

struct exporter {
    const struct pretrained_model *pretrained;
    struct contents parts;
    struct graph graph;
    struct tokenizer *tokenizer;
    float *weights;
    json_t *config;
};

static bool load(struct exporter *e, struct device *cpu, struct error *err)
{
    if (e->pretrained->contents.has_other_head)
        return error_set(
            err,
            "%s has a kind of head that bertmill does not support, which an export would lose: use the folder as it is",
            e->pretrained->path);
    e->tokenizer = tokenizer_parse(e->pretrained->info.tokenizer_json, (struct casing){0}, err);
    if (!e->tokenizer)
        return false;
    /* A tagger was trained with a space before each word, so transformers must give it one too. */
    if (e->pretrained->info.config.head.kind == HEAD_TAGS && !e->pretrained->is_folder)
        tokenizer_add_prefix_space(e->tokenizer);

    pretrained_list_tensors(e->pretrained, &e->graph);
    int64_t bytes = e->graph.params.length * (int64_t)sizeof(float);
    e->weights = device_alloc_zeros(cpu, bytes);
    if (!e->weights)
        return error_set(err, "the weights need %s of memory, which this job does not have", format_bytes(bytes).text);
    struct world alone = world_alone();
    uint64_t fingerprint = 0;
    struct model_tensors tensors = {&e->graph.params, cpu, .sections[SECTION_WEIGHTS] = e->weights};
    return pretrained_load(e->pretrained, &e->pretrained->info.config, &tensors, 0, &fingerprint, &alone, err);
}

/*
 * Chooses the parts of the model to export. A Hugging Face folder keeps all that it had. A checkpoint holds every part,
 * so it gives only a combination that one of transformers' classes has.
 */
static struct contents choose_parts(const struct pretrained_model *p)
{
    const struct architectures *a = &family_of(&p->info.config)->architectures;
    struct contents c = p->contents;
    c.has[PART_GENERATOR] = false;
    if (!p->is_folder && c.has[PART_MLM_HEAD] && !a->both)
        c.has[PART_POOLER] = c.has[PART_NSP_HEAD] = false;
    if (!p->is_folder && (c.has[PART_MLM_HEAD] || !a->discriminator))
        c.has[PART_DISCRIMINATOR] = false;
    return c;
}

/* Returns the name of the transformers class for a model without a task's head. */
static const char *architecture_of(const struct exporter *e)
{
    const struct architectures *a = &family_of(&e->pretrained->info.config)->architectures;
    if (e->parts.has[PART_MLM_HEAD])
        return e->parts.has[PART_NSP_HEAD] && a->both ? a->both : a->mlm;
    if (e->parts.has[PART_DISCRIMINATOR])
        return a->discriminator;
    if (a->without_decoder && !e->parts.has[PART_DECODER])
        return a->without_decoder;
    return e->parts.has[PART_NSP_HEAD] && a->nsp ? a->nsp : a->base;
}

static bool write_config(struct exporter *e, const char *folder, struct error *err)
{
    const struct model_info *info = &e->pretrained->info;
    struct special_ids ids = tokenizer_special_ids(e->tokenizer);
    e->config = json_pack("{s[s] ss ss sb}", "architectures", architecture_of(e), "bertmill_version", PACKAGE_VERSION,
                          "dtype", "float32", "tie_word_embeddings", true);
    json_object_update_new(e->config,
                           json_pack("{si si si si si}", "pad_token_id", ids.pad, "cls_token_id", ids.cls,
                                     "sep_token_id", ids.sep, "bos_token_id", ids.cls, "eos_token_id", ids.sep));
    struct model_config exported = info->config;
    exported.generator = (struct generator_config){0};
    exported.omits_types = false;
    if (head_gives_vectors(exported.head))
        exported.head = (struct head){0};
    json_object_update_new(e->config, model_config_json(&exported));
    if (exported.head.kind != HEAD_NONE)
        head_config_write_task(info->task, e->config);
    json_t *sampling = pretrained_sampling_options(e->pretrained);
    if (!info->task && json_object_size(sampling) > 0)
        json_object_set(e->config, CONFIG_SAMPLING_KEY, sampling);
    json_decref(sampling);
    inherited_add_config(info->inherited, &info->config, e->config);
    char *path = path_join(folder, MODEL_CONFIG_FILE);
    bool ok = json_write_file(path, e->config, err);
    free(path);
    return ok;
}

static bool write_weights(const struct exporter *e, const char *folder, struct error *err)
{
    const struct params *p = &e->graph.params;
    struct safetensor *tensors = memory_alloc(p->count, sizeof *tensors);
    int64_t count = 0;
    for (const struct tensor *t = p->tensors; t < p->tensors + p->count; t++)
        if (e->parts.has[part_of(t)])
            tensors[count++] =
                (struct safetensor){t->name, shape_of(t->rows, t->cols, t->heads), e->weights + t->offset};
    char *path = path_join(folder, SAFETENSORS_FILE);
    bool ok = safetensors_write(path, tensors, count, err);
    free(path);
    free(tensors);
    return ok;
}

/*
 * transformers takes any large tokenizer for Mistral's if config.json has no "transformers_version". Unless this key
 * says otherwise, it then warns that the tokenizer is wrong, and advises a fix that would change the ids.
 */
static void decline_mistral_fix(json_t *tokenizer_settings, const struct model_config *model)
{
    enum { LARGE_VOCABULARY = 100000 };
    if (model->vocabulary > LARGE_VOCABULARY)
        json_object_set_new(tokenizer_settings, "fix_mistral_regex", json_false());
}

bool export_model(const struct pretrained_model *pretrained, const char *folder, struct device *cpu, struct error *err)
{
    struct exporter e = {.pretrained = pretrained, .parts = choose_parts(pretrained)};
    const struct model_info *info = &pretrained->info;
    int64_t task_length = pretrained->is_folder ? 0 : model_task_seq_len(info);
    struct tokenizer_folder tokenizer_files = {
        model_input_types(&info->config) < 2,
        inherited_tokenizer_settings(info->inherited, &info->config, task_length)};
    decline_mistral_fix(tokenizer_files.settings, &info->config);
    bool ok = load(&e, cpu, err) && write_config(&e, folder, err) && write_weights(&e, folder, err) &&
              tokenizer_export(e.tokenizer, folder, tokenizer_files, err) &&
              inherited_write_files(info->inherited, &info->config, task_length, folder, err) &&
              (!head_gives_vectors(info->config.head) || sentence_transformers_write(info, folder, err));
    json_decref(tokenizer_files.settings);
    json_decref(e.config);
    cpu->backend->free(cpu, e.weights);
    tokenizer_free(e.tokenizer);
    graph_free(&e.graph);
    return ok;
}
