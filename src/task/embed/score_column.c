#include "task/embed/score_column.h"

#include "base/log.h"
#include "task/embed/column_summary.h"
#include "task/table/names.h"

#define SCORE_NAMES \
    "score,similarity,similarity_score,relatedness,relatedness_score,label,labels,gold_label,is_duplicate,quality"
#define CLASS_NAMES "entailment_judgment,entailment"
#define VERDICT_NAMES "class,relation,verdict,judgment,rating,grade,relevance,target"
#define SCORES_OR_NONE "give --label-field with the column of the scores, or none if all the pairs belong together"

/* Data sets of inference write entailment, neutral and contradiction as 0, 1 and 2, and a missing class as -1. */
static bool check_against_coded_classes(const struct pair_picker *p, int32_t column, const struct column_summary *s)
{
    return s->largest_integer != 2 || s->smallest < -1 || strcasestr(picker_name_of(p, column), "score") ||
           picker_refuse_column(p, column, "holds whole numbers up to 2, which may be classes, such as entailment",
                                "if they are scores, name the column score or give it as --label-field. Otherwise keep "
                                "only the pairs that belong together, and give --label-field none");
}

bool score_column_check(const struct pair_picker *p, int32_t column, bool is_given)
{
    struct column_summary s;
    if (!column_summarize(p->t, column, &s, p->err))
        return false;
    if (s.kind == COLUMN_NUMBER_LISTS)
        return picker_refuse_column(p, column, "holds lists", "write a row for each pair, with one score");
    bool is_of_inference =
        !is_given && (names_contain("premise", text_of(picker_name_of(p, p->c->texts.items[0]))) ||
                      (names_contain(CLASS_NAMES, text_of(picker_name_of(p, column))) && s.distinct > 2));
    bool has_words =
        s.kind == COLUMN_PHRASES || s.kind == COLUMN_FEW_PHRASES || s.kind == COLUMN_CLASSES || s.kind == COLUMN_WORDS;
    if (has_words || is_of_inference || json_array_size(table_class_names(p->t, column)) > 2)
        return picker_refuse_column(p, column, "holds classes, and not scores, so some pairs may not belong together",
                                    "keep only the rows whose pairs do, and then give --label-field none");
    return is_given || check_against_coded_classes(p, column, &s);
}

/* Whole numbers may be ids, unless they are as small as grades and come after the texts, or are just 0 and 1. */
static bool take_unnamed_scores(const struct pair_picker *p)
{
    enum { MAX_GRADE = 10 };
    for (int32_t column = 0; column < p->t->names.size; column++) {
        struct column_summary s;
        if (picker_has_taken(p->c, column))
            continue;
        if (!column_summarize(p->t, column, &s, p->err))
            return false;
        bool is_after_texts = column > p->c->texts.items[1];
        if (s.kind == COLUMN_NUMBERS && s.largest_integer > (is_after_texts ? MAX_GRADE : 1))
            return picker_refuse_column(p, column, "may hold scores or ids",
                                        "name it in --label-field or in --id-field");
        if (s.kind == COLUMN_NUMBERS && !check_against_coded_classes(p, column, &s))
            return false;
        if (s.kind == COLUMN_NUMBERS)
            picker_take(&p->c->labels, column);
        if ((s.kind == COLUMN_CLASSES || s.kind == COLUMN_FEW_PHRASES || s.kind == COLUMN_WORDS) && is_after_texts)
            return picker_refuse_column(p, column, "holds neither texts nor scores", SCORES_OR_NONE);
    }
    return p->c->labels.count <= 1 || picker_refuse(p, "several columns may hold its scores", SCORES_OR_NONE);
}

/* A column of numbers or classes under an unknown name may be what tells the matching pairs from the others. */
static bool check_other_columns(const struct pair_picker *p)
{
    const char *partner = picker_name_of(p, p->c->texts.items[1]);
    bool all_belong =
        p->c->texts.count > 2 || strcasestr(partner, "positive") || names_contain("pos", text_of(partner));
    for (int32_t column = 0; !all_belong && column < p->t->names.size; column++) {
        struct column_summary s;
        if (picker_has_taken(p->c, column) || name_is_of_ids(picker_name_of(p, column)))
            continue;
        if (!column_summarize(p->t, column, &s, p->err))
            return false;
        bool are_verdicts = s.kind == COLUMN_WORDS && names_contain(VERDICT_NAMES, text_of(picker_name_of(p, column)));
        if (s.kind == COLUMN_NUMBER_LISTS || s.kind == COLUMN_FEW_PHRASES || are_verdicts ||
            (s.distinct > 1 && (s.kind == COLUMN_NUMBERS || s.kind == COLUMN_CLASSES)))
            return picker_refuse_column(p, column, "may say which pairs belong together", SCORES_OR_NONE);
    }
    return true;
}

bool score_column_take(const struct pair_picker *p)
{
    if (!p->t->has_header)
        return take_unnamed_scores(p);
    int32_t named = picker_find_first_of(p, SCORE_NAMES "," CLASS_NAMES);
    picker_take(&p->c->labels, named);
    return named == NO_COLUMN ? check_other_columns(p) : score_column_check(p, named, false);
}

void score_column_take_if_clear(const struct pair_picker *p)
{
    struct error doubt;
    if (score_column_take(&(struct pair_picker){p->c, p->t, &doubt}))
        return;
    p->c->labels.count = 0;
    log_warning("--label-field none applies to --dev too, so all its pairs count as belonging together. Without it: %s",
                doubt.message);
}
