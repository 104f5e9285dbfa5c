/* A model that belongs to no run, as extend and merge write it: a finished checkpoint of step 0, with weights alone. */
#pragma once

#include "hub/pretrained.h"

/* Fails if something is at `path` already. */
bool model_file_check_path(const char *path, struct error *err);

/* Fails if writing to `path` would destroy `input`, which is so if that has the name PATH.partial. */
bool model_file_check_input(const char *path, const struct pretrained_model *input, struct error *err);

/* Returns the metadata of a file for this model, with copies of all that it needs. Free it with metadata_free. */
struct checkpoint_metadata model_file_metadata(const struct pretrained_model *pretrained);

/* Writes the file whole or not at all. Not collective. */
bool model_file_write(const char *path, const struct model_tensors *weights, const struct checkpoint_metadata *m,
                      struct error *err);
