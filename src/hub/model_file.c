#include "hub/model_file.h"

#include "base/file.h"
#include "checkpoint/checkpoint.h"

#include <stdlib.h>
#include <string.h>

bool model_file_check_path(const char *path, struct error *err)
{
    if (path_exists(path))
        return error_set(err, "%s is there already: remove it, or choose another --out", path);
    return (*path && path[strlen(path) - 1] != '/') ||
           error_set(err, "--out \"%s\" does not name a file: give one, such as model.h5", path);
}

bool model_file_check_input(const char *path, const struct pretrained_model *input, struct error *err)
{
    char *partial = file_partial_name(path);
    bool ok = !path_same(partial, input->path) ||
              error_set(err, "--out %s clears away %s, which is an input: choose another --out", path, partial);
    free(partial);
    return ok;
}

struct checkpoint_metadata model_file_metadata(const struct pretrained_model *pretrained)
{
    struct checkpoint_metadata m = {
        .model = {.config = pretrained->info.config,
                  .tokenizer_json = string_copy(pretrained->info.tokenizer_json),
                  .task = json_deep_copy(pretrained->info.task),
                  .inherited = json_deep_copy(pretrained->info.inherited)},
        .config = {.options = pretrained_sampling_options(pretrained),
                   .stage_count = 1,
                   .shuffle = DEFAULT_SHUFFLE_SIZES},
        .state = {.finished = true, .kept_steps = json_array()},
    };
    for (enum part part = 0; part < PART_COUNT; part++)
        m.model.absent_parts |= (unsigned)!pretrained->contents.has[part] << part;
    return m;
}

bool model_file_write(const char *path, const struct model_tensors *weights, const struct checkpoint_metadata *m,
                      struct error *err)
{
    struct world alone = world_alone();
    struct snapshot snapshot;
    struct write_times times;
    snapshot_open(&snapshot, weights, &alone, false);
    snapshot_take(&snapshot, m, false);
    char *folder = path_parent(path), *partial = folder_create(folder, err) ? file_begin_partial(path, err) : NULL;
    /* The path is checked again, since reading the weights may have taken minutes. */
    bool ok = partial && checkpoint_write(partial, &snapshot, &times, err) && model_file_check_path(path, err);
    if (partial && !ok)
        file_abandon_partial(partial, err);
    ok = ok && file_commit(partial, path, err);
    free(partial);
    free(folder);
    snapshot_close(&snapshot);
    return ok;
}
