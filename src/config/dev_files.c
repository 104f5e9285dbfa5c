#include "config/dev_files.h"

#include "base/file.h"
#include "io/utf8.h"

#include <stdlib.h>

/* Returns the length of the folder that all the paths begin with. They are absolute, so it is at least 1. */
static size_t shared_folder_bytes(const struct dev_files *d)
{
    const char *first = d->paths[0];
    size_t bytes = strlen(first);
    for (int i = 0; i < d->count; i++)
        while (first[bytes - 1] != '/' || strncmp(d->paths[i], first, bytes) != 0)
            bytes--;
    return bytes;
}

static const char *base_name(const char *path)
{
    return strrchr(path, '/') + 1;
}

static bool have_distinct_names(const struct dev_files *d)
{
    for (int i = 0; i < d->count; i++)
        for (int earlier = 0; earlier < i; earlier++)
            if (strcmp(base_name(d->paths[earlier]), base_name(d->paths[i])) == 0)
                return false;
    return true;
}

static bool name_files(struct dev_files *d, struct error *err)
{
    size_t shared = shared_folder_bytes(d);
    bool are_distinct = have_distinct_names(d);
    d->names = json_array();
    for (int i = 0; i < d->count; i++) {
        struct buffer name = {0};
        buffer_append(&name, "", 0);
        utf8_drop_invalid(text_of(are_distinct ? base_name(d->paths[i]) : d->paths[i] + shared), &name);
        json_array_append_new(d->names, json_string(name.data));
        buffer_free(&name);
        for (int earlier = 0; earlier < i; earlier++)
            if (json_equal(json_array_get(d->names, (size_t)earlier), json_array_get(d->names, (size_t)i)) ||
                (path_exists(d->paths[i]) && path_same(d->paths[earlier], d->paths[i])))
                return error_set(err, "--dev has %s twice: remove one", d->paths[i]);
    }
    return true;
}

bool dev_files_list(struct dev_files *d, const struct options *o, struct error *err)
{
    const char *rest = option(o, OPT_DEV)->text;
    int64_t capacity = 0;
    for (char *path = NULL; (path = value_take_path(&rest));) {
        d->paths = memory_reserve(d->paths, &capacity, d->count + 1, sizeof path);
        d->paths[d->count++] = path;
    }
    require(d->count > 0);
    d->sets = memory_alloc(d->count, sizeof *d->sets);
    d->evaluators = memory_alloc(d->count, sizeof *d->evaluators);
    return name_files(d, err);
}

bool dev_files_read(struct dev_files *d, const struct task *task, struct task_request r, const struct world *world,
                    struct error *err)
{
    r.purpose = FOR_SCORING;
    r.is_dev_file = true;
    for (int i = 0; i < d->count; i++) {
        r.path = d->paths[i];
        if (!task_read_on_all(&d->sets[i], task, &r, world, err))
            return false;
        d->sets[i].tuning_set = i > 0 ? &d->sets[0] : NULL;
        d->evaluators[i] = task_evaluator(&d->sets[i]);
        d->evaluators[i].name = json_string_value(json_array_get(d->names, (size_t)i));
    }
    return true;
}

void dev_files_close(struct dev_files *d)
{
    for (int i = 0; i < d->count; i++) {
        evaluator_close(&d->evaluators[i]);
        task_close(&d->sets[i]);
        free(d->paths[i]);
    }
    free(d->evaluators);
    free(d->sets);
    free(d->paths);
    json_decref(d->names);
    *d = (struct dev_files){0};
}

bool dev_files_exist(const struct options *o)
{
    const char *rest = option(o, OPT_DEV)->text;
    bool exist = true;
    for (char *path = NULL; (path = value_take_path(&rest)); free(path))
        exist &= path_exists(path);
    return exist;
}

uint64_t dev_files_fingerprint(const struct dev_files *d)
{
    uint64_t fingerprint = d->sets[0].fingerprint;
    for (int i = 1; i < d->count; i++)
        fingerprint = random_mix(fingerprint) ^ d->sets[i].fingerprint;
    return fingerprint;
}

/* Which scores a file has depends on its answers and not on the model's, so results of zeros show them. */
bool dev_files_check_metric(const struct dev_files *d, const char *metric, struct error *err)
{
    json_t *scores = d->sets[0].task->score(&d->sets[0], d->evaluators[0].results);
    json_object_del(scores, "threshold");
    json_object_set_new(scores, "loss", json_real(0));
    struct buffer names = {0};
    for (void *at = json_object_iter(scores); at; at = json_object_iter_next(scores, at))
        if (json_is_real(json_object_iter_value(at)))
            buffer_printf(&names, "%s%s", names.length ? ", " : "", json_object_iter_key(at));
    bool ok = json_is_real(json_object_get(scores, metric)) ||
              error_set(err, "--metric cannot be \"%.40s\": the scores of %s are %s", metric, d->paths[0], names.data);
    buffer_free(&names);
    json_decref(scores);
    return ok;
}
