/* Whether a delimited file has a header, and where. Titles may stand above it. */
#include "task/names.h"
#include "task/table.h"

#include <inttypes.h>

enum { MOST_TITLES = 20, MOST_FULL_TITLES = 5, LONGEST_NAME_BYTES = 48, MOST_NAME_SPACES = 4 };

/* As files that were joined have. */
static bool repeats(const struct table *t, int64_t row, int64_t header)
{
    for (int32_t column = 0; column < t->grid.rows[header].width; column++)
        if (!text_equals(table_value(t, row, column), table_value(t, header, column)))
            return false;
    return true;
}

static bool recurs(const struct table *t, int64_t row, int32_t column)
{
    for (int64_t later = row + 1; later < t->grid.row_count; later++)
        if (text_equals(table_value(t, later, column), table_value(t, row, column)) && !repeats(t, later, row))
            return true;
    return false;
}

static bool is_too_long_for_a_name(struct text value)
{
    int spaces = 0;
    for (int64_t i = 0; i < value.bytes; i++)
        spaces += value.data[i] == ' ';
    return value.bytes > LONGEST_NAME_BYTES || spaces > MOST_NAME_SPACES;
}

/* A label may be "review" or "question" too, but then others have it. */
int table_count_known_names(const struct table *t, int64_t row, const struct task_request *r)
{
    const char *usual = t->grid.rows[row].width == 1 ? TEXT_NAMES "," PAIR_NAMES
                                                     : TEXT_NAMES "," PAIR_NAMES "," LABEL_NAMES "," ID_NAMES;
    int count = 0;
    for (int32_t column = 0; column < t->grid.rows[row].width && count < 2; column++) {
        struct text name = table_value(t, row, column);
        bool is_asked_for = names_hold(r->table.text_fields, name) || names_hold(r->table.label_fields, name) ||
                            names_hold(r->table.id_field, name);
        bool was_trained_on = names_hold_json(json_object_get(r->settings, "text_fields"), name);
        /* Names without letters, such as years, count only if finetune was told that they are names. */
        bool is_name = value_has_letter(name) ? is_asked_for || was_trained_on || names_hold(usual, name)
                                              : was_trained_on && json_is_true(json_object_get(r->settings, "header"));
        count += is_name && !recurs(t, row, column);
    }
    return count;
}

static bool has_models_label(const struct table *t, int64_t row, const struct task_request *r)
{
    for (int32_t column = 0; column < t->grid.rows[row].width; column++)
        if (names_hold_json(json_object_get(r->settings, "labels"), table_value(t, row, column)))
            return true;
    return false;
}

/* pandas numbers the columns that have no names, after one for its index. */
static bool counts_from_zero(const struct table *t, int64_t row)
{
    int32_t first = table_value(t, row, 0).bytes == 0;
    for (int32_t column = first; column < t->grid.rows[row].width; column++) {
        double number = 0;
        if (!value_is_number(table_value(t, row, column), &number) || number != column - first)
            return false;
    }
    return true;
}

/* By how the row differs from those below it. CHOICE_AUTO if that cannot be told. */
static enum choice looks_like_header(const struct table *t, int64_t row)
{
    bool as_names = false, as_data = false;
    for (int32_t column = 0; column < t->grid.rows[row].width; column++) {
        struct text value = table_value(t, row, column);
        struct column_facts below = table_survey(t, column, row + 1);
        as_data |= is_too_long_for_a_name(value) && below.phrases > 0;
        if (value.bytes == 0 || below.filled == 0)
            continue;
        if (!value_has_letter(value) || recurs(t, row, column))
            as_data = true;
        else if (strcspn(value.data, ",;|") >= (size_t)value.bytes) /* or else it may be a rare mix of labels */
            as_names |= below.numbers == below.filled || 4 * below.distinct <= below.filled;
    }
    return as_names == as_data ? CHOICE_AUTO : as_names ? CHOICE_YES : CHOICE_NO;
}

/* The first that is no plain title: as wide as the rest, and with more than one cell filled. */
static int64_t first_full_row(const struct grid *g, int64_t width)
{
    for (int64_t row = 0; row < min64(g->row_count, MOST_TITLES); row++)
        if (g->rows[row].width >= width && grid_count_filled(g, row, 0) >= min64(width, 2) &&
            grid_count_filled(g, row, width) == 0)
            return row;
    return 0;
}

/* -1 for none. A header may be less than full, and a title may look full. */
static int64_t find_by_names(const struct table *t, int64_t full, const struct task_request *r)
{
    for (int64_t row = full; row >= 0; row--)
        if (table_count_known_names(t, row, r) > 0)
            return row;
    for (int64_t row = full + 1; row < min64(t->grid.row_count, full + MOST_FULL_TITLES + 1); row++)
        if (table_count_known_names(t, row, r) > 1 ||
            (table_count_known_names(t, row, r) == 1 && looks_like_header(t, row) == CHOICE_YES))
            return row;
    return -1;
}

