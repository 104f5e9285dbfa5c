#include "task/unlabelled.h"

#include "base/log.h"
#include "io/json.h"
#include "task/names.h"

#include <math.h>
#include <stdlib.h>

/* As the datasets library, SNLI, R, pandas, spreadsheets and databases write it. BLANK names an empty cell. */
#define BLANK "blank"
#define USUAL_MARKS "-1,-100,-,--,\xe2\x80\x93,\xe2\x80\x94,?,NA,N/A,#N/A,<NA>,NaN,null,\\N"

enum verdict { KEEP, DROP, ASK };

/* One column of labels. */
struct survey {
    const struct table *t;
    const struct task_request *r;
    const struct columns *c;
    bool texts_are_phrases;
    const char *told; /* --missing-label, now or in training; NULL for auto */
    struct vocab values;
    struct tally {
        int64_t rows, first_row;
        enum verdict verdict;
    } * tallies; /* by value */
    /* Of the values that are not marks. */
    int64_t kinds, rows, numbers, singles;
    double least, most, sum;
    bool are_measured; /* they are the values of a regression */
};

static struct text label_at(const struct table *t, int64_t row, int32_t column)
{
    return value_without_zero_fraction(table_value(t, row, column));
}

static bool is_mark(struct text value)
{
    return value.bytes == 0 || names_hold(USUAL_MARKS, value);
}

static void survey_column(struct survey *s, int32_t column, enum head_kind kind)
{
    s->tallies = memory_alloc(s->t->grid.row_count, sizeof *s->tallies);
    int64_t fractions = 0;
    for (int64_t row = s->t->grid.row_count - 1; row >= 0; row--) {
        struct tally *tally = &s->tallies[vocab_intern(&s->values, label_at(s->t, row, column))];
        *tally = (struct tally){tally->rows + 1, row, KEEP};
    }
    for (int32_t i = 0; i < s->values.size; i++) {
        struct text value = vocab_token(&s->values, i);
        double number = 0;
        bool is_number = value_is_number(value, &number);
        s->sum += is_number ? number * (double)s->tallies[i].rows : 0;
        if (is_mark(value))
            continue;
        s->kinds++;
        s->rows += s->tallies[i].rows;
        s->singles += s->tallies[i].rows == 1;
        s->numbers += is_number;
        fractions += is_number && number != floor(number);
        s->least = is_number ? fmin(s->least, number) : s->least;
        s->most = is_number ? fmax(s->most, number) : s->most;
    }
    s->are_measured = kind == HEAD_REGRESSION || (kind == HEAD_NONE && s->numbers == s->kinds && fractions > 0);
}

/* It has under a third of the rows that each other class has on average. */
static bool is_rare(const struct survey *s, int32_t i)
{
    int64_t rows = s->tallies[i].rows;
    return is_mark(vocab_token(&s->values, i)) ? 3 * rows * s->kinds < s->rows
                                               : 3 * rows * (s->kinds - 1) < s->rows - rows;
}

static enum verdict judge_mark(const struct survey *s, int32_t i)
{
    struct text mark = vocab_token(&s->values, i);
    double number = 0;
    bool is_number = value_is_number(mark, &number), are_numbers = s->numbers == s->kinds;
    if (s->are_measured)
        return is_number ? KEEP : DROP;
    if (s->r->head.outputs > 0)
        return DROP; /* the model has no such class */
    if (is_number && s->least < 0)
        return KEEP;
    /* It may be the other end of a scale, as in -1, 0 and 1. */
    if ((is_number && number == -1 && are_numbers && s->most <= 1) ||
        (text_equals(mark, text_of("-")) && vocab_find(&s->values, text_of("+")) != VOCAB_ABSENT))
        return s->kinds > 1 && is_rare(s, i) ? ASK : KEEP;
    /* Among words, NA may be North America. */
    return is_rare(s, i) && (are_numbers || !value_has_letter(mark) || mark.data[0] == '\xe2') ? DROP : ASK;
}

/* Whether the rows with this value look like a total, units or a header, or it is the only word among numbers. */
static bool is_stray(const struct survey *s, int32_t i)
{
    enum { FEW_ROWS = 10, LONGEST_CAPTION_BYTES = 24 };
    struct tally tally = s->tallies[i];
    struct text value = vocab_token(&s->values, i), text = table_value(s->t, tally.first_row, s->c->texts.items[0]);
    bool is_caption = (s->texts_are_phrases && !value_is_phrase(text)) ||
                      (text.bytes <= LONGEST_CAPTION_BYTES && strcasestr(text.data, "total"));
    double number = 0;
    bool is_number = value_is_number(value, &number);
    bool is_last = is_number && tally.first_row == s->t->grid.row_count - 1 && s->rows > 3;
    bool is_total = is_last && fabs(2 * number - s->sum) < 1e-4 * fabs(number) && (is_caption || s->rows > FEW_ROWS);
    bool is_mean =
        is_last && is_caption && s->are_measured && fabs(number - s->sum / (double)s->rows) < 5e-3 * fabs(number);
    bool is_header = names_hold(LABEL_NAMES, value) && names_hold(TEXT_NAMES "," PAIR_NAMES, text);
    bool is_lone_caption = is_caption && tally.rows == 1 && s->singles <= 2 && s->c->labels.count == 1;
    bool is_only_word = !is_number && s->numbers == s->kinds - 1 && value_has_letter(value);
    return is_total || is_mean || is_header || (is_only_word && (is_rare(s, i) || s->numbers > FEW_ROWS)) ||
           (is_lone_caption && is_rare(s, i) && !s->are_measured);
}

