#include "task/classify/label_scores.h"

#include "task/confusion.h"
#include "task/correlation.h"
#include "task/table/names.h"

#include <math.h>
#include <stdlib.h>

static float output_at(const struct outcomes *o, int64_t row, int64_t output)
{
    return o->outputs[row * o->labels->head.outputs + output];
}

int32_t outcomes_likeliest(const struct outcomes *o, int64_t row)
{
    int32_t best = 0;
    for (int32_t label = 1; label < o->labels->head.outputs; label++)
        best = output_at(o, row, label) > output_at(o, row, best) ? label : best;
    return best;
}

bool outcomes_predict(const struct outcomes *o, int64_t row, int32_t label)
{
    return label < o->labels->head.outputs && output_at(o, row, label) >= o->threshold;
}

static bool has_label(const struct labels *l, int64_t row, int32_t label)
{
    for (int64_t i = l->firsts[row]; i < l->firsts[row + 1]; i++)
        if (l->items[i].output == label)
            return true;
    return false;
}

/* Labels */

static double micro_f1(const void *actual, int64_t taken, double hits)
{
    return confusion_f1((struct confusion){hits, (double)taken, *(const double *)actual});
}

double outcomes_best_threshold(const struct outcomes *o)
{
    int64_t outputs = o->labels->head.outputs;
    struct ranked *items = memory_alloc(o->rows * outputs, sizeof *items);
    for (int64_t i = 0; i < o->rows * outputs; i++)
        items[i] = (struct ranked){-o->outputs[i], has_label(o->labels, i / outputs, (int32_t)(i % outputs))};
    double actual = (double)o->labels->firsts[o->rows],
           cut = -threshold_find(items, o->rows * outputs, micro_f1, &actual);
    free(items);
    return fmin(fmax(cut, 0), 1);
}

/* The probability that a positive row scores above a negative one. The label must have both kinds of row. */
static double auroc(const struct outcomes *o, int32_t label, double actual)
{
    struct ranked *items = memory_alloc(o->rows, sizeof *items);
    for (int64_t row = 0; row < o->rows; row++)
        items[row] = (struct ranked){output_at(o, row, label), has_label(o->labels, row, label)};
    rank_in_place(items, o->rows);
    double ranks = 0;
    for (int64_t i = 0; i < o->rows; i++)
        ranks += items[i].key * items[i].value;
    free(items);
    return percent(ranks - actual * (actual + 1) / 2, actual * ((double)o->rows - actual));
}

/* Passed as `always` to score the model's predictions, instead of a baseline that always predicts one label. */
enum { THE_MODEL = -1 };

/* Fills the confusion counts of each label. Returns the number of rows whose labels are all predicted correctly. */
static double count_outcomes(const struct outcomes *o, int32_t always, struct confusion *counts)
{
    const struct labels *l = o->labels;
    double right_rows = 0;
    for (int64_t row = 0; row < o->rows; row++) {
        int32_t only = always != THE_MODEL || l->head.kind == HEAD_MULTI_LABEL ? always : outcomes_likeliest(o, row);
        bool is_right = true;
        for (int32_t label = 0; label < l->names.size; label++) {
            bool predicted = only >= 0 ? label == only : outcomes_predict(o, row, label),
                 actual = has_label(l, row, label);
            counts[label].hits += predicted && actual;
            counts[label].predicted += predicted;
            counts[label].actual += actual;
            is_right &= predicted == actual;
        }
        right_rows += is_right;
    }
    return right_rows;
}

/* The Matthews correlation of a single-label problem, for any number of classes. It is 0 if either side is constant. */
static double matthews(const struct confusion *counts, int32_t classes, double rows)
{
    double covariance = 0, predicted_variance = rows * rows, actual_variance = rows * rows;
    for (const struct confusion *c = counts; c < counts + classes; c++) {
        covariance += c->hits * rows - c->predicted * c->actual;
        predicted_variance -= c->predicted * c->predicted;
        actual_variance -= c->actual * c->actual;
    }
    return percent(covariance, sqrt(predicted_variance * actual_variance));
}

static bool is_binary(const struct labels *l)
{
    return l->head.kind == HEAD_SINGLE_LABEL && l->head.outputs == 2;
}

/* Of two classes, the positive one is the second, unless their names say that it is the first. */
static int32_t positive_label(const struct labels *l)
{
    struct text first = vocab_token(&l->names, 0), second = vocab_token(&l->names, 1);
    int64_t prefix = second.bytes - first.bytes;
    bool is_negated =
        prefix > 0 && names_equal(text_after(second, prefix), first) &&
        names_contain("not,not_,not-,non,non_,non-,no,no_,no-,un,in,ir", (struct text){second.data, prefix});
    return !is_negated && !names_contain("1,true,yes,positive,pos", first) ? 1 : 0;
}

/*
 * As in scikit-learn, a class that is neither present nor predicted counts in macro F1 only for multi-label problems.
 */
