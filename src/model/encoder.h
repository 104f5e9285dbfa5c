/* The stack of layers of every family. */
#pragma once

#include "model/embeddings.h"

/* Which of the last layer's rows the heads read. */
enum reading {
    READS_ALL,
    READS_NEEDED,
    READS_FIRST, /* that is all of ROWS_NEEDED, as nothing is masked */
};

struct encoder {
    struct value hidden; /* on ROWS_TOKENS if the heads read all, and otherwise on ROWS_NEEDED */
    struct param words;  /* the token embeddings */
};

/* `ids` are optional, as in embeddings_apply. */
struct encoder encoder_describe(struct graph *g, const struct model_config *c, const struct embeddings *embeddings,
                                struct value ids, enum reading reading);
