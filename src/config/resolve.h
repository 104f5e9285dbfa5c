/* Settles a run's options and model: from the command line, the recipe, the checkpoint and the defaults, in turn. */
#pragma once

#include "config/options.h"
#include "dist/world.h"
#include "hub/pretrained.h"

/* Collective. Adds a recipe file's options, and so finds out which folder the run is in. */
bool resolve_folder(struct arguments *a, const struct world *world, struct error *err);

/*
 * Collective. Completes a->options. With the record of a checkpoint, options that would change the run are refused. A
 * record of {0} gets the model's shape, and with --from its tokenizer; `source` is then that model.
 */
bool resolve_run(struct arguments *a, struct record *record, struct pretrained_model *source, const struct world *world,
                 struct error *err);

/* For options that were settled after that. */
void resolve_store(struct record *record, const struct options *o);

/* Collective. Both of those for a command that has no run folder, and so no checkpoint. Without --steps, it has
 * `steps`. */
bool resolve_dry_run(struct arguments *a, const char *steps, struct record *record, const struct world *world,
                     struct error *err);
