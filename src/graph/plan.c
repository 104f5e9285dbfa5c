#include "graph/plan.h"

#include "graph/chunks.h"

#include <stdlib.h>
#include <string.h>

/* The memory of a value or of a gradient. Its lifetime is measured in visits of the graph schedule. */
struct arena_block {
    int64_t first_use, last_use; /* inclusive */
    int64_t bytes;
    int64_t *offset;
};

struct lifetimes {
    struct plan *plan;
    const struct graph *graph;
    const struct device *device;
    struct arena_block *blocks;
    int64_t count, now;
    bool has_backward_pass;
    struct arena_block **values, **gradients; /* by id; a value that is computed again has a new block */
};

static int64_t value_bytes(const struct lifetimes *l, struct value value)
{
    const struct device *d = l->device;
    const struct capacity *capacity = &l->plan->capacity;
    struct value_info v = graph_value(l->graph, value);
    if (v.mask_heads)
        return attention_mask_bytes(d, capacity->rows[v.row_set], capacity->sequences, capacity->longest, v.mask_heads);
    int64_t rows = chunks_of(l->graph, value, capacity->rows[v.row_set], d->precision).max_rows;
    rows = round_up(max64(rows, 1), d->row_multiple);
    return rows * v.cols * precision_bytes(v.statistic ? PRECISION_FP32 : d->precision);
}

static struct arena_block *add_block(struct lifetimes *l, struct value value, int64_t *offset)
{
    int64_t bytes = value_bytes(l, value);
    struct arena_block *b = &l->blocks[l->count++];
    *b = (struct arena_block){l->now, l->now, .bytes = round_up(max64(bytes, 1), BUFFER_ALIGNMENT)};
    b->offset = offset;
    if (graph_value(l->graph, value).chunked)
        l->plan->logits_bytes = max64(l->plan->logits_bytes, b->bytes);
    return b;
}

static void extend_lifetime(const struct lifetimes *l, struct arena_block *b)
{
    if (b)
        b->last_use = l->now;
}

/* A gradient's lifetime starts when the first op writes it. */
static void add_input_gradients(struct lifetimes *l, const struct node *n)
{
    for (const struct value *v = n->inputs; v < n->inputs + MAX_INPUTS && v->id; v++)
        if (!l->gradients[v->id] && !graph_value(l->graph, *v).statistic && !graph_value(l->graph, *v).saved)
            l->gradients[v->id] = add_block(l, *v, &l->plan->gradient_offsets[v->id]);
}

static void visit_forward(struct lifetimes *l, const struct node *n, struct visit *visit)
{
    for (int k = 0; k < MAX_INPUTS; k++)
        extend_lifetime(l, l->values[n->inputs[k].id]);
    for (int k = 0; k < MAX_OUTPUTS && n->outputs[k].id; k++)
        l->values[n->outputs[k].id] = add_block(l, n->outputs[k], &visit->output_offsets[k]);
    if (n->op->fuses_backward && l->has_backward_pass)
        add_input_gradients(l, n);
}

static void visit_backward(struct lifetimes *l, const struct node *n)
{
    add_input_gradients(l, n);
    for (int k = 0; k < MAX_INPUTS; k++)
        extend_lifetime(l, n->op->keeps_input[k] ? l->values[n->inputs[k].id] : NULL);
    for (int k = 0; k < MAX_OUTPUTS; k++) {
        extend_lifetime(l, n->op->keeps_output[k] ? l->values[n->outputs[k].id] : NULL);
        extend_lifetime(l, l->gradients[n->outputs[k].id]);
    }
}

/* Makes a block for every value and gradient. Only the result's `blocks` and `count` are valid. */
static struct lifetimes find_lifetimes(struct plan *p, const struct graph *g, const struct device *d)
{
    struct lifetimes l = {p, g, d, .blocks = memory_alloc(3 * g->value_count, sizeof *l.blocks)};
    l.values = memory_alloc(2 * g->value_count, sizeof(struct arena_block *));
    l.gradients = l.values + g->value_count;
    l.has_backward_pass = p->graph_schedule.count > g->node_count;
    for (struct visit *v = p->graph_schedule.visits; l.now < p->graph_schedule.count; v++, l.now++) {
        if (v->direction == FORWARD)
            visit_forward(&l, &g->nodes[v->node], v);
        else
            visit_backward(&l, &g->nodes[v->node]);
    }
    free(l.values);
    return l;
}

