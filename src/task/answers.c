#include "task/answers.h"

#include "base/log.h"
#include "tokenizer/unicode.h"

#include <math.h>
#include <stdlib.h>
#include <utf8proc.h>

static bool is_in_word(int32_t code)
{
    utf8proc_category_t category = utf8proc_category(code);
    return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO) ||
           (category >= UTF8PROC_CATEGORY_ND && category <= UTF8PROC_CATEGORY_NO);
}

/* Normalized words, each followed by a space. */
struct normalized_words {
    struct buffer text;
    int64_t run_start; /* where the trailing run of letters and digits starts */
};

static void end_word(struct normalized_words *w)
{
    if (w->text.length > 0 && w->text.data[w->text.length - 1] != ' ')
        buffer_append(&w->text, " ", 1);
}

/* An article is removed wherever no letter or digit is next to it, even between curly quotes. */
static void end_run(struct normalized_words *w)
{
    struct text run = {w->text.data + w->run_start, w->text.length - w->run_start};
    if (text_equals(run, text_of("a")) || text_equals(run, text_of("an")) || text_equals(run, text_of("the"))) {
        w->text.length = w->run_start;
        end_word(w);
    }
}

static void add_character(struct normalized_words *w, int32_t code)
{
    bool is_white = unicode_is_white(code) || (code >= 0x1c && code <= 0x1f);
    uint8_t utf8[4];
    if (!is_in_word(code))
        end_run(w);
    if (is_white)
        end_word(w);
    else
        buffer_append(&w->text, utf8, utf8proc_encode_char(code, utf8));
    w->run_start = is_in_word(code) ? w->run_start : w->text.length;
}

static struct buffer normalize(struct text text)
{
    struct normalized_words w = {0};
    buffer_append(&w.text, "", 0);
    for (const char *at = text.data, *end = at + text.bytes; at < end;) {
        int32_t code = unicode_next(&at, end), small[2];
        if (code > ' ' && code < 0x7f && !is_in_word(code))
            continue;
        for (int i = 0, count = unicode_lowercase(code, small); i < count; i++)
            add_character(&w, small[i]);
    }
    add_character(&w, ' ');
    return w.text;
}

/* Returns the characters of normalized words, each as a word of its own. Punctuation of any script is left out. */
static struct buffer split_into_characters(struct buffer words)
{
    struct buffer characters = {0};
    buffer_append(&characters, "", 0);
    for (const char *at = words.data, *end = at + words.length; at < end;) {
        const char *start = at;
        int32_t code = unicode_next(&at, end);
        if (code != ' ' && !unicode_is_punctuation(code))
            buffer_printf(&characters, "%.*s ", (int)(at - start), start);
    }
    return characters;
}

/*
 * If `shared` is NULL, adds each word to `unmatched`. Otherwise it matches each word against `unmatched`, and counts
 * the matches in *shared. Returns the number of words.
 */
static int64_t count_words(struct vocab *distinct, int64_t *unmatched, struct buffer words, int64_t *shared)
{
    int64_t count = 0;
    for (const char *at = words.data, *end = NULL; at < words.data + words.length; at = end + 1, count++) {
        end = memchr(at, ' ', (size_t)(words.data + words.length - at));
        int32_t word = vocab_intern(distinct, (struct text){at, end - at});
        if (shared)
            *shared += unmatched[word]-- > 0;
        else
            unmatched[word]++;
    }
    return count;
}

static double f1_of_words(struct buffer answer, struct buffer prediction)
{
    struct vocab distinct = {0};
    int64_t *unmatched = memory_alloc(answer.length + prediction.length, sizeof *unmatched), shared = 0;
    int64_t words = count_words(&distinct, unmatched, answer, NULL);
    words += count_words(&distinct, unmatched, prediction, &shared);
    free(unmatched);
    vocab_free(&distinct);
    return words > 0 ? 2 * (double)shared / (double)words : 0;
}

