/* SQuAD: extractive question answering. A passage that is too long is split into overlapping windows. */
#include "base/log.h"
#include "io/json.h"
#include "task/answers.h"
#include "task/squad/squad_file.h"
#include "task/threshold.h"

#include <float.h>
#include <stdlib.h>

enum { MAX_QUESTION_TOKENS = 64, DEFAULT_STRIDE = 128, DEFAULT_MAX_ANSWER_LENGTH = 30, MAX_STORED_LENGTH = 1 << 20 };

/* A window's result has its best span, relative to the window's passage tokens, and the no-answer score of [CLS]. */
enum { BEST_SCORE, BEST_FIRST, BEST_LAST, NONE_SCORE, RESULT_FLOATS };

struct squad {
    struct questions questions;
    int64_t *first_windows; /* [questions + 1] */
    int64_t stride, max_answer_length;
    bool abstains;           /* the model may say that a question has no answer */
    int64_t absent, inexact; /* counts of answers that are not in their passage, or that no span reproduces */
};

/* Returns the passage's text for the tokens [first, last], which are indices into all of the set's tokens. */
static struct text span_text(const struct task_set *s, const struct question *q, int64_t first, int64_t last)
{
    const struct squad *own = s->own;
    const struct byte_span *spans = s->examples.tokens.spans;
    const char *passage = questions_text(&own->questions, q->passage).data;
    return text_trim((struct text){passage + spans[first].start, max64(spans[last].end - spans[first].start, 0)});
}

/* Returns the tokens that overlap the first gold answer. The range is empty if that is not in the passage. */
static struct token_range find_answer(const struct task_set *s, const struct question *q, struct token_range passage)
{
    const struct squad *own = s->own;
    if (q->answer_start < 0)
        return (struct token_range){0};
    int64_t end = q->answer_start + questions_text(&own->questions, q->answers.first).bytes;
    return ids_covering(&s->examples.tokens, passage, (struct byte_span){q->answer_start, end});
}

/* Returns whether any window holds the whole answer. The target of the other windows is [CLS]. */
static bool add_windows(struct task_set *s, const struct task_request *r, struct token_range question,
                        struct token_range passage, struct token_range answer)
{
    const struct squad *own = s->own;
    int64_t room = r->seq_len - examples_special_tokens(&s->examples) - question.length,
            end = passage.start + passage.length;
    bool is_held = false;
    for (int64_t start = passage.start;; start += own->stride < room ? own->stride : ceil_div(room, 2)) {
        struct example window = {question, .second = {start, (int32_t)min64(room, end - start)}};
        if (answer.length > 0 && answer.start >= start && answer.start + answer.length <= start + room) {
            window.answer[SPAN_START] = example_second_start(&s->examples, &window) + (int32_t)(answer.start - start);
            window.answer[SPAN_END] = window.answer[SPAN_START] + answer.length - 1;
            is_held = true;
        }
        examples_add(&s->examples, window);
        if (start + room >= end)
            return is_held;
    }
}

static void add_question(struct task_set *s, const struct task_request *r, const struct question *q,
                         struct token_range question, struct token_range passage)
{
    struct squad *own = s->own;
    struct token_range answer = find_answer(s, q, passage);
    bool is_absent = q->answers.count > 0 && answer.length == 0;
    own->absent += is_absent;
    if (is_absent && r->purpose == FOR_TRAINING)
        return;
    int64_t max = min64(MAX_QUESTION_TOKENS, (r->seq_len - examples_special_tokens(&s->examples)) / 2);
    question.length = (int32_t)min64(question.length, max);
    bool is_held = add_windows(s, r, question, passage, answer);
    if (answer.length > 0)
        own->inexact += !is_held || !text_equals(span_text(s, q, answer.start, answer.start + answer.length - 1),
                                                 text_trim(questions_text(&own->questions, q->answers.first)));
}

static void report(const struct task_set *s, const struct task_request *r)
{
    const struct squad *own = s->own;
    if (r->path)
        log_info("%s: %s question%s in %s window%s", request_name(r), format_count(s->count).text,
                 s->count == 1 ? "" : "s", format_count(s->examples.count).text, s->examples.count == 1 ? "" : "s");
    if (r->purpose != FOR_PREDICTING && own->inexact > 0)
        log_info("%s: answers that begin or end within a token, or that fit in no window: %s", request_name(r),
                 format_count(own->inexact).text);
    if (r->purpose != FOR_PREDICTING && own->absent > 0)
        log_warning("%s: questions whose answer is not in their passage%s: %s", request_name(r),
                    r->purpose == FOR_TRAINING ? ", and which are therefore left out" : "",
                    format_count(own->absent).text);
}

