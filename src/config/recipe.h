/* A recipe is a file of options in `key = value` lines. A # or a ; starts a comment. */
#pragma once

#include "config/options.h"
#include "dist/world.h"

/* Whether RECIPE stands for an installed recipe, and not for a file of the user's. */
bool recipe_is_installed(const char *recipe);

/* Collective. Adds the recipe's options to those that `o` already has, which take priority. Rank 0 reads the file. */
bool recipe_apply(struct options *o, const char *recipe, const struct world *world, struct error *err);

/* Appends the line of a recipe that sets this option, with quotes if the value would not be read back without. */
void recipe_append_option(struct buffer *text, const struct options *o, enum option_id id, int name_width);

/* Returns the text of recipe.ini as a new string. It has every option that a checkpoint stores. */
char *recipe_text(const struct options *o);
