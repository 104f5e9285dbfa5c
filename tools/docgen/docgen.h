/* What the build makes from the tables of commands and options. Each goes to standard output. */
#pragma once

#include "cli/output/help.h"

#define TAGLINE "pretrain and fine-tune BERT, on one machine or across a cluster"

void reference_print_man_page(void);
void reference_print_markdown(void);

/* The arguments are the names of the installed recipes and models, parted by spaces. */
void reference_print_completion(const char *recipes, const char *models);
