#include "task/embed/pair_columns.h"

#include "base/log.h"
#include "task/embed/column_summary.h"
#include "task/table/names.h"

#include <stdlib.h>

/* The first and the second column of a pair, in turn. */
#define RETRIEVAL_PAIR_NAMES \
    "anchor,positive,query,positive,query,pos,query,positives,query,answer,question,context,question," \
    "positive,query,positive_passage,query,positive_passages,question,positive_ctxs,sent0,sent1," PAIR_NAMES \
    ",query,text,question,text"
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

/* Texts */

static const char *name_of(const struct pair_picker *p, int32_t column)
{
    return vocab_token(&p->t->names, column).data;
}

static bool refuse_column(const struct pair_picker *p, int32_t column, const char *problem, const char *remedy)
{
    return error_set(p->err, "%s: its column \"%.40s\" %s: %s", p->t->name, name_of(p, column), problem, remedy);
}

static bool is_name_of_negatives(const char *name)
{
    struct text unnumbered = text_of(name);
    while (unnumbered.bytes > 0 && strchr("_0123456789", name[unnumbered.bytes - 1]))
        unnumbered.bytes--;
    return !strcasestr(name, "score") && !strcasestr(name, "_id") &&
           (strcasestr(name, "negative") || names_contain("neg,negs,hard_neg,hard_negs", unnumbered));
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
        struct column_summary s;
        if (is_taken(p->c, column))
            continue;
        if (!column_summarize(p->t, column, &s, p->err))
            return false;
        if (s.kind == COLUMN_PHRASES || (left == 2 && (s.kind == COLUMN_WORDS || s.kind == COLUMN_CLASSES)))
            take(texts, column);
    }
    return texts->count == 2 || (texts->count > 2 && !p->t->has_header) ||
           refuse(p, "it is unclear which columns hold a pair of texts",
                  "give --text-field with the anchor's, the partner's and those of any hard negatives");
}

/* Scores */

#define SCORES_OR_NONE "give --label-field with the column of the scores, or none if all the pairs belong together"

/* A column of classes, such as entailment and contradiction, means that not every pair belongs together. */
static bool check_scores(const struct pair_picker *p, int32_t column, bool is_given)
{
    struct column_summary s;
    if (!column_summarize(p->t, column, &s, p->err))
        return false;
    if (s.kind == COLUMN_NUMBER_LISTS)
        return refuse_column(p, column, "holds lists", "write a row for each pair, with one score");
    bool is_of_inference = !is_given && names_contain("premise", text_of(name_of(p, p->c->texts.items[0])));
    bool has_words = s.kind == COLUMN_PHRASES || s.kind == COLUMN_CLASSES || s.kind == COLUMN_WORDS;
    return !(has_words || is_of_inference || json_array_size(table_class_names(p->t, column)) > 2) ||
           refuse_column(p, column, "holds classes, and not scores, so some pairs may not belong together",
                         "keep only the rows whose pairs do, and then give --label-field none");
}

/* Whole numbers may be ids, unless they are as small as grades and come after the texts, or are just 0 and 1. */
static bool take_unnamed_scores(const struct pair_picker *p)
{
    enum { MAX_GRADE = 10 };
    for (int32_t column = 0; column < p->t->names.size; column++) {
        struct column_summary s;
        if (is_taken(p->c, column))
            continue;
        if (!column_summarize(p->t, column, &s, p->err))
            return false;
        bool is_after_texts = column > p->c->texts.items[1];
        if (s.kind == COLUMN_NUMBERS && s.largest_integer > (is_after_texts ? MAX_GRADE : 1))
            return refuse_column(p, column, "may hold scores or ids", "name it in --label-field or in --id-field");
        if (s.kind == COLUMN_NUMBERS)
            take(&p->c->labels, column);
        if ((s.kind == COLUMN_CLASSES || s.kind == COLUMN_WORDS) && is_after_texts)
            return refuse_column(p, column, "holds neither texts nor scores", SCORES_OR_NONE);
    }
    return p->c->labels.count <= 1 || refuse(p, "several columns may hold its scores", SCORES_OR_NONE);
}