static bool add_examples(struct task_set *s, const struct task_request *r, struct error *err)
{
    (void)err;
    struct squad *own = s->own;
    own->first_windows = memory_alloc(s->count + 1, sizeof *own->first_windows);
    struct token_range passage = {0};
    for (int64_t i = 0; i < s->count; i++) {
        if (questions_starts_passage(&own->questions, i))
            passage = text_queue_take(s->texts, NULL);
        add_question(s, r, &own->questions.items[i], text_queue_take(s->texts, NULL), passage);
        own->first_windows[i + 1] = s->examples.count;
    }
    report(s, r);
    return true;
}

static void add_texts(struct text_queue *texts, const struct questions *q)
{
    for (int64_t i = 0; i < q->count; i++) {
        if (questions_starts_passage(q, i))
            text_queue_add(texts, questions_text(q, q->items[i].passage), NULL);
        text_queue_add(texts, text_trim(questions_text(q, q->items[i].text)), NULL);
    }
}

static bool read_questions(struct questions *q, const struct task_request *r, struct error *err)
{
    if (r->path)
        return questions_read(q, squad_file_take, r->path, r->encoding, r->purpose, err);
    if (!r->texts[1])
        return error_set(err, "this model answers a question about a passage: give the passage as --second-text");
    struct question question = {.text = questions_store(q, text_of(r->texts[0])), .answer_start = -1};
    question.passage = questions_store(q, text_of(r->texts[1]));
    questions_add(q, question, NULL);
    return true;
}

static int64_t choose_length(int64_t given, const json_t *settings, const char *key, int64_t usual)
{
    int64_t stored = json_integer_value(json_object_get(settings, key));
    return given ? given : stored >= 1 && stored <= MAX_STORED_LENGTH ? stored : usual;
}

static void load_settings(struct task_set *s, const struct task_request *r)
{
    struct squad *own = s->own;
    own->stride = choose_length(r->stride, s->settings, "stride", DEFAULT_STRIDE);
    own->max_answer_length =
        choose_length(r->max_answer_length, s->settings, "max_answer_length", DEFAULT_MAX_ANSWER_LENGTH);
    /* A new or foreign model has no such setting, and then abstains only if the file has unanswerable questions. */
    own->abstains = r->has_threshold || json_flag_at(s->settings, "abstains", own->questions.may_be_unanswerable);
    s->threshold = task_load_threshold(r, 0);
}

static void store_settings(const struct task_set *s)
{
    const struct squad *own = s->own;
    json_object_update_new(s->settings, json_pack("{sI sI sb}", "stride", (json_int_t)own->stride, "max_answer_length",
                                                  (json_int_t)own->max_answer_length, "abstains", own->abstains));
}

static bool read_set(struct task_set *s, const struct task_request *r, struct error *err)
{
    struct squad *own = s->own = memory_alloc(1, sizeof *own);
    if (!read_questions(&own->questions, r, err))
        return false;
    load_settings(s, r);
    if (r->purpose == FOR_TRAINING)
        store_settings(s);
    if (r->purpose == FOR_SCORING && own->questions.may_be_unanswerable && !own->abstains)
        log_warning("%s has questions without an answer, but the model was trained to answer every question",
                    request_name(r));
    s->examples = examples_begin(r->tokenizer, r->token_types, true);
    s->examples.head = (struct head){HEAD_SPANS, SPAN_OUTPUTS};
    s->examples.tokens.wants_spans = true;
    s->count = own->questions.count;
    s->result_floats = RESULT_FLOATS;
    s->metric = answers_metric(&own->questions);
    s->fingerprint = questions_fingerprint(&own->questions);
    add_texts(s->texts, &own->questions);
    return true;
}

static void close_set(struct task_set *s)
{
    struct squad *own = s->own;
    questions_free(&own->questions);
    free(own->first_windows);
    free(own);
}

