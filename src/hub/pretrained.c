#include "hub/pretrained.h"

#include "base/file.h"
#include "base/log.h"
#include "checkpoint/checkpoint.h"
#include "data/sampler.h"
#include "dist/watchdog.h"
#include "hub/inherited.h"
#include "hub/resize.h"
#include "io/json.h"
#include "io/safetensors.h"
#include "model/config_json.h"
#include "model/extension.h"
#include "model/head_config.h"
#include "model/stacking.h"
#include "rundir/checkpoint_name.h"
#include "rundir/run.h"
#include "tokenizer/tokenizer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

bool pretrained_is_run_folder(const char *path)
{
    struct checkpoint_list list = {0};
    struct error ignored;
    bool is_run = folder_holds(path, RUN_CHECKPOINTS) &&
                  (folder_holds(path, RUN_RECIPE) || (run_list_checkpoints(path, &list, &ignored) && list.count > 0));
    free(list.steps);
    return is_run;
}

bool pretrained_is_model_folder(const char *path)
{
    static const char *const weight_files[] = {SAFETENSORS_FILE, SAFETENSORS_FILE ".index.json", "pytorch_model.bin",
                                               "pytorch_model.bin.index.json"};
    bool has_weights = false;
    for (int i = 0; i < COUNT_OF(weight_files); i++)
        has_weights |= folder_holds(path, weight_files[i]);
    return has_weights && folder_holds(path, MODEL_CONFIG_FILE) && !pretrained_is_run_folder(path);
}

/*
 * transformers gives no position to a token with the config's padding id, so that id must not be [CLS], [SEP] or
 * [MASK].
 */
static bool check_padding(const struct model_config *c, struct special_ids ids, const char *folder, struct error *err)
{
    int64_t pad = c->first_position - 1;
    if (pad == ids.cls || pad == ids.sep || pad == ids.mask)
        return error_set(err,
                         "%s has a \"pad_token_id\" of %" PRId64
                         ", and its tokenizer pads with %d: the two belong to different models",
                         folder, pad, ids.pad);
    if (pad >= 0 && pad != ids.pad)
        log_warning("%s has a \"pad_token_id\" of %" PRId64 ", and its tokenizer pads with %d", folder, pad, ids.pad);
    return true;
}

/*
 * Takes a task's sequence length from the tokenizer's "model_max_length". transformers truncates a classifier's text at
 * that length, and uses no longer window for question answering.
 */
static void infer_task_seq_len(struct model_info *info, const json_t *tokenizer_settings)
{
    enum { USUAL_QUESTION_WINDOW = 384 };
    json_int_t length = json_integer_value(json_object_get(tokenizer_settings, "model_max_length"));
    int64_t max =
        min64(info->config.positions, info->config.head.kind == HEAD_SPANS ? USUAL_QUESTION_WINDOW : INT64_MAX);
    if (info->task && !json_object_get(info->task, "seq_len") && length > 0 && length <= max)
        model_set_task_seq_len(info, max64(length, MIN_SEQ_LEN));
}

static bool read_tokenizer(struct pretrained_model *p, const json_t *config, struct error *err)
{
    enum { MAX_SPARE_EMBEDDINGS = 1024 };
    struct model_info *info = &p->info;
    const char *folder = p->path;
    struct tokenizer *t = tokenizer_load(folder, (struct casing){0}, err);
    if (!t)
        return false;
    int32_t size = tokenizer_size(t);
    struct special_ids ids = tokenizer_special_ids(t);
    info->tokenizer_json = tokenizer_json(t);
    struct tokenizer_folder tokenizer_files = tokenizer_folder_of(t);
    info->config.omits_types = tokenizer_files.omits_types && info->config.token_types > 1;
    infer_task_seq_len(info, tokenizer_files.settings);
    info->inherited = inherited_read(folder, &info->config, config, tokenizer_files.settings, err);
    tokenizer_free(t);
    if (!info->inherited)
        return false;
    p->missing_embeddings = max64(0, size - info->config.vocabulary);
    if (size < info->config.vocabulary - MAX_SPARE_EMBEDDINGS)
        log_warning("%s has a tokenizer of only %d entries, and embeddings for %" PRId64
                    ": is its vocabulary cut short?",
                    folder, size, info->config.vocabulary);
    return check_padding(&info->config, ids, folder, err);
}

