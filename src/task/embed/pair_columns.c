#include "task/embed/pair_columns.h"

#include "task/table/names.h"

#include <stdlib.h>

/* The first and the second column of a pair, in turn. */
#define RETRIEVAL_PAIR_NAMES \
    "anchor,positive,query,positive,query,pos,query,positives,query,answer,question,context,question," \
    "positive," PAIR_NAMES
#define SCORE_NAMES \
    "score,similarity,similarity_score,relatedness,relatedness_score,label,labels,gold_label,is_duplicate,quality"
#define CLASS_NAMES "entailment_judgment,entailment,class,category"

enum { NO_COLUMN = -1 };

struct pair_picker {
    struct columns *c;
    struct table *t;
    struct error *err;
};

static bool is_taken(const struct columns *c, int32_t column)
{
    const struct column_list *lists[] = {&c->texts, &c->labels, &c->id};
    for (int i = 0; i < COUNT_OF(lists); i++)
        for (int32_t k = 0; k < lists[i]->count; k++)
            if (lists[i]->items[k] == column)
                return true;
    return false;
}

static void take(struct column_list *list, int32_t column)
{
    if (column != NO_COLUMN)
        list->items[list->count++] = column;
}

static int32_t find_name(const struct pair_picker *p, struct text name)
{
    for (int32_t column = 0; column < p->t->names.size; column++)
        if (!is_taken(p->c, column) && names_equal(vocab_token(&p->t->names, column), name))
            return column;
    return NO_COLUMN;
}

static int32_t find_first_of(const struct pair_picker *p, const char *names)
{
    int32_t column = NO_COLUMN;
    for (struct text rest = text_of(names); column == NO_COLUMN && rest.bytes > 0;)
        column = find_name(p, names_take(&rest));
    return column;
}

static bool refuse(const struct pair_picker *p, const char *problem, const char *remedy)
{
    enum { MAX_LISTED = 12 };
    struct buffer all = {0};
    for (int32_t column = 0; column < min64(p->t->names.size, MAX_LISTED); column++)
        buffer_printf(&all, "%s\"%.40s\"", column ? ", " : "", vocab_token(&p->t->names, column).data);
    error_format(p->err, STATUS_BAD_INPUT, "%s: %s: %s. Its columns are %s", p->t->name, problem, remedy, all.data);
    buffer_free(&all);
    return false;
}

/* Takes the columns that an option gives by name or number. Takes none, and returns false, unless it finds them all. */
static bool take_named(const struct pair_picker *p, struct column_list *list, const char *names)
{
    for (struct text rest = text_of(names ? names : ""); rest.bytes > 0;) {
        struct text name = names_take(&rest);
        double number = 0;
        int32_t column = find_name(p, name);
        if (column == NO_COLUMN && value_is_number(name, &number) && number >= 1 && number <= p->t->names.size)
            column = (int32_t)number - 1;
        if (column == NO_COLUMN || is_taken(p->c, column)) {
            list->count = 0;
            return false;
        }
        take(list, column);
    }
    return true;
}

/* Inference */

enum column_kind { COLUMN_OTHER, COLUMN_PHRASES, COLUMN_NUMBERS, COLUMN_ROW_NUMBERS };

static bool find_kind(const struct pair_picker *p, int32_t column, enum column_kind *kind)
{
    if (!table_load_column(p->t, column, false, p->err))
        return false;
    int64_t phrases = 0;
    for (int64_t row = 0; row < p->t->grid.row_count; row++) {
        struct text value = table_value(p->t, row, column);
        phrases += value_is_phrase(text_after(value, text_starts_with(value, LIST_ITEM)));
    }
    struct column_stats s = table_column_stats(p->t, column, NULL);
    column_stats_free(&s);
    *kind = s.cells > 0 && 2 * phrases > s.cells                        ? COLUMN_PHRASES
            : s.cells == 0 || 2 * s.words > s.distinct                  ? COLUMN_OTHER
            : s.fractions == 0 && s.distinct == s.cells && s.cells > 10 ? COLUMN_ROW_NUMBERS
                                                                        : COLUMN_NUMBERS;
    return true;
}

static bool is_name_of_negatives(const char *name)
{
    return strcasestr(name, "neg") && !strcasestr(name, "score") && !strcasestr(name, "_id") &&
           (strcasestr(name, "negative") || names_contain("neg,negs,hard_neg", text_of(name)));
}

static void take_texts_by_name(const struct pair_picker *p)
{
    struct column_list *texts = &p->c->texts;
    for (struct text rest = text_of(RETRIEVAL_PAIR_NAMES); texts->count == 0 && rest.bytes > 0;) {
        int32_t first = find_name(p, names_take(&rest)), second = find_name(p, names_take(&rest));
        if (first != NO_COLUMN && second != NO_COLUMN) {
            take(texts, first);
            take(texts, second);
        }
    }
    for (int32_t column = 0; texts->count > 0 && column < p->t->names.size; column++)
        if (!is_taken(p->c, column) && is_name_of_negatives(vocab_token(&p->t->names, column).data))
            take(texts, column);
}