/* `header` stays -1 if there is none. */
static bool find_header(const struct table *t, int64_t width, const struct task_request *r, int64_t *header,
                        struct error *err)
{
    bool is_told = r->table.header == CHOICE_YES;
    if (width == 1) {
        *header = is_told || table_count_known_names(t, 0, r) > 0 ? 0 : -1;
        return true;
    }
    int64_t full = first_full_row(&t->grid, width);
    *header = find_by_names(t, full, r);
    enum choice verdict =
        *header >= 0 || is_told || counts_from_zero(t, full) ? CHOICE_YES : looks_like_header(t, full);
    /* After a training set without a header, a row that looks like one is as likely a row with a rare label. */
    const json_t *trained = json_object_get(r->settings, "text_fields");
    if (!is_told && trained && json_array_size(trained) == 0 && verdict != CHOICE_NO) {
        /* A header that is taken for a row shows by its label, unless the labels are not read. */
        bool was_told_none = json_is_false(json_object_get(r->settings, "header"));
        if ((has_models_label(t, *header >= 0 ? *header : full, r) && !counts_from_zero(t, full)) ||
            (was_told_none && *header < 0 && (verdict == CHOICE_AUTO || r->purpose != FOR_PREDICTING)))
            verdict = CHOICE_NO;
        else if (*header < 0)
            verdict = CHOICE_AUTO;
    }
    *header = verdict != CHOICE_YES ? -1 : *header >= 0 ? *header : full;
    return verdict != CHOICE_AUTO ||
           error_set(err, "%s: line %" PRId64 " may be a header or a row: give --header or --no-header", t->name,
                     t->grid.rows[full].line);
}

/* What stands above the header is dropped, so it must not be data, as it is in a file that was shuffled. */
static bool check_titles(const struct table *t, int64_t header, struct error *err)
{
    for (int64_t row = 0; row < header; row++) {
        bool is_full = t->grid.rows[row].width == t->grid.rows[header].width && grid_count_filled(&t->grid, row, 0) > 1;
        for (int32_t column = 0; is_full && column < t->grid.rows[row].width; column++) {
            double number = 0;
            struct text value = table_value(t, row, column);
            if ((value.bytes > 0 && recurs(t, row, column)) ||
                (value_is_number(value, &number) && table_survey(t, column, header + 1).fractions > 0))
                return error_set(err,
                                 "%s: line %" PRId64 " names the columns, but line %" PRId64
                                 " above it looks like a row: move the header to the top, or remove that line",
                                 t->name, t->grid.rows[header].line, t->grid.rows[row].line);
        }
    }
    return true;
}

static void take_names(struct table *t, int64_t header, int64_t width)
{
    for (int32_t column = 0; column < width; column++) {
        char number[16];
        snprintf(number, sizeof number, "%d", column + 1);
        vocab_append(&t->names, header >= 0 ? table_value(t, header, column) : text_of(number));
    }
}

static void drop_headers(struct table *t, int64_t header)
{
    struct grid *g = &t->grid;
    int64_t kept = header + 1;
    for (int64_t row = header + 1; row < g->row_count; row++)
        if (t->names.size == 1 || !repeats(t, row, header))
            g->rows[kept++] = g->rows[row];
    g->row_count = kept - (header + 1);
    memmove(g->rows, g->rows + header + 1, (size_t)g->row_count * sizeof *g->rows);
}

/* In GLUE's SNLI and MNLI, each row has a cell for each of its annotators, and ends in the gold label. */
static void align_gold_labels(struct table *t)
{
    int32_t last = t->names.size - 1, first = 0;
    while (first < last && !names_equal(vocab_token(&t->names, first), text_of("label1")))
        first++;
    if (first >= last || !names_equal(vocab_token(&t->names, last), text_of("gold_label")))
        return;
    for (int64_t row = 0; row < t->grid.row_count; row++) {
        int64_t width = t->grid.rows[row].width, *cells = t->grid.cells + t->grid.rows[row].first_cell;
        while (width > t->names.size && table_value(t, row, (int32_t)width - 1).bytes == 0)
            width--;
        if (width > t->names.size) {
            cells[last] = cells[width - 1];
            t->grid.rows[row].width = t->names.size;
        }
    }
}

static bool check_widths(const struct table *t, struct error *err)
{
    for (int64_t row = 0; row < t->grid.row_count; row++) {
        if (grid_count_filled(&t->grid, row, t->names.size) == 0)
            continue;
        error_format(err, STATUS_BAD_INPUT,
                     "it has %" PRId64
                     " cells, and the table %d columns: quote text that holds a %s, or give another --separator",
                     t->grid.rows[row].width, t->names.size, separator_name(t->separator));
        return table_blame(t, row, err);
    }
    return true;
}

bool table_take_header(struct table *t, const struct task_request *r, struct error *err)
{
    int64_t width = grid_usual_width(&t->grid).width, header = -1;
    if (width > MOST_HEAD_OUTPUTS)
        return error_set(err, "%s has %" PRId64 " columns, which is too many", t->name, width);
    if (t->grid.row_count > 0 && r->table.header != CHOICE_NO &&
        !(find_header(t, width, r, &header, err) && check_titles(t, header, err)))
        return false;
    t->has_header = header >= 0;
    take_names(t, header, t->has_header ? t->grid.rows[header].width : width);
    if (t->has_header)
        drop_headers(t, header);
    align_gold_labels(t);
    return check_widths(t, err);
}
