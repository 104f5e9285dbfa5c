#include "report/page.h"

#include "base/checksum_line.h"
#include "base/file.h"
#include "base/integer.h"
#include "report/chart.h"
#include "report/controls.h"
#include "report/html.h"
#include "report/seed_groups.h"
#include "report/seed_tables.h"
#include "report/table_formats.h"
#include "report/tables.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char opening[] = "<!DOCTYPE html>\n<!-- bertmill report -->\n";

static const char head[] =
    "<html lang=\"en\"><meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<style>\n"
    ":root { color-scheme: light dark }\n"
    "body { font: 15px/1.45 system-ui, sans-serif; max-width: 1180px; margin: 0 auto; padding: 0 16px 32px }\n"
    "h2 { margin: 1.6em 0 .3em; font-size: 1.2em }\n"
    "p { margin: .3em 0; opacity: .75 }\n"
    ".table, pre { overflow-x: auto }\n"
    "pre { user-select: all }\n"
    "table { border-collapse: collapse; font-variant-numeric: tabular-nums }\n"
    "th, td { text-align: left; vertical-align: top; padding: 4px 22px 4px 4px; border-bottom: 1px solid #8884 }\n"
    ".differs { background: #e69f0030 }\n"
    ".share { background: linear-gradient(#888, #888) left bottom no-repeat }\n"
    ".key { display: inline-block; margin-right: 1em; white-space: nowrap }\n"
    ".key i { display: inline-block; width: 24px; margin-right: .4em; vertical-align: middle }\n"
    ".charts { display: grid; gap: 12px 24px; grid-template-columns: repeat(auto-fill, minmax(min(100%, 440px), 1fr)) "
    "}\n"
    "figure { margin: 12px 0 0 }\n"
    "figcaption { font-weight: 600 }\n"
    "svg { font-size: 12px; text-anchor: middle; fill: currentColor }\n"
    "polyline, .stage, .skip { fill: none; stroke: currentColor; stroke-width: 1.4; stroke-linejoin: round }\n"
    ".grid { stroke: #8885 }\n"
    ".stage { stroke-dasharray: 4 4; stroke-width: 1 }\n"
    ".skip { stroke-dasharray: none }\n"
    ".range { opacity: .2 }\n"
    "</style>\n";

static void draw_charts(struct buffer *page, const struct history *runs, int count)
{
    buffer_printf(page, "<div>");
    controls_put_labels(page, runs, count);
    buffer_printf(page, "<div class=\"charts\">\n");
    for (enum quantity q = 0; q < QUANTITY_COUNT; q++)
        chart_draw(page, runs, count, q);
    buffer_printf(page, "</div></div>\n");
    for (const struct history *h = runs; h < runs + count; h++)
        if (h->start.along[BY_STEP] > 0)
            html_element(page, "p", "%s is a fork, so its time%s from step %.0f.", h->name,
                         h->lacks_earlier_tokens ? " and its tokens count" : " counts", h->start.along[BY_STEP]);
}

static void describe_corpora(struct buffer *page, const struct history *runs, int count)
{
    table_of_corpora(page, runs, count);
    buffer_printf(page, "<div class=\"charts\">\n");
    for (int i = 0; i < count; i++)
        if (runs[i].corpus_count > 0)
            chart_draw_corpora(page, &runs[i]);
    buffer_printf(page, "</div>\n");
}

/* Releases the table, which may be NULL. */
static void put_copyable_table(struct buffer *page, const char *note, json_t *table)
{
    static const char *const formats[] = {[TABLE_MARKDOWN] = "Markdown", [TABLE_LATEX] = "LaTeX"};
    if (!table)
        return;
    html_element(page, "p", "%s", note);
    table_format_put(page, table, TABLE_HTML);
    for (int format = 0; format < COUNT_OF(formats); format++) {
        struct buffer source = {0};
        table_format_put(&source, table, (enum table_format)format);
        buffer_printf(page, "<details><summary>Copy as %s</summary>", formats[format]);
        html_element(page, "pre", "%s", source.data);
        buffer_printf(page, "</details>\n");
        buffer_free(&source);
    }
    json_decref(table);
}

