#include "task/embed/pair_columns.h"

#include "task/embed/column_summary.h"
#include "task/embed/score_column.h"
#include "task/table/names.h"

#include <ctype.h>

/* The first and the second column of a pair, in turn. */
#define RETRIEVAL_PAIR_NAMES \
    "anchor,positive,query,positive,query,pos,query,positives,query,answer,question,context,question," \
    "positive,query,positive_passage,query,positive_passages,question,positive_ctxs,sent0,sent1," PAIR_NAMES \
    ",query,text,question,text"

#define NAME_THE_TEXTS "give --text-field with the anchor's column, the partner's and those of any hard negatives"

static bool is_name_of_negatives(const char *name)
{
    bool is_abbreviated = names_contain("neg,negs,hard_neg,hard_negs", name_without_number(name)) ||
                          strncasecmp(name, "neg_", 4) == 0 || strncasecmp(name, "hard_neg_", 9) == 0;
    return !strcasestr(name, "score") && !name_is_of_ids(name) && (strcasestr(name, "negative") || is_abbreviated);
}

/* Whether the name ends in a word for the texts themselves, as in "Hard Negative 2" or "negative_answer". */
static bool ends_in_word_for_texts(const char *name)
{
    struct text whole = text_trim(name_without_number(name));
    whole.bytes -= whole.bytes > 0 && tolower((unsigned char)whole.data[whole.bytes - 1]) == 's';
    struct text rest = text_of("neg,negative,text,passage,doc,document,answer,response,sentence,ctx,example,sample");
    while (rest.bytes > 0) {
        struct text word = names_take(&rest);
        if (whole.bytes >= word.bytes && names_equal(text_after(whole, whole.bytes - word.bytes), word))
            return true;
    }
    return false;
}

/* Under a name such as neg_source or negative_reason, numbers and single words are notes, and phrases may be. */
static bool take_if_negatives(const struct pair_picker *p, int32_t column)
{
    const char *name = picker_name_of(p, column);
    if (picker_has_taken(p->c, column) || !is_name_of_negatives(name))
        return true;
    if (ends_in_word_for_texts(name)) {
        picker_take(&p->c->texts, column);
        return true;
    }
    struct column_summary own, partners;
    if (!column_summarize(p->t, column, &own, p->err) ||
        !column_summarize(p->t, p->c->texts.items[1], &partners, p->err))
        return false;
    /* A column of objects seems empty. It is taken, so that it is refused later and not left out. */
    if (own.kind == COLUMN_EMPTY)
        picker_take(&p->c->texts, column);
    bool has_words = own.kind == COLUMN_WORDS || own.kind == COLUMN_CLASSES;
    bool are_partners_words = partners.kind == COLUMN_WORDS || partners.kind == COLUMN_CLASSES;
    if (own.kind == COLUMN_PHRASES || own.kind == COLUMN_FEW_PHRASES || (has_words && are_partners_words))
        return picker_refuse_column(p, column, "may hold hard negatives, or notes on them", NAME_THE_TEXTS);
    return true;
}

static bool take_texts_by_name(const struct pair_picker *p)
{
    struct column_list *texts = &p->c->texts;
    for (struct text rest = text_of(RETRIEVAL_PAIR_NAMES); texts->count == 0 && rest.bytes > 0;) {
        int32_t first = picker_find(p, names_take(&rest)), second = picker_find(p, names_take(&rest));
        if (first != NO_COLUMN && second != NO_COLUMN) {
            picker_take(texts, first);
            picker_take(texts, second);
        }
    }
    for (int32_t column = 0; texts->count > 0 && column < p->t->names.size; column++)
        if (!take_if_negatives(p, column))
            return false;
    return true;
}

/* Columns with names of their own might be a title or a source, so only two of those are taken without asking. */
static bool take_texts_by_order(const struct pair_picker *p)
{
    struct column_list *texts = &p->c->texts;
    int32_t left = 0;
    bool may_have_classes = false;
    for (int32_t column = 0; column < p->t->names.size; column++)
        left += !picker_has_taken(p->c, column);
    for (int32_t column = 0; column < p->t->names.size; column++) {
        struct column_summary s;
        if (picker_has_taken(p->c, column))
            continue;
        if (!column_summarize(p->t, column, &s, p->err))
            return false;
        may_have_classes |= s.kind == COLUMN_FEW_PHRASES;
        if (s.kind == COLUMN_PHRASES || s.kind == COLUMN_FEW_PHRASES ||
            (left == 2 && (s.kind == COLUMN_WORDS || s.kind == COLUMN_CLASSES)))
            picker_take(texts, column);
    }
    return texts->count == 2 || (texts->count > 2 && !p->t->has_header && !may_have_classes) ||
           picker_refuse(p, "it is unclear which columns hold a pair of texts", NAME_THE_TEXTS);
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
    bool fits = picker_take_named(p, &c->texts, o.text_fields) && picker_take_named(p, &c->id, o.id_field) &&
                picker_take_named(p, &c->labels, has_no_scores ? NULL : o.label_fields);
    if (!fits && !r->is_dev_file)
        return picker_refuse(p, "an option names a column that it lacks, or names one twice",
                             "check --text-field, --label-field and --id-field");
    if (!fits)
        c->texts.count = c->labels.count = c->id.count = 0;
    if (c->texts.count == 1 || c->labels.count > 1)
        return picker_refuse(p, "the task embed takes at least two texts, and at most one score",
                             "check --text-field and --label-field");
    if (c->id.count == 0)
        picker_take(&c->id, picker_find_first_of(p, ID_NAMES ",pair_id"));
    if (c->texts.count == 0 && !take_texts_by_name(p))
        return false;
    if (c->texts.count == 0 && !take_texts_by_order(p))
        return false;
    if (r->purpose == FOR_PREDICTING) {
        c->texts.count = 2;
        return true;
    }
    if (c->labels.count > 0 ? !score_column_check(p, c->labels.items[0], true)
                            : !has_no_scores && !score_column_take(p))
        return false;
    if (has_no_scores && r->is_dev_file)
        score_column_take_if_clear(p);
    return c->labels.count == 0 || c->texts.count == 2 ||
           picker_refuse(p, "it has both scores and hard negatives",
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
                         picker_name_of(p, column));
            return table_error_at_row(p->t, p->t->unreadable_rows[column] - 1, p->err);
        }
        if (s.is_lists_as_text)
            return picker_refuse_column(p, column, "holds lists that were written as text",
                                        "save the table as JSON Lines or Parquet, which keep lists");
        if (!r->table.text_fields &&
            (s.kind == COLUMN_NUMBERS || s.kind == COLUMN_NUMBER_LISTS || s.kind == COLUMN_ROW_NUMBERS))
            return picker_refuse_column(p, column, "holds numbers, which may be ids",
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
