/* From options to the rules by which samples are made of a corpus. */
#pragma once

#include "config/options.h"
#include "data/sampler.h"

/* Whether it is ELECTRA's. */
bool objective_replaces(const struct option_value *objective);
void rules_take_objective(struct sample_rules *rules, const struct option_value *objective);

/* All but what the tokenizer, the corpus and the model decide. */
struct sample_rules rules_from_options(const struct options *o, int stage, struct shuffle_sizes shuffle);

/* A new array for `continuations`, or NULL if words are not masked whole. */
bool *rules_continuations(const struct options *o, const struct tokenizer *t);

/* Adds what the corpus decides. Refuses one that samples cannot be made of in this way. */
bool rules_fit_corpus(struct sample_rules *rules, const struct corpus *c, struct error *err);

/* The same for the model too. */
bool rules_fit_model(struct sample_rules *rules, const struct corpus *c, const struct model_config *model,
                     struct error *err);
