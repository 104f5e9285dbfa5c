#include "base/file.h"

#include "base/log.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

bool path_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool path_is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool path_is_folder(const char *path)
{
    struct stat s;
    return stat(path, &s) == 0 && S_ISDIR(s.st_mode);
}

bool path_same(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool folder_holds(const char *folder, const char *name)
{
    char *path = path_join(folder, name);
    bool exists = path_exists(path);
    free(path);
    return exists;
}

char *path_parent(const char *path)
{
    char *scratch = string_copy(path);
    char *parent = string_copy(dirname(scratch));
    free(scratch);
    return parent;
}

char *path_join(const char *folder, const char *path)
{
    size_t length = strlen(folder);
    if (path[0] == '/' || length == 0 || strcmp(folder, ".") == 0)
        return string_copy(path);
    return string_format("%s%s%s", folder, folder[length - 1] == '/' ? "" : "/", path);
}

char *path_absolute(const char *path)
{
    char *here = getcwd(NULL, 0);
    char *absolute = path_join(here ? here : ".", path);
    free(here);
    return absolute;
}

bool file_read(const char *path, int64_t limit_bytes, struct buffer *contents, struct error *err)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return error_set(err, "cannot open %s: %s", path, strerror(errno));

    char piece[1 << 16];
    int64_t total = 0;
    size_t got = 0;
    do {
        got = fread(piece, 1, sizeof piece, file);
        buffer_append(contents, piece, (int64_t)got);
        total += (int64_t)got;
    } while (got == sizeof piece && total <= limit_bytes);

    bool ok = !ferror(file) || error_set(err, "cannot read %s: %s", path, strerror(errno));
    fclose(file);
    if (ok && total > limit_bytes)
        return error_set(err, "%s is larger than %s: is it the right file?", path, format_bytes(limit_bytes).text);
    return ok;
}

char *file_partial_name(const char *path)
{
    return string_format("%s.partial", path);
}

enum { RANDOM_DIGITS = 16, PARTIAL_ENDING_BYTES = RANDOM_DIGITS + sizeof "..partial" - 1 };

static bool is_partial_ending(const char *ending)
{
    return *ending == '.' && strspn(ending + 1, "0123456789abcdef") == RANDOM_DIGITS &&
           strcmp(ending + 1 + RANDOM_DIGITS, ".partial") == 0;
}

bool path_is_partial(const char *path)
{
    return strlen(path) > PARTIAL_ENDING_BYTES && is_partial_ending(path + strlen(path) - PARTIAL_ENDING_BYTES);
}

static void remove_partial_files(const char *path)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    size_t length = strlen(name);
    char *parent = path_parent(path);
    DIR *folder = opendir(parent);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (strncmp(entry->d_name, name, length) != 0)
            continue;
        char *other = path_join(parent, entry->d_name);
        if (strcmp(entry->d_name + length, ".partial") == 0 || is_partial_ending(entry->d_name + length))
            unlink(other);
        free(other);
    }
    if (folder)
        closedir(folder);
    free(parent);
}

char *file_begin_partial(const char *path, struct error *err)
{
    remove_partial_files(path);
    uint64_t number;
    if (getentropy(&number, sizeof number) != 0)
        number = (uint64_t)getpid();
    char *partial = string_format("%s.%0*" PRIx64 ".partial", path, RANDOM_DIGITS, number);
    int fd = open(partial, O_WRONLY | O_CREAT | O_EXCL, 0666);
    if (fd >= 0) {
        close(fd);
        return partial;
    }
    error_format(err, STATUS_FAILED, "cannot write %s: %s", path, strerror(errno));
    free(partial);
    return NULL;
}

void file_abandon_partial(const char *partial, struct error *err)
{
    if (unlink(partial) != 0 && errno == ENOENT)
        error_format(err, STATUS_BUSY, "another process has removed %s: give each command its own --out", partial);
}