/* Columns with names of their own might be a title or a source, so only two of those are taken without asking. */
static bool take_texts_by_order(const struct pair_picker *p)
{
    struct column_list *texts = &p->c->texts;
    int32_t left = 0;
    for (int32_t column = 0; column < p->t->names.size; column++)
        left += !is_taken(p->c, column);
    for (int32_t column = 0; column < p->t->names.size; column++) {
        enum column_kind kind = COLUMN_OTHER;
        if (is_taken(p->c, column))
            continue;
        if (!find_kind(p, column, &kind))
            return false;
        if (kind == COLUMN_PHRASES || (kind == COLUMN_OTHER && left == 2))
            take(texts, column);
    }
    return texts->count == 2 || (texts->count > 2 && !p->t->has_header) ||
           refuse(p, "it is unclear which columns hold a pair of texts",
                  "give --text-field with the anchor's, the partner's and those of any hard negatives");
}

/* A column of classes, such as entailment and contradiction, means that not every pair belongs together. */
static bool take_scores(const struct pair_picker *p)
{
    static const char remedy[] = "give --label-field with a column of scores, or none if all the pairs belong together";
    const struct table *t = p->t;
    int32_t named = t->has_header ? find_first_of(p, SCORE_NAMES "," CLASS_NAMES) : NO_COLUMN;
    for (int32_t column = 0; column < t->names.size; column++) {
        enum column_kind kind = COLUMN_OTHER;
        if (is_taken(p->c, column) || (t->has_header && column != named))
            continue;
        if (!find_kind(p, column, &kind))
            return false;
        bool is_of_inference = names_equal(vocab_token(&t->names, p->c->texts.items[0]), text_of("premise")) ||
                               json_array_size(table_class_names(t, column)) > 2;
        if (column == named && (kind == COLUMN_PHRASES || kind == COLUMN_OTHER || is_of_inference))
            return refuse(p, "its pairs have classes, and not scores, so some may not belong together", remedy);
        if (column == named || kind == COLUMN_NUMBERS)
            take(&p->c->labels, column);
        else if (kind == COLUMN_OTHER && column > p->c->texts.items[1])
            return refuse(p, "a column after the texts holds neither texts nor scores", remedy);
    }
    return p->c->labels.count <= 1 || refuse(p, "several columns may hold its scores", remedy);
}

/*
 * finetune's options describe its training file. A dev file is often of another kind, so they apply to it only if it
 * has all the columns that they name.
 */
static bool choose(const struct pair_picker *p, const struct task_request *r)
{
    struct columns *c = p->c;
    struct table_options o = r->table;
    bool has_no_scores = o.label_fields && names_equal(text_of(o.label_fields), text_of("none"));
    bool fits = take_named(p, &c->texts, o.text_fields) && take_named(p, &c->id, o.id_field) &&
                take_named(p, &c->labels, has_no_scores ? NULL : o.label_fields);
    if (!fits && !r->is_dev_file)
        return refuse(p, "an option names a column that it lacks, or names one twice",
                      "check --text-field, --label-field and --id-field");
    if (!fits)
        c->texts.count = c->labels.count = c->id.count = 0;
    if (c->texts.count == 1 || c->labels.count > 1)
        return refuse(p, "the task embed takes at least two texts, and at most one score",
                      "check --text-field and --label-field");
    if (c->id.count == 0)
        take(&c->id, find_first_of(p, ID_NAMES ",pair_id"));
    if (c->texts.count == 0)
        take_texts_by_name(p);
    if (c->texts.count == 0 && !take_texts_by_order(p))
        return false;
    if (r->purpose == FOR_PREDICTING) {
        c->texts.count = 2;
        return true;
    }
    /* With --label-field none, a dev file still gives its scores if it has any. */
    struct error ignored;
    if (c->labels.count == 0 && has_no_scores && r->is_dev_file &&
        !take_scores(&(struct pair_picker){c, p->t, &ignored}))
        c->labels.count = 0;
    if (c->labels.count == 0 && !has_no_scores && !take_scores(p))
        return false;
    return c->labels.count == 0 || c->texts.count == 2 ||
           refuse(p, "it has both scores and hard negatives",
                  "give --label-field none, or two columns as --text-field");
}

static bool load_columns(struct table *t, struct column_list list, struct error *err)
{
    for (int32_t i = 0; i < list.count; i++)
        if (!table_load_column(t, list.items[i], true, err))
            return false;
    return true;
}

bool pair_columns_read_table(struct columns *c, struct table *t, const struct task_request *r, struct error *err)
{
    struct table_settings settings = {.texts = 2, .further_names = "anchor,positive,negative,pos,neg,similarity"};
    if (!r->path && !r->texts[1])
        return error_set(err, "predict gives the similarity of two texts: add --second-text, or use bertmill embed for "
                              "the vector of one");
    if (!table_read(t, r, settings, err))
        return false;
    columns_open(c, t);
    if (t->names.size < 2)
        return error_set(err,
                         "%s has only one column, and a pair of texts needs two. For the vectors of single texts, "
                         "use bertmill embed",
                         t->name);
    return choose(&(struct pair_picker){c, t, err}, r) && load_columns(t, c->texts, err) &&
           load_columns(t, c->labels, err) && load_columns(t, c->id, err);
}