static void describe_seeds(struct buffer *page, const struct history *runs, int count)
{
    json_t *groups = seed_groups_of(runs, count), *best = seed_table_of_best(groups);
    if (best || seed_groups_have_several(groups)) {
        buffer_printf(page, "\n<h2>Scores over seeds</h2>\n");
        put_copyable_table(page, "Each model's score on each data set, with the settings whose mean is best there.",
                           best);
        put_copyable_table(page,
                           "Each row gives the mean and the sample standard deviation of the finished runs that differ "
                           "only in their seed.",
                           seed_table_of_groups(groups));
    }
    json_decref(groups);
}

static const struct page_section {
    const char *title, *note;
    void (*put)(struct buffer *page, const struct history *runs, int count);
} sections[] = {
    {"Results", "", table_of_results},
    {"Curves", CHART_KEY, draw_charts},
    {"Options that differ", "", table_of_differences},
    {"Corpora",
     "Only the stages that mix several corpora count here. The last three columns are from each corpus's last "
     "evaluation.",
     describe_corpora},
    {"Where the time went", "Each attempt counts from its first step to its last step that was kept.", table_of_time},
    {"Stages", "", table_of_stages},
    {"Restarts", "The time between two attempts was spent in the queue, on start-up, and on any steps that were lost.",
     table_of_jobs},
    {"Skipped steps", "A step is skipped if its gradient is not finite, or if --skip-steps lists it.", table_of_skips},
    {"Recipe", "", table_of_recipes},
};

static void render_page(struct buffer *page, const struct history *runs, int count, struct text folder)
{
    buffer_printf(page, "%s%s", opening, head);
    char *title =
        count == 1 ? string_copy(runs[0].name)
                   : string_format("%d runs%s%.*s", count, folder.bytes ? " in " : "", (int)folder.bytes, folder.data);
    html_element(page, "title", "%s", title);
    controls_put_switches(page, count);
    html_element(page, "h1", "%s", title);
    free(title);
    describe_seeds(page, runs, count);
    bool has_mixture = false;
    for (int i = 0; i < count; i++)
        has_mixture |= runs[i].corpus_count > 0;
    for (const struct page_section *s = sections; s < sections + COUNT_OF(sections); s++) {
        if ((s->put == describe_corpora && !has_mixture) || (s->put == table_of_differences && count == 1))
            continue;
        buffer_printf(page, "\n<h2>%s</h2><p>%s</p>\n", s->title, s->note);
        s->put(page, runs, count);
    }
    buffer_printf(page, "<p>Made by " PACKAGE_STRING ".</p></html>\n");
    checksum_line_append(page);
}

static bool is_report(const char *path)
{
    char start[sizeof opening] = "";
    FILE *file = path_is_file(path) ? fopen(path, "r") : NULL;
    if (!file)
        return false;
    size_t bytes = fread(start, 1, sizeof start - 1, file);
    fclose(file);
    return bytes == 0 || strcmp(start, opening) == 0;
}

static bool is_empty_or_absent(const char *path)
{
    struct stat status;
    return stat(path, &status) != 0 || status.st_size == 0;
}

bool page_write(const char *path, const struct history *runs, int count, struct text shared_folder, bool overwrite,
                struct error *err)
{
    if (path[0] && path[strlen(path) - 1] == '/')
        return error_set(err, "--out %s names a folder: give a file, such as report.html", path);
    if (path_exists(path) && !is_report(path))
        return error_set(err, "%s is not a report, and would be overwritten: choose another --out", path);
    if (!overwrite && !is_empty_or_absent(path) && !checksum_line_matches(path))
        return error_set(err,
                         "%s has been edited, or is from an earlier bertmill that wrote no checksum: choose "
                         "another --out, or add --overwrite",
                         path);
    char *folder = path_parent(path);
    struct buffer page = {0};
    render_page(&page, runs, count, shared_folder);
    bool ok = folder_create(folder, err) && file_replace(path, page.data, page.length, err);
    buffer_free(&page);
    free(folder);
    return ok;
}
