#include "train/metrics.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "rundir/run.h"
#include "train/mfu.h"
#include "train/mixture_table.h"
#include "train/task_evaluation.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EVENTS "TensorBoard's events"

static const char *const loss_names[LOSS_COUNT] = {
    [LOSS_MLM] = "mlm", [LOSS_NSP] = "nsp", [LOSS_DISCRIMINATOR] = "discriminator"};

/*
 * Selects lines of `kind`, or of any kind if that is NULL, up to and including `step`. With `evaluation_due`, the
 * evaluation of `step` itself is excluded, as it will be run again.
 */
struct line_filter {
    const char *kind;
    int64_t step;
    bool evaluation_due;
};

struct line {
    json_t *json; /* owned; NULL for none */
    int64_t end;
};

static bool matches(const json_t *json, struct line_filter filter)
{
    const json_t *step = json_object_get(json, "step");
    const char *kind = json_string_value(json_object_get(json, "kind"));
    return step && kind && (!filter.kind || strcmp(kind, filter.kind) == 0) &&
           json_integer_value(step) <= filter.step - (filter.evaluation_due && strcmp(kind, "eval") == 0);
}

static struct line find_last_from(FILE *file, int64_t offset, struct line_filter filter)
{
    fseeko(file, offset, SEEK_SET);
    char *text = NULL;
    size_t capacity = 0;
    struct line last = {0};
    for (ssize_t length = 0; (length = getline(&text, &capacity, file)) > 0;) {
        offset += length;
        bool may_match = text[length - 1] == '\n' && (!filter.kind || strstr(text, filter.kind));
        json_t *json = may_match ? json_loadb(text, (size_t)length, 0, NULL) : NULL;
        if (matches(json, filter)) {
            json_decref(last.json);
            last = (struct line){json_incref(json), offset};
        }
        json_decref(json);
    }
    free(text);
    return last;
}

/*
 * Finds the last matching line. That is usually near the end, and a long run's file has gigabytes, so the search starts
 * there and widens.
 */
static struct line find_last(FILE *file, struct line_filter filter)
{
    fseeko(file, 0, SEEK_END);
    struct line last = {0};
    for (int64_t size = ftello(file), start = size, span = 1 << 16; start > 0 && !last.json; span *= 4) {
        start = max64(0, size - span);
        last = find_last_from(file, start, filter);
    }
    return last;
}

static void warn_unless(bool ok, const char *name, bool *warned)
{
    if (!ok && !*warned)
        log_warning("cannot write %s, which will have gaps: %s", name, strerror(errno));
    *warned |= !ok;
}

bool metrics_open(struct metrics *m, const char *folder, int64_t step, bool evaluation_due, int64_t attempt,
                  struct error *err)
{
    char *path = path_join(folder, RUN_METRICS);
    *m = (struct metrics){.file = fopen(path, "a+"), .events.file = -1, .attempt = attempt};
    struct line last =
        m->file ? find_last(m->file, (struct line_filter){NULL, step, evaluation_due}) : (struct line){0};
    bool ok = (m->file && !ferror(m->file) && ftruncate(fileno(m->file), last.end) == 0) ||
              error_fail(err, "cannot write %s: %s", path, strerror(errno));
    json_decref(last.json);
    free(path);
    if (ok)
        warn_unless(tensorboard_open(&m->events, folder, step, evaluation_due), EVENTS, &m->warned_of_events);
    return ok;
}

void metrics_close(struct metrics *m)
{
    if (m->file) {
        tensorboard_close(&m->events);
        fclose(m->file);
    }
    buffer_free(&m->line);
    *m = (struct metrics){0};
}

/* The tags of a corpus or a dev file go in a group of their own for each quantity, such as eval_mlm_loss/web.h5. */
static void put_event(struct metrics *m, const char *name, const char *suffix, double value)
{
    char group[96];
    snprintf(group, sizeof group, "%s_%s%s", m->kind, name, suffix);
    if (!m->file_name)
        tensorboard_add_scalar(&m->events, m->kind, name, suffix, value);
    else if (!m->hides_events)
        tensorboard_add_scalar(&m->events, group, m->file_name, "", value);
}

static const char *separator(const struct metrics *m)
{
    return m->line.data[m->line.length - 1] == '{' ? "" : ", ";
}

