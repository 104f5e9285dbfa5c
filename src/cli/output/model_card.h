/* An export's README.md: the model, its recipe, its data and its scores. It gives no path, and none of the text. */
#pragma once

#include "base/staged_folder.h"
#include "hub/pretrained.h"

/* `config` is the export's. If the folder has a README.md that is not an unedited card, this only warns. */
bool model_card_stage(const struct pretrained_model *source, const json_t *config, const struct staged_folder *s,
                      struct error *err);
