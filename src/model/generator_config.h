/* The size of the generator that trains beside a discriminator. Checkpoints store it, and exports do not. */
#pragma once

#include "model/config.h"

/* With that share of the model's widths. 0 stands for a third where that divides the heads, and else a quarter. */
struct generator_config generator_of_share(const struct model_config *c, double share);

/* The generator as a model of its own. */
struct model_config generator_model(const struct model_config *c);

/* The rest of the sizes must be set. */
bool generator_config_parse(struct model_config *c, const json_t *json, struct error *err);

void generator_config_write(const struct model_config *c, json_t *json);
