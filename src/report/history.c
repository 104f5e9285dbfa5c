#include "report/history.h"

#include "base/file.h"
#include "base/integer.h"
#include "base/log.h"
#include "checkpoint/checkpoint.h"
#include "io/json.h"
#include "io/utf8.h"
#include "rundir/run.h"
#include "rundir/status.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_RECIPE_BYTES = 1 << 20 };

/* Curves */

static struct bin merge_bins(struct bin a, struct bin b)
{
    if (a.count == 0 || b.count == 0)
        return a.count ? a : b;
    for (enum x_axis x = 0; x < X_AXIS_COUNT; x++)
        a.progress_sum.along[x] += b.progress_sum.along[x];
    return (struct bin){a.count + b.count, a.sum + b.sum, fmin(a.min, b.min), fmax(a.max, b.max), a.progress_sum};
}

static void widen_bins(struct curve *c)
{
    for (int64_t i = 0; i < CURVE_BINS; i++)
        c->bins[i] = i < CURVE_BINS / 2 ? merge_bins(c->bins[2 * i], c->bins[2 * i + 1]) : (struct bin){0};
    c->steps_per_bin *= 2;
}

/* Adds a point. Steps must come in ascending order. A value that is not finite as a float is left out. */
static void curve_add(struct curve *c, struct run_progress at, double value)
{
    int64_t step = (int64_t)at.along[BY_STEP];
    if (!(fabs(value) <= FLT_MAX))
        return;
    if (c->steps_per_bin == 0) {
        c->first_step = step;
        c->steps_per_bin = 1;
    }
    int64_t offset = max64(0, step - c->first_step);
    while (offset / c->steps_per_bin >= CURVE_BINS)
        widen_bins(c);
    struct bin *bin = &c->bins[offset / c->steps_per_bin];
    *bin = merge_bins(*bin, (struct bin){1, value, value, value, at});
}

/* Reading a run folder */

