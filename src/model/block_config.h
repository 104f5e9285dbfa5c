/* The part of a config.json that puts the layers in blocks. */
#pragma once

#include "model/config.h"

/* The family and the widths must be set. In a family that has blocks, this also counts the layers. */
bool block_config_parse(struct model_config *c, const json_t *json, struct error *err);

void block_config_write(const struct model_config *c, json_t *json);
