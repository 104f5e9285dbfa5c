/*
 * A snapshot is the part of a checkpoint that one rank will write. Normally it is a copy of the rank's blocks in host
 * memory, so that training can go on during the save.
 */
#pragma once

#include "checkpoint/blocks.h"
#include "checkpoint/metadata.h"

struct snapshot {
    struct blocks blocks;
    bool can_copy; /* every rank has a host buffer for its copy */
    bool is_copy;  /* if false, blocks are collected as they are written, and training must wait */
    float *values; /* the host buffer, with this rank's blocks end to end */
    int64_t *starts;
    int format_version;
    char *metadata;
    const char *tokenizer_json;
};

/* Collective. Allocates the host buffer if `copy` is true and every rank can spare the memory. */
void snapshot_open(struct snapshot *s, const struct model_tensors *tensors, const struct world *world, bool copy);

/*
 * Touches the host buffer's pages ahead of time. They take up no memory until they are first used, and the page faults
 * would take longer than the copy itself.
 */
void snapshot_touch(const struct snapshot *s);

/*
 * The largest share of a rank's memory that the copy may take. On the CPU, the model and its activations need the rest.
 */
#define SNAPSHOT_MAX_SHARE 0.25

/* Returns about how much host memory the copy takes on a rank that owns blocks. */
static inline int64_t snapshot_bytes(const struct params *p, int ranks)
{
    return SECTION_COUNT * params_total(p) * (int64_t)sizeof(float) / min64(ranks, MAX_OWNERS);
}

void snapshot_close(struct snapshot *s);

/*
 * Collective. Serializes the metadata, and copies the blocks if `copy` is true and there is a buffer. The
 * metadata's tokenizer is borrowed, and must stay valid until the next call.
 */
void snapshot_take(struct snapshot *s, const struct checkpoint_metadata *metadata, bool copy);

/* Collective. Returns the values of this rank's block of that round, or NULL if it has none. */
const float *snapshot_block(struct snapshot *s, int64_t round);
