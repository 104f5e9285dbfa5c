#include "hub/extend.h"

#include "base/file.h"
#include "base/log.h"
#include "checkpoint/checkpoint.h"
#include "graph/weights.h"
#include "tokenizer/tokenizer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static bool check_request(const struct pretrained_model *source, struct extension e, const char *path,
                          struct error *err)
{
    const struct model_config *c = &source->record.model;
    if (path_exists(path))
        return error_set(err, "%s is there already: remove it, or choose another --out", path);
    if (source->contents.has_other_head)
        return error_set(err, "%s has a head of a kind that bertmill lacks, which would be lost: extend its base model",
                         source->path);
    if (e.seq_len < c->positions || (e.seq_len == c->positions && e.window == 0))
        return error_set(err, "%s has %" PRId64 " positions already: give a larger --seq-len%s", source->path,
                         c->positions, e.window ? ", or that one" : "");
    return true;
}

/* Of a model that belongs to no run. */
static bool make_record(struct record *r, const struct pretrained_model *source, struct extension e, struct error *err)
{
    const struct record *old = &source->record;
    *r = (struct record){.finished = true, .stage_count = 1, .shuffle = DEFAULT_SHUFFLE_SIZES, .model = old->model};
    r->task = json_deep_copy(old->task);
    r->inherited = json_deep_copy(old->inherited);
    r->kept_steps = json_array();
    r->recipe = record_sampling_options(old);
    r->tokenizer_json = string_copy(old->tokenizer_json);
    for (enum part part = 0; part < PART_COUNT; part++)
        r->absent_parts |= (unsigned)!source->contents.has[part] << part;

    struct tokenizer *t = tokenizer_parse(r->tokenizer_json, (struct casing){0}, err);
    if (!t)
        return false;
    e.pad_id = tokenizer_special_ids(t).pad;
    tokenizer_free(t);
    return model_extend(&r->model, e, err);
}

static bool write_checkpoint(const struct state *state, const struct record *r, const char *path, struct error *err)
{
    struct world alone = world_alone();
    struct snapshot snapshot;
    struct write_times times;
    snapshot_open(&snapshot, state, &alone, false);
    snapshot_take(&snapshot, r, false);
    char *folder = path_parent(path), *partial = file_partial_name(path);
    bool ok = folder_create(folder, err) && checkpoint_write(partial, &snapshot, &times, err) &&
              file_commit(partial, path, err);
    if (!ok)
        unlink(partial);
    free(partial);
    free(folder);
    snapshot_close(&snapshot);
    return ok;
}

static bool convert(const struct pretrained_model *source, struct record *r, const char *path, struct device *cpu,
                    struct error *err)
{
    struct world alone = world_alone();
    struct graph graph = {0};
    model_describe(&graph, &r->model, true);
    int64_t bytes = graph.params.length * (int64_t)sizeof(float);
    struct state state = {&graph.params, cpu, .sections[SECTION_WEIGHTS] = device_alloc_zeros(cpu, bytes)};
    bool ok =
        (state.sections[SECTION_WEIGHTS] ||
         error_set(err, "the weights need %s of memory, which this job does not have", format_bytes(bytes).text)) &&
        pretrained_load(source, &r->model, &state, 0, &r->parent, &alone, err) &&
        write_checkpoint(&state, r, path, err);
    cpu->backend->free(cpu, state.sections[SECTION_WEIGHTS]);
    graph_free(&graph);
    return ok;
}

bool extend_model(const struct pretrained_model *source, struct extension e, const char *path, struct device *cpu,
                  struct error *err)
{
    struct record record = {0};
    bool ok = check_request(source, e, path, err) && make_record(&record, source, e, err) &&
              convert(source, &record, path, cpu, err);
    if (ok) {
        extension_announce(&source->record.model, &record.model);
        log_info("wrote %s: train it at its new length before relying on it", path);
    }
    record_free(&record);
    return ok;
}
