/* What a job starts from: a checkpoint, the weights of another model, or nothing. */
#pragma once

#include "hub/source.h"

struct origin {
    char *checkpoint;           /* NULL before the first step */
    bool is_fork;               /* it is another run's */
    struct model_source source; /* with no checkpoint, what --from names, if anything */
};

/*
 * Collective. Finds the newest checkpoint in `folder` that is intact, warning of any that are not, and refuses if all
 * are damaged. If there are none, it takes the MODEL `fork`, unless that is NULL. `record` is the checkpoint's, or {0}.
 */
bool origin_find(struct origin *o, struct record *record, const char *folder, const char *fork,
                 const struct world *world, struct error *err);

void origin_free(struct origin *o);
