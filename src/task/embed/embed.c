/* Embedding models: each text becomes one vector, and texts that belong together get similar vectors. */
#include "base/log.h"
#include "hub/sentence_transformers.h"
#include "task/embed/embedder.h"
#include "task/embed/pair_columns.h"
#include "task/embed/pair_scores.h"

#include <stdlib.h>
#include <xxhash.h>

struct pairs {
    struct table table; /* it is freed once a training set has its examples */
    struct columns columns;
    struct example_group *items; /* `first` counts the texts before the pair */
    int64_t capacity, texts;
};

/* Reading */

struct pair_reader {
    struct task_set *set;
    const char *prefixes[2];
    struct buffer text;
};

static void add_text(struct pair_reader *p, enum text_role role, struct text text)
{
    struct pairs *own = p->set->own;
    p->text.length = 0;
    buffer_printf(&p->text, "%s", p->prefixes[role]);
    buffer_append(&p->text, text.data, text.bytes);
    text_queue_add(p->set->texts, (struct text){p->text.data, p->text.length}, NULL);
    p->set->fingerprint = XXH3_64bits_withSeed(p->text.data, (size_t)p->text.length, p->set->fingerprint + role);
    own->items[p->set->count - 1].texts++;
    own->texts++;
}

/* Removes the first text from a cell, which holds one text or a JSON list of them. `data` is NULL after the last. */
static struct text take_text(const char **cell)
{
    if (!*cell || **cell == *NULL_CELL)
        return (struct text){0};
    bool is_list = **cell == *LIST_ITEM;
    struct text text = {*cell + is_list, (int64_t)(is_list ? strcspn(*cell + 1, LIST_ITEM) : strlen(*cell))};
    *cell = text.data[text.bytes] ? text.data + text.bytes : NULL;
    return text;
}

static const char *text_cell(const struct pairs *own, int64_t row, int32_t which)
{
    return grid_cell(&own->table.grid, row, own->columns.texts.items[which]);
}

/* A row may have fewer hard negatives than others, so a blank one is left out. */
static void add_pair(struct pair_reader *p, int64_t row, struct text partner, double score)
{
    struct task_set *s = p->set;
    struct pairs *own = s->own;
    own->items = memory_reserve(own->items, &own->capacity, s->count + 1, sizeof *own->items);
    own->items[s->count++] = (struct example_group){own->texts, 0, (float)score, row};
    s->fingerprint = XXH3_64bits_withSeed(&score, sizeof score, s->fingerprint + (uint64_t)row);
    add_text(p, TEXT_QUERY, text_of(text_cell(own, row, 0)));
    add_text(p, TEXT_DOCUMENT, partner);
    for (int32_t which = 2; which < own->columns.texts.count; which++) {
        const char *cell = text_cell(own, row, which);
        for (struct text text; (text = take_text(&cell)).data;)
            if (text_trim(text).bytes > 0)
                add_text(p, TEXT_DOCUMENT, text);
    }
}

static bool read_score(struct text value, double *score)
{
    *score = value_as_switch(value);
    return *score >= 0 || value_is_decimal(value, score);
}

static bool refuse_text(const struct pairs *own, int32_t which, const char *problem, struct error *err)
{
    return error_set(err, "its \"%.40s\" %s", vocab_token(&own->table.names, own->columns.texts.items[which]).data,
                     problem);
}

/* A row with a list of partners gives one pair for each. */
static bool add_row(struct pair_reader *p, const struct task_request *r, int64_t row, struct error *err)
{
    const struct pairs *own = p->set->own;
    double score = 0;
    bool is_scored = own->columns.labels.count > 0, is_predicting = r->purpose == FOR_PREDICTING;
    if (is_scored && !read_score(table_value(&own->table, row, own->columns.labels.items[0]), &score))
        return error_set(err, "its score is not a number: correct or remove the row");
    for (int32_t which = 0; which < 2; which++) {
        const char *cell = text_cell(own, row, which);
        if (!cell || *cell == *NULL_CELL)
            return refuse_text(own, which, "is missing: correct or remove the row", err);
        if (*cell == *LIST_ITEM && (which == 0 || is_scored || is_predicting))
            return refuse_text(own, which, "is a list, where one text is needed: write a row for each pair", err);
        for (struct text text; !is_predicting && (text = take_text(&cell)).data;)
            if (text_trim(text).bytes == 0)
                return refuse_text(own, which, "is empty: correct or remove the row", err);
    }
    const char *partners = text_cell(own, row, 1);
    for (struct text partner; (partner = take_text(&partners)).data;)
        add_pair(p, row, partner, score);
    return true;
}

static bool add_rows(struct task_set *s, const struct task_request *r, struct error *err)
{
    const struct pairs *own = s->own;
    struct pair_reader p = {s, .prefixes = {embedder_prefix(r, TEXT_QUERY), embedder_prefix(r, TEXT_DOCUMENT)}};
    bool ok = embedder_check(r, p.prefixes[TEXT_QUERY], err) && embedder_check(r, p.prefixes[TEXT_DOCUMENT], err);
    for (int64_t row = 0; ok && row < own->table.grid.row_count; row++)
        ok = add_row(&p, r, row, err) || table_error_at_row(&own->table, row, err);
    buffer_free(&p.text);
    return ok;
}

