#include "cli/output/out_file.h"

#include "base/file.h"
#include "io/text.h"

#include <stdlib.h>

bool out_file_check(const char *path, const char *input, bool overwrite, struct error *err)
{
    char *partial = file_partial_name(path);
    bool is_input =
        (path_exists(path) && path_same(path, input)) || (path_exists(partial) && path_same(partial, input));
    free(partial);
    if (is_input || !*path || strcmp(path, "-") == 0 || text_ends_with(text_of(path), "/") ||
        (path_exists(path) && !path_is_file(path)))
        return error_set(err, "--out %s must be a plain file, and not the input: choose another", path);
    if (path_exists(path) && !overwrite)
        return error_set(err, "%s is there already: choose another --out, or add --overwrite", path);
    char *folder = path_parent(path);
    bool ok = folder_create(folder, err);
    free(folder);
    return ok;
}
