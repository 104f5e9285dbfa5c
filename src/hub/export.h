/* A model as a folder that transformers loads. */
#pragma once

#include "hub/pretrained.h"

/*
 * Writes config.json, model.safetensors, the tokenizer's files and those that the model inherited into an empty folder:
 * see hub/export_folder.h. `cpu` is a device of one rank whose memory is the host's.
 */
bool export_model(const struct pretrained_model *source, const char *folder, struct device *cpu, struct error *err);