void pretrained_list_tensors(const struct pretrained_model *p, struct graph *g)
{
    *g = (struct graph){0};
    if (p->is_folder)
        model_list_tensors(g, &p->info.config);
    else
        model_describe(g, &p->info.config, true);
}

static json_t *pick_sampling_options(const json_t *all, int stage)
{
    static const char *const names[] = {"objective", "mask-rate", "whole-word", "pack", "pack-attention", "seq-len"};
    json_t *options = json_object();
    for (int i = 0; i < COUNT_OF(names); i++) {
        const json_t *values = json_object_get(all, names[i]);
        json_t *value = json_array_get(values, json_array_size(values) > 1 ? (size_t)stage : 0);
        if (value)
            json_object_set_new(options, names[i], json_pack("[O]", value));
    }
    return options;
}

json_t *pretrained_sampling_options(const struct pretrained_model *p)
{
    return pick_sampling_options(p->run.options, p->state.stage);
}

static bool parse_config(struct pretrained_model *p, json_t *json, struct error *err)
{
    struct model_info *info = &p->info;
    if (!model_config_parse(&info->config, json, err))
        return false;
    info->config.generator = (struct generator_config){0};
    p->run.options = pick_sampling_options(json_object_get(json, CONFIG_SAMPLING_KEY), 0);
    if (info->config.head.kind == HEAD_NONE)
        return true;
    info->task = head_config_parse_task(info->config.head, json, err);
    return info->task;
}

static bool find_contents(struct pretrained_model *p, struct error *err)
{
    if (folder_holds(p->path, "adapter_config.json"))
        return error_set(err,
                         "%s has an adapter_config.json, and bertmill applies no adapter: merge it into the weights "
                         "with peft's merge_and_unload(), and save those in a new folder",
                         p->path);
    struct graph graph;
    struct import import;
    pretrained_list_tensors(p, &graph);
    bool ok = import_open(&import, p->path, &p->info.config, &graph.params, err);
    p->contents = import.contents;
    import_close(&import);
    graph_free(&graph);
    return ok;
}

static bool read_folder(struct pretrained_model *p, struct error *err)
{
    char *path = path_join(p->path, MODEL_CONFIG_FILE);
    json_t *config = json_read_file(path, err);
    bool ok = config && (parse_config(p, config, err) || error_context(err, "%s", path)) && find_contents(p, err) &&
              read_tokenizer(p, config, err);
    json_decref(config);
    free(path);
    return ok;
}

static bool find(struct pretrained_model *p, const char *model, struct error *err)
{
    p->is_folder = folder_holds(model, MODEL_CONFIG_FILE) && !pretrained_is_run_folder(model);
    if (p->is_folder) {
        p->path = string_copy(model);
        return read_folder(p, err);
    }
    struct named_checkpoint named = checkpoint_name_find(model, err);
    p->path = named.path;
    p->is_bare_run = named.is_bare_run;
    p->is_unfinished = !named.is_of_finished_run;
    return p->path;
}

static void broadcast_json(json_t **json, const struct world *world)
{
    char *text = world->rank == 0 ? json_text(*json) : NULL;
    world_broadcast_string(world, 0, &text);
    json_decref(*json);
    *json = json_loads(text, 0, NULL);
    free(text);
}

static void broadcast_folder(struct pretrained_model *p, const struct world *world)
{
    world_broadcast(world, 0, &p->contents, sizeof p->contents);
    world_broadcast(world, 0, &p->missing_embeddings, sizeof p->missing_embeddings);
    world_broadcast(world, 0, &p->info.config, sizeof p->info.config);
    world_broadcast_string(world, 0, &p->info.tokenizer_json);
    broadcast_json(&p->run.options, world);
    broadcast_json(&p->info.inherited, world);
    if (p->info.config.head.kind != HEAD_NONE)
        broadcast_json(&p->info.task, world);
}

