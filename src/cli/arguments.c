#include "cli/arguments.h"

#include "io/text.h"

#include <stdlib.h>
#include <string.h>

/* `value` is what followed an "=", or NULL. Sets *took_next if it used `next` instead. */
static bool parse_option(struct options *o, const char *name, const char *value, const char *next, bool *took_next,
                         struct error *err)
{
    int negated = strncmp(name, "no-", 3) == 0 ? option_find(o->command, name + 3) : -1;
    if (negated >= 0 && option_table[negated].type.kind == VALUE_SWITCH && !value)
        return options_set(o, negated, "false", ".", err);

    int id = option_find(o->command, name);
    if (id < 0 && o->command == PREDICT && strcmp(name, "data") == 0)
        return error_set(err,
                         "predict has no --data: give the file after the model, as in bertmill predict MODEL FILE");
    if (id < 0)
        return option_unknown(o->command, "--", name, err);
    if (option_table[id].traits & ONLY_ONCE && option_is_set(o, id))
        return error_set(err, "--%s is given twice, and the first would be ignored: give it once%s", name,
                         id == OPT_DATA
                             ? ", with + between the corpora of a mixture, and a comma between the values of stages"
                         : id == OPT_DEV                       ? ", with + between the files"
                         : option_table[id].traits & PER_STAGE ? ", with a comma between the values of stages"
                                                               : "");
    if (value || option_table[id].type.kind == VALUE_SWITCH)
        return options_set(o, id, value ? value : "true", ".", err);
    if (!next || strncmp(next, "--", 2) == 0)
        return error_set(err, "--%s needs a value: --%s %s", name, name, option_table[id].type.placeholder);
    *took_next = true;
    if (options_set(o, id, next, ".", err))
        return true;
    if (*next && next[strlen(next) - 1] == ',')
        return error_set(err, "--%s %s ends in a comma: write a list without spaces, or in quotes", name, next);
    return false;
}

static bool check_operands(const struct arguments *a, const struct command *c, struct error *err)
{
    for (int i = 0; option_is_set(&a->options, OPT_DATA) && i < a->operand_count; i++)
        if (text_ends_with(text_of(a->operands[i]), ".h5"))
            return error_set(err,
                             "%s is not a part of --data: to mix corpora, join them by +, as in --data a.h5+b.h5, or "
                             "give their folder",
                             a->operands[i]);
    if (a->operand_count < c->min_operands)
        return error_set(err, "%s needs %s: bertmill %s %s", c->name, c->operand, c->name, c->usage);
    if (a->operand_count > c->max_operands)
        return error_set(err, "\"%s\" is one argument too many: bertmill %s %s", a->operands[c->max_operands], c->name,
                         c->usage);
    return true;
}

bool arguments_parse(struct arguments *a, const struct command *command, int count, char *const *words,
                     struct error *err)
{
    *a = (struct arguments){.options.command = command->id, .operands = memory_alloc(count, sizeof(char *))};
    bool only_operands = false, ok = true;
    for (int i = 0; ok && i < count; i++) {
        if (only_operands || words[i][0] != '-' || strcmp(words[i], "-") == 0) {
            a->operands[a->operand_count++] = words[i];
        } else if (strcmp(words[i], "--") == 0) {
            only_operands = true;
        } else if (words[i][1] != '-') {
            ok = error_set(err, "unknown option %s: options start with two dashes, and --help lists them", words[i]);
        } else {
            char *name = string_copy(words[i] + 2), *value = name;
            strsep(&value, "=");
            bool took_next = false;
            ok = parse_option(&a->options, name, value, i + 1 < count ? words[i + 1] : NULL, &took_next, err);
            i += took_next;
            free(name);
        }
    }
    return ok && check_operands(a, command, err);
}

void arguments_drop_first_operand(struct arguments *a)
{
    a->operands[0] = a->operands[--a->operand_count];
}

bool arguments_have_word(int count, char *const *words, const char *word)
{
    for (int i = 0; i < count && strcmp(words[i], "--") != 0; i++)
        if (strcmp(words[i], word) == 0)
            return true;
    return false;
}

bool arguments_want_help_or_version(int count, char *const *words)
{
    return arguments_have_word(count, words, "--help") || arguments_have_word(count, words, "-h") ||
           arguments_have_word(count, words, "--version");
}

void arguments_free(struct arguments *a)
{
    options_free(&a->options);
    free(a->operands);
}