static bool is_name_of_ids(const char *name)
{
    return !*name || names_contain(ID_NAMES ",qid,pid,docid", text_of(name)) || strcasestr(name, "_id");
}

/* A column of numbers or classes under an unknown name may be what tells the matching pairs from the others. */
static bool check_other_columns(const struct pair_picker *p)
{
    const char *partner = name_of(p, p->c->texts.items[1]);
    bool all_belong =
        p->c->texts.count > 2 || strcasestr(partner, "positive") || names_contain("pos", text_of(partner));
    for (int32_t column = 0; !all_belong && column < p->t->names.size; column++) {
        struct column_summary s;
        if (is_taken(p->c, column) || is_name_of_ids(name_of(p, column)))
            continue;
        if (!column_summarize(p->t, column, &s, p->err))
            return false;
        if (s.kind == COLUMN_NUMBER_LISTS || (s.distinct > 1 && (s.kind == COLUMN_NUMBERS || s.kind == COLUMN_CLASSES)))
            return refuse_column(p, column, "may say which pairs belong together", SCORES_OR_NONE);
    }
    return true;
}

static bool take_scores(const struct pair_picker *p)
{
    if (!p->t->has_header)
        return take_unnamed_scores(p);
    int32_t named = find_first_of(p, SCORE_NAMES "," CLASS_NAMES);
    take(&p->c->labels, named);
    return named == NO_COLUMN ? check_other_columns(p) : check_scores(p, named, false);
}

/* With --label-field none, a dev file still gives its scores if it has any. */
static void take_any_scores(const struct pair_picker *p)
{
    struct error doubt;
    if (take_scores(&(struct pair_picker){p->c, p->t, &doubt}))
        return;
    p->c->labels.count = 0;
    log_warning("--label-field none applies to --dev too, so all its pairs count as belonging together. Without it: %s",
                doubt.message);
}

/* The choice */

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
    if (c->labels.count > 0 ? !check_scores(p, c->labels.items[0], true) : !has_no_scores && !take_scores(p))
        return false;
    if (has_no_scores && r->is_dev_file)
        take_any_scores(p);
    return c->labels.count == 0 || c->texts.count == 2 ||
           refuse(p, "it has both scores and hard negatives",
                  "give --label-field none, or two columns as --text-field");
}

/* Refuses a column whose cells are not the texts themselves. */
static bool check_texts(const struct pair_picker *p, const struct task_request *r)
{
    for (int32_t i = 0; r->path && i < p->c->texts.count; i++) {
        int32_t column = p->c->texts.items[i];
        struct column_summary s;
        if (!column_summarize(p->t, column, &s, p->err))
            return false;
        if (column < MAX_KEYS && p->t->unreadable_rows[column] > 0) {
            error_format(p->err, STATUS_BAD_INPUT,
                         "its \"%.40s\" is neither a text nor a list of texts: write each text as a plain string",
                         name_of(p, column));
            return table_error_at_row(p->t, p->t->unreadable_rows[column] - 1, p->err);
        }
        if (s.is_lists_as_text)
            return refuse_column(p, column, "holds lists that were written as text",
                                 "save the table as JSON Lines or Parquet, which keep lists");
        if (!r->table.text_fields &&
            (s.kind == COLUMN_NUMBERS || s.kind == COLUMN_NUMBER_LISTS || s.kind == COLUMN_ROW_NUMBERS))
            return refuse_column(p, column, "holds numbers, which may be ids",
                                 "replace them by their texts, or name the columns in --text-field");
    }
    return true;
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
    struct table_settings settings = {.texts = 2,
                                      .further_names = "anchor,positive,negative,pos,neg,similarity,sent0,sent1"};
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
    struct pair_picker p = {c, t, err};
    return choose(&p, r) && load_columns(t, c->texts, err) && check_texts(&p, r) && load_columns(t, c->labels, err) &&
           load_columns(t, c->id, err);
}
