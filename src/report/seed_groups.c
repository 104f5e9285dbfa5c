#include "report/seed_groups.h"

#include "base/integer.h"
#include "base/memory.h"
#include "io/json.h"
#include "io/text.h"
#include "io/utf8.h"
#include "rundir/run.h"
#include "rundir/status.h"
#include "train/task_evaluation.h"

#include <math.h>
#include <stdlib.h>

/* Besides the seed, these may differ within a group, because they change nothing but rounding and speed. */
static const char *const incidental_options[] = {
    "seed",       "device",    "threads",   "micro-batch",      "accumulate",
    "recompute",  "autotune",  "bucket-mb", "checkpoint-every", "keep",
    "keep-every", "log-every", "stop-at",   "time-limit",       "hang-timeout",
};

static json_t *valid_string(struct text text)
{
    struct buffer valid = {0};
    buffer_append(&valid, "", 0);
    utf8_drop_invalid(text, &valid);
    json_t *string = json_string(valid.data);
    buffer_free(&valid);
    return string;
}

/* An option at "auto" is left out, so that runs from before that option existed are in the same group. */
static json_t *deciding_options(const struct history *h)
{
    json_t *options = json_object();
    for (void *at = json_object_iter(h->recipe); at; at = json_object_iter_next(h->recipe, at))
        if (strcmp(json_string_value(json_object_iter_value(at)), "auto") != 0)
            json_object_set_new(options, json_object_iter_key(at),
                                valid_string(text_of(json_string_value(json_object_iter_value(at)))));
    for (int i = 0; i < COUNT_OF(incidental_options); i++)
        json_object_del(options, incidental_options[i]);
    return options;
}

/* Returns the sample standard deviation, which divides by n - 1, or null for a single value. */
static json_t *summarize(const json_t *values)
{
    double count = (double)json_array_size(values), mean = 0, squares = 0;
    for (size_t i = 0; i < json_array_size(values); i++)
        mean += json_number_value(json_array_get(values, i)) / count;
    for (size_t i = 0; i < json_array_size(values); i++)
        squares += pow(json_number_value(json_array_get(values, i)) - mean, 2);
    return json_pack("{so? so? sO}", "mean", json_real(mean), "deviation",
                     count > 1 ? json_real(sqrt(squares / (count - 1))) : NULL, "values", values);
}

/* Summarizes each score that all of these evaluations have. */
static json_t *summarize_scores(const json_t *evaluations)
{
    json_t *first = json_array_get(evaluations, 0), *scores = json_object();
    for (void *at = json_object_iter(first); at; at = json_object_iter_next(first, at)) {
        const char *name = json_object_iter_key(at);
        json_t *values = json_array();
        for (size_t i = 0; i < json_array_size(evaluations); i++)
            if (json_is_real(json_object_get(json_array_get(evaluations, i), name)))
                json_array_append(values, json_object_get(json_array_get(evaluations, i), name));
        if (json_array_size(values) == json_array_size(evaluations) && strcmp(name, "time") != 0)
            json_object_set_new(scores, name, summarize(values));
        json_decref(values);
    }
    return scores;
}

/* Returns the summaries of the dev files after the first, whose scores are the group's own. */
static json_t *summarize_further_files(const json_t *evaluations)
{
    json_t *names = json_object_get(json_array_get(evaluations, 0), DEV_FILES_KEY), *files = json_object();
    for (void *at = json_object_iter(names); at && (at = json_object_iter_next(names, at));) {
        json_t *own = json_array();
        for (size_t i = 0; i < json_array_size(evaluations); i++) {
            json_t *scores = json_object_get(json_object_get(json_array_get(evaluations, i), DEV_FILES_KEY),
                                             json_object_iter_key(at));
            json_array_append(own, scores ? scores : json_null());
        }
        json_object_set_new(files, json_object_iter_key(at), summarize_scores(own));
        json_decref(own);
    }
    return files;
}

/* Names a group by the start that its runs' names share, as in cola-lr2e-5-seed*. */
static json_t *name_group(const json_t *names)
{
    const char *first = json_string_value(json_array_get(names, 0));
    size_t shared = strlen(first);
    for (size_t i = 1; i < json_array_size(names); i++)
        while (strncmp(first, json_string_value(json_array_get(names, i)), shared) != 0)
            shared--;
    if (json_array_size(names) == 1)
        return json_string(first);
    while (shared > 0 && (utf8_continues(first[shared]) || (first[shared - 1] >= '0' && first[shared - 1] <= '9')))
        shared--;
    return shared > 0 ? json_sprintf("%.*s*", (int)shared, first) : json_sprintf("%s and others", first);
}

static bool contains(const json_t *array, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_equal(json_array_get(array, i), value))
            return true;
    return false;
}

/* Returns why the run's scores cannot be counted, or NULL. */
static const char *reason_to_leave_out(const struct history *h, const json_t *seeds, const json_t *seed)
{
    if (!status_is(h->status, "finished"))
        return json_string_at(h->status, "state", "unfinished");
    if (json_object_get(h->recipe, "train") && !h->results)
        return "no " RUN_RESULTS;
    return !h->evaluation ? "no evaluation" : contains(seeds, seed) ? "a repeated seed" : NULL;
}

/* Makes the group of the runs whose `options` equal those of run `first`, and sets their options to NULL. */
static json_t *take_group(const struct history *runs, json_t **options, int count, int first)
{
    json_t *own = json_incref(options[first]), *names = json_array(), *seeds = json_array(), *left_out = json_object(),
           *evaluations = json_array();
    const char *metric = NULL;
    for (int i = first; i < count; i++) {
        if (!json_equal(options[i], own) || (i > first && json_object_size(own) == 0))
            continue;
        json_decref(options[i]);
        options[i] = NULL;
        json_t *name = valid_string(text_of(runs[i].name)),
               *seed = json_integer(strtoll(json_string_at(runs[i].recipe, "seed", "0"), NULL, 10));
        const char *reason = reason_to_leave_out(&runs[i], seeds, seed);
        if (reason) {
            json_object_set_new(left_out, json_string_value(name), json_string(reason));
        } else {
            json_array_append(seeds, seed);
            json_array_append(evaluations, runs[i].evaluation);
            metric = history_metric(&runs[i]);
        }
        json_array_append_new(names, name);
        json_decref(seed);
    }
    json_t *name = name_group(names);
    json_t *group = json_pack("{so so so so ss? so so so}", "name", name, "runs", names, "seeds", seeds, "left_out",
                              left_out, "metric", metric, "scores", summarize_scores(evaluations), "further_dev_files",
                              summarize_further_files(evaluations), "options", own);
    json_decref(evaluations);
    return group;
}

json_t *seed_groups_of(const struct history *runs, int count)
{
    json_t **options = memory_alloc(count, sizeof(json_t *)), *groups = json_array();
    for (int i = 0; i < count; i++)
        options[i] = deciding_options(&runs[i]);
    for (int i = 0; i < count; i++)
        if (options[i])
            json_array_append_new(groups, take_group(runs, options, count, i));
    free(options);
    return groups;
}

bool seed_groups_have_several(const json_t *groups)
{
    for (size_t i = 0; i < json_array_size(groups); i++)
        if (json_array_size(json_object_get(json_array_get(groups, i), "seeds")) > 1)
            return true;
    return false;
}
