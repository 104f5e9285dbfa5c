/* Builds a pretraining job's stages from its resolved options, and opens their corpora. */
#pragma once

#include "config/corpora.h"
#include "config/options.h"
#include "train/job.h"

/*
 * Collective. Fills the job's settings and stages. A new run takes its tokenizer and data fingerprints from the
 * corpora, and a resumed run is checked against them. Without --data, the corpora are synthetic. Call corpora_close
 * even after a failure.
 */
bool stages_make(struct job *job, struct corpora *corpora, const struct options *o, struct model_info *model,
                 struct train_state *state, struct error *err);
