/* --help, on standard output. */
#pragma once

#include "cli/command.h"

#define HELP_STAGES_NOTE "* One value for each stage, parted by commas, or one for all."

void help_print_commands(void);
void help_print_command(const struct command *c);

/* New strings, such as "--batch N *" and "256". The second is NULL if the option has no default. */
char *help_flag(const struct command *c, const struct option *o);
char *help_default(const struct command *c, const struct option *o);
