/* All that a checkpoint holds beside its tensors. docs/formats.md describes the JSON that it is stored as. */
#pragma once

#include "checkpoint/model_info.h"
#include "checkpoint/train_state.h"

struct checkpoint_metadata {
    struct model_info model;
    struct run_config config;
    struct train_state state;
    uint64_t fingerprint; /* of the checkpoint that the metadata was read from; it is not stored */
};

/* Returns the JSON as a new string. The tokenizer is not part of it. */
char *metadata_text(const struct checkpoint_metadata *m);

/* Parses the JSON, and leaves the tokenizer NULL. Call metadata_free even after a failure. */
bool metadata_parse(struct checkpoint_metadata *m, const char *text, struct error *err);

void metadata_free(struct checkpoint_metadata *m);
