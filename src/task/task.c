#include "task/task.h"

#include "base/log.h"
#include "dist/watchdog.h"
#include "io/json.h"

#include <math.h>
#include <stdlib.h>

const struct task_option *task_find_option(const struct task *task, const char *name)
{
    for (const struct task_option *option = task->options; option->name; option++)
        if (strcmp(option->name, name) == 0)
            return option;
    return NULL;
}

const char *request_name(const struct task_request *r)
{
    return !r->path ? "--text" : strcmp(r->path, "-") == 0 ? "standard input" : r->path;
}

static void report_cuts(const struct task_set *s, const struct task_request *r)
{
    if (s->cut_examples == 0)
        return;
    log_info("%s: --seq-len %s cuts off %.3g%% of the tokens, in %s of %s example%s", request_name(r),
             format_count(r->seq_len).text, 100 * (double)s->cut_tokens / (double)s->all_tokens,
             format_count(s->cut_examples).text, format_count(s->examples.count).text,
             s->examples.count == 1 ? "" : "s");
}

/* Collective. */
static bool check_same_input(const struct world *w, uint64_t hash, const struct task_request *r, struct error *err)
{
    return world_agree(w,
                       world_matches_rank_0(w, hash) ||
                           error_set(err, "%s is not the same as on rank 0: copy it again", request_name(r)),
                       err);
}

static bool add_examples(struct task_set *s, const struct task_request *r, struct error *err)
{
    if (!s->task->add_examples(s, r, err))
        return false;
    require(text_queue_is_empty(s->texts));
    report_cuts(s, r);
    return s->examples.count > 0 || error_set(err, "%s has no example to use", request_name(r));
}

/* Collective. The texts are compared before their tokens are exchanged, and the fingerprint then covers the answers. */
static bool read_together(struct task_set *s, const struct task_request *r, const struct world *w, struct error *err)
{
    if (!world_agree(w, s->task->read(s, r, err), err) || !check_same_input(w, text_queue_hash(s->texts), r, err))
        return false;
    text_queue_gather(s->texts);
    return world_agree(w, add_examples(s, r, err), err) && check_same_input(w, s->fingerprint, r, err);
}

bool task_read(struct task_set *s, const struct task *task, const struct task_request *r, struct error *err)
{
    struct world world = r->world ? *r->world : world_alone();
    *s = (struct task_set){.task = task, .settings = r->settings};
    s->texts = text_queue_create(&world, r->tokenizer, &s->examples.tokens);
    bool ok = read_together(s, r, &world, err);
    text_queue_free(s->texts);
    s->texts = NULL;
    return ok;
}

void task_close(struct task_set *s)
{
    if (s->task)
        s->task->close(s);
    examples_free(&s->examples);
    *s = (struct task_set){0};
}

static json_t *assess(void *set, const float *results)
{
    struct task_set *s = set;
    if (s->tuning_set)
        s->threshold = s->tuning_set->threshold;
    else if (s->task->tune)
        s->task->tune(s, results);
    return s->task->score(s, results);
}

struct evaluator task_evaluator(struct task_set *s)
{
    struct evaluator e = {&s->examples, s->result_floats, s, s->task->postprocess, .assess = assess};
    evaluator_open(&e);
    return e;
}

bool task_write_predictions(const struct task_set *s, const float *results, FILE *file)
{
    bool ok = true, is_by_id = false;
    for (int64_t i = 0; ok && i < s->count; i++) {
        watchdog_progress();
        json_t *one = s->task->predict(s, results, i), *answer = json_object_get(one, "answer");
        char digits[JSON_KEY_DIGITS];
        is_by_id = answer != NULL;
        json_t *entry = is_by_id ? json_pack("{sO}", json_as_key(json_object_get(one, "id"), digits), answer)
                                 : json_pack("[O]", one);
        ok = fputs(i > 0      ? ",\n  "
                   : is_by_id ? "{\n  "
                              : "[\n  ",
                   file) >= 0 &&
             json_dumpf(entry, file, JSON_EMBED | JSON_REAL_PRECISION(9)) == 0;
        json_decref(entry);
        json_decref(one);
    }
    return ok && fputs(is_by_id ? "\n}\n" : "\n]\n", file) >= 0;
}

double task_load_threshold(const struct task_request *r, double otherwise)
{
    const json_t *stored = json_object_get(r->settings, "threshold");
    return r->has_threshold ? r->threshold : json_is_number(stored) ? json_number_value(stored) : otherwise;
}

void task_store_threshold(struct task_set *s, double threshold)
{
    s->threshold = threshold;
    json_object_set_new(s->settings, "threshold", json_real(threshold));
}

void task_add_cut(struct task_set *s, struct example example, int64_t whole_tokens)
{
    int64_t lost = whole_tokens - example.first.length - example.second.length;
    s->cut_examples += lost > 0;
    s->cut_tokens += lost;
    s->all_tokens += whole_tokens;
    examples_add(&s->examples, example);
}

double task_log_sum_exp(const float *scores, int64_t count)
{
    double top = -INFINITY, sum = 0;
    for (int64_t i = 0; i < count; i++)
        top = fmax(top, scores[i]);
    for (int64_t i = 0; i < count; i++)
        sum += exp(scores[i] - top);
    return top + log(sum);
}

json_t *task_real(float value)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%.9g", value);
    return json_real(strtod(digits, NULL));
}
