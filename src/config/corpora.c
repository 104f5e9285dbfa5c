#include "config/corpora.h"

#include "base/log.h"
#include "config/values.h"
#include "dist/watchdog.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Listing */

static bool add_path(struct corpus_list *list, const char *path, struct error *err)
{
    int64_t index = list->paths.count, capacity = list->paths.capacity;
    file_names_add(&list->paths, path);
    if (list->paths.count == index)
        return error_set(err, "--data lists %s twice in one stage: list it once, and give it more weight in --mix",
                         path);
    list->term_of = memory_reserve(list->term_of, &capacity, list->paths.capacity, sizeof *list->term_of);
    list->term_of[index] = list->terms;
    return true;
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static int compare_names(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

/* A file that is named like a corpus counts as one, so that a damaged corpus is refused and not left out. */
static bool counts_as_corpus(const char *path)
{
    if (fnmatch("*.h5", path, FNM_CASEFOLD) == 0 || fnmatch("*.hdf5", path, FNM_CASEFOLD) == 0)
        return true;
    return fnmatch("*.partial", path, 0) != 0 && path_is_file(path) && h5_has_format(path, CORPUS_FORMAT);
}

static bool add_folder(struct corpus_list *list, const char *folder, json_t *left_out, struct error *err)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_visible, compare_names), others = 0;
    if (count < 0)
        return error_set(err, "cannot list the corpora in %s: %s", folder, strerror(errno));
    bool ok = true;
    const char *first_other = NULL;
    for (int i = 0; ok && i < count; i++) {
        char *path = path_join(folder, entries[i]->d_name);
        if (counts_as_corpus(path))
            ok = add_path(list, path, err);
        else if (others++ == 0)
            first_other = entries[i]->d_name;
        free(path);
    }
    if (ok && others == count)
        ok = error_set(
            err, "%s is a folder that holds no corpus: make one with bertmill prepare. Subfolders are not searched",
            folder);
    if (ok && others > 0) {
        char *note = others == 1 ? string_format("%s, which is not a corpus", first_other)
                                 : string_format("%d entries that are not corpora, such as %s", others, first_other);
        json_object_set_new_nocheck(left_out, folder, json_string_nocheck(note));
        free(note);
    }
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return ok;
}

bool corpora_list(struct corpora *c, int stage, const char *data, struct error *err)
{
    struct corpus_list *list = &c->lists[stage];
    if (!c->left_out)
        c->left_out = json_object();
    bool ok = true;
    for (char *path = NULL; ok && (path = value_take_path(&data)); list->terms++) {
        ok = path_is_folder(path) ? add_folder(list, path, c->left_out, err) : add_path(list, path, err);
        free(path);
    }
    return ok;
}

/* Naming */

/* Returns the last `parts` parts of the path, as a new string. If they are not UTF-8, the odd bytes become %XX. */
static char *end_of_path(const char *path, int parts)
{
    const char *start = path + strlen(path);
    while (start > path && (start[-1] != '/' || --parts > 0))
        start--;
    json_t *valid = json_string(start);
    struct buffer name = {0};
    buffer_printf(&name, "%s", valid ? start : "");
    for (const char *c = start; !valid && *c; c++)
        buffer_printf(&name, *c & 0x80 ? "%%%02X" : "%c", (unsigned char)*c);
    json_decref(valid);
    return name.data;
}

/* Lengthens the names that are not unique by one folder at a time. */
static void choose_names(struct corpora *c)
{
    enum { MAX_PARTS = 64 };
    c->names = memory_alloc(c->count, sizeof *c->names);
    json_t *is_shared = NULL;
    for (int parts = 1, clashes = 1; clashes > 0 && parts <= MAX_PARTS; parts++) {
        json_t *seen = json_object();
        clashes = 0;
        for (int i = 0; i < c->count; i++) {
            if (!is_shared || json_is_true(json_object_get(is_shared, c->names[i]))) {
                free(c->names[i]);
                c->names[i] = end_of_path(c->items[i].path, parts);
            }
            bool is_taken = json_object_get(seen, c->names[i]);
            json_object_set_new(seen, c->names[i], json_boolean(is_taken));
            clashes += is_taken;
        }
        json_decref(is_shared);
        is_shared = seen;
    }
    json_decref(is_shared);
}

/* Opening */

