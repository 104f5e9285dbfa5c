#include "docgen.h"

#include <stdio.h>
#include <stdlib.h>

/* As it is typed: roff would make a hyphen of a minus and curl a quote, and takes a leading point for a request. */
static void print_text(const char *text)
{
    fputs("\\&", stdout);
    for (const char *c = text; *c; c++) {
        const char *escape = *c == '-' ? "\\-" : *c == '\\' ? "\\e" : *c == '\'' ? "\\(aq" : NULL;
        if (escape)
            fputs(escape, stdout);
        else
            putchar(*c);
    }
}

static void print_between(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    print_text(text);
    puts(after);
}

static void print_option(const struct command *c, const struct option *o)
{
    char *flag = help_flag(c, o), *fallback = help_default(c, o);
    print_between(".TP\n\\fB", flag, "\\fR");
    print_between("", o->help, "");
    if (fallback)
        print_between("[", fallback, "]");
    free(fallback);
    free(flag);
}

static void print_command(const struct command *c)
{
    printf(".SS %s\n\\fBbertmill %s\\fR\n", c->name, c->name);
    print_between("", c->usage, "");
    print_between(".PP\n", c->summary, ". For example:");
    print_between(".IP\n", c->example, "");
    for (const struct option *o = option_table; o < option_table + OPTION_COUNT; o++)
        if (o->traits & c->id)
            print_option(c, o);
}

static void print_statuses(void)
{
    static const struct {
        enum status status;
        const char *meaning;
    } statuses[] = {
        {STATUS_FINISHED, "Finished."},
        {STATUS_FAILED, "Failed while running."},
        {STATUS_BAD_INPUT, "Bad command line or input. Nothing was changed."},
        {STATUS_DIVERGED, "Diverged. Running it again will not help."},
        {STATUS_BUSY, "Another job is using the run folder."},
        {STATUS_PAUSED, "Paused or stopped with a checkpoint. Run the command again to go on."},
    };
    puts(".SH EXIT STATUS");
    for (int i = 0; i < COUNT_OF(statuses); i++)
        printf(".TP\n.B %d\n%s\n", statuses[i].status, statuses[i].meaning);
}

void reference_print_man_page(void)
{
    puts(".TH BERTMILL 1 \"\" \"" PACKAGE_STRING "\"\n.nh\n.ad l");
    print_between(".SH NAME\nbertmill \\- ", TAGLINE, "");
    puts(".SH SYNOPSIS\n.B bertmill\n.I COMMAND\n.RI [ arguments ]");
    puts(".SH DESCRIPTION\nEvery command runs alone, and the heavy ones also under\n.B mpirun\nor\n.BR srun .");
    puts("Results go to standard output, and messages to standard error.\nDefaults are in brackets.");
    print_between("", HELP_STAGES_NOTE, "");
    puts(".SH COMMANDS");
    for (const struct command *const *c = commands; *c; c++)
        print_command(*c);
    print_statuses();
    puts(".SH SEE ALSO\n.BR mpirun (1),\n.BR sbatch (1),\nand the manual, which starts at\n"
         ".I share/doc/bertmill/README.md\nin the installation.");
}
