/* The recipes and model shapes that come with the program. */
#pragma once

#include "base/error.h"

struct catalogue {
    const char *what, *folder, *suffix;
};

#define RECIPES ((struct catalogue){"recipe", "recipes", ".ini"})
#define MODELS ((struct catalogue){"model", "models", ".json"})

/* The file of this name, as a new string. NULL on failure, with a message that lists the names. */
char *installed_path(struct catalogue c, const char *name, struct error *err);
