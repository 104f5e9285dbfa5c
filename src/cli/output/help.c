#include "cli/output/help.h"

#include <stdio.h>
#include <stdlib.h>

void help_print_commands(void)
{
    puts("bertmill pretrains and fine-tunes BERT, on one machine or across a cluster.\n\nUsage: bertmill COMMAND "
         "[arguments]\n");
    for (const struct command *const *c = commands; *c; c++)
        printf("  %-10s %s\n", (*c)->name, (*c)->summary);
    puts("\nbertmill COMMAND --help describes a command. bertmill --version gives the version.");
}

static bool is_per_stage(const struct command *c, const struct option *o)
{
    return o->traits & PER_STAGE && !(c->id & (FINETUNE | INFERENCE));
}

char *help_flag(const struct command *c, const struct option *o)
{
    if (o->type.kind == VALUE_SWITCH)
        return string_format("--[no-]%s", o->name);
    return string_format("--%s %s%s", o->name, o->type.placeholder, is_per_stage(c, o) ? " *" : "");
}

char *help_default(const struct command *c, const struct option *o)
{
    char *own = c->describe_default ? c->describe_default((enum option_id)(o - option_table)) : NULL;
    return own || !o->fallback ? own : string_copy(o->fallback);
}

static void print_option(const struct command *c, const struct option *o)
{
    enum { HELP_COLUMN = 30 };
    char *flag = help_flag(c, o), *fallback = help_default(c, o);
    int width = printf("  %s", flag);
    if (width >= HELP_COLUMN)
        putchar('\n');
    printf("%*s%s", width < HELP_COLUMN ? HELP_COLUMN - width : HELP_COLUMN, "", o->help);
    if (fallback)
        printf(" [%s]", fallback);
    putchar('\n');
    free(fallback);
    free(flag);
}

void help_print_command(const struct command *c)
{
    printf("Usage: bertmill %s %s\n\n%s.\n", c->name, c->usage, c->summary);
    bool has_options = false, has_stages = false;
    for (const struct option *o = option_table; o < option_table + OPTION_COUNT; o++) {
        if (o->traits & c->id) {
            if (!has_options)
                puts("\nOptions, with defaults in brackets:");
            has_options = true;
            print_option(c, o);
            has_stages |= is_per_stage(c, o);
        }
    }
    if (has_stages)
        puts("\n" HELP_STAGES_NOTE);
    printf("\nExample:\n  %s\n", c->example);
}