bool file_sync(const char *path, struct error *err)
{
    int fd = open(path, O_RDONLY);
    /* EINVAL means that this file system cannot sync a folder. */
    bool ok = (fd >= 0 && (fsync(fd) == 0 || errno == EINVAL)) ||
              error_fail(err, "cannot sync %s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    return ok;
}

void file_drop_cached_pages(const char *path)
{
    int fd = open(path, O_RDONLY);
    if (fd < 0)
        return;
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    close(fd);
}

bool file_commit(const char *partial, const char *path, struct error *err)
{
    bool renamed = file_sync(partial, err) &&
                   (rename(partial, path) == 0 || error_fail(err, "cannot create %s: %s", path, strerror(errno)));
    if (!renamed) {
        file_abandon_partial(partial, err);
        return false;
    }
    char *folder = path_parent(path);
    bool ok = file_sync(folder, err);
    free(folder);
    return ok;
}

/* posix_fallocate is avoided because it writes to every block where the file system cannot reserve space. */
bool file_reserve(const char *path, int64_t bytes)
{
    int fd = open(path, O_WRONLY | O_CREAT, 0666);
    if (fd < 0)
        return false;
    bool ok = fallocate(fd, 0, 0, bytes) == 0 || errno == EOPNOTSUPP || errno == ENOSYS;
    close(fd);
    return ok;
}

bool file_replace_with(const char *path, bool (*write)(FILE *file, const void *context), const void *context,
                       struct error *err)
{
    char *partial = file_begin_partial(path, err);
    if (!partial)
        return false;
    FILE *file = fopen(partial, "wb");
    bool ok = file && write(file, context);
    ok = (file && fclose(file) == 0 && ok) || error_fail(err, "cannot write %s: %s", path, strerror(errno));
    if (!ok)
        unlink(partial);
    ok = ok && file_commit(partial, path, err);
    free(partial);
    return ok;
}

struct pieces {
    const struct file_piece *items;
    int64_t count;
};

static bool write_pieces(FILE *file, const void *context)
{
    const struct pieces *pieces = context;
    for (const struct file_piece *p = pieces->items; p < pieces->items + pieces->count; p++)
        if (p->bytes > 0 && fwrite(p->data, (size_t)p->bytes, 1, file) != 1)
            return false;
    return true;
}

bool file_replace_from(const char *path, const struct file_piece *pieces, int64_t count, struct error *err)
{
    return file_replace_with(path, write_pieces, &(struct pieces){pieces, count}, err);
}

bool file_replace(const char *path, const void *data, int64_t bytes, struct error *err)
{
    return file_replace_from(path, &(struct file_piece){data, bytes}, 1, err);
}

bool file_append_whole(int descriptor, const void *data, int64_t bytes)
{
    ssize_t written = write(descriptor, data, (size_t)bytes);
    if (written >= 0 && written < bytes && ftruncate(descriptor, lseek(descriptor, 0, SEEK_END) - written) == 0)
        errno = ENOSPC;
    return written == bytes;
}

bool file_names_has(const struct file_names *names, const char *name)
{
    for (int64_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0)
            return true;
    return false;
}

void file_names_add(struct file_names *names, const char *name)
{
    if (file_names_has(names, name))
        return;
    names->items = (char **)memory_reserve((void *)names->items, &names->capacity, names->count + 1, sizeof(char *));
    names->items[names->count++] = string_copy(name);
}

void file_names_free(struct file_names *names)
{
    for (int64_t i = 0; i < names->count; i++)
        free(names->items[i]);
    free((void *)names->items);
    *names = (struct file_names){0};
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

bool folder_list(const char *folder, struct file_names *names, struct error *err)
{
    FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, by_name);
    int failure = walk ? 0 : errno;
    for (const FTSENT *entry = NULL; !failure && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS || entry->fts_info == FTS_ERR)
            failure = entry->fts_errno;
        else if (entry->fts_info == FTS_F)
            file_names_add(names, entry->fts_path + strlen(folder) + 1);
    }
    if (walk)
        fts_close(walk);
    return !failure || error_fail(err, "cannot list %s: %s", folder, strerror(failure));
}

bool folder_create(const char *path, struct error *err)
{
    char *prefix = string_copy(path);
    for (char *slash = strchr(prefix, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(prefix, 0777); /* if this matters, the last mkdir fails too */
        *slash = '/';
    }
    free(prefix);

    if (mkdir(path, 0777) != 0 && errno != EEXIST && !path_is_folder(path))
        return error_set(err, "cannot create the folder %s: %s", path, strerror(errno));
    if (!path_is_folder(path))
        return error_set(err, "%s is a file, where a folder is needed: choose another name", path);
    if (access(path, W_OK | X_OK) != 0)
        return error_set(err, "cannot write in the folder %s: %s", path, strerror(errno));
    return true;
}
