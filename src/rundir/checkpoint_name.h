/* The checkpoint that a user means: a file, RUN, RUN:last, RUN:best or RUN:STEP. Not collective. */
#pragma once

#include "base/error.h"

struct named_checkpoint {
    char *path;           /* a new string; NULL on failure */
    bool is_bare_run;     /* it was named as RUN, which says nothing of the step */
    bool is_of_ended_run; /* it was named by its run, and that has finished */
};

/* A bare RUN is its best checkpoint, if it has one, and otherwise its last. */
struct named_checkpoint checkpoint_name_find(const char *model, struct error *err);
