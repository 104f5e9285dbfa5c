#include "cli/output/out_file.h"

#include "base/file.h"
#include "io/text.h"

#include <stdlib.h>

/* A folder as the input stands for files in it, at any depth. */
static bool is_within(const char *path, const char *folder)
{
    char *real_path = realpath(path, NULL), *real_folder = realpath(folder, NULL);
    bool is_below = real_path && real_folder && text_starts_with(text_of(real_path), real_folder) &&
                    real_path[strlen(real_folder)] == '/';
    free(real_folder);
    free(real_path);
    return is_below;
}

/* A download from a hub has links in place of its files, so the file's folder counts, and not where the file leads. */
static bool may_be_read_from(const char *path, const char *folder)
{
    char *parent = path_parent(path);
    bool may = path_exists(path) && path_is_folder(folder) && (path_same(parent, folder) || is_within(parent, folder));
    free(parent);
    return may;
}

bool out_file_check(const char *path, const char *input, bool overwrite, struct error *err)
{
    char *partial = file_partial_name(path);
    bool is_input =
        (path_exists(path) && path_same(path, input)) || (path_exists(partial) && path_same(partial, input));
    free(partial);
    if (is_input || !*path || strcmp(path, "-") == 0 || text_ends_with(text_of(path), "/") ||
        (path_exists(path) && !path_is_file(path)))
        return error_set(err, "--out %s must be a plain file, and not the input: choose another", path);
    if (may_be_read_from(path, input))
        return error_set(
            err,
            "--out %s is in the input's folder, and may be part of the input: choose another, or delete it yourself",
            path);
    if (path_exists(path) && !overwrite)
        return error_set(err, "%s is there already: choose another --out, or add --overwrite", path);
    char *folder = path_parent(path);
    bool ok = folder_create(folder, err);
    free(folder);
    return ok;
}
