#include "config/installed.h"

#include "base/file.h"
#include "base/integer.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

/* Relative to the program first, so that an installation can be moved and a build tree needs none. */
static char *find_folder(struct catalogue c)
{
    static const char *const places[] = {("../share/" PACKAGE), "data", "../data"};
    char *program = realpath("/proc/self/exe", NULL), *beside = path_parent(program ? program : "."), *folder = NULL;
    for (int i = 0; !folder && i < COUNT_OF(places); i++) {
        folder = string_format("%s/%s/%s", beside, places[i], c.folder);
        if (!path_is_folder(folder)) {
            free(folder);
            folder = NULL;
        }
    }
    free(beside);
    free(program);
    return folder ? folder : path_join(PKGDATADIR, c.folder);
}

static void refuse(struct catalogue c, const char *folder, const char *name, struct error *err)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    struct buffer names = {0};
    for (int i = 0; i < count; i++) {
        const char *file = entries[i]->d_name, *suffix = strrchr(file, '.');
        if (suffix && strcmp(suffix, c.suffix) == 0)
            buffer_printf(&names, "%s%.*s", names.length ? ", " : "", (int)(suffix - file), file);
        free(entries[i]);
    }
    if (names.length)
        error_format(err, STATUS_BAD_INPUT, "there is no %s \"%s\": give a file, or choose from %s", c.what, name,
                     names.data);
    else
        error_format(err, STATUS_BAD_INPUT, "there is no %s \"%s\", as %s is missing: run make install", c.what, name,
                     folder);
    buffer_free(&names);
    free(entries);
}

char *installed_path(struct catalogue c, const char *name, struct error *err)
{
    char *folder = find_folder(c), *path = string_format("%s/%s%s", folder, name, c.suffix);
    if (!path_exists(path)) {
        refuse(c, folder, name, err);
        free(path);
        path = NULL;
    }
    free(folder);
    return path;
}
