#include "docgen.h"

#include <stdio.h>
#include <stdlib.h>

/* A bar would end the cell, even within code. */
static void print_cell(const char *quote, const char *text)
{
    printf(" %s", text ? quote : "");
    for (const char *c = text; c && *c; c++)
        printf("%s%c", *c == '|' ? "\\" : "", *c);
    printf("%s |", text ? quote : "");
}

static void print_option(const struct command *c, const struct option *o)
{
    char *flag = help_flag(c, o), *fallback = help_default(c, o);
    putchar('|');
    print_cell("`", flag);
    print_cell("", fallback);
    print_cell("", o->help);
    putchar('\n');
    free(fallback);
    free(flag);
}

static void print_command(const struct command *c)
{
    printf("\n## %s\n\n`bertmill %s %s`\n\n%s.\n", c->name, c->name, c->usage, c->summary);
    int count = 0;
    for (const struct option *o = option_table; o < option_table + OPTION_COUNT; o++) {
        if (!(o->traits & c->id))
            continue;
        if (count++ == 0)
            puts("\n| Option | Default | Meaning |\n|---|---|---|");
        print_option(c, o);
    }
}

void reference_print_markdown(void)
{
    puts("<!-- Made from src/config/options.def by `make update-options`. -->\n\n# Commands and options\n");
    puts("`bertmill COMMAND --help` and `man bertmill` say the same. In a recipe, an option's name is its key.\n");
    puts("\\" HELP_STAGES_NOTE);
    for (const struct command *const *c = commands; *c; c++)
        print_command(*c);
}
