/*
 * Paths, whole files and folders. Error messages name the path. A failure to read has STATUS_BAD_INPUT, and a failure
 * to write has STATUS_FAILED.
 */
#pragma once

#include "base/error.h"
#include "base/memory.h"

#include <stdio.h>

bool path_exists(const char *path);
bool path_is_file(const char *path); /* true only for a regular file */
bool path_is_folder(const char *path);
bool path_same(const char *a, const char *b); /* true if both are the same file or folder */
bool folder_holds(const char *folder, const char *name);

/* These return a new string, which the caller frees. */
char *path_parent(const char *path);
char *path_join(const char *folder, const char *path); /* a copy of `path` if that is absolute */
char *path_absolute(const char *path);                 /* does not resolve links; the path need not exist */

/* Appends the file to `contents`. Fails if the file has more than `limit_bytes`. */
bool file_read(const char *path, int64_t limit_bytes, struct buffer *contents, struct error *err);

/* Returns PATH.partial as a new string. This name suits only a file that no second process can be writing. */
char *file_partial_name(const char *path);

/*
 * Creates an empty file in which to write `path`, and returns its name, PATH.RANDOM.partial, as a new string, or NULL.
 * Removes the other partial files of `path`, which killed processes left. A live process cannot be told from those
 * without locks, which many cluster file systems lack, so it loses its file too, and then fails.
 */
char *file_begin_partial(const char *path, struct error *err);

/* Returns true if file_begin_partial could have made this name. */
bool path_is_partial(const char *path);

/* Removes a partial file after a failure. If it is gone already, `err` gets that cause, with STATUS_BUSY. */
void file_abandon_partial(const char *partial, struct error *err);

/* Calls fsync on a file or a folder. */
bool file_sync(const char *path, struct error *err);

/*
 * Starts writing the file's dirty pages, and drops its clean ones from the page cache. Call it after a sync, so that
 * the next read comes from the disk.
 */
void file_drop_cached_pages(const char *path);

/* Syncs `partial`, renames it to `path` and syncs the folder. Abandons `partial` if it cannot be renamed. */
bool file_commit(const char *partial, const char *path, struct error *err);

/*
 * Creates the file if need be, and reserves disk space for it where the file system supports that. Returns false, with
 * errno set, if the file cannot be opened or the space cannot be had.
 */
bool file_reserve(const char *path, int64_t bytes);

/* Replaces `path` atomically: after a failure or a kill, it has either the old contents or all of the new. */
bool file_replace(const char *path, const void *data, int64_t bytes, struct error *err);

/* As file_replace, but `write` produces the contents. It must return false, with errno set, on failure. */
bool file_replace_with(const char *path, bool (*write)(FILE *file, const void *context), const void *context,
                       struct error *err);

/* As file_replace, but the contents are the concatenation of `pieces`. */
struct file_piece {
    const void *data;
    int64_t bytes;
};
bool file_replace_from(const char *path, const struct file_piece *pieces, int64_t count, struct error *err);

/*
 * Appends all of the data or none of it. A full disk can accept part of a write, which would corrupt the records after
 * it, so such a part is truncated away. Returns false, with errno set, on failure.
 */
bool file_append_whole(int descriptor, const void *data, int64_t bytes);

/* A set of paths relative to a folder, in the order in which they were first added. Starts as {0}. */
struct file_names {
    char **items;
    int64_t count, capacity;
};

void file_names_add(struct file_names *names, const char *name);
bool file_names_has(const struct file_names *names, const char *name);
void file_names_free(struct file_names *names);

/* Adds the regular files in the folder and its subfolders to `names`, sorted by the bytes of their names. */
bool folder_list(const char *folder, struct file_names *names, struct error *err);

/* Creates the folder and any missing parents, and checks that it is writable. A failure has STATUS_BAD_INPUT. */
bool folder_create(const char *path, struct error *err);
