#include "text/downloads.h"

#include "base/file.h"
#include "base/integer.h"
#include "io/utf8.h"

#include <stdlib.h>

/* Returns the start of a text file as a new string, which is empty if the file cannot be read. */
static char *read_start(const char *path)
{
    enum { START_BYTES = 1 << 16 };
    char *text = memory_alloc(START_BYTES + 1, 1);
    FILE *file = path_is_file(path) ? fopen(path, "r") : NULL;
    if (file) {
        text[fread(text, 1, START_BYTES, file)] = '\0';
        fclose(file);
    }
    return text;
}

/* A data set card is a README that starts with YAML, in which the hub's own keys appear. */
static bool is_card(const char *text)
{
    static const char *const keys[] = {"\ndataset_info:",    "\nconfigs:",     "\ntask_categories:",
                                       "\nsize_categories:", "\npretty_name:", "\nannotations_creators:"};
    bool has_yaml = text_starts_with(text_trim(utf8_without_bom(text_of(text))), "---");
    for (int i = 0; has_yaml && i < COUNT_OF(keys); i++)
        if (strstr(text, keys[i]))
            return true;
    return false;
}

bool download_is_marked_by(const char *path)
{
    const char *name = basename(path);
    if (strcmp(name, ".cache") == 0)
        return folder_holds(path, "huggingface");
    if (strcmp(name, "README.md") != 0 && strcmp(name, ".gitattributes") != 0)
        return strcmp(name, ".huggingface") == 0 || strcmp(name, "dataset_infos.json") == 0 ||
               strcmp(name, "dataset_info.json") == 0;
    char *text = read_start(path);
    bool marks = *name == '.' ? strstr(text, "*.parquet filter=lfs") != NULL : is_card(text);
    free(text);
    return marks;
}

/*
 * Only two marks are sure enough here, since any project or home folder may have the others: a card, and the record
 * that the hub's client keeps of having downloaded this very subfolder.
 */
static bool is_download_of(const char *parent, const char *subfolder)
{
    char *readme = path_join(parent, "README.md"),
         *record = string_format("%s/.cache/huggingface/download/%s", parent, subfolder);
    bool is = download_is_marked_by(readme) || path_is_folder(record);
    free(record);
    free(readme);
    return is;
}

bool download_contains(const char *folder)
{
    enum { MAX_DEPTH = 3 };
    char *path = realpath(folder, NULL), *parent = path ? string_copy(path) : NULL, *slash = NULL;
    bool found = false;
    for (int depth = 0; parent && !found && depth < MAX_DEPTH && (slash = strrchr(parent, '/')) > parent; depth++) {
        *slash = '\0';
        found = is_download_of(parent, path + (slash + 1 - parent));
    }
    free(parent);
    free(path);
    return found;
}

bool download_check_not_cache(const char *path, struct error *err)
{
    if (strcmp(basename(path), "snapshots") != 0)
        return true;
    char *folder = path_parent(path), *reference = path_join(folder, "refs/main"), *revision = read_start(reference);
    revision[strspn(revision, "0123456789abcdef")] = '\0';
    bool ok = !folder_holds(folder, "blobs") ||
              error_set(err, "%s is a hub's cache, which holds each file more than once: give the folder %s/%.64s",
                        folder, path, *revision ? revision : "REVISION");
    free(revision);
    free(reference);
    free(folder);
    return ok;
}
