/* ReCoRD. Each entity of the passage replaces the query's placeholder, and the pair is classified as right or wrong. */
#include "base/log.h"
#include "task/answers.h"
#include "task/record/record_file.h"

#include <inttypes.h>
#include <stdlib.h>

enum { WRONG, RIGHT, CLASSES };

struct cloze {
    struct questions questions;
    int64_t *first_examples; /* [questions] */
};

/* Writes the query with the candidate in every placeholder. Returns the bytes of the candidate's first occurrence. */
static struct byte_span fill_placeholders(struct buffer *filled, const char *query, struct text candidate)
{
    int64_t start = strstr(query, RECORD_PLACEHOLDER) - query;
    filled->length = 0;
    for (const char *gap = NULL; (gap = strstr(query, RECORD_PLACEHOLDER)); query = gap + strlen(RECORD_PLACEHOLDER)) {
        buffer_append(filled, query, gap - query);
        buffer_append(filled, candidate.data, candidate.bytes);
    }
    buffer_append(filled, query, (int64_t)strlen(query));
    return (struct byte_span){start, start + candidate.bytes};
}

static void add_texts(struct text_queue *texts, const struct questions *q)
{
    struct buffer filled = {0};
    for (int64_t i = 0; i < q->count; i++) {
        const struct question *item = &q->items[i];
        if (questions_starts_passage(q, i))
            text_queue_add(texts, questions_text(q, item->passage), NULL);
        for (int32_t k = 0; k < item->candidates.count; k++) {
            struct byte_span gap = fill_placeholders(&filled, questions_text(q, item->text).data,
                                                     questions_text(q, item->candidates.first + k));
            text_queue_add(texts, (struct text){filled.data, filled.length}, &gap);
        }
    }
    buffer_free(&filled);
}

/* The passage is truncated first, down to half of the room. After that, the query is truncated around the candidate. */
static bool add_candidate(struct task_set *s, const struct task_request *r, int64_t index, int32_t candidate,
                          struct token_range passage, struct error *err)
{
    const struct cloze *own = s->own;
    const struct questions *q = &own->questions;
    struct token_range gap, query = text_queue_take(s->texts, &gap);
    int64_t room = r->seq_len - examples_special_tokens(&s->examples), whole = query.length;
    if (gap.length > room)
        return error_set(err, "%s: query %" PRId64 " has an entity of %d tokens, which does not fit: raise --seq-len",
                         request_name(r), index + 1, gap.length);
    int64_t kept = min64(whole, max64(gap.length, max64(room / 2, room - passage.length)));
    int64_t first = min64(max64(gap.start - (kept - gap.length) / 2, query.start), query.start + whole - kept);

    struct example example = {{passage.start, (int32_t)min64(passage.length, room - kept)},
                              .second = {first, (int32_t)kept}};
    task_add_cut(s, example, passage.length + whole);
    bool is_right = answers_match(q, index, questions_text(q, candidate)).exact > 0;
    examples_add_target(&s->examples, (struct example_target){is_right ? RIGHT : WRONG, 1});
    return true;
}

static bool add_examples(struct task_set *s, const struct task_request *r, struct error *err)
{
    struct cloze *own = s->own;
    const struct question *items = own->questions.items;
    own->first_examples = memory_alloc(s->count, sizeof *own->first_examples);
    struct token_range passage = {0};
    for (int64_t i = 0; i < s->count; i++) {
        if (questions_starts_passage(&own->questions, i))
            passage = text_queue_take(s->texts, NULL);
        own->first_examples[i] = s->examples.count;
        for (int32_t k = 0; k < items[i].candidates.count; k++)
            if (!add_candidate(s, r, i, items[i].candidates.first + k, passage, err))
                return false;
    }
    log_info("%s: %s %s with %s candidate%s", request_name(r), format_count(s->count).text,
             s->count == 1 ? "query" : "queries", format_count(s->examples.count).text,
             s->examples.count == 1 ? "" : "s");
    return true;
}

static bool read_set(struct task_set *s, const struct task_request *r, struct error *err)
{
    struct cloze *own = s->own = memory_alloc(1, sizeof *own);
    if (!r->path)
        return error_set(err, "this model chooses among a passage's entities, which --text cannot give: give a file");
    if (!questions_read(&own->questions, record_file_take, r->path, r->encoding, r->purpose, err))
        return false;
    json_object_set_new(s->settings, "labels", json_pack("[ss]", "wrong", "right"));
    s->examples = examples_begin(r->tokenizer, r->token_types, true);
    s->examples.head = (struct head){HEAD_SINGLE_LABEL, CLASSES};
    s->count = own->questions.count;
    s->result_floats = 1;
    s->metric = answers_metric(&own->questions);
    s->fingerprint = questions_fingerprint(&own->questions);
    add_texts(s->texts, &own->questions);
    return true;
}

static void close_set(struct task_set *s)
{
    struct cloze *own = s->own;
    questions_free(&own->questions);
    free(own->first_examples);
    free(own);
}

static void postprocess(const void *set, int64_t example, const float *scores, float *result)
{
    (void)set, (void)example;
    *result = scores[RIGHT] - scores[WRONG];
}

static struct text answer_to(const struct task_set *s, const float *results, int64_t index)
{
    const struct cloze *own = s->own;
    struct string_list candidates = own->questions.items[index].candidates;
    const float *odds = results + own->first_examples[index];
    int32_t best = 0;
    for (int32_t k = 1; k < candidates.count; k++)
        best = odds[k] > odds[best] ? k : best;
    return questions_text(&own->questions, candidates.first + best);
}

static json_t *score(const struct task_set *s, const float *results)
{
    const struct cloze *own = s->own;
    return answers_score_results(&own->questions, answer_to, s, results);
}

static json_t *predict(const struct task_set *s, const float *results, int64_t item)
{
    const struct cloze *own = s->own;
    return questions_prediction(&own->questions, item, answer_to(s, results, item));
}

static json_t *score_file(const struct task_request *data, const char *predictions, struct error *err)
{
    return answers_score_file(record_file_take, data->path, data->encoding, predictions, err);
}

/* The defaults are those of jiant. */
static const struct task_option options[] = {{"seq-len", "256"}, {"epochs", "3"}, {"lr", "1e-5"}, {"batch", "32"}, {0}};

const struct task record_task = {
    .name = "record",
    .options = options,
    .read = read_set,
    .add_examples = add_examples,
    .close = close_set,
    .postprocess = postprocess,
    .score = score,
    .predict = predict,
    .score_file = score_file,
};
