/*
 * Chooses the tokenizer of a run that starts from a pretrained model. That is the model's own, or one with further
 * entries, which comes with the corpus in pretraining and from --tokenizer in fine-tuning.
 */
#pragma once

#include "config/options.h"
#include "dist/world.h"

/*
 * Collective. `model` has the pretrained model's tokenizer and vocabulary size. If the run's tokenizer has further
 * entries, this replaces both, provided that --resize-embeddings is on.
 */
bool run_tokenizer_choose(const struct options *o, struct model_info *model, const struct world *world,
                          struct error *err);

/* Collective. Checks --tokenizer on resume. Its files may have moved or gone, but may not be another tokenizer. */
bool run_tokenizer_check_unchanged(const struct options *given, const struct options *stored,
                                   const struct model_info *model, const struct world *world, struct error *err);
