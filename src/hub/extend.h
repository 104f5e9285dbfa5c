/* bertmill extend */
#pragma once

#include "hub/pretrained.h"
#include "model/extension.h"

/* Writes a checkpoint that has weights alone. It finds the `pad_id` itself. Not collective. */
bool extend_model(const struct pretrained_model *source, struct extension e, const char *path, struct device *cpu,
                  struct error *err);
