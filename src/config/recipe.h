/* Recipes: files of `key = value` lines, with comments from # or ; on. */
#pragma once

#include "config/options.h"
#include "dist/world.h"

/* Whether RECIPE stands for an installed recipe, and not for a file of the user's. */
bool recipe_is_installed(const char *recipe);

/* Collective. Adds what `o` leaves unset. Rank 0 reads the file. */
bool recipe_apply(struct options *o, const char *recipe, const struct world *world, struct error *err);

/* A new string: a recipe with every option that is stored. */
char *recipe_text(const struct options *o);