static struct match compare(struct buffer answer, struct buffer prediction)
{
    if (text_equals((struct text){answer.data, answer.length}, (struct text){prediction.data, prediction.length}))
        return (struct match){1, 1, 1};
    struct buffer characters[] = {split_into_characters(answer), split_into_characters(prediction)};
    struct match m = {0, f1_of_words(answer, prediction), f1_of_words(characters[0], characters[1])};
    buffer_free(&characters[0]);
    buffer_free(&characters[1]);
    return m;
}

/*
 * The official scripts differ over an answer that has no words, such as "." or "the". In SQuAD 1.1's and ReCoRD's, a
 * prediction without words matches it exactly, with an F1 of 0. SQuAD 2.0's leaves such an answer out, and where no
 * answer is left, only a prediction without words is right.
 */
struct match answers_match(const struct questions *q, int64_t index, struct text prediction)
{
    struct string_list answers = q->items[index].answers;
    struct buffer predicted = normalize(prediction);
    struct match best = {0};
    bool has_words = false, is_squad_2 = q->may_be_unanswerable || answers.count == 0;
    for (int32_t i = 0; i < answers.count; i++) {
        struct buffer answer = normalize(questions_text(q, answers.first + i));
        struct match m =
            answer.length > 0 ? compare(answer, predicted) : (struct match){!is_squad_2 && predicted.length == 0, 0, 0};
        best =
            (struct match){fmax(best.exact, m.exact), fmax(best.f1, m.f1), fmax(best.f1_characters, m.f1_characters)};
        has_words |= answer.length > 0;
        buffer_free(&answer);
    }
    if (is_squad_2 && !has_words && predicted.length == 0)
        best = (struct match){1, 1, 1};
    buffer_free(&predicted);
    return best;
}

/* Korean has spaces, but joins its particles to the words, and is scored by characters too. */
static bool is_scored_by_characters(int32_t code)
{
    static const struct {
        int32_t first, last;
    } scripts[] = {
        {0x0E00, 0x0FFF}, /* Thai, Lao and Tibetan */
        {0x1000, 0x109F}, /* Myanmar */
        {0x1780, 0x17FF}, /* Khmer */
        {0x3040, 0x30FF}, /* Hiragana and Katakana */
        {0xAC00, 0xD7AF}, /* Hangul */
    };
    for (int i = 0; i < COUNT_OF(scripts); i++)
        if (code >= scripts[i].first && code <= scripts[i].last)
            return true;
    return unicode_is_ideograph(code);
}

const char *answers_metric(const struct questions *q)
{
    int64_t answers = 0, unspaced = 0;
    for (const struct question *x = q->items; x < q->items + q->count; x++) {
        struct text answer = x->answers.count > 0 ? questions_text(q, x->answers.first) : text_of("");
        bool has_letter = false, is_unspaced = false;
        for (const char *at = answer.data, *end = at + answer.bytes; at < end;) {
            int32_t code = unicode_next(&at, end);
            has_letter |= unicode_is_letter(code);
            is_unspaced |= is_scored_by_characters(code);
        }
        answers += has_letter;
        unspaced += is_unspaced;
    }
    return 2 * unspaced > answers ? F1_CHARACTERS : NULL;
}

static void put_mean(json_t *scores, const char *name, double sum, int64_t count)
{
    if (count > 0)
        json_object_set_new(scores, name, json_real(100 * sum / (double)count));
}