static void postprocess(const void *set, int64_t example, const float *scores, float *result)
{
    const struct task_set *s = set;
    const struct squad *own = s->own;
    const struct example *window = &s->examples.items[example];
    const float *passage = scores + (int64_t)example_second_start(&s->examples, window) * SPAN_OUTPUTS;
    result[NONE_SCORE] = scores[SPAN_START] + scores[SPAN_END];
    result[BEST_SCORE] = -FLT_MAX;
    for (int64_t first = 0; first < window->second.length; first++) {
        for (int64_t last = first; last < min64(window->second.length, first + own->max_answer_length); last++) {
            float score = passage[first * SPAN_OUTPUTS + SPAN_START] + passage[last * SPAN_OUTPUTS + SPAN_END];
            if (score > result[BEST_SCORE]) {
                result[BEST_SCORE] = score;
                result[BEST_FIRST] = (float)first;
                result[BEST_LAST] = (float)last;
            }
        }
    }
}

struct best_span {
    struct text answer;
    double no_answer_margin; /* the lowest no-answer score of any window, minus the best span's score */
};

static struct best_span find_best_span(const struct task_set *s, const float *results, int64_t index)
{
    const struct squad *own = s->own;
    struct text answer = text_of("");
    float best = -FLT_MAX, none = FLT_MAX;
    for (int64_t i = own->first_windows[index]; i < own->first_windows[index + 1]; i++) {
        const float *result = results + i * RESULT_FLOATS;
        int64_t start = s->examples.items[i].second.start;
        none = result[NONE_SCORE] < none ? result[NONE_SCORE] : none;
        if (result[BEST_SCORE] > best && s->examples.items[i].second.length > 0) {
            best = result[BEST_SCORE];
            answer = span_text(s, &own->questions.items[index], start + (int64_t)result[BEST_FIRST],
                               start + (int64_t)result[BEST_LAST]);
        }
    }
    return (struct best_span){answer, answer.bytes > 0 ? (double)none - best : 0};
}

static struct text answer_to(const struct task_set *s, const float *results, int64_t index)
{
    const struct squad *own = s->own;
    struct best_span best = find_best_span(s, results, index);
    return own->abstains && best.no_answer_margin > s->threshold ? text_of("") : best.answer;
}

static double total_f1_gain(const void *context, int64_t taken, double sum)
{
    (void)context, (void)taken;
    return sum;
}

static void tune(struct task_set *s, const float *results)
{
    const struct squad *own = s->own;
    if (!own->abstains)
        return;
    bool by_characters = s->metric && strcmp(s->metric, F1_CHARACTERS) == 0;
    struct ranked *items = memory_alloc(s->count, sizeof *items);
    for (int64_t i = 0; i < s->count; i++) {
        struct best_span best = find_best_span(s, results, i);
        struct match answering = answers_match(&own->questions, i, best.answer),
                     abstaining = answers_match(&own->questions, i, text_of(""));
        items[i] =
            (struct ranked){best.no_answer_margin, by_characters ? answering.f1_characters - abstaining.f1_characters
                                                                 : answering.f1 - abstaining.f1};
    }
    task_store_threshold(s, threshold_find(items, s->count, total_f1_gain, NULL));
    free(items);
}

static json_t *score(const struct task_set *s, const float *results)
{
    const struct squad *own = s->own;
    json_t *scores = answers_score_results(&own->questions, answer_to, s, results);
    if (own->abstains)
        json_object_set_new(scores, "threshold", json_real(s->threshold));
    return scores;
}

static json_t *predict(const struct task_set *s, const float *results, int64_t item)
{
    const struct squad *own = s->own;
    return questions_prediction(&own->questions, item, answer_to(s, results, item));
}

static json_t *score_file(const struct task_request *data, const char *predictions, struct error *err)
{
    return answers_score_file(squad_file_take, data->path, data->encoding, predictions, err);
}

/* The defaults are those of NVIDIA's BERT. */
static const struct task_option options[] = {
    {"seq-len", "384"},  {"epochs", "2"},
    {"lr", "3e-5"},      {"batch", "32"},
    {"stride", NULL},    {"max-answer-length", NULL},
    {"threshold", NULL}, {0},
};

const struct task squad_task = {
    .name = "squad",
    .options = options,
    .inference_seq_len = 384,
    .read = read_set,
    .add_examples = add_examples,
    .close = close_set,
    .postprocess = postprocess,
    .tune = tune,
    .score = score,
    .predict = predict,
    .score_file = score_file,
};
