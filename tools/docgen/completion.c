/* The tables that completion.bash looks things up in. */
#include "docgen.h"

#include <stdio.h>

static bool takes(const struct command *c, const struct option *o)
{
    return option_find(c->id, o->name) == o - option_table;
}

static void print_flags(const struct command *c)
{
    printf("    %s) echo --help", c->name);
    for (const struct option *o = option_table; o < option_table + OPTION_COUNT; o++) {
        if (takes(c, o))
            printf(" --%s", o->name);
        if (takes(c, o) && o->type.kind == VALUE_SWITCH)
            printf(" --no-%s", o->name);
    }
    puts(" ;;");
}

static void print_values(const struct command *c, const struct option *o, const char *models)
{
    printf("    %s:--%s) echo '", c->name, o->name);
    for (const char *letter = o->type.placeholder; o->type.kind == VALUE_CHOICE && *letter; letter++)
        putchar(*letter == '|' ? ' ' : *letter);
    printf("%s' ;;\n", o == &option_table[OPT_MODEL] ? models : "");
}

void reference_print_completion(const char *recipes, const char *models)
{
    printf("\n_bertmill_recipes() {\n    echo %s\n}\n\n_bertmill_commands() {\n    echo --help --version", recipes);
    for (const struct command *const *c = commands; *c; c++)
        printf(" %s", (*c)->name);

    puts("\n}\n\n_bertmill_flags() {\n    case $1 in");
    for (const struct command *const *c = commands; *c; c++)
        print_flags(*c);

    puts("    esac\n}\n\n_bertmill_values() {\n    case $1:$2 in");
    for (const struct command *const *c = commands; *c; c++)
        for (const struct option *o = option_table; o < option_table + OPTION_COUNT; o++)
            if (takes(*c, o) && o->type.kind != VALUE_SWITCH)
                print_values(*c, o, models);
    puts("    *) return 1 ;;\n    esac\n}");
}
