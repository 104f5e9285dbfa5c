/* A text, or a pair, has one label, several, or values. */
#include "base/log.h"
#include "task/label_scores.h"

#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

#define USUAL_THRESHOLD 0.5

struct classify {
    struct table table;
    struct columns columns;
    struct labels labels;
};

/* As transformers does it: the longer text gives way, and if both must, it keeps any odd token. */
static void cut_to_fit(struct example *x, int32_t room)
{
    bool first_is_longer = x->first.length > x->second.length;
    int32_t *longer = first_is_longer ? &x->first.length : &x->second.length;
    int32_t *shorter = first_is_longer ? &x->second.length : &x->first.length;
    if (*longer + (int64_t)*shorter <= room)
        return;
    *shorter = (int32_t)min64(*shorter, room / 2);
    *longer = room - *shorter;
}

static void add_row(struct task_set *s, const struct task_request *r, int64_t row)
{
    const struct classify *own = s->own;
    struct stretch texts[2] = {{0}};
    for (int32_t i = 0; i < own->columns.texts.count; i++) {
        struct text text = text_of(grid_cell(&own->table.grid, row, own->columns.texts.items[i]));
        texts[i] = task_encode(s, r, text);
        s->fingerprint = XXH3_64bits_withSeed(text.data, (size_t)text.bytes, s->fingerprint);
    }
    struct example example = {texts[0], .second = texts[1]};
    cut_to_fit(&example, (int32_t)r->seq_len - examples_frame(&s->examples));
    task_add_cut(s, example, (int64_t)texts[0].length + texts[1].length);
    for (int64_t i = own->labels.firsts[row]; i < own->labels.firsts[row + 1]; i++) {
        struct target target = own->labels.items[i];
        s->fingerprint = XXH3_64bits_withSeed(&target, sizeof target, s->fingerprint);
        if (target.output < own->labels.head.outputs)
            examples_add_target(&s->examples, target);
    }
}

static void report(const struct task_set *s, const struct task_request *r)
{
    static const char *const problems[] = {
        [HEAD_SINGLE_LABEL] = "single-label", [HEAD_MULTI_LABEL] = "multi-label", [HEAD_REGRESSION] = "regression"};
    const struct classify *own = s->own;
    char *layout = columns_describe(&own->columns, &own->table);
    if (r->path)
        log_info("%s: %s rows; %s", request_name(r), format_count(s->count).text, layout);
    free(layout);
    struct head head = own->labels.head;
    if (r->purpose == FOR_TRAINING)
        log_info("problem: %s, with %s %s%s", problems[head.kind], format_count(head.outputs).text,
                 head.kind == HEAD_REGRESSION ? "value" : "label", head.outputs > 1 ? "s" : "");
}

/* What finetune was told answers the same questions about later files. */
static void remember_options(const struct table_options *o, json_t *settings)
{
    json_object_update_new(settings, json_pack("{ss* ss* ss so* so*}", "separator",
                                               o->separator ? separator_name(o->separator) : NULL, "label_separator",
                                               o->label_separator, "missing_labels",
                                               o->missing_labels ? o->missing_labels : "auto", "header",
                                               o->header ? json_boolean(o->header == CHOICE_YES) : NULL, "merge_labels",
                                               o->merges_labels ? json_boolean(o->merges_labels == CHOICE_YES) : NULL));
}

static bool read_set(struct task_set *s, const struct task_request *r, struct error *err)
{
    struct classify *own = s->own = memory_alloc(1, sizeof *own);
    if (!columns_read_table(&own->columns, &own->table, r, err) ||
        !labels_read(&own->labels, &own->table, &own->columns, r, err))
        return false;
    if (r->head.outputs == 0) {
        columns_remember(&own->columns, &own->table, s->settings);
        remember_options(&r->table, s->settings);
    }
    s->examples = examples_begin(r->tokenizer, r->token_types, own->columns.texts.count == 2);
    s->examples.head = own->labels.head;
    s->labels_fit_source = own->labels.fit_source;
    s->count = own->table.grid.row_count;
    s->result_floats = own->labels.head.outputs;
    for (int64_t row = 0; row < s->count; row++)
        add_row(s, r, row);
    report(s, r);
    return true;
}

static void close_set(struct task_set *s)
{
    struct classify *own = s->own;
    labels_free(&own->labels);
    columns_free(&own->columns);
    table_free(&own->table);
    free(own);
}

static void postprocess(const void *set, int64_t example, const float *scores, float *result)
{
    (void)example;
    struct head head = ((const struct task_set *)set)->examples.head;
    double log_sum = head.kind == HEAD_SINGLE_LABEL ? task_log_sum_exp(scores, head.outputs) : 0;
    for (int64_t i = 0; i < head.outputs; i++)
        result[i] = (float)(head.kind == HEAD_SINGLE_LABEL  ? exp(scores[i] - log_sum)
                            : head.kind == HEAD_MULTI_LABEL ? 1 / (1 + exp(-(double)scores[i]))
                                                            : scores[i]);
}

static struct outcomes outcomes_of(const struct task_set *s, const float *results)
{
    const struct classify *own = s->own;
    return (struct outcomes){&own->labels, s->count, results, task_threshold(s->settings, USUAL_THRESHOLD)};
}

static void tune(const struct task_set *s, const float *results)
{
    struct outcomes o = outcomes_of(s, results);
    if (s->examples.head.kind == HEAD_MULTI_LABEL)
        json_object_set_new(s->settings, "threshold", json_real(outcomes_best_threshold(&o)));
}

static json_t *score(const struct task_set *s, const float *results)
{
    const struct classify *own = s->own;
    struct outcomes o = outcomes_of(s, results);
    json_t *scores = s->examples.head.kind == HEAD_REGRESSION ? outcomes_score_values(&o) : outcomes_score_labels(&o);
    json_object_set_new(scores, "examples", json_integer(s->count));
    json_object_set_new(scores, "unlabelled_rows", json_integer(own->labels.unlabelled_rows));
    json_object_set_new(scores, "cut_examples", json_integer(s->cut_examples));
    return scores;
}

static json_t *predict(const struct task_set *s, const float *results, int64_t item)
{
    const struct classify *own = s->own;
    struct outcomes o = outcomes_of(s, results);
    struct head head = s->examples.head;
    json_t *names = json_object_get(s->settings, "labels"), *by_name = json_object(), *chosen = json_array();
    for (int32_t i = 0; i < head.outputs; i++) {
        json_t *name = json_array_get(names, (size_t)i);
        json_object_set_new(by_name, json_string_value(name), task_real(results[item * head.outputs + i]));
        if (head.kind == HEAD_MULTI_LABEL && outcomes_predict(&o, item, i))
            json_array_append(chosen, name);
    }
    json_t *line = json_pack("{so}", "id", columns_id(&own->columns, &own->table, item));
    if (head.kind == HEAD_MULTI_LABEL)
        json_object_set(line, "labels", chosen);
    else if (head.kind == HEAD_SINGLE_LABEL)
        json_object_set(line, "label", json_array_get(names, (size_t)outcomes_likeliest(&o, item)));
    else if (head.outputs == 1)
        json_object_set_new(line, "label", task_real(results[item]));
    if (head.kind != HEAD_REGRESSION || head.outputs > 1)
        json_object_set(line, head.kind == HEAD_REGRESSION ? "labels" : "probabilities", by_name);
    json_decref(by_name);
    json_decref(chosen);
    return line;
}

const struct task classify_task = {"classify", read_set, close_set, postprocess, tune, score, predict};
