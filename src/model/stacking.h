/*
 * Progressive stacking: a run trains only the lowest layers of its model at first, and a later stage puts copies of
 * them on top. docs/schedules.md describes it.
 */
#pragma once

#include "model/layers.h"

/* Returns `c` with the lowest `layers` layers of `whole`. Layers that `c` has already keep their windows. */
struct model_config stacking_set_layers(struct model_config c, const struct model_config *whole, int64_t layers);

/*
 * Returns how many copies of the layers of `from` it takes to fill the further layers of `to`. Copy 1 ends at the top
 * layer, so that the head reads the same weights as before, and each further copy lies below that. The lowest copy may
 * have room for the upper layers only.
 */
int64_t stacking_copies(const struct model_config *from, const struct model_config *to);

/* Returns the name that a tensor of `from` has in that copy. It is empty if the copy has no such tensor. */
struct name stacking_name_in_copy(const struct model_config *from, const struct model_config *to, const char *name,
                                  int64_t copy);
