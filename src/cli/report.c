#include "base/file.h"
#include "base/log.h"
#include "cli/command.h"
#include "io/json.h"
#include "report/page.h"
#include "report/seed_groups.h"
#include "report/seed_tables.h"
#include "report/table_formats.h"
#include "rundir/run.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* Releases the table, which may be NULL. */
static void print_table(json_t *table, enum table_format format, const char *after)
{
    if (!table)
        return;
    struct buffer text = {0};
    table_format_put(&text, table, format);
    printf("%s%s", text.data, after);
    buffer_free(&text);
    json_decref(table);
}

/* With a page, the tables are printed only if they are asked for, or say more than each run's own scores. */
static void print_scores(const struct history *runs, int count, const struct options *o)
{
    json_t *groups = seed_groups_of(runs, count), *best = seed_table_of_best(groups);
    if (option_is_on(o, OPT_JSON)) {
        char *text = json_text(groups);
        fputs(text, stdout);
        free(text);
    } else if (!option_is_set(o, OPT_REPORT_OUT) || option_given(o, OPT_TABLE) || best ||
               seed_groups_have_several(groups)) {
        enum table_format format = (enum table_format)option(o, OPT_TABLE)->count;
        print_table(json_incref(best), format, "\n");
        print_table(seed_table_of_groups(groups), format, "");
    }
    json_decref(best);
    json_decref(groups);
}

static bool has_match(const char *folder, const char *pattern)
{
    DIR *entries = opendir(folder);
    bool found = false;
    for (const struct dirent *e = NULL; entries && !found && (e = readdir(entries));)
        found = fnmatch(pattern, e->d_name, 0) == 0;
    if (entries)
        closedir(entries);
    return found;
}

/* A Slurm job makes a run's folder before the program starts, so one job of an array may have got no further. */
static void drop_unstarted(struct arguments *a)
{
    int kept = 0;
    for (int i = 0; i < a->operand_count; i++) {
        bool is_last_hope = kept == 0 && i == a->operand_count - 1;
        if (!is_last_hope && !folder_holds(a->operands[i], RUN_STATUS) && has_match(a->operands[i], ".job-*"))
            log_warning("%s has not started, and is left out: see its job's log", a->operands[i]);
        else
            a->operands[kept++] = a->operands[i];
    }
    a->operand_count = kept;
}

static enum status run(struct arguments *a, const struct world *world, struct error *err)
{
    (void)world;
    const struct options *o = &a->options;
    const char *path = option_given(o, OPT_REPORT_OUT);
    drop_unstarted(a);
    struct history *runs = memory_alloc(a->operand_count, sizeof *runs);
    bool ok = !option_is_on(o, OPT_JSON) || !option_given(o, OPT_TABLE) ||
              error_set(err, "--json and --table both say what to print: give only one");
    for (int i = 0; ok && i < a->operand_count; i++)
        ok = history_read(&runs[i], a->operands[i], err);
    struct text folder = {a->operands[0], ok ? history_shorten_names(runs, a->operand_count) : 0};
    ok = ok && (!path || page_write(path, runs, a->operand_count, folder, option_is_on(o, OPT_OVERWRITE), err));
    if (ok && path)
        log_info("wrote %s", path);
    if (ok)
        print_scores(runs, a->operand_count, o);
    for (int i = 0; i < a->operand_count; i++)
        history_free(&runs[i]);
    free(runs);
    return ok ? STATUS_FINISHED : err->status;
}

const struct command report_command = {
    .name = "report",
    .id = REPORT,
    .usage = "RUN... [--out report.html]",
    .summary = "Write an HTML report with the training curves of runs, and print their scores as means over seeds",
    .example = "bertmill report runs/large runs/large-lr4 --out report.html",
    .operand = "a run folder",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .run = run,
};