/* Returns the paths of all the lists, each once, and sets the lists' indices. */
static const char **gather_paths(struct corpora *c, int *count)
{
    int64_t listed = 0;
    for (int stage = 0; stage < MAX_STAGES; stage++)
        listed += c->lists[stage].paths.count;
    const char **paths = memory_alloc(listed, sizeof *paths);
    json_t *indices = json_object();
    for (struct corpus_list *list = c->lists; list < c->lists + MAX_STAGES; list++) {
        list->indices = memory_alloc(list->paths.count, sizeof *list->indices);
        for (int i = 0; i < list->paths.count; i++) {
            const char *path = list->paths.items[i];
            if (!json_object_get(indices, path)) {
                json_object_set_new_nocheck(indices, path, json_integer(*count));
                paths[(*count)++] = path;
            }
            list->indices[i] = (int)json_integer_value(json_object_get(indices, path));
        }
    }
    json_decref(indices);
    return paths;
}

static bool are_small_together(const char **paths, int count)
{
    int64_t bytes = 0;
    struct stat status;
    for (int i = 0; i < count && bytes <= CORPUS_SMALL_BYTES; i++)
        bytes += stat(paths[i], &status) == 0 ? status.st_size : 0;
    return bytes <= CORPUS_SMALL_BYTES;
}

/* MPI, the devices and the run folder need descriptors too, so the corpora keep at most a quarter of them. */
static int64_t descriptors_for_corpora(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? (int64_t)((limit.rlim_cur < 1024 ? limit.rlim_cur : 1024) / 4) : 0;
}

/* Parsing a tokenizer takes longer than checking a small corpus, so that of the first corpus serves its equals. */
static bool verify_corpus(const struct corpus *corpus, const struct corpus *first, int32_t *vocab_size,
                          struct error *err)
{
    if (corpus == first || corpus->tokenizer_hash != first->tokenizer_hash)
        return corpus_verify(corpus, err);
    if (*vocab_size == 0) {
        struct tokenizer *t = tokenizer_parse(first->tokenizer_json, (struct casing){0}, err);
        require(t);
        *vocab_size = tokenizer_size(t);
        tokenizer_free(t);
    }
    return corpus_verify_arrays(corpus, *vocab_size, err);
}

/* Without this, a damaged tokenizer would be reported as a different one. */
static bool check_fingerprint(const struct corpus *c, struct error *err)
{
    return !c->block_checksums || corpus_checksums_match(c, c->block_checksums) ||
           error_set(err, "%s is damaged (its fingerprint does not match): copy or prepare it again", c->path);
}

static bool open_all(struct corpora *c, const char **paths, int count, bool verify, struct error *err)
{
    /* Among many corpora, only those above this size get files in the run folder that save reading them again. */
    enum { UNCACHED_BYTES = 64 << 20 };
    bool are_small = are_small_together(paths, count), reads_all = verify && are_small;
    int32_t vocab_size = 0;
    int64_t descriptors = descriptors_for_corpora();
    c->items = memory_alloc(count, sizeof *c->items);
    for (int i = 0; i < count; i++) {
        struct corpus *corpus = &c->items[i];
        if (!corpus_open_expecting(corpus, paths[i], i == 0 || reads_all ? 0 : c->items->tokenizer_hash, err))
            return path_is_file(paths[i]) && access(paths[i], R_OK) == 0 && !h5_is_hdf5(paths[i]) &&
                   error_context(err, "text must first go through bertmill prepare");
        c->count++;
        if ((reads_all && !verify_corpus(corpus, c->items, &vocab_size, err)) || !check_fingerprint(corpus, err))
            return false;
        corpus->is_small = are_small || corpus->mapping_bytes <= UNCACHED_BYTES;
        corpus_release_pages(corpus);
        if (i >= descriptors)
            corpus_close_file(corpus);
        if (i > 0) {
            free(corpus->tokenizer_json);
            corpus->tokenizer_json = NULL;
        }
        watchdog_progress();
    }
    return true;
}

bool corpora_open(struct corpora *c, bool verify, struct error *err)
{
    for (void *at = json_object_iter(c->left_out); at; at = json_object_iter_next(c->left_out, at))
        log_info("%s: left out %s", json_object_iter_key(at), json_string_value(json_object_iter_value(at)));
    int count = 0;
    const char **paths = gather_paths(c, &count);
    bool ok = open_all(c, paths, count, verify, err);
    free(paths);
    if (ok)
        choose_names(c);
    return ok;
}

void corpora_close(struct corpora *c)
{
    for (struct corpus_list *list = c->lists; list < c->lists + MAX_STAGES; list++) {
        file_names_free(&list->paths);
        free(list->term_of);
        free(list->indices);
    }
    for (int i = 0; i < c->count; i++) {
        corpus_close(&c->items[i]);
        free(c->names ? c->names[i] : NULL);
    }
    free(c->items);
    free(c->names);
    free(c->continuations);
    json_decref(c->left_out);
    *c = (struct corpora){0};
}
