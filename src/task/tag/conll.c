#include "task/tag/conll.h"

#include "task/table/names.h"
#include "task/table/table.h"
#include "task/tag/conll_rows.h"
#include "task/tag/tag_scheme.h"

#include <inttypes.h>
#include <stdlib.h>

#define CONLLU_NAMES "id,form,lemma,upos,xpos,feats,head,deprel,deps,misc"

/* So many lines of prose do not all have the same number of words. */
enum { MIN_EVEN_ROWS = 10 };

enum { CONLLU_WIDTH = 10, NO_COLUMN = -1 };

struct conll {
    struct grid grid;
    int64_t width, first_row; /* the first row is 1 after a header */
    struct vocab names;       /* of the columns, if a header or CoNLL-U gives them */
    bool is_numbered;         /* the first column numbers the words */
    bool is_conllu;
    int64_t words, tags; /* their columns */
};

static struct text cell_at(const struct conll *c, int64_t row, int64_t column)
{
    return conll_cell(&c->grid, row, column);
}

static int64_t count_cells(const struct conll *c, int64_t column, bool (*passes)(struct text cell))
{
    int64_t count = 0;
    for (int64_t row = c->first_row; row < c->grid.row_count; row++)
        count += passes(cell_at(c, row, column));
    return count;
}

static bool most_cells(const struct conll *c, int64_t column, bool (*passes)(struct text cell))
{
    return 2 * count_cells(c, column, passes) > c->grid.row_count - c->first_row;
}

/* CoNLL-U also numbers a contraction as 1-2, and an empty node as 1.1. */
static bool is_word_number(struct text cell)
{
    return cell.data[0] >= '0' && cell.data[0] <= '9' && (int64_t)strspn(cell.data, "0123456789.-") == cell.bytes;
}

static bool first_row_has(const struct conll *c, const char *names)
{
    for (int64_t column = 0; c->grid.row_count > 0 && column < c->width; column++)
        if (names_contain(names, cell_at(c, 0, column)))
            return true;
    return false;
}

static struct conll conll_open(struct text text)
{
    struct conll c = {.words = NO_COLUMN, .tags = NO_COLUMN};
    c.width = conll_split(text, &c.grid);
    c.first_row = first_row_has(&c, WORD_NAMES) && first_row_has(&c, TAG_NAMES);
    c.is_numbered = c.width > 1 && count_cells(&c, 0, is_word_number) == c.grid.row_count - c.first_row;
    c.is_conllu = c.is_numbered && c.width == CONLLU_WIDTH;
    for (int64_t column = 0; c.first_row > 0 && column < c.width; column++)
        vocab_append(&c.names, cell_at(&c, 0, column));
    for (struct text rest = text_of(c.is_conllu && c.first_row == 0 ? CONLLU_NAMES : ""); rest.bytes > 0;)
        vocab_append(&c.names, names_take(&rest));
    return c;
}

static void conll_close(struct conll *c)
{
    grid_free(&c->grid);
    vocab_free(&c->names);
}

/* Telling a CoNLL file from raw text */

static bool has_column_of_tags(const struct conll *c, const json_t *labels)
{
    for (int64_t column = 0; column < c->width; column++) {
        int64_t tags = 0;
        for (int64_t row = 0; row < c->grid.row_count; row++) {
            /* A sentence may well start with the word I. */
            struct text cell = cell_at(c, row, column);
            tags += (tag_marks_entities(cell) && (cell.bytes > 1 || cell.data[0] == 'O')) ||
                    (column > 0 && names_contain_json(labels, cell));
        }
        if (2 * tags > c->grid.row_count && (column > 0 || c->grid.row_count > 1))
            return true;
    }
    return false;
}

static bool looks_like_conll(const struct conll *c, bool has_tabs, const json_t *labels)
{
    int64_t rows = c->grid.row_count, even_rows = 0;
    for (int64_t row = 0; row < rows; row++)
        even_rows += c->grid.rows[row].width == c->width;
    if (rows == 0 || 10 * even_rows < 9 * rows || most_cells(c, c->is_numbered, value_is_phrase))
        return false;
    int64_t sentences = c->grid.rows[rows - 1].number + 1;
    bool has_sentences = sentences > 1 && rows > sentences &&
                         (c->width == 1 || has_tabs || (even_rows == rows && rows >= MIN_EVEN_ROWS));
    return (c->is_conllu && names_equal(cell_at(c, 0, 0), text_of("1")) && rows > 1) || has_sentences ||
           (c->width > 1 && has_column_of_tags(c, labels));
}

