/* Chooses a run's model. --model gives an architecture, and --from also gives a tokenizer and weights. */
#pragma once

#include "config/options.h"
#include "hub/pretrained.h"

/* Collective. Sets the config of a new run's model. With --from, it also opens `pretrained` and sets the tokenizer. */
bool model_choose(const struct options *o, struct model_info *model, struct pretrained_model *pretrained,
                  const struct world *world, struct error *err);

/*
 * Collective. Checks --model, --from and --tokenizer on resume. Their files may have moved or gone, but may not be
 * another model.
 */
bool model_check_unchanged(const struct options *given, const struct options *stored, const struct model_info *model,
                           const struct world *world, struct error *err);

/* Refuses a run folder that was named without a step and has not finished. `name` is how the user named it. */
bool model_check_finished(const struct pretrained_model *pretrained, const char *name, struct error *err);

/* Adds or removes ELECTRA's generator to suit a new run's objective. A generator that comes with --from is kept. */
bool model_settle_generator(const struct options *o, struct model_config *config, struct error *err);

/* Turns token types on if a new run pretrains with NSP or SOP, even if the tokenizer of --from does not output them. */
void model_settle_types(const struct options *o, struct model_config *config);

/* Sets every dropout probability to --dropout, unless that is unset or "auto". */
void model_apply_dropout(const struct options *o, struct model_config *config);

/* Returns the default of --objective for this model. */
enum objective model_default_objective(const struct model_config *config);
