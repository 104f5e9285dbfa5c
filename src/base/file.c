#include "base/file.h"

#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

static bool rename_and_sync_folder(const char *partial, const char *path, struct error *err)
{
    char *folder = path_parent(path);
    bool ok = (rename(partial, path) == 0 || error_fail(err, "cannot create %s: %s", path, strerror(errno))) &&
              file_sync(folder, err);
    free(folder);
    return ok;
}

bool file_commit(const char *partial, const char *path, struct error *err)
{
    bool ok = file_sync(partial, err) && rename_and_sync_folder(partial, path, err);
    if (!ok)
        unlink(partial);
    return ok;
}

/* While `fd` is open, no other file can be given the number of its inode. */
static bool names_open_file(const char *path, int fd)
{
    struct stat named, opened;
    return lstat(path, &named) == 0 && fstat(fd, &opened) == 0 && named.st_dev == opened.st_dev &&
           named.st_ino == opened.st_ino;
}

static bool fail_as_displaced(const struct partial_file *p, struct error *err)
{
    error_format(err, STATUS_BUSY, "another process has replaced or removed %s: give each command its own --out",
                 p->name);
    return false;
}

bool partial_file_create(struct partial_file *p, const char *path, struct error *err)
{
    p->name = file_partial_name(path);
    /* A leftover that cannot be removed is reported below. A leftover link is never followed, because of O_EXCL. */
    bool is_free = unlink(p->name) == 0 || errno == ENOENT;
    p->fd = is_free ? open(p->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1;
    if (p->fd < 0 && errno == EEXIST)
        return fail_as_displaced(p, err);
    return p->fd >= 0 || error_fail(err, "cannot write %s: %s", path, strerror(errno));
}

bool partial_file_check(const struct partial_file *p, struct error *err)
{
    return names_open_file(p->name, p->fd) || fail_as_displaced(p, err);
}

/* A sync can take long, so the check follows it. The last check covers the instant between the first and the rename. */
bool partial_file_commit(const struct partial_file *p, const char *path, struct error *err)
{
    return (fsync(p->fd) == 0 || errno == EINVAL || error_fail(err, "cannot sync %s: %s", p->name, strerror(errno))) &&
           partial_file_check(p, err) && rename_and_sync_folder(p->name, path, err) &&
           (names_open_file(path, p->fd) || fail_as_displaced(p, err));
}

void partial_file_close(struct partial_file *p, bool keep)
{
    if (p->fd >= 0 && !keep && names_open_file(p->name, p->fd))
        unlink(p->name);
    if (p->fd >= 0)
        close(p->fd);
    free(p->name);
    *p = (struct partial_file){.fd = -1};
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
    struct partial_file partial;
    bool ok = partial_file_create(&partial, path, err);
    if (ok) {
        FILE *file = fdopen(dup(partial.fd), "wb");
        ok = file && write(file, context);
        ok = (file && fclose(file) == 0 && ok) || error_fail(err, "cannot write %s: %s", path, strerror(errno));
    }
    ok = ok && partial_file_commit(&partial, path, err);
    partial_file_close(&partial, false);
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
