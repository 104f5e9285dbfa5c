#include "report/table_formats.h"

#include "io/text.h"
#include "report/html.h"

#include <ctype.h>

#define PLUS_MINUS "\u00b1"

/* An underscore within a word, as in f1_binary, cannot start emphasis. */
static void put_markdown_text(struct buffer *out, const char *text)
{
    for (const char *c = text; *c; c++) {
        bool is_in_word = *c == '_' && c > text && isalnum((unsigned char)c[-1]) && isalnum((unsigned char)c[1]);
        bool is_markup = strchr("\\`*_[]<>|&~$!", *c) && !is_in_word;
        buffer_printf(out, "%s%c", is_markup ? "\\" : "", iscntrl((unsigned char)*c) ? ' ' : *c);
    }
}

static void put_latex_text(struct buffer *out, const char *text)
{
    static const char *const replacements[][2] = {
        {PLUS_MINUS, "$\\pm$"}, {"\\", "\\textbackslash{}"}, {"^", "\\textasciicircum{}"}, {"~", "\\textasciitilde{}"},
        {"<", "\\textless{}"},  {">", "\\textgreater{}"},    {"|", "\\textbar{}"},         {"[", "{[}"},
        {"*", "{*}"},
    };
    while (*text) {
        size_t i = 0, count = sizeof replacements / sizeof *replacements;
        while (i < count && !text_starts_with(text_of(text), replacements[i][0]))
            i++;
        if (i < count)
            buffer_printf(out, "%s", replacements[i][1]);
        else
            buffer_printf(out, "%s%c", strchr("#$%&_{}", *text) ? "\\" : "",
                          iscntrl((unsigned char)*text) ? ' ' : *text);
        text += i < count ? strlen(replacements[i][0]) : 1;
    }
}

static void repeat(struct buffer *out, const char *text, size_t times)
{
    for (size_t i = 0; i < times; i++)
        buffer_printf(out, "%s", text);
}

static const char *cell_at(const json_t *table, size_t row, size_t column)
{
    return json_string_value(json_array_get(json_array_get(table, row), column));
}

static void put_markdown(struct buffer *out, const json_t *table, size_t columns)
{
    for (size_t row = 0; row < json_array_size(table); row++) {
        for (size_t column = 0; column < columns; column++) {
            buffer_printf(out, column ? " | " : "| ");
            put_markdown_text(out, cell_at(table, row, column));
        }
        buffer_printf(out, " |\n");
        repeat(out, "|---", row == 0 ? columns : 0);
        repeat(out, "|\n", row == 0);
    }
}

static void put_latex(struct buffer *out, const json_t *table, size_t columns)
{
    buffer_printf(out, "\\begin{tabular}{l");
    repeat(out, "r", columns - 1);
    buffer_printf(out, "}\n\\hline\n");
    for (size_t row = 0; row < json_array_size(table); row++) {
        for (size_t column = 0; column < columns; column++) {
            repeat(out, " & ", column > 0);
            put_latex_text(out, cell_at(table, row, column));
        }
        buffer_printf(out, " \\\\\n%s", row == 0 ? "\\hline\n" : "");
    }
    buffer_printf(out, "\\hline\n\\end{tabular}\n");
}

static void put_html(struct buffer *out, const json_t *table, size_t columns)
{
    buffer_printf(out, "<div class=\"table\"><table>");
    for (size_t row = 0; row < json_array_size(table); row++) {
        buffer_printf(out, "\n<tr>");
        for (size_t column = 0; column < columns; column++)
            html_element(out, row == 0 ? "th" : "td", "%s", cell_at(table, row, column));
    }
    buffer_printf(out, "</table></div>\n");
}

void table_format_put(struct buffer *out, const json_t *table, enum table_format format)
{
    size_t columns = json_array_size(json_array_get(table, 0));
    (format == TABLE_MARKDOWN ? put_markdown : format == TABLE_LATEX ? put_latex : put_html)(out, table, columns);
}