static bool open_checkpoint(struct pretrained_model *p, const struct world *world, struct error *err)
{
    struct checkpoint_metadata metadata;
    bool ok = checkpoint_read_metadata(p->path, &metadata, world, err);
    p->info = metadata.model;
    p->run = metadata.config;
    p->state = metadata.state;
    p->fingerprint = metadata.fingerprint;
    if (!ok)
        return false;
    p->is_unfinished &= p->is_bare_run || !p->state.finished;
    struct graph graph;
    pretrained_list_tensors(p, &graph);
    for (int64_t i = 0; i < graph.params.count; i++)
        p->contents.has[part_of(&graph.params.tensors[i])] =
            !(p->info.absent_parts >> part_of(&graph.params.tensors[i]) & 1);
    graph_free(&graph);
    /* A run without a generator may hold a discriminator's head, but has not trained it. */
    p->contents.has[PART_DISCRIMINATOR] &= p->state.step == 0 || model_has_generator(&p->info.config);
    return true;
}

/* Only rank 0 reads the files, so that the load on the file system does not grow with the number of ranks. */
bool pretrained_open_to_resize(struct pretrained_model *p, const char *model, const struct world *world,
                               struct error *err)
{
    *p = (struct pretrained_model){0};
    watchdog_enter("opening a model", 0);
    if (!world_agree(world, world->rank != 0 || find(p, model, err), err))
        return false;
    world_broadcast_string(world, 0, &p->path);
    world_broadcast(world, 0, &p->is_folder, sizeof p->is_folder);
    world_broadcast(world, 0, &p->is_bare_run, sizeof p->is_bare_run);
    world_broadcast(world, 0, &p->is_unfinished, sizeof p->is_unfinished);
    if (!p->is_folder)
        return open_checkpoint(p, world, err);
    broadcast_folder(p, world);
    return true;
}

bool pretrained_open(struct pretrained_model *p, const char *model, const struct world *world, struct error *err)
{
    if (!pretrained_open_to_resize(p, model, world, err))
        return false;
    int64_t embeddings = p->info.config.vocabulary;
    return p->missing_embeddings == 0 ||
           error_set(err,
                     "%s has a tokenizer of %" PRId64 " entries, and embeddings for %" PRId64
                     ". If tokens were added to the tokenizer, pretrain or finetune the model with "
                     "--resize-embeddings. Otherwise the two belong to different models",
                     p->path, embeddings + p->missing_embeddings, embeddings);
}

void pretrained_close(struct pretrained_model *p)
{
    free(p->path);
    model_info_free(&p->info);
    run_config_free(&p->run);
    train_state_free(&p->state);
    *p = (struct pretrained_model){0};
}

/* The state of a rank while it reads its own blocks from a Hugging Face folder. */
struct folder_import {
    struct blocks blocks;
    struct import import;
    uint64_t fingerprint;         /* of this rank's blocks */
    struct block_visitor visitor; /* optional */
};

static bool read_block(void *context, const struct block *b, float *values, struct error *err)
{
    struct folder_import *r = context;
    if (!r->import.contents.has[part_of(b->tensor)])
        return true;
    if (!import_read(&r->import, b->tensor, b->first, b->length, values, err))
        return false;
    r->fingerprint ^= XXH3_64bits_withSeed(values, (size_t)b->length * sizeof *values, (uint64_t)b->number);
    if (r->visitor.visit)
        r->visitor.visit(r->visitor.context, b, values);
    watchdog_progress();
    return true;
}

static bool read_own_weights(struct folder_import *r, struct error *err)
{
    for (const struct block *b = r->blocks.items + r->blocks.begin; b < r->blocks.items + r->blocks.end; b++)
        if (b->section == SECTION_WEIGHTS && !read_block(r, b, r->blocks.buffers[0], err))
            return false;
    return true;
}

