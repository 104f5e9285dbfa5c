#include "task/label_cells.h"

/* The marks that part labels, in the order in which they are tried. */
#define SEPARATORS LIST_MARK "|;,"

static bool is_enclosed(struct text t, char opening, char closing)
{
    return t.bytes >= 2 && t.data[0] == opening && t.data[t.bytes - 1] == closing;
}

static struct text inside(struct text t)
{
    return text_trim((struct text){t.data + 1, t.bytes - 2});
}

/* As JSON had it, or as Python prints one. */
static bool is_list(struct text cell)
{
    return text_starts_with(cell, LIST_MARK) || is_enclosed(cell, '[', ']');
}

/* Removes the first item from the inside of a cell. */
static struct text take_item(struct text *rest, char separator)
{
    *rest = text_trim(*rest);
    const char *from = rest->data, *end = rest->data + rest->bytes;
    const char *quote = rest->bytes > 1 && (separator == ',' || separator == ' ') && (*from == '\'' || *from == '"')
                            ? memchr(from + 1, *from, (size_t)rest->bytes - 1)
                            : NULL;
    const char *mark = memchr(quote ? quote : from, separator, (size_t)(end - (quote ? quote : from)));
    struct text item = text_trim((struct text){from, (mark ? mark : end) - from});
    *rest = text_after(*rest, (mark ? mark + 1 : end) - from);
    return quote && is_enclosed(item, *from, *from) ? inside(item) : item;
}

/* Spreadsheets and pandas write 1 as 1.0 at times. */
static void take_plain(struct text name, label_taker *take, void *context)
{
    double number = 0;
    const char *point = memchr(name.data, '.', (size_t)name.bytes);
    if (point && point > name.data && value_is_number(name, &number) &&
        point + 1 + strspn(point + 1, "0") >= name.data + name.bytes)
        name.bytes = point - name.data;
    if (name.bytes > 0)
        take(context, name);
}

void labels_of_cell(struct text cell, struct notation n, label_taker *take, void *context)
{
    if (!n.separator) {
        take_plain(cell, take, context);
        return;
    }
    struct text rest = !is_list(cell) ? cell : *cell.data == '[' ? inside(cell) : text_after(cell, 1);
    for (int place = 0; rest.bytes > 0; place++) {
        struct text item = take_item(&rest, n.separator);
        char digits[16];
        snprintf(digits, sizeof digits, "%d", place);
        if (!n.is_by_place || value_as_switch(item) == 1)
            take_plain(n.is_by_place ? text_of(digits) : item, take, context);
    }
}

void labels_of_row(const struct table *t, struct column_list columns, int64_t row, struct notation n, label_taker *take,
                   void *context)
{
    if (columns.count == 1)
        labels_of_cell(table_value(t, row, columns.items[0]), n, take, context);
    for (int32_t i = 0; columns.count > 1 && i < columns.count; i++)
        if (value_as_switch(table_value(t, row, columns.items[i])) == 1)
            take(context, vocab_token(&t->names, columns.items[i]));
}

struct item_counts {
    int64_t all, switches;
};

static void count_item(void *counts, struct text name)
{
    ((struct item_counts *)counts)->all++;
    ((struct item_counts *)counts)->switches += value_as_switch(name) >= 0;
}

/* Lists of 0 and 1 that are all as long, which lists of those two labels would not be. */
static bool are_by_place(const struct table *t, int32_t column, char separator)
{
    for (int64_t row = 0, length = 0; row < t->grid.row_count; row++) {
        struct item_counts c = {0};
        labels_of_cell(table_value(t, row, column), (struct notation){separator, false}, count_item, &c);
        length = row == 0 ? c.all : length;
        if (c.all < 2 || c.all != length || c.switches < c.all)
            return false;
    }
    return true;
}

bool cells_are_lists(const struct table *t, int32_t column)
{
    int64_t lists = 0;
    for (int64_t row = 0; row < t->grid.row_count; row++) {
        struct text cell = table_value(t, row, column);
        if (cell.bytes > 0 && !is_list(cell))
            return false;
        lists += cell.bytes > 0;
    }
    return lists > 0;
}

/* NumPy prints a list with spaces alone. */
char cells_first_separator(const struct table *t, int32_t column)
{
    for (const char *mark = SEPARATORS; *mark; mark++) {
        for (int64_t row = 0; row < t->grid.row_count; row++) {
            struct text cell = table_value(t, row, column);
            if (memchr(cell.data, *mark, (size_t)cell.bytes))
                return *mark;
        }
    }
    return cells_are_lists(t, column) ? ' ' : 0;
}

struct notation notation_find(const struct table *t, int32_t column, const char *separator)
{
    char found = cells_first_separator(t, column);
    struct notation n = {.separator = (char)(separator && found != *LIST_MARK ? *separator : found ? found : ',')};
    n.is_by_place = are_by_place(t, column, n.separator);
    return n;
}
