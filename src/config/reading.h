/* The options that prepare and vocab share. */
#pragma once

#include "config/options.h"
#include "dist/world.h"
#include "text/texts.h"

/* Collective. It points into the arguments. */
struct reading_options reading_from_arguments(const struct arguments *a, const struct world *world);
