#include "text/sources.h"

#include "base/file.h"
#include "dist/watchdog.h"
#include "text/downloads.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void append(struct sources *s, const char *path, bool named, int64_t bytes)
{
    watchdog_progress();
    s->items = memory_reserve(s->items, &s->capacity, s->count + 1, sizeof *s->items);
    s->items[s->count++] = (struct source){string_copy(path), named, bytes};
}

/* This uses strcmp and not strcoll, because the corpus must not depend on the locale. */
static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* A walk through a folder. Each download from a hub that lies in it is a data set of its own, and so is the rest. */
struct folder_walk {
    FTS *fts;
    enum data_split split;
    struct walked_file {
        struct data_set_file file;
        bool is_decided;
    } * files;
    int64_t count, capacity;
};

static void add_walked(struct folder_walk *w, const FTSENT *entry, int64_t bytes)
{
    watchdog_progress();
    w->files = memory_reserve(w->files, &w->capacity, w->count + 1, sizeof *w->files);
    w->files[w->count++] = (struct walked_file){.file = {string_copy(entry->fts_path), .bytes = bytes}};
    if (download_is_marked_by(entry->fts_path))
        entry->fts_parent->fts_pointer = w;
}

/* A folder's fts_number is the index of its first file, and its fts_pointer is set if it comes from a hub. */
static void choose_files(struct folder_walk *w, const FTSENT *folder)
{
    struct data_set d = {folder->fts_path, folder->fts_pointer != NULL, w->split,
                         .files = memory_alloc(w->count - folder->fts_number, sizeof *d.files)};
    for (int64_t i = folder->fts_number; i < w->count; i++)
        if (!w->files[i].is_decided)
            d.files[d.count++] = w->files[i].file;
    data_set_choose(&d);
    for (int64_t i = folder->fts_number, next = 0; i < w->count; i++)
        if (!w->files[i].is_decided)
            w->files[i] = (struct walked_file){d.files[next++], true};
    free(d.files);
}

static bool visit(struct folder_walk *w, FTSENT *entry, struct error *err)
{
    bool is_root = entry->fts_level == FTS_ROOTLEVEL;
    if (!is_root && entry->fts_name[0] == '.') {
        if (entry->fts_info != FTS_DP)
            add_walked(w, entry, 0);
        fts_set(w->fts, entry, FTS_SKIP);
    } else if (entry->fts_info == FTS_F) {
        add_walked(w, entry, entry->fts_statp->st_size);
    } else if (entry->fts_info == FTS_D) {
        entry->fts_number = w->count;
        entry->fts_pointer = is_root && download_contains(entry->fts_path) ? w : NULL;
        return is_root || download_check_not_cache(entry->fts_path, err);
    } else if (entry->fts_info == FTS_DP && (is_root || entry->fts_pointer)) {
        choose_files(w, entry);
    } else if (entry->fts_info == FTS_SLNONE) {
        return error_set(err, "%s is a link to nothing: fix or remove it", entry->fts_path);
    } else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS || entry->fts_info == FTS_ERR) {
        return error_set(err, "cannot read %s: %s", entry->fts_path, strerror(entry->fts_errno));
    }
    return true;
}

bool sources_add_split(struct sources *s, const char *folder, enum data_split split, struct error *err)
{
    struct folder_walk w = {fts_open((char *[]){(char *)folder, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name),
                            .split = split};
    if (!w.fts)
        return error_set(err, "cannot read %s: %s", folder, strerror(errno));
    w.files = memory_reserve(NULL, &w.capacity, 1, sizeof *w.files);
    bool ok = true;
    for (FTSENT *entry = NULL; ok && (entry = fts_read(w.fts));)
        ok = visit(&w, entry, err);
    fts_close(w.fts);
    int64_t before = s->count;
    for (int64_t i = 0; i < w.count; i++) {
        if (ok && w.files[i].file.is_wanted)
            append(s, w.files[i].file.path, false, w.files[i].file.bytes);
        free((char *)w.files[i].file.path);
    }
    free(w.files);
    return ok && (s->count > before || error_set(err, "the folder %s holds no files%s", folder,
                                                 w.count ? " of data: check the path, and that the download is complete"
                                                         : ": check the path"));
}

bool sources_add(struct sources *s, const char *path, struct error *err)
{
    struct stat status = {0};
    if (strcmp(path, "-") != 0 && (access(path, R_OK) != 0 || stat(path, &status) != 0))
        return error_set(err, "cannot open %s: %s", path, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return sources_add_split(s, path, SPLIT_NONE, err);
    append(s, path, true, S_ISREG(status.st_mode) ? status.st_size : SOURCE_PIPE);
    return true;
}

static bool is_file(const struct source *source, const struct stat *wanted)
{
    struct stat found;
    return source->bytes == wanted->st_size && stat(source->path, &found) == 0 && found.st_dev == wanted->st_dev &&
           found.st_ino == wanted->st_ino;
}

static void remove_source(struct sources *s, int64_t i)
{
    free(s->items[i].path);
    memmove(&s->items[i], &s->items[i + 1], (size_t)(--s->count - i) * sizeof *s->items);
}

/*
 * Refuses `target` if it is one of the inputs or is not a regular file. If `is_ours`, an earlier run wrote it, so an
 * input that was only found in a folder is removed from the list instead.
 */
static bool check_not_input(struct sources *s, const char *target, bool is_ours, const char *remedy, struct error *err)
{
    struct stat status;
    if (stat(target, &status) != 0)
        return true;
    if (!S_ISREG(status.st_mode))
        return error_set(err, "--out must be a plain file, and %s is not one", target);
    for (int64_t i = s->count - 1; i >= 0; i--) {
        if (!is_file(&s->items[i], &status))
            continue;
        if (s->items[i].named || !is_ours)
            return error_set(err, "%s is an input, and would be overwritten: %s", target, remedy);
        remove_source(s, i);
    }
    return true;
}

bool sources_prepare_output(struct sources *s, const char *out, struct output_kind kind, struct error *err)
{
    for (int64_t i = s->count - 1; i >= 0; i--)
        if (!s->items[i].named && path_is_partial(s->items[i].path))
            remove_source(s, i);
    char *partial = file_partial_name(out), *folder = path_parent(out);
    bool is_ours = path_is_file(out) && kind.is_whole(out);
    bool ok = check_not_input(s, out, is_ours, "choose another --out", err) &&
              check_not_input(s, partial, kind.is_partial && kind.is_partial(partial),
                              "remove it if a killed run left it, or else choose another --out", err) &&
              (!path_exists(out) || is_ours ||
               error_set(err, "%s exists and is not a %s: remove it, or choose another --out", out, kind.noun)) &&
              folder_create(folder, err);
    free(folder);
    free(partial);
    return ok;
}

void sources_broadcast(struct sources *s, const struct world *world)
{
    struct buffer list = {0};
    for (int64_t i = 0; world->size > 1 && i < s->count; i++) {
        buffer_append(&list, &s->items[i].bytes, sizeof s->items[i].bytes);
        buffer_append(&list, s->items[i].path, (int64_t)strlen(s->items[i].path) + 1);
    }
    world_broadcast_buffer(world, 0, &list);
    for (const char *at = list.data; world->rank != 0 && at < list.data + list.length; at += strlen(at) + 1) {
        int64_t bytes = 0;
        memcpy(&bytes, at, sizeof bytes);
        at += sizeof bytes;
        append(s, at, false, bytes);
    }
    buffer_free(&list);
}

void sources_free(struct sources *s)
{
    for (int64_t i = 0; i < s->count; i++)
        free(s->items[i].path);
    free(s->items);
    *s = (struct sources){0};
}
