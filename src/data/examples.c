#include "data/examples.h"

#include "base/integer.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

struct examples examples_begin(const struct tokenizer *t, int64_t token_types, bool are_pairs)
{
    struct examples e = {
        .special = tokenizer_special_ids(t),
        .are_pairs = are_pairs,
        .pair = tokenizer_pair_layout(t),
    };
    if (token_types <= 1)
        e.pair.opener_type = e.pair.second_type = 0;
    e.first_targets = memory_reserve(NULL, &e.first_capacity, 1, sizeof *e.first_targets);
    e.first_targets[0] = 0;
    return e;
}

void examples_free(struct examples *e)
{
    ids_free(&e->tokens);
    free(e->items);
    free(e->targets);
    free(e->tags);
    free(e->groups);
    free(e->first_targets);
    *e = (struct examples){0};
}

void examples_add(struct examples *e, struct example example)
{
    e->items = memory_reserve(e->items, &e->capacity, e->count + 1, sizeof example);
    e->first_targets = memory_reserve(e->first_targets, &e->first_capacity, e->count + 2, sizeof *e->first_targets);
    e->first_targets[e->count + 1] = e->first_targets[e->count];
    example.first_tag = e->tag_count;
    e->items[e->count++] = example;
    e->max_masks = (int32_t)max64(e->max_masks, example.targets);
    e->longest_first = (int32_t)max64(e->longest_first, example.first.length);
}

void examples_add_target(struct examples *e, struct example_target target)
{
    int64_t *end = &e->first_targets[e->count];
    e->targets = memory_reserve(e->targets, &e->target_capacity, *end + 1, sizeof target);
    e->targets[(*end)++] = target;
}

void examples_add_tag(struct examples *e, struct example_tag tag)
{
    e->tags = memory_reserve(e->tags, &e->tag_capacity, e->tag_count + 1, sizeof tag);
    e->tags[e->tag_count++] = tag;
    e->items[e->count - 1].targets++;
}

int32_t example_group_length(const struct examples *e, const struct example_group *g)
{
    int64_t length = 0;
    for (const struct example *x = e->items + g->first; x < e->items + g->first + g->texts; x++)
        length += example_length(e, x);
    require(length <= INT32_MAX);
    return (int32_t)length;
}

void examples_add_group(struct examples *e, struct example_group group)
{
    e->groups = memory_reserve(e->groups, &e->group_capacity, e->group_count + 1, sizeof group);
    e->groups[e->group_count++] = group;
    e->largest_group = (int32_t)max64(e->largest_group, group.texts);
    e->longest_group = (int32_t)max64(e->longest_group, example_group_length(e, &group));
}

int64_t examples_most_texts(const struct examples *e, int64_t groups, int64_t batch)
{
    int64_t epochs = ceil_div(batch, e->group_count) + 1,
            texts = 0; /* a batch has a group once for each that it touches */
    int64_t *of_size = memory_alloc(e->largest_group + 1, sizeof *of_size);
    for (int64_t i = 0; i < e->group_count; i++)
        of_size[e->groups[i].texts] += epochs;
    for (int64_t size = e->largest_group; size > 0; size--) {
        int64_t taken = min64(groups, of_size[size]);
        texts += taken * size;
        groups -= taken;
    }
    free(of_size);
    return texts;
}

uint64_t example_hash(const struct examples *e, int64_t index)
{
    struct token_range text = e->items[index].first;
    return text.length == 0 ? 1 : XXH3_64bits(e->tokens.items + text.start, (size_t)text.length * sizeof(int32_t)) | 1;
}

static int32_t *put_text(const struct examples *e, struct token_range text, int32_t *at)
{
    for (int32_t i = 0; i < text.length; i++)
        *at++ = e->tokens.items[text.start + i];
    *at = e->special.sep;
    return at + 1;
}

void example_write(const struct examples *e, int64_t index, int32_t *ids, int32_t *types, int32_t *positions)
{
    const struct example *x = &e->items[index];
    ids[0] = e->special.cls;
    int32_t *second = put_text(e, x->first, ids + 1);
    bool has_opener = e->are_pairs && e->pair.opener >= 0;
    if (has_opener)
        *second = e->pair.opener;
    if (e->are_pairs)
        put_text(e, x->second, second + has_opener);
    for (int32_t i = 0, masks = 0; i < example_length(e, x); i++) {
        types[i] = ids + i < second ? 0 : has_opener && ids + i == second ? e->pair.opener_type : e->pair.second_type;
        if (e->head.kind == HEAD_WORDS && masks < x->targets && ids[i] == e->special.mask)
            positions[masks++] = i;
    }
    for (int32_t i = 0; e->head.kind == HEAD_TAGS && i < x->targets; i++)
        positions[i] = e->tags[x->first_tag + i].position;
}

int64_t example_loss_terms(const struct examples *e, int64_t index)
{
    const struct example *x = &e->items[index];
    if (e->head.kind == HEAD_SINGLE_LABEL)
        return e->first_targets[index + 1] > e->first_targets[index];
    int64_t terms = e->head.kind == HEAD_TAGS ? 0 : head_loss_terms(e->head);
    for (int32_t i = 0; e->head.kind == HEAD_TAGS && i < x->targets; i++)
        terms += e->tags[x->first_tag + i].label != NO_LABEL;
    return terms;
}

void example_write_targets(const struct examples *e, int64_t index, float *targets)
{
    const struct example *x = &e->items[index];
    bool has_spans = e->head.kind == HEAD_SPANS;
    memset(targets, 0, (size_t)(example_head_rows(e, x) * e->head.outputs) * sizeof *targets);
    for (int end = 0; has_spans && end < SPAN_OUTPUTS; end++)
        targets[x->answer[end] * SPAN_OUTPUTS + end] = 1;
    for (int32_t i = 0; i < x->targets; i++)
        if (e->tags[x->first_tag + i].label != NO_LABEL)
            targets[i * e->head.outputs + e->tags[x->first_tag + i].label] = 1;
    for (int64_t i = e->first_targets[index]; i < e->first_targets[index + 1]; i++)
        targets[e->targets[i].output] = e->targets[i].value;
}
