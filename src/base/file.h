/* Whole files and folders. Errors name the path; those of reading are bad input, those of writing are failures. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

#include <stdio.h>

bool path_exists(const char *path);
bool path_is_file(const char *path); /* a plain one */
bool path_is_folder(const char *path);
bool path_same(const char *a, const char *b); /* whether both lead to one file or folder */
bool folder_holds(const char *folder, const char *name);

/* These return a new string. */
char *path_parent(const char *path);
char *path_join(const char *folder, const char *path); /* `path` itself if it is absolute */
char *path_absolute(const char *path);                 /* links are not followed, and it need not exist */

/* Appends the file to `contents`, and refuses one of more than `limit_bytes`. */
bool file_read(const char *path, int64_t limit_bytes, struct buffer *contents, struct error *err);

/* The name under which `path` is written until it is complete. A new string. */
char *file_partial_name(const char *path);

/* Of a file or a folder. */
bool file_sync(const char *path, struct error *err);

/* Starts writing the pages that have changed, and forgets the others. After a sync, reading then shows the disk. */
void file_drop_cached_pages(const char *path);

/* Syncs `partial`, renames it to `path` and syncs the folder. Removes `partial` if it cannot be renamed. */
bool file_commit(const char *partial, const char *path, struct error *err);

/* Claims disk space for a file, which is made if need be, where the file system can do that. Sets errno on failure. */
bool file_reserve(const char *path, int64_t bytes);

/* Replaces `path` whole or not at all. */
bool file_replace(const char *path, const void *data, int64_t bytes, struct error *err);

/* The same, with contents that `write` produces a piece at a time. It returns false, with errno set, on failure. */
bool file_replace_with(const char *path, bool (*write)(FILE *file, const void *context), const void *context,
                       struct error *err);

/* The same, with contents that lie in several places. */
struct file_piece {
    const void *data;
    int64_t bytes;
};
bool file_replace_from(const char *path, const struct file_piece *pieces, int64_t count, struct error *err);

/* Appends all of it or none, since a full disk can take a part, which would spoil what follows. Sets errno. */
bool file_append_whole(int descriptor, const void *data, int64_t bytes);

/* A set of paths within a folder, in the order of their first adding. Starts as {0}. */
struct file_names {
    char **items;
    int64_t count, capacity;
};

void file_names_add(struct file_names *names, const char *name);
bool file_names_has(const struct file_names *names, const char *name);
void file_names_free(struct file_names *names);

/* Adds the files in the folder and below it, in the byte order of their names. */
bool folder_list(const char *folder, struct file_names *names, struct error *err);

/* Makes the folder and any missing parents, and checks that it can be written to. A failure is bad input. */
bool folder_create(const char *path, struct error *err);
