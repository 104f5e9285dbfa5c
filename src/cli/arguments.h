#pragma once

#include "cli/command.h"

/* Reads the words after the command's name. The last of a repeated option counts. Free `a` even after a failure. */
bool arguments_parse(struct arguments *a, const struct command *command, int count, char *const *words,
                     struct error *err);
void arguments_free(struct arguments *a);

/* Of at most two operands, leaves the second. */
void arguments_drop_first_operand(struct arguments *a);

/* Whether `word` is among the options, which end at "--". */
bool arguments_have_word(int count, char *const *words, const char *word);

/* Whether they ask for --help or --version, and so for no work. */
bool arguments_want_help_or_version(int count, char *const *words);