/* A prediction with NULL for its data is missing, and scores 0. */
static json_t *score_all(const struct questions *q, const struct text *predictions)
{
    struct match sums[2] = {{0}}; /* for unanswerable and for answerable questions */
    int64_t answerable = 0;
    for (int64_t i = 0; i < q->count; i++) {
        struct match m = predictions[i].data ? answers_match(q, i, predictions[i]) : (struct match){0};
        struct match *sum = &sums[q->items[i].answers.count > 0];
        *sum = (struct match){sum->exact + m.exact, sum->f1 + m.f1, sum->f1_characters + m.f1_characters};
        answerable += q->items[i].answers.count > 0;
    }
    json_t *scores = json_object();
    put_mean(scores, "f1", sums[0].f1 + sums[1].f1, q->count);
    put_mean(scores, "exact_match", sums[0].exact + sums[1].exact, q->count);
    put_mean(scores, F1_CHARACTERS, sums[0].f1_characters + sums[1].f1_characters, q->count);
    if (answerable < q->count) {
        put_mean(scores, "answerable_f1", sums[1].f1, answerable);
        put_mean(scores, "answerable_exact_match", sums[1].exact, answerable);
        put_mean(scores, "unanswerable_exact_match", sums[0].exact, q->count - answerable);
    }
    json_object_set_new(scores, "questions", json_integer(q->count));
    return scores;
}

json_t *answers_score_results(const struct questions *q, answer_finder *find, const struct task_set *s,
                              const float *results)
{
    struct text *predictions = memory_alloc(q->count, sizeof *predictions);
    for (int64_t i = 0; i < q->count; i++)
        predictions[i] = find(s, results, i);
    json_t *scores = score_all(q, predictions);
    free(predictions);
    return scores;
}

/* Files of predictions */

static bool add_prediction(json_t *all, const char *id, json_t *answer, struct error *err)
{
    if (!json_is_string(answer))
        return error_set(err, "a prediction must be text, which is empty for no answer");
    return !json_object_get(all, id) ? json_object_set(all, id, answer) == 0
                                     : error_set(err, "an id has two predictions");
}

/* predict writes "id" and "answer", and SuperGLUE takes "idx" and "label". */
static const char *const prediction_keys[] = {"id", "answer", "idx", "label", NULL};

static bool take_predictions(void *all, json_t *record, int64_t line, struct error *err)
{
    (void)line;
    const json_t *id = json_object_get(record, json_object_get(record, "idx") ? "idx" : "id");
    json_t *answer = json_object_get(record, json_object_get(record, "label") ? "label" : "answer");
    char digits[JSON_KEY_DIGITS];
    if (id)
        return add_prediction(all, json_as_key(id, digits), answer, err);
    for (void *at = json_object_iter(record); at; at = json_object_iter_next(record, at))
        if (!add_prediction(all, json_object_iter_key(at), json_object_iter_value(at), err))
            return false;
    return true;
}

static json_t *score_by_id(const struct questions *q, const json_t *all, const char *path, struct error *err)
{
    struct text *predictions = memory_alloc(q->count, sizeof *predictions);
    int64_t missing = 0;
    for (int64_t i = 0; i < q->count; i++) {
        const char *answer = json_string_value(json_object_get(all, questions_text(q, q->items[i].id).data));
        predictions[i] = answer ? text_of(answer) : (struct text){0};
        missing += !answer;
    }
    json_t *scores = missing < q->count ? score_all(q, predictions) : NULL;
    free(predictions);
    json_object_set_new(scores, "missing", json_integer(missing));
    if (!scores)
        error_format(err, STATUS_BAD_INPUT, "%s has none of the questions' ids: is it for another file?", path);
    else if (missing > 0)
        log_warning("%s has no prediction for %s of the questions, which score 0", path, format_count(missing).text);
    return scores;
}

json_t *answers_score_file(record_callback *layout, const char *data, const char *encoding, const char *predictions,
                           struct error *err)
{
    struct questions q;
    json_t *all = json_object();
    bool ok = questions_read(&q, layout, data, encoding, FOR_SCORING, err) &&
              records_read_file(predictions, prediction_keys, take_predictions, all, err);
    json_t *scores = ok ? score_by_id(&q, all, predictions, err) : NULL;
    json_decref(all);
    questions_free(&q);
    return scores;
}