bool conll_is_likely(struct text text, const json_t *labels)
{
    struct text head = {text.data, min64(text.bytes, INPUT_HEAD_BYTES)};
    struct conll c = conll_open(head);
    bool is_likely = looks_like_conll(&c, head.bytes > 0 && memchr(head.data, '\t', (size_t)head.bytes), labels);
    conll_close(&c);
    return is_likely;
}

/* Choosing the columns */

/* Returns the column with the first of these names that any column has. */
static int64_t find_named(const struct conll *c, const char *names)
{
    for (struct text rest = text_of(names); rest.bytes > 0;) {
        struct text name = names_take(&rest);
        for (int32_t column = 0; column < c->names.size; column++)
            if (names_equal(vocab_token(&c->names, column), name))
                return column;
    }
    return NO_COLUMN;
}

static int64_t find_field(const struct conll *c, const char *field)
{
    double number = 0;
    if (!field)
        return NO_COLUMN;
    if (!value_is_number(text_of(field), &number))
        return find_named(c, field);
    return number >= 1 && number <= (double)c->width ? (int64_t)number - 1 : NO_COLUMN;
}

static bool take_field(const struct conll *c, int64_t *column, const char *given, const char *stored,
                       const char *option, struct error *err)
{
    *column = find_field(c, given ? given : stored);
    return !given || *column != NO_COLUMN ||
           error_set(err, "it has no column \"%.40s\": give --%s a number from 1 to %" PRId64 "%s", given, option,
                     c->width, c->is_conllu ? ", or one of " CONLLU_NAMES : "");
}

static int64_t infer_words(const struct conll *c)
{
    int64_t column = find_named(c, WORD_NAMES);
    if (column != NO_COLUMN)
        return column;
    column = c->is_numbered;
    while (column < c->width - 1 &&
           (column == c->tags || (c->tags == NO_COLUMN && most_cells(c, column, tag_marks_entities) &&
                                  !most_cells(c, c->width - 1, tag_marks_entities))))
        column++;
    return column;
}

/*
 * CoNLL-2003 has chunk tags and then entity tags, and conlleval has the gold tags and then the predicted ones, so the
 * last column that marks entities is the one. Files that number their words have no such convention.
 */
static int64_t infer_tags(const struct conll *c, enum sentence_content content)
{
    /* A file of predictions may hold the gold tags too, under the usual name. */
    const char *names = content == CONTENT_TAGS && !c->is_conllu ? PREDICTED_NAMES : TAG_NAMES;
    int64_t named = find_named(c, names), others = 0, other = NO_COLUMN, marking = 0, last_marking = NO_COLUMN;
    if (named != NO_COLUMN)
        return named;
    for (int64_t column = c->is_numbered; column < c->width; column++) {
        if (column == c->words)
            continue;
        others++;
        other = column;
        if (most_cells(c, column, tag_marks_entities)) {
            marking++;
            last_marking = column;
        }
    }
    return others == 1 ? other : marking == 1 || !c->is_numbered ? last_marking : NO_COLUMN;
}

static bool choose_columns(struct conll *c, enum sentence_content content, const struct tag_fields *f,
                           struct error *err)
{
    if (content == CONTENT_TAGS && c->width == 1) {
        c->tags = 0;
        return true;
    }
    if (content == CONTENT_WORDS_AND_TAGS && c->width == 1)
        return error_set(err, "it has only one column: put each word and its tag on a line, with a tab or a space "
                              "between them, and a blank line after each sentence");
    const char *tags_option = content == CONTENT_TAGS ? "prediction-field" : "label-field";
    bool is_as_in_training = f->stored_columns == c->width;
    if (!take_field(c, &c->words, f->words, is_as_in_training ? f->stored_words : NULL, "text-field", err) ||
        !take_field(c, &c->tags, f->tags, is_as_in_training ? f->stored_tags : NULL, tags_option, err))
        return false;
    if (content == CONTENT_WORDS_AND_TAGS && c->is_numbered && c->width == 2 && c->words == NO_COLUMN &&
        c->tags == NO_COLUMN && !most_cells(c, 1, tag_marks_entities))
        return error_set(err, "its first column holds only numbers: if those are the tags, give --label-field 1");
    c->is_numbered &= content == CONTENT_WORDS || c->width > 2;
    c->words = c->words == NO_COLUMN ? infer_words(c) : c->words;
    if (content == CONTENT_WORDS)
        return true;
    c->tags = c->tags == NO_COLUMN ? infer_tags(c, content) : c->tags;
    if (c->tags != NO_COLUMN && c->tags != c->words)
        return true;
    return error_set(err, "it is unclear which of its %" PRId64 " columns has the tags: give its number as --%s",
                     c->width, tags_option);
}