/* If `tensors` has no device, the weights are only checked and fingerprinted, and are not kept. */
static bool read_weights(const struct pretrained_model *p, const struct model_tensors *tensors,
                         struct block_visitor visitor, uint64_t *fingerprint, const struct world *world,
                         struct error *err)
{
    struct folder_import r = {.visitor = visitor};
    blocks_open(&r.blocks, tensors, world);
    bool ok = r.blocks.begin == r.blocks.end || import_open(&r.import, p->path, &p->info.config, tensors->params, err);
    ok = world_agree(world, ok, err) && (tensors->device ? blocks_fill(&r.blocks, read_block, &r, err)
                                                         : world_agree(world, read_own_weights(&r, err), err));
    world_xor(world, &r.fingerprint, 1);
    *fingerprint = r.fingerprint;
    import_close(&r.import);
    blocks_close(&r.blocks);
    return ok;
}

bool pretrained_verify(const struct pretrained_model *p, uint64_t *fingerprint, const struct world *world,
                       struct error *err)
{
    *fingerprint = p->fingerprint;
    if (!p->is_folder)
        return checkpoint_verify(p->path, &p->info.config, p->state.step > 0, world, err);
    struct graph graph;
    pretrained_list_tensors(p, &graph);
    bool ok = read_weights(p, &(struct model_tensors){.params = &graph.params}, (struct block_visitor){0}, fingerprint,
                           world, err);
    graph_free(&graph);
    return ok;
}

bool pretrained_visit_weights(const struct pretrained_model *p, struct block_visitor visitor, uint64_t *fingerprint,
                              struct error *err)
{
    struct world alone = world_alone();
    struct graph graph;
    pretrained_list_tensors(p, &graph);
    *fingerprint = p->fingerprint;
    bool ok = p->is_folder
                  ? read_weights(p, &(struct model_tensors){.params = &graph.params}, visitor, fingerprint, &alone, err)
                  : checkpoint_visit_weights(p->path, &graph.params, visitor, err);
    graph_free(&graph);
    return ok;
}

static bool provides_part(const struct pretrained_model *p, enum part part)
{
    return p->contents.has[part] && !(part == PART_TASK_HEAD && p->drops_task_head);
}

/*
 * Matches the stored tensors with those of the model, and fills two arrays for model_tensors.offsets: one says where
 * each stored tensor goes, and the other where the tensors are that must be newly initialized.
 */
static void match_tensors(const struct pretrained_model *p, const struct params *stored, struct extended model,
                          int64_t *stored_offsets, int64_t *fresh_offsets)
{
    const struct tensor *all = model.params->tensors;
    for (int64_t i = 0; i < model.params->count; i++)
        fresh_offsets[i] = extension_repeat(model, &all[i], 0).length ? -1 : all[i].offset;
    for (int64_t i = 0; i < stored->count; i++) {
        const struct tensor *from = &stored->tensors[i];
        stored_offsets[i] = -1;
        const struct tensor *to =
            provides_part(p, part_of(from)) ? extension_find(model, from, &stored_offsets[i]) : NULL;
        if (to)
            fresh_offsets[to - all] = -1;
    }
}

static void copy_on_device(struct device *d, float *weights, struct repeat r)
{
    int64_t bytes = r.length * (int64_t)sizeof *weights;
    float *host = memory_alloc(r.length, sizeof *host);
    d->backend->download(d, host, weights + r.from, bytes);
    d->backend->wait(d);
    d->backend->upload(d, weights + r.to, host, bytes);
    d->backend->wait(d);
    free(host);
}

static void fill_repeats(struct extended model, const struct model_tensors *tensors)
{
    struct repeat r;
    for (const struct tensor *t = model.params->tensors; t < model.params->tensors + model.params->count; t++)
        for (int64_t i = 0; (r = extension_repeat(model, t, i)).length > 0; i++)
            copy_on_device(tensors->device, tensors->sections[SECTION_WEIGHTS], r);
}

