#include "checkpoint/snapshot.h"

#include "dist/resources.h"

#include <stdlib.h>
#include <string.h>

static bool alloc_copy(struct snapshot *s, const struct world *world)
{
    const struct blocks *b = &s->blocks;
    s->starts = memory_alloc(b->end - b->begin + 1, sizeof *s->starts);
    for (int64_t i = 0; i < b->end - b->begin; i++)
        s->starts[i + 1] = s->starts[i] + b->items[b->begin + i].length;
    int64_t bytes = s->starts[b->end - b->begin] * (int64_t)sizeof(float);

    if ((double)bytes <= SNAPSHOT_MAX_SHARE * (double)resources_memory_bytes(world))
        s->values = b->tensors.device->backend->alloc_host(b->tensors.device, bytes);
    return s->values;
}

void snapshot_touch(const struct snapshot *s)
{
    if (s->values)
        memset(s->values, 0, (size_t)s->starts[s->blocks.end - s->blocks.begin] * sizeof(float));
}

static void free_copy(struct snapshot *s)
{
    if (s->values)
        s->blocks.tensors.device->backend->free_host(s->blocks.tensors.device, s->values);
    s->values = NULL;
}

void snapshot_open(struct snapshot *s, const struct model_tensors *tensors, const struct world *world, bool copy)
{
    *s = (struct snapshot){0};
    blocks_open(&s->blocks, tensors, world);
    s->can_copy = world_min(world, copy && alloc_copy(s, world));
    if (!s->can_copy)
        free_copy(s);
}

void snapshot_close(struct snapshot *s)
{
    free_copy(s);
    blocks_close(&s->blocks);
    free(s->starts);
    free(s->metadata);
    *s = (struct snapshot){0};
}

void snapshot_take(struct snapshot *s, const struct checkpoint_metadata *metadata, bool copy)
{
    s->is_copy = copy && s->can_copy;
    free(s->metadata);
    s->metadata = metadata_text(metadata);
    struct head head = metadata->model.config.head;
    s->format_version =
        metadata->config.has_later_options || head.kind == HEAD_TAGS || head_gives_vectors(head) ? 2 : 1;
    s->tokenizer_json = metadata->model.tokenizer_json;

    struct blocks *b = &s->blocks;
    for (int64_t round = 0; s->is_copy && round < blocks_rounds(b); round++)
        blocks_collect(b, round, s->values + s->starts[min64(round, b->end - b->begin)]);
}

const float *snapshot_block(struct snapshot *s, int64_t round)
{
    struct blocks *b = &s->blocks;
    if (!s->is_copy)
        blocks_collect(b, round, b->buffers[0]);
    return b->begin + round >= b->end ? NULL : s->is_copy ? s->values + s->starts[round] : b->buffers[0];
}