static int largest_first(const void *left, const void *right)
{
    const struct arena_block *a = left, *b = right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return (a->first_use > b->first_use) - (a->first_use < b->first_use);
}

/*
 * Gives blocks[count] the lowest offset that is free for its whole lifetime, and keeps blocks[0..count] sorted by
 * offset.
 */
static void place(struct plan *p, struct arena_block *blocks, int64_t count, enum activation_policy activation_policy)
{
    struct arena_block block = blocks[count];
    int64_t offset = p->scratch_bytes;
    for (int64_t i = 0; i < count && *blocks[i].offset < offset + block.bytes; i++)
        if (activation_policy == KEEP_EVERYTHING ||
            (blocks[i].first_use <= block.last_use && block.first_use <= blocks[i].last_use))
            offset = max64(offset, *blocks[i].offset + blocks[i].bytes);
    *block.offset = offset;
    p->arena_bytes = max64(p->arena_bytes, offset + block.bytes);

    int64_t i = count;
    for (; i > 0 && *blocks[i - 1].offset > offset; i--)
        blocks[i] = blocks[i - 1];
    blocks[i] = block;
}

static struct op_limits find_limits(const struct graph *g, const struct capacity *capacity)
{
    struct op_limits limits = {
        .sequences = capacity->sequences,
        .longest = capacity->longest,
        .embed_cols = g->embed_cols,
        .heads = g->heads,
        .head_size = g->head_size,
        .relative = g->relative,
    };
    for (int64_t id = 1; id < g->value_count; id++) {
        limits.rows = max64(limits.rows, capacity->rows[g->values[id].row_set]);
        limits.cols = max64(limits.cols, g->values[id].cols);
    }
    return limits;
}

static int64_t *no_offsets(int64_t count)
{
    return memset(memory_alloc(count, sizeof(int64_t)), -1, (size_t)count * sizeof(int64_t));
}

bool plan_make(struct plan *p, const struct graph *g, struct device *d, struct capacity capacity,
               enum activation_policy activation_policy, struct error *err)
{
    *p = (struct plan){.capacity = capacity};
    struct op_limits limits = find_limits(g, &capacity);
    if (!d->backend->scratch_bytes(d, &limits, &p->scratch_bytes, err))
        return false;
    p->arena_bytes = p->scratch_bytes = round_up(p->scratch_bytes, BUFFER_ALIGNMENT);
    p->graph_schedule = graph_schedule_make(g, activation_policy);
    p->gradient_offsets = no_offsets(g->value_count);

    struct lifetimes l = find_lifetimes(p, g, d);
    qsort(l.blocks, (size_t)l.count, sizeof *l.blocks, largest_first);
    for (int64_t i = 0; i < l.count; i++)
        place(p, l.blocks, i, activation_policy);
    free(l.blocks);
    return true;
}

void plan_free(struct plan *p)
{
    free(p->graph_schedule.visits);
    free(p->gradient_offsets);
    *p = (struct plan){0};
}

struct linear_shape plan_gemm_shape(const struct graph *g, const struct node *n, const struct device *d,
                                    const struct capacity *capacity)
{
    int64_t rows = chunks_of(g, n->outputs[0], capacity->rows[n->row_set], d->precision).max_rows;
    return (struct linear_shape){rows, n->params[0].cols, n->params[0].rows, n->params[1].rows > 0, n->op->gelu};
}

bool plan_check_kernels(const struct graph *g, struct device *d, struct capacity capacity, struct error *err)
{
    struct linear_shape *gemms = memory_alloc(g->node_count, sizeof *gemms);
    int64_t count = 0;
    for (const struct node *n = g->nodes; n < g->nodes + g->node_count; n++)
        if (n->op->work == WORK_GEMM)
            gemms[count++] = plan_gemm_shape(g, n, d, &capacity);
    struct op_limits limits = find_limits(g, &capacity);
    bool ok = d->backend->check_kernels(d, &limits, gemms, count, err);
    free(gemms);
    return ok;
}
