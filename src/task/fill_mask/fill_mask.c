/* Fill-mask: a pretrained model predicts the most likely tokens for each [MASK] in a text. */
#include "task/table/columns.h"

#include <math.h>
#include <stdlib.h>

#define MASK "[MASK]"

/* The result for one mask is TOP_K pairs of a token id, which a float holds exactly, and its probability. */
enum { TOP_K = 5, MASK_FLOATS = 2 * TOP_K };

struct fill_mask {
    struct table table;
    struct columns columns;
    const struct tokenizer *tokenizer;
};

/* Users may write [MASK] even if the tokenizer's mask token is spelled differently. */
static void add_text(struct task_set *s, const struct task_request *r, const char *text)
{
    struct buffer own = {0};
    for (const char *mask = NULL; (mask = strstr(text, MASK)); text = mask + strlen(MASK))
        buffer_printf(&own, "%.*s%s", (int)(mask - text), text,
                      tokenizer_token(r->tokenizer, s->examples.special.mask));
    buffer_printf(&own, "%s", text);
    text_queue_add(s->texts, (struct text){own.data, own.length}, NULL);
    buffer_free(&own);
}

static bool add_row(struct task_set *s, const struct task_request *r, struct error *err)
{
    struct token_range whole = text_queue_take(s->texts, NULL);
    struct example example = example_of_text(&s->examples, whole, r->seq_len);
    for (int32_t i = 0; i < whole.length; i++) {
        if (s->examples.tokens.items[whole.start + i] != s->examples.special.mask)
            continue;
        if (i >= example.first.length)
            return error_set(err, "a " MASK " lies past the first %d tokens: shorten the text", example.first.length);
        example.targets++;
    }
    task_add_cut(s, example, whole.length);
    return example.targets > 0 ||
           error_set(err, "it has no " MASK ", and a model that is not fine-tuned can only fill in masks");
}

static bool read_set(struct task_set *s, const struct task_request *r, struct error *err)
{
    struct fill_mask *own = s->own = memory_alloc(1, sizeof *own);
    struct task_request lines = *r;
    if (lines.table.separator == SEPARATOR_AUTO && !lines.table.text_fields)
        lines.table.separator = SEPARATOR_NONE;
    if (!columns_read_table(&own->columns, &own->table, &lines, (struct table_settings){.texts = 1}, err))
        return false;
    /* Blank lines are dropped, and the other rows keep their numbers. */
    struct grid *g = &own->table.grid;
    for (int64_t row = 0; row < g->row_count; row++)
        if (!r->path || grid_count_filled(g, row, 0) > 0)
            g->rows[s->count++] = g->rows[row];
    g->row_count = s->count;
    own->tokenizer = r->tokenizer;
    s->examples = examples_begin(r->tokenizer, r->token_types, false);
    s->examples.head = (struct head){HEAD_WORDS, r->vocabulary};
    for (int64_t row = 0; row < s->count; row++)
        add_text(s, r, grid_cell(g, row, own->columns.texts.items[0]));
    return true;
}

static bool add_examples(struct task_set *s, const struct task_request *r, struct error *err)
{
    const struct fill_mask *own = s->own;
    for (int64_t row = 0; row < s->count; row++)
        if (!add_row(s, r, err))
            return table_error_at_row(&own->table, row, err);
    s->result_floats = (int64_t)s->examples.max_masks * MASK_FLOATS;
    return true;
}

static void close_set(struct task_set *s)
{
    struct fill_mask *own = s->own;
    columns_free(&own->columns);
    table_free(&own->table);
    free(own);
}

/* Finds the top tokens by score, and breaks ties by id. A model may have more outputs than the tokenizer has tokens. */
static void find_top_tokens(const float *scores, int64_t outputs, int32_t tokens, float *result)
{
    double log_sum = task_log_sum_exp(scores, outputs);
    for (int32_t k = 0, last = -1; k < TOP_K; k++) {
        int32_t best = -1;
        for (int32_t id = 0; id < tokens; id++)
            if ((last < 0 || scores[id] < scores[last] || (scores[id] == scores[last] && id > last)) &&
                (best < 0 || scores[id] > scores[best]))
                best = id;
        last = (int32_t)max64(best, 0);
        *result++ = (float)last;
        *result++ = (float)exp(scores[last] - log_sum);
    }
}

static void postprocess(const void *set, int64_t example, const float *scores, float *result)
{
    const struct task_set *s = set;
    const struct fill_mask *own = s->own;
    int64_t outputs = s->examples.head.outputs;
    for (int64_t mask = 0; mask < s->examples.items[example].targets; mask++)
        find_top_tokens(scores + mask * outputs, outputs, tokenizer_size(own->tokenizer), result + mask * MASK_FLOATS);
}

static json_t *predict(const struct task_set *s, const float *results, int64_t item)
{
    const struct fill_mask *own = s->own;
    const float *next = results + item * s->result_floats;
    json_t *masks = json_array();
    for (int32_t mask = 0; mask < s->examples.items[item].targets; mask++) {
        json_t *top_tokens = json_array();
        for (int k = 0; k < TOP_K; k++, next += 2) {
            char *token = tokenizer_decode_token(own->tokenizer, (int32_t)next[0]);
            json_array_append_new(top_tokens, json_pack("{ss si so}", "token", token, "token_id", (int)next[0],
                                                        "probability", task_real(next[1])));
            free(token);
        }
        json_array_append_new(masks, top_tokens);
    }
    return json_pack("{so so}", "id", columns_id(&own->columns, &own->table, item), "masks", masks);
}

static const struct task_option options[] = {
    {"text-field", NULL}, {"id-field", NULL}, {"separator", NULL}, {"header", NULL}, {0}};

const struct task fill_mask_task = {
    .name = "fill-mask",
    .options = options,
    .read = read_set,
    .add_examples = add_examples,
    .close = close_set,
    .postprocess = postprocess,
    .predict = predict,
};
