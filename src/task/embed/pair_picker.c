#include "task/embed/pair_picker.h"

#include "task/table/names.h"

bool picker_has_taken(const struct columns *c, int32_t column)
{
    const struct column_list *lists[] = {&c->texts, &c->labels, &c->id};
    for (int i = 0; i < COUNT_OF(lists); i++)
        for (int32_t k = 0; k < lists[i]->count; k++)
            if (lists[i]->items[k] == column)
                return true;
    return false;
}

void picker_take(struct column_list *list, int32_t column)
{
    if (column != NO_COLUMN)
        list->items[list->count++] = column;
}

int32_t picker_find(const struct pair_picker *p, struct text name)
{
    for (int32_t column = 0; column < p->t->names.size; column++)
        if (!picker_has_taken(p->c, column) && names_equal(vocab_token(&p->t->names, column), name))
            return column;
    return NO_COLUMN;
}

int32_t picker_find_first_of(const struct pair_picker *p, const char *names)
{
    int32_t column = NO_COLUMN;
    for (struct text rest = text_of(names); column == NO_COLUMN && rest.bytes > 0;)
        column = picker_find(p, names_take(&rest));
    return column;
}

bool picker_refuse(const struct pair_picker *p, const char *problem, const char *remedy)
{
    enum { MAX_LISTED = 12 };
    struct buffer all = {0};
    for (int32_t column = 0; column < min64(p->t->names.size, MAX_LISTED); column++)
        buffer_printf(&all, "%s\"%.40s\"", column ? ", " : "", vocab_token(&p->t->names, column).data);
    error_format(p->err, STATUS_BAD_INPUT, "%s: %s: %s. Its columns are %s", p->t->name, problem, remedy, all.data);
    buffer_free(&all);
    return false;
}

bool picker_take_named(const struct pair_picker *p, struct column_list *list, const char *names)
{
    for (struct text rest = text_of(names ? names : ""); rest.bytes > 0;) {
        struct text name = names_take(&rest);
        double number = 0;
        int32_t column = picker_find(p, name);
        if (column == NO_COLUMN && value_is_number(name, &number) && number >= 1 && number <= p->t->names.size)
            column = (int32_t)number - 1;
        if (column == NO_COLUMN || picker_has_taken(p->c, column)) {
            list->count = 0;
            return false;
        }
        picker_take(list, column);
    }
    return true;
}

const char *picker_name_of(const struct pair_picker *p, int32_t column)
{
    return vocab_token(&p->t->names, column).data;
}

bool picker_refuse_column(const struct pair_picker *p, int32_t column, const char *problem, const char *remedy)
{
    return error_set(p->err, "%s: its column \"%.40s\" %s: %s", p->t->name, picker_name_of(p, column), problem, remedy);
}

struct text name_without_number(const char *name)
{
    struct text unnumbered = text_of(name);
    while (unnumbered.bytes > 0 && strchr("_0123456789", name[unnumbered.bytes - 1]))
        unnumbered.bytes--;
    return unnumbered;
}

bool name_is_of_ids(const char *name)
{
    struct text whole = name_without_number(name);
    const char *last = memrchr(whole.data, '_', (size_t)whole.bytes);
    bool is_pandas_index =
        !*name || text_starts_with(text_of(name), "Unnamed: 0") || text_starts_with(whole, "__index_level");
    return is_pandas_index || names_contain(ID_NAMES ",qid,pid,docid", whole) ||
           (last && names_contain("id,ids,idx", text_after(whole, last + 1 - name)));
}