/* Starts the rows of new tokens in the tensors that come from the pretrained model. */
static void fill_new_tokens(const struct pretrained_model *p, const struct params *stored, struct extended model,
                            const struct model_tensors *tensors)
{
    for (const struct tensor *old = stored->tensors; old < stored->tensors + stored->count; old++) {
        const struct tensor *t = provides_part(p, part_of(old)) ? extension_find(model, old, &(int64_t){0}) : NULL;
        if (t && extension_adds_tokens(model, old, t))
            resize_fill_rows(tensors->device, tensors->sections[SECTION_WEIGHTS], t, old->rows);
    }
}

/* Fills the layers that a model gains. The checkpoint is read again for each copy, so its moments are copied too. */
static bool fill_new_layers(const char *checkpoint, struct model_tensors stored, struct extended model,
                            const struct world *world, struct error *err)
{
    int64_t *offsets = memory_alloc(stored.params->count, sizeof *offsets);
    stored.offsets = offsets;
    bool ok = true;
    for (int64_t copy = 1; ok && copy <= stacking_copies(model.from, model.to); copy++) {
        for (int64_t i = 0; i < stored.params->count; i++) {
            struct tensor renamed = stored.params->tensors[i];
            struct name name = stacking_name_in_copy(model.from, model.to, renamed.name, copy);
            renamed.name = name.text;
            offsets[i] = -1;
            if (*name.text)
                extension_find(model, &renamed, &offsets[i]);
        }
        ok = checkpoint_load(checkpoint, &stored, world, err);
    }
    free(offsets);
    return ok;
}

bool pretrained_load(const struct pretrained_model *p, const struct model_config *model,
                     const struct model_tensors *tensors, uint64_t seed, uint64_t *fingerprint,
                     const struct world *world, struct error *err)
{
    struct graph graph;
    pretrained_list_tensors(p, &graph);
    struct extended extended = {&p->info.config, model, tensors->params, p->info.globals_are_random};
    int64_t *offsets = memory_alloc(graph.params.count + tensors->params->count, sizeof *offsets);
    match_tensors(p, &graph.params, extended, offsets, offsets + graph.params.count);
    struct model_tensors stored = *tensors,
                         fresh = {tensors->params, tensors->device, .offsets = offsets + graph.params.count};
    stored.params = &graph.params;
    stored.offsets = offsets;
    fresh.sections[SECTION_WEIGHTS] = tensors->sections[SECTION_WEIGHTS];

    *fingerprint = p->fingerprint;
    bool ok = p->is_folder ? read_weights(p, &stored, (struct block_visitor){0}, fingerprint, world, err)
                           : checkpoint_load(p->path, &stored, world, err);
    if (ok) {
        blocks_init_weights(&fresh, (struct initializer){INIT_STANDARD, &p->info.config, seed}, world);
        ok = fill_new_layers(p->path, stored, extended, world, err);
        fill_repeats(extended, tensors);
        fill_new_tokens(p, &graph.params, extended, tensors);
    }
    free(offsets);
    graph_free(&graph);
    return ok;
}

struct pretrained_model pretrained_of_checkpoint(char *path, const struct model_config *model)
{
    struct pretrained_model p = {.info.config = *model};
    p.path = path;
    for (enum part part = 0; part < PART_COUNT; part++)
        p.contents.has[part] = true;
    return p;
}

void pretrained_announce(const struct pretrained_model *p, const struct params *params)
{
    log_info("starting from the weights of %s, with a fresh optimizer", p->path);
    bool is_used[PART_COUNT] = {0};
    for (const struct tensor *t = params->tensors; t < params->tensors + params->count; t++)
        is_used[part_of(t)] |= t->reached;
    for (enum part part = 0; part < PART_COUNT; part++)
        if (is_used[part] && !provides_part(p, part))
            log_info("it has no %s, so that is newly initialized", part_name(part));
    if (is_used[PART_TASK_HEAD] && provides_part(p, PART_TASK_HEAD))
        log_info("its head is for the same task, and is kept");
    else if (p->contents.has[PART_TASK_HEAD] || p->contents.has_other_head)
        log_info("its task's head is left out");
}