static json_t *overall_scores(const struct outcomes *o, int32_t always, struct confusion *counts)
{
    bool is_multi = o->labels->head.kind == HEAD_MULTI_LABEL;
    double accuracy = percent(count_outcomes(o, always, counts), (double)o->rows), sum = 0, labels = 0;
    struct confusion all = {0};
    for (const struct confusion *c = counts; c < counts + o->labels->names.size; c++) {
        all = confusion_sum(all, *c);
        sum += confusion_f1(*c);
        labels += is_multi || c->predicted + c->actual > 0;
    }
    json_t *scores = json_pack("{sf}", is_multi ? "f1_micro" : "accuracy", 0.0);
    json_object_update_new(
        scores, json_pack("{sf sf sf}", "accuracy", accuracy, "f1_micro", confusion_f1(all), "f1_macro", sum / labels));
    if (is_binary(o->labels))
        json_object_set_new(scores, "f1_binary", json_real(confusion_f1(counts[positive_label(o->labels)])));
    if (!is_multi)
        json_object_set_new(scores, "matthews", json_real(matthews(counts, o->labels->names.size, (double)o->rows)));
    return scores;
}

static void add_per_label(json_t *scores, const struct outcomes *o, const struct confusion *counts)
{
    json_t *all = json_object();
    double sum = 0, labels = 0;
    for (int32_t label = 0; label < o->labels->names.size; label++) {
        struct confusion c = counts[label];
        bool has_auroc = label < o->labels->head.outputs && c.actual > 0 && c.actual < (double)o->rows;
        double area = has_auroc ? auroc(o, label, c.actual) : 0;
        sum += area;
        labels += has_auroc;
        json_object_set_new(all, vocab_token(&o->labels->names, label).data,
                            json_pack("{sf sf sf so? sI}", "f1", confusion_f1(c), "precision",
                                      percent(c.hits, c.predicted), "recall", percent(c.hits, c.actual), "auroc",
                                      has_auroc ? json_real(area) : NULL, "examples", (json_int_t)c.actual));
    }
    if (labels > 0)
        json_object_set_new(scores, "auroc_macro", json_real(sum / labels));
    json_object_set_new(scores, "per_label", all);
}

json_t *outcomes_score_labels(const struct outcomes *o)
{
    int32_t labels = o->labels->names.size, commonest = 0;
    struct confusion *counts = memory_alloc(2 * (int64_t)labels, sizeof *counts);
    json_t *scores = overall_scores(o, THE_MODEL, counts);
    bool is_constant = o->rows > 1, varies = false;
    for (int32_t label = 0; label < labels; label++) {
        commonest = counts[label].actual > counts[commonest].actual ? label : commonest;
        is_constant &= counts[label].predicted == 0 || counts[label].predicted == (double)o->rows;
        varies |= counts[label].actual > 0 && counts[label].actual < (double)o->rows;
    }
    if (o->labels->head.kind == HEAD_MULTI_LABEL)
        json_object_set_new(scores, "threshold", json_real(o->threshold));
    add_per_label(scores, o, counts);
    if (is_binary(o->labels))
        json_object_set_new(scores, "positive_label",
                            json_string(vocab_token(&o->labels->names, positive_label(o->labels)).data));
    json_t *baseline = overall_scores(o, commonest, counts + labels);
    json_object_set_new(baseline, "label", json_string(vocab_token(&o->labels->names, commonest).data));
    json_object_set_new(scores, "majority_baseline", baseline);
    json_object_set_new(scores, "is_constant", json_boolean(is_constant && varies));
    free(counts);
    return scores;
}

/* Regression */

/* With several outputs, each metric is averaged over the outputs. */
json_t *outcomes_score_values(const struct outcomes *o)
{
    int64_t outputs = o->labels->head.outputs;
    double pearson = 0, spearman = 0, errors = 0, spread = 0, own_spread = 0, terms = (double)(o->rows * outputs);
    struct ranked *pairs = memory_alloc(o->rows, sizeof *pairs);
    for (int64_t output = 0; output < outputs; output++) {
        for (int64_t row = 0; row < o->rows; row++) {
            pairs[row] = (struct ranked){output_at(o, row, output), o->labels->items[row * outputs + output].value};
            errors += pow(pairs[row].key - pairs[row].value, 2);
        }
        struct moments m = moments_of(pairs, o->rows);
        spread += m.yy;
        own_spread += m.xx;
        pearson += correlation_of(m) / (double)outputs;
        spearman += rank_correlation(pairs, o->rows) / (double)outputs;
    }
    free(pairs);
    return json_pack("{sf sf sf s{sf} sb}", "pearson", pearson, "spearman", spearman, "mean_squared_error",
                     errors / terms, "mean_baseline", "mean_squared_error", spread / terms, "is_constant",
                     own_spread < 1e-6 * spread);
}