static bool check_scores_differ(const struct task_set *s, const struct task_request *r, struct error *err)
{
    const struct pairs *own = s->own;
    bool differ = own->columns.labels.count == 0;
    for (int64_t i = 1; !differ && i < s->count; i++)
        differ = own->items[i].score != own->items[0].score;
    return differ ||
           error_set(err,
                     "%s has the same score for every pair: if the pairs all belong together, give --label-field none",
                     request_name(r));
}

static bool read_set(struct task_set *s, const struct task_request *r, struct error *err)
{
    struct pairs *own = s->own = memory_alloc(1, sizeof *own);
    bool is_new = r->head.outputs == 0;
    if (!(is_new ? embedder_store_settings : embedder_check_similarity)(r, err) ||
        !pair_columns_read_table(&own->columns, &own->table, r, err))
        return false;
    s->examples = examples_begin(r->tokenizer, r->token_types, false);
    s->examples.head = embedder_head(r, is_new ? r->pretrained_head : r->head);
    s->examples.vector_loss = embedder_loss(s->settings, s->examples.head.outputs);
    s->examples.vector_loss.is_scored = own->columns.labels.count > 0;
    s->result_floats = s->examples.head.outputs;
    return add_rows(s, r, err) && check_scores_differ(s, r, err);
}

static void report(const struct task_set *s, const struct task_request *r)
{
    const struct pairs *own = s->own;
    const struct vector_loss *loss = &s->examples.vector_loss;
    char *layout = columns_describe(&own->columns, &own->table);
    if (r->path)
        log_info("%s: %s %spair%s, with %s hard negatives; %s", request_name(r), format_count(s->count).text,
                 loss->is_scored ? "scored " : "", s->count == 1 ? "" : "s",
                 format_count(own->texts - 2 * s->count).text, layout);
    free(layout);
    if (r->purpose == FOR_TRAINING)
        log_info("loss: %s at temperature %g; %s pooling; prefixes \"%s\" and \"%s\"",
                 loss->is_scored ? "CoSENT" : "in-batch negatives", loss->temperature,
                 s->examples.head.kind == HEAD_MEAN_VECTOR ? "mean" : "first-token", embedder_prefix(r, TEXT_QUERY),
                 embedder_prefix(r, TEXT_DOCUMENT));
}

/* In training, a sample is a whole pair with its hard negatives. Otherwise each text runs by itself. */
static bool add_examples(struct task_set *s, const struct task_request *r, struct error *err)
{
    (void)err;
    struct pairs *own = s->own;
    for (int64_t i = 0; i < own->texts; i++) {
        struct token_range whole = text_queue_take(s->texts, NULL);
        task_add_cut(s, example_of_text(&s->examples, whole, r->seq_len), whole.length);
    }
    report(s, r);
    if (r->purpose != FOR_TRAINING)
        return true;
    for (int64_t i = 0; i < s->count; i++)
        examples_add_group(&s->examples, own->items[i]);
    table_free(&own->table);
    own->table = (struct table){0};
    return true;
}

static void close_set(struct task_set *s)
{
    struct pairs *own = s->own;
    columns_free(&own->columns);
    table_free(&own->table);
    free(own->items);
    free(own);
}

/* Results */

static void postprocess(const void *set, int64_t example, const float *vector, float *result)
{
    (void)example;
    memcpy(result, vector, (size_t)((const struct task_set *)set)->result_floats * sizeof *result);
}

static struct pair_results results_of(const struct task_set *s, const float *results)
{
    return (struct pair_results){&s->examples, ((const struct pairs *)s->own)->items, s->count, results,
                                 embedder_size(s->settings, s->result_floats)};
}

static json_t *score(const struct task_set *s, const float *results)
{
    struct pair_results r = results_of(s, results);
    json_t *scores = pairs_score(&r);
    json_object_set_new(scores, "pairs", json_integer(s->count));
    json_object_set_new(scores, "cut_texts", json_integer(s->cut_examples));
    return scores;
}

static json_t *predict(const struct task_set *s, const float *results, int64_t item)
{
    const struct pairs *own = s->own;
    struct pair_results r = results_of(s, results);
    return json_pack("{so so}", "id", columns_id(&own->columns, &own->table, own->items[item].row), "similarity",
                     task_real((float)pair_cosine(&r, item, r.size)));
}

/* The defaults are the usual ones in the examples of sentence-transformers. The length is the pretrained model's. */
static const struct task_option options[] = {
    {"epochs", "1"},
    {"lr", "2e-5"},
    {"batch", "64"},
    {"text-field", NULL},
    {"label-field", NULL},
    {"id-field", NULL},
    {"separator", NULL},
    {"header", NULL},
    {"pooling", NULL},
    {"normalize", NULL},
    {"temperature", NULL},
    {"matryoshka", NULL},
    {"query-prefix", NULL},
    {"document-prefix", NULL},
    {0},
};

const struct task embed_task = {
    .name = EMBED_TASK_NAME,
    .options = options,
    .adopt = sentence_transformers_adopt,
    .read = read_set,
    .add_examples = add_examples,
    .close = close_set,
    .postprocess = postprocess,
    .score = score,
    .predict = predict,
};
