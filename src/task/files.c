#include "task/files.h"

#include "data/corpus.h"
#include "io/parquet/parquet.h"
#include "text/sources.h"

#include <stdlib.h>

/* The shards of a table lie in one folder, and their names differ only from the first digit on. */
static struct text shard_prefix(const char *path)
{
    const char *name = strrchr(path, '/');
    return (struct text){path, name - path + (int64_t)strcspn(name, "0123456789")};
}

static int by_number(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

bool task_list_files(const char *path, enum purpose purpose, struct file_names *files, struct error *err)
{
    if (!path_is_folder(path)) {
        file_names_add(files, path);
        return true;
    }
    struct sources found = {0};
    bool ok = sources_add_split(&found, path, purpose == FOR_TRAINING ? SPLIT_TRAIN : SPLIT_VALIDATION, err);
    for (int64_t i = 0; ok && i < found.count; i++) {
        const char *first = found.items[0].path, *file = found.items[i].path;
        ok = i == 0 || (text_equals(shard_prefix(first), shard_prefix(file)) && parquet_recognise(first)) ||
             error_set(err,
                       "%s is a folder whose files are not the shards of one Parquet table, for example %s and %s: "
                       "give the file or the subfolder that you want",
                       path, first, file);
        file_names_add(files, file);
    }
    sources_free(&found);
    /* Dask does not pad the numbers of its shards, and part.2 comes before part.10. */
    if (ok && files->count > 1)
        qsort(files->items, (size_t)files->count, sizeof *files->items, by_number);
    return ok;
}

struct input *task_open_file(const char *path, const char *encoding, struct error *err)
{
    struct input *in = input_open(path, encoding, err);
    struct corpus corpus;
    struct error ignored;
    if (in || !path_is_file(path) || !corpus_open(&corpus, path, &ignored))
        return in;
    corpus_close(&corpus);
    error_format(err, STATUS_BAD_INPUT,
                 "%s is a corpus, which is only for pretraining and for evaluating a model that is not fine-tuned: "
                 "give a text file of the task's examples",
                 path);
    return NULL;
}