static void put_count(struct metrics *m, const char *name, int64_t count)
{
    buffer_printf(&m->line, "%s\"%s\": %" PRId64, separator(m), name, count);
    if (!m->file_name)
        put_event(m, name, "", (double)count);
}

/* The number always gets a decimal point or an exponent, so that JSON readers always see a float. */
static void put_real(struct metrics *m, const char *name, const char *suffix, double value)
{
    char text[32] = "null";
    if (isfinite(value)) {
        snprintf(text, sizeof text, "%.10g", value);
        put_event(m, name, suffix, strtod(text, NULL));
    }
    buffer_printf(&m->line, "%s\"%s%s\": %s%s", separator(m), name, suffix, text, strpbrk(text, ".en") ? "" : ".0");
}

static void put_scores(struct metrics *m, const struct scores *s)
{
    put_real(m, "loss", "", s->loss);
    for (int loss = 0; loss < LOSS_COUNT; loss++) {
        if (s->counts.targets[loss] == 0 || !loss_names[loss])
            continue;
        put_real(m, loss_names[loss], "_loss", s->losses[loss]);
        put_real(m, loss_names[loss], "_accuracy", s->accuracies[loss]);
    }
    if (s->counts.targets[LOSS_DISCRIMINATOR]) {
        put_real(m, "replaced", "", 100 * s->replaced);
        put_real(m, "base_rate_loss", "", scores_base_rate_loss(s));
    }
    put_count(m, "samples", s->counts.samples);
    put_count(m, "tokens", s->counts.tokens);
}

static void begin_line(struct metrics *m, const char *kind, const struct trainer *t, const struct scores *s)
{
    m->line.length = 0;
    m->kind = kind;
    buffer_printf(&m->line, "{\"kind\": \"%s\", \"step\": %" PRId64, kind, t->state->step);
    put_count(m, "stage", t->stage + 1);
    put_count(m, "seq_len", t->job->stages[t->stage].rules.seq_len);
    put_scores(m, s);
}

static void put_file_key(struct metrics *m, const char *name)
{
    json_t *string = json_string(name);
    char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    buffer_printf(&m->line, "%s%s: ", separator(m), quoted);
    free(quoted);
    json_decref(string);
}

/* With many corpora, most give nothing in a step. Those are left out, and so is TensorBoard. */
static void put_corpus_tokens(struct metrics *m, const struct mixture *mixture, const int64_t *tokens)
{
    enum { MAX_ALWAYS_LISTED = 32 };
    buffer_printf(&m->line, ", \"corpus_tokens\": {");
    for (int i = 0; i < mixture->count; i++) {
        if (tokens[i] == 0 && mixture->count > MAX_ALWAYS_LISTED)
            continue;
        put_file_key(m, mixture->sources[i].name);
        buffer_printf(&m->line, "%" PRId64, tokens[i]);
        if (mixture->count <= MAX_ALWAYS_LISTED)
            tensorboard_add_scalar(&m->events, "train_tokens", mixture->sources[i].name, "", (double)tokens[i]);
    }
    buffer_printf(&m->line, "}");
}

/* TensorBoard shows the corpora that the log's table names. */
static void put_corpora(struct metrics *m, const struct mixture *mixture, int64_t position, const struct scores *scores)
{
    struct mixture_table table = mixture_table_make(mixture, position, position, NULL);
    buffer_printf(&m->line, ", \"corpora\": {");
    for (int i = 0; i < mixture->count; i++) {
        m->file_name = mixture->sources[i].name;
        m->hides_events = !mixture_table_names(&table, &mixture->sources[i]);
        put_file_key(m, m->file_name);
        buffer_printf(&m->line, "{");
        if (scores[i].counts.samples > 0)
            put_scores(m, &scores[i]);
        put_real(m, "weight", "", mixture->sources[i].weight);
        put_real(m, "epochs", "", mixture_epochs(mixture, i, position));
        buffer_printf(&m->line, "}");
    }
    m->file_name = NULL;
    buffer_printf(&m->line, "}");
}

static void end_line(struct metrics *m, int64_t step)
{
    double time_s = round(1e6 * clock_unix_s()) / 1e6;
    put_count(m, "attempt", m->attempt);
    buffer_printf(&m->line, ", \"time\": %.6f}\n", time_s);
    warn_unless(file_append_whole(fileno(m->file), m->line.data, m->line.length), RUN_METRICS, &m->warned);
    warn_unless(tensorboard_write(&m->events, step, time_s), EVENTS, &m->warned_of_events);
}

