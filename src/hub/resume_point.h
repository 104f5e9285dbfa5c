/* What a job starts from: a checkpoint, the weights of another model, or nothing. */
#pragma once

#include "hub/pretrained.h"

/* Under this key, the stored options of a fork have the --fork that it began with. */
#define FORKED_FROM_KEY "forked from"

struct resume_point {
    char *checkpoint;                   /* the path to resume from; NULL for a new run */
    bool is_fork;                       /* the checkpoint belongs to another run */
    struct pretrained_model pretrained; /* without a checkpoint, the model that --from names, if any */
};

/*
 * Collective. Finds the newest intact checkpoint in `folder`, warns of damaged ones that it skips, and fails if all are
 * damaged. If the folder has no checkpoints, it takes the one that `fork` names, unless `fork` is NULL. If it has
 * some, they must stem from that one. `metadata` receives the checkpoint's metadata, or {0} if there is none.
 */
bool resume_point_find(struct resume_point *point, struct checkpoint_metadata *metadata, const char *folder,
                       const char *fork, const struct world *world, struct error *err);

void resume_point_free(struct resume_point *point);