/* Returns NaN if the value is null or missing. */
static double real_at(const json_t *line, const char *key)
{
    const json_t *value = json_object_get(line, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static double nonnegative_at(const json_t *line, const char *key)
{
    return fmax(0, real_at(line, key));
}

static int64_t count_at(const json_t *line, const char *key)
{
    return json_integer_value(json_object_get(line, key));
}

static double tokens_trained(const json_t *line)
{
    return json_flag_at(line, "skipped", false) ? 0 : fmin(nonnegative_at(line, "tokens"), 1e18);
}

static struct period *last_of(const struct periods *list)
{
    return list->count ? &list->items[list->count - 1] : NULL;
}

/* Adds a step to the last period if that has the same `number`, and otherwise starts a new period with it. */
static void add_to_periods(struct periods *list, int64_t number, const json_t *line, struct run_progress at)
{
    int64_t step = count_at(line, "step");
    double step_s = nonnegative_at(line, "step_s"), time = nonnegative_at(line, "time");
    struct period *s = last_of(list);
    if (!s || s->number != number) {
        list->items = memory_reserve(list->items, &list->capacity, list->count + 1, sizeof *list->items);
        s = &list->items[list->count++];
        *s = (struct period){number, step, .seq_len = count_at(line, "seq_len"), .start_time = time - step_s,
                             .first = at};
    }
    s->last_step = step;
    s->tokens += tokens_trained(line);
    s->step_s += step_s;
    s->end_time = time;
}

/* Returns 0 if the previous line was written by another attempt. */
static double seconds_since_previous_line(const struct history *h, const json_t *line)
{
    const struct period *job = last_of(&h->jobs);
    return job && job->number == count_at(line, "attempt") ? fmax(0, real_at(line, "time") - job->end_time) : 0;
}

static void add_step_time(struct history *h, const json_t *line)
{
    double step_s = nonnegative_at(line, "step_s");
    double data_s = fmin(step_s, nonnegative_at(line, "data_wait_s"));
    double ranks_s = fmin(step_s - data_s, nonnegative_at(line, "comm_wait_s"));
    h->seconds[COMPUTING] += step_s - data_s - ranks_s;
    h->seconds[WAITING_FOR_DATA] += data_s;
    h->seconds[WAITING_FOR_RANKS] += ranks_s;
    h->seconds[BETWEEN_STEPS] += fmax(0, seconds_since_previous_line(h, line) - step_s);
}

/* Returns where the run is at this line, once the line's time and tokens have been added. */
static struct run_progress progress_at(const struct history *h, const json_t *line)
{
    struct run_progress at = {
        {[BY_STEP] = fmin((double)count_at(line, "step"), 1e18), [BY_TOKENS] = h->end.along[BY_TOKENS]}};
    for (enum time_use use = 0; use < TIME_USE_COUNT; use++)
        at.along[BY_TIME] = fmin(at.along[BY_TIME] + h->seconds[use], 1e18);
    return at;
}

static struct corpus_history *corpus_named(struct history *h, const char *name)
{
    if (!json_object_get(h->corpus_indices, name)) {
        json_object_set_new(h->corpus_indices, name, json_integer(h->corpus_count));
        h->corpora = memory_reserve(h->corpora, &h->corpus_capacity, h->corpus_count + 1, sizeof *h->corpora);
        h->corpora[h->corpus_count++] = (struct corpus_history){
            json_object_iter_key(json_object_iter_at(h->corpus_indices, name)), .weight = NAN, NAN, NAN};
    }
    return &h->corpora[count_at(h->corpus_indices, name)];
}

static void add_corpus_tokens(struct history *h, json_t *tokens)
{
    for (void *at = json_object_iter(tokens); at; at = json_object_iter_next(tokens, at))
        corpus_named(h, json_object_iter_key(at))->tokens += nonnegative_at(tokens, json_object_iter_key(at));
}

static void add_corpus_scores(struct history *h, struct run_progress progress, json_t *corpora)
{
    for (void *at = json_object_iter(corpora); at; at = json_object_iter_next(corpora, at)) {
        struct corpus_history *c = corpus_named(h, json_object_iter_key(at));
        const json_t *scores = json_object_iter_value(at);
        c->weight = real_at(scores, "weight");
        c->epochs = real_at(scores, "epochs");
        c->mlm_loss = real_at(scores, "mlm_loss");
        curve_add(&c->held_out_loss, progress, c->mlm_loss);
    }
}

static int by_tokens(const void *first, const void *second)
{
    const struct corpus_history *a = first, *b = second;
    return a->tokens != b->tokens ? (a->tokens < b->tokens) - (a->tokens > b->tokens) : strcmp(a->name, b->name);
}

static void add_step(struct history *h, const json_t *line)
{
    int64_t step = count_at(line, "step");
    if (h->stages.count == 0)
        h->start.along[BY_STEP] = (double)step - 1;
    add_step_time(h, line);
    h->end.along[BY_TOKENS] += tokens_trained(line);
    h->end = progress_at(h, line);
    curve_add(&h->curves[TRAINING_LOSS], h->end, real_at(line, "loss"));
    curve_add(&h->curves[LEARNING_RATE], h->end, real_at(line, "lr"));
    curve_add(&h->curves[GRADIENT_NORM], h->end, real_at(line, "grad_norm"));
    curve_add(&h->curves[TOKENS_PER_S], h->end, real_at(line, "tokens_per_s"));
    add_to_periods(&h->stages, count_at(line, "stage"), line, h->end);
    add_to_periods(&h->jobs, count_at(line, "attempt"), line, h->end);
    const struct period *skip = last_of(&h->skips);
    if (json_flag_at(line, "skipped", false))
        add_to_periods(&h->skips, skip && skip->last_step == step - 1 ? skip->number : step, line, h->end);
    else
        add_corpus_tokens(h, json_object_get(line, "corpus_tokens"));
}

static void add_evaluation(struct history *h, json_t *line)
{
    double seconds = seconds_since_previous_line(h, line);
    h->seconds[EVALUATING] += seconds;
    if (seconds > 0)
        last_of(&h->jobs)->end_time += seconds;
    curve_add(&h->curves[HELD_OUT_LOSS], progress_at(h, line), real_at(line, "loss"));
    add_corpus_scores(h, progress_at(h, line), json_object_get(line, "corpora"));
    if (h->best_step == 0 || count_at(line, "step") == h->best_step) {
        json_decref(h->evaluation);
        h->evaluation = json_incref(line);
    }
}

/* Adds one line of metrics.jsonl. False if the line is damaged. */
static bool add_line(struct history *h, struct text text)
{
    json_t *line = json_loadb(text.data, (size_t)text.bytes, 0, NULL);
    const char *kind = json_string_at(line, "kind", "");
    bool is_valid = *kind && count_at(line, "step") > 0;
    if (is_valid && strcmp(kind, "train") == 0)
        add_step(h, line);
    else if (is_valid && strcmp(kind, "eval") == 0)
        add_evaluation(h, line);
    json_decref(line);
    return is_valid || text_trim(text).bytes == 0;
}

/* Returns the state in the run's last checkpoint, as far as its step and tokens. The step is 0 if none can be read. */
static struct run_progress read_saved_progress(const char *folder)
{
    struct world alone = world_alone();
    struct error ignored;
    struct checkpoint_list list = {0};
    struct checkpoint_metadata m = {0};
    char *path = run_list_checkpoints(folder, &list, &ignored) && list.count > 0
                     ? run_checkpoint_path(folder, list.steps[list.count - 1])
                     : NULL;
    struct run_progress saved = {{0}};
    if (path && checkpoint_read_metadata(path, &m, &alone, &ignored))
        saved = (struct run_progress){{[BY_STEP] = (double)m.state.step, [BY_TOKENS] = (double)m.state.tokens}};
    metadata_free(&m);
    free(path);
    free(list.steps);
    return saved;
}

/*
 * A fork's metrics begin after the step that it was forked from. The tokens before that are those that its last
 * checkpoint counts, less those of its own steps up to that checkpoint.
 */
static void find_earlier_tokens(struct history *h, const char *folder, FILE *metrics)
{
    struct run_progress saved = read_saved_progress(folder);
    char *text = NULL;
    size_t capacity = 0;
    double tokens = saved.along[BY_TOKENS];
    while (getline(&text, &capacity, metrics) > 0) {
        struct text whole = utf8_without_bom(text_of(text));
        json_t *line = json_loadb(whole.data, (size_t)whole.bytes, 0, NULL);
        if (strcmp(json_string_at(line, "kind", ""), "train") == 0 && real_at(line, "step") <= saved.along[BY_STEP])
            tokens -= tokens_trained(line);
        json_decref(line);
    }
    free(text);
    h->lacks_earlier_tokens = saved.along[BY_STEP] == 0 || tokens < 0;
    h->earlier_tokens = h->lacks_earlier_tokens ? 0 : tokens;
}

/* A last line without a newline does not count as damaged, because a job may still be writing it. */
static void read_lines(struct history *h, FILE *file, const char *path)
{
    char *text = NULL;
    size_t capacity = 0;
    int64_t number = 0, damaged = 0, first_damaged = 0;
    for (ssize_t bytes = 0; (bytes = getline(&text, &capacity, file)) > 0;) {
        number++;
        if (!add_line(h, utf8_without_bom((struct text){text, bytes})) && text[bytes - 1] == '\n' && damaged++ == 0)
            first_damaged = number;
    }
    free(text);
    if (damaged)
        log_warning("%s: left out %" PRId64 " damaged line%s, from line %" PRId64 " on", path, damaged,
                    damaged == 1 ? "" : "s", first_damaged);
}

/* A missing file is no error: a run that failed at its start has no metrics. */
static bool read_metrics(struct history *h, const char *folder, struct error *err)
{
    char *path = path_join(folder, RUN_METRICS);
    FILE *file = fopen(path, "r");
    if (file)
        read_lines(h, file, path);
    if (file && !ferror(file) && h->start.along[BY_STEP] > 0 && fseek(file, 0, SEEK_SET) == 0)
        find_earlier_tokens(h, folder, file);
    bool ok = (file ? !ferror(file) : errno == ENOENT) || error_set(err, "cannot read %s: %s", path, strerror(errno));
    if (file)
        fclose(file);
    free(path);
    return ok;
}

static void add_option(json_t *recipe, struct text line)
{
    const char *equals = line.bytes > 0 ? memchr(line.data, '=', (size_t)line.bytes) : NULL;
    if (!equals || text_starts_with(line, "#"))
        return;
    struct text key = text_trim((struct text){line.data, equals - line.data});
    struct text value = text_trim(text_after(line, equals + 1 - line.data));
    char *name = string_format("%.*s", (int)key.bytes, key.data);
    json_object_set_new_nocheck(recipe, name, json_stringn_nocheck(value.data, (size_t)value.bytes));
    free(name);
}

/* Reads the recipe as plain keys and values. The options are not checked, as they may be from another release. */
static bool read_recipe(struct history *h, const char *folder, struct error *err)
{
    char *path = path_join(folder, RUN_RECIPE);
    struct buffer text = {0};
    bool ok = !path_exists(path) || file_read(path, MAX_RECIPE_BYTES, &text, err);
    h->recipe = json_object();
    for (struct text rest = {text.data, text.length}; ok && rest.bytes > 0;)
        add_option(h->recipe, text_trim(text_take_line(&rest)));
    buffer_free(&text);
    free(path);
    return ok;
}

static json_t *read_results(const char *folder)
{
    char *path = path_join(folder, RUN_RESULTS);
    struct error ignored;
    json_t *results = json_read_file(path, &ignored);
    free(path);
    return results;
}

bool history_read(struct history *h, const char *folder, struct error *err)
{
    h->name = folder;
    h->status = status_require(folder, err);
    h->results = status_is(h->status, "finished") ? read_results(folder) : NULL;
    h->best_step = count_at(h->results, "best_step");
    h->corpus_indices = json_object();
    bool ok = h->status && read_recipe(h, folder, err) && read_metrics(h, folder, err);
    if (h->corpora)
        qsort(h->corpora, (size_t)h->corpus_count, sizeof *h->corpora, by_tokens);
    return ok;
}

void history_free(struct history *h)
{
    json_decref(h->status);
    json_decref(h->evaluation);
    json_decref(h->results);
    json_decref(h->recipe);
    json_decref(h->corpus_indices);
    free(h->corpora);
    free(h->stages.items);
    free(h->jobs.items);
    free(h->skips.items);
}

/* Release 0.1.0 did not name the score, and always used the first. */
const char *history_metric(const struct history *h)
{
    return json_string_at(h->results, "metric", json_object_iter_key(json_object_iter(h->results)));
}

int history_shorten_names(struct history *runs, int count)
{
    const char *first = runs[0].name;
    int shared = count > 1 ? (int)strlen(first) : 0;
    for (const struct history *h = runs; h < runs + count; h++)
        while (shared > 0 && (first[shared - 1] != '/' || strncmp(h->name, first, (size_t)shared) != 0 ||
                              strspn(h->name + shared, "/") == strlen(h->name + shared)))
            shared--;
    for (struct history *h = runs; h < runs + count; h++)
        h->name += shared;
    return shared;
}