/* Reading */

static bool check_rows(const struct conll *c, enum sentence_content content, const char *name, struct error *err)
{
    if (c->grid.row_count == c->first_row)
        return error_set(err, "%s has no words", name);
    struct text first = cell_at(c, 0, 0);
    if (c->grid.rows[0].line == 1 && first.bytes > 1 && c->width == 1 && strchr(first.data, ',') &&
        content != CONTENT_WORDS)
        return error_set(err,
                         "%s looks like CSV, which the task tag does not read: give CoNLL columns with tabs or spaces "
                         "between them, JSON Lines or Parquet",
                         name);
    for (int64_t row = 0; row < c->grid.row_count; row++)
        if (c->grid.rows[row].width != c->width)
            return error_set(err,
                             "%s, line %" PRId64 ": it has %" PRId64 " column%s where most lines have %" PRId64
                             ": give each word one line, and use tabs if words contain spaces",
                             name, c->grid.rows[row].line, (int64_t)c->grid.rows[row].width,
                             c->grid.rows[row].width == 1 ? "" : "s", c->width);
    return true;
}

static void describe_column(struct buffer *layout, const struct conll *c, const char *what, int64_t column)
{
    buffer_printf(layout, "; %s: column %" PRId64, what, column + 1);
    if (c->names.size > 0)
        buffer_printf(layout, " (%.40s)", vocab_token(&c->names, (int32_t)column).data);
}

/* A first column of numbers may also divide the sentences: as their ids, or by counting the words of each anew. */
static bool starts_sentence(const struct conll *c, int64_t row, bool has_sentence_ids)
{
    if (row == c->first_row || c->grid.rows[row].number != c->grid.rows[row - 1].number)
        return true;
    struct text own = cell_at(c, row, 0), before = cell_at(c, row - 1, 0);
    return has_sentence_ids
               ? !text_equals(own, before)
               : c->is_numbered && !c->is_conllu && strtol(own.data, NULL, 10) < strtol(before.data, NULL, 10);
}

static bool has_sentence_ids(const struct conll *c)
{
    int64_t repeats = 0;
    for (int64_t row = c->first_row + 1; row < c->grid.row_count; row++)
        repeats += text_equals(cell_at(c, row, 0), cell_at(c, row - 1, 0));
    return c->words > 0 && c->tags != 0 && (c->is_numbered || c->first_row > 0) && 3 * repeats > c->grid.row_count &&
           c->grid.rows[c->grid.row_count - 1].number == 0;
}

static void add_sentences(struct sentences *s, const struct conll *c)
{
    bool has_ids = has_sentence_ids(c), is_due = false;
    for (int64_t row = c->first_row; row < c->grid.row_count; row++) {
        is_due |= starts_sentence(c, row, has_ids);
        if (c->is_conllu && strpbrk(cell_at(c, row, 0).data, ".-"))
            continue;
        if (is_due)
            sentences_begin(s, NULL);
        is_due = false;
        sentences_add_word(s, c->words == NO_COLUMN ? text_of("") : cell_at(c, row, c->words),
                           c->tags == NO_COLUMN ? text_of("") : cell_at(c, row, c->tags), c->grid.rows[row].line);
    }
    s->columns = c->width;
    s->tag_column = c->tags;
    s->lacks_words = c->words == NO_COLUMN;
    buffer_printf(&s->layout, c->is_conllu ? "CoNLL-U" : "CoNLL");
    if (!s->lacks_words)
        describe_column(&s->layout, c, "words", c->words);
    if (s->content != CONTENT_WORDS)
        describe_column(&s->layout, c, "tags", c->tags);
}

bool conll_read(struct sentences *s, struct text text, const char *name, const struct tag_fields *fields,
                struct error *err)
{
    struct conll c = conll_open(text);
    bool ok = check_rows(&c, s->content, name, err) &&
              (choose_columns(&c, s->content, fields, err) || error_context(err, "%s", name));
    if (ok && s->content != CONTENT_TAGS && most_cells(&c, c.words, value_is_phrase) && !fields->words &&
        c.grid.rows[c.grid.row_count - 1].number == 0)
        ok = error_set(err,
                       "%s has a whole text on each line, and tagging needs one word and its tag: for a label of "
                       "the whole text, use the task classify",
                       name);
    if (ok)
        add_sentences(s, &c);
    conll_close(&c);
    return ok;
}