static enum verdict judge(const struct survey *s, int32_t i)
{
    struct text value = vocab_token(&s->values, i);
    const json_t *settings = s->r->head.outputs > 0 ? s->r->settings : s->r->source_settings;
    if (s->told && strcmp(s->told, "none") == 0)
        return KEEP;
    if (names_hold(s->told, value.bytes > 0 ? value : text_of(BLANK)))
        return DROP;
    /* In a training set, the list that was given is complete. */
    bool is_doubtful = s->told ? s->r->head.outputs > 0 && is_mark(value) : is_mark(value) || is_stray(s, i);
    if (!is_doubtful || (!s->are_measured && names_hold_json(json_object_get(settings, "labels"), value)))
        return KEEP;
    return is_mark(value) ? judge_mark(s, i) : ASK;
}

/* The remedy lists every mark, since those that it left out would be classes. */
static bool ask(const struct survey *s, int32_t i, struct error *err)
{
    struct buffer marks = {0};
    for (int32_t k = 0; k < s->values.size; k++)
        if (judge(s, k) != KEEP)
            buffer_printf(&marks, "%s%.40s", marks.length ? "," : "",
                          vocab_token(&s->values, k).bytes ? vocab_token(&s->values, k).data : BLANK);
    struct text value = vocab_token(&s->values, i);
    if (value.bytes == 0)
        error_format(err, STATUS_BAD_INPUT,
                     "it has no label, like so many rows (%s) that this may mean something: give --missing-label='%s' "
                     "to leave them out, or --problem multi-label if no label applies to them",
                     spell_count(s->tallies[i].rows).text, marks.data);
    else
        error_format(err, STATUS_BAD_INPUT,
                     "\"%.40s\" may be a real label, or %s: give --missing-label='%s' to leave out the rows that "
                     "have it (%s), or --missing-label none to keep them",
                     value.data,
                     is_mark(value) ? "a mark for no label" : "the row may be a total, a header or have no label",
                     marks.data, spell_count(s->tallies[i].rows).text);
    buffer_free(&marks);
    return table_blame(s->t, s->tallies[i].first_row, err);
}

static bool drop_in_column(struct survey *s, struct table *t, int32_t column, bool blanks, struct error *err)
{
    for (int32_t i = 0; i < s->values.size; i++) {
        struct tally *tally = &s->tallies[i];
        tally->verdict = blanks == (vocab_token(&s->values, i).bytes == 0) ? judge(s, i) : KEEP;
        if (tally->verdict == ASK)
            return ask(s, i, err);
        if (tally->verdict == DROP)
            log_info("%s: left out %s row%s whose label is \"%.40s\", which means no label", t->name,
                     spell_count(tally->rows).text, tally->rows > 1 ? "s" : "", vocab_token(&s->values, i).data);
    }
    int64_t kept = 0;
    for (int64_t row = 0; row < t->grid.row_count; row++)
        if (s->tallies[vocab_find(&s->values, label_at(t, row, column))].verdict != DROP)
            t->grid.rows[kept++] = t->grid.rows[row];
    t->grid.row_count = kept;
    return kept > 0 || error_set(err, "%s has no row with a label: bertmill predict takes such a file", t->name);
}

bool unlabelled_drop(struct table *t, const struct columns *c, const struct task_request *r, enum head_kind kind,
                     bool blanks, struct error *err)
{
    const char *told =
        r->table.missing_labels ? r->table.missing_labels : json_string_at(r->settings, "missing_labels", "auto");
    struct column_facts texts = table_survey(t, c->texts.items[0], 0);
    bool ok = true;
    for (int32_t i = 0; ok && i < c->labels.count; i++) {
        struct survey s = {t, r, c, 2 * texts.phrases > texts.filled, .told = strcmp(told, "auto") != 0 ? told : NULL};
        survey_column(&s, c->labels.items[i], kind);
        ok = drop_in_column(&s, t, c->labels.items[i], blanks, err);
        vocab_free(&s.values);
        free(s.tallies);
    }
    return ok;
}
