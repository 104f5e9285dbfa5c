/* An export's README.md: the model, its recipe, its data and its scores. It gives no path, and none of the text. */
#pragma once

#include "train/source.h"

/* `folder` holds the export already. A README.md there that is not an unedited card is kept, with a warning. */
bool model_card_write(const struct model_source *source, const char *folder, struct error *err);