void metrics_write_step(struct metrics *m, const struct trainer *t, const struct step_result *result)
{
    if (!m->file)
        return;
    begin_line(m, "train", t, &result->scores);
    put_real(m, "lr", "", result->learning_rate);
    put_real(m, "grad_norm", "", result->grad_norm);
    if (result->loss_scale > 0)
        put_real(m, "loss_scale", "", result->loss_scale);
    put_real(m, "step_s", "", result->step_s);
    double work_s = result->skipped_by_user ? NAN : result->step_s;
    put_real(m, "tokens_per_s", "", (double)result->scores.counts.tokens / work_s);
    if (t->job->evaluators)
        put_real(m, "examples_per_s", "", (double)result->scores.counts.samples / work_s);
    put_real(m, "model_tflops", "", result->flops / result->step_s / 1e12);
    struct mfu_peak peak = mfu_peak(t);
    put_real(m, "mfu", "", result->flops / result->step_s / peak.flops_per_s);
    if (peak.is_from_data_sheet)
        put_real(m, "peak_tflops", "", peak.flops_per_s / 1e12);
    put_real(m, "gemm_share", "", result->flops / result->step_s / t->gemm_flops_per_s);
    put_real(m, "data_wait_s", "", result->data_wait_s);
    put_real(m, "comm_wait_s", "", result->comm_wait_s);
    if (result->skipped) {
        buffer_printf(&m->line, ", \"skipped\": true");
        tensorboard_add_scalar(&m->events, m->kind, "skipped", "", 1);
    }
    if (result->corpus_tokens)
        put_corpus_tokens(m, t->mixer.mixture, result->corpus_tokens);
    end_line(m, t->state->step);
}

static void put_task_scores(struct metrics *m, json_t *scores)
{
    for (void *at = json_object_iter(scores); at; at = json_object_iter_next(scores, at))
        if (json_is_real(json_object_iter_value(at)) && (m->file_name || strcmp(json_object_iter_key(at), "loss") != 0))
            put_real(m, json_object_iter_key(at), "", json_real_value(json_object_iter_value(at)));
}

static void put_dev_files(struct metrics *m, json_t *files)
{
    buffer_printf(&m->line, ", \"" DEV_FILES_KEY "\": {");
    for (void *at = json_object_iter(files); at; at = json_object_iter_next(files, at)) {
        m->file_name = json_object_iter_key(at);
        put_file_key(m, m->file_name);
        buffer_printf(&m->line, "{");
        put_task_scores(m, json_object_iter_value(at));
        buffer_printf(&m->line, "}");
    }
    m->file_name = NULL;
    buffer_printf(&m->line, "}");
}

void metrics_write_evaluation(struct metrics *m, const struct trainer *t, const struct scores *scores,
                              json_t *task_scores)
{
    if (!m->file)
        return;
    begin_line(m, "eval", t, scores);
    put_task_scores(m, task_scores);
    if (json_object_get(task_scores, DEV_FILES_KEY))
        put_dev_files(m, json_object_get(task_scores, DEV_FILES_KEY));
    if (mixture_has_several(t->mixer.mixture))
        put_corpora(m, t->mixer.mixture, t->state->stages[t->stage].position, t->evaluation.corpus_scores);
    end_line(m, t->state->step);
}

void metrics_sync(struct metrics *m)
{
    if (!m->file)
        return;
    warn_unless(fsync(fileno(m->file)) == 0, RUN_METRICS, &m->warned);
    warn_unless(fsync(m->events.file) == 0, EVENTS, &m->warned_of_events);
}

json_t *metrics_read_until(const char *folder, const char *kind, int64_t step)
{
    char *path = path_join(folder, RUN_METRICS);
    FILE *file = fopen(path, "r");
    free(path);
    if (!file)
        return NULL;
    struct line last = find_last(file, (struct line_filter){.kind = kind, .step = step});
    fclose(file);
    return last.json;
}

json_t *metrics_read_last(const char *folder, const char *kind)
{
    return metrics_read_until(folder, kind, INT64_MAX);
}
