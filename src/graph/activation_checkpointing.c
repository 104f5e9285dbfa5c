#include "graph/activation_checkpointing.h"

#include "base/memory.h"

/* Returns the total width of the values that are made before node `boundary`, and read by it or by later nodes. */
static int64_t crossing_cols(const struct graph *g, int64_t boundary)
{
    int64_t cols = 0;
    for (const struct node *n = g->nodes; n < g->nodes + boundary; n++)
        for (int k = 0; k < MAX_OUTPUTS; k++)
            cols += graph_value(g, n->outputs[k]).last_user >= boundary ? graph_value(g, n->outputs[k]).cols : 0;
    return cols;
}

/* Returns the last attention node before `node`, or a negative number if there is none. */
static int64_t attention_before(const struct graph *g, int64_t node)
{
    while (--node >= 0 && g->nodes[node].op->work != WORK_ATTENTION &&
           g->nodes[node].op->work != WORK_RELATIVE_ATTENTION)
        continue;
    return node;
}

/*
 * Returns the first node of the segment that ends before node `end`. A segment holds one attention, and so is about one
 * layer. It starts after the previous attention, at the node where the fewest columns cross. It never starts at
 * an op that works in place, which would then be applied twice to the value that was kept.
 */
static int64_t segment_start(const struct graph *g, enum activation_policy activation_policy, int64_t end)
{
    int64_t own = attention_before(g, end), earlier = attention_before(g, own), best = own;
    if (activation_policy != KEEP_CHECKPOINTS || earlier < 0)
        return 0;
    for (int64_t boundary = own - 1; boundary > earlier; boundary--)
        if (!g->nodes[boundary].op->in_place && crossing_cols(g, boundary) < crossing_cols(g, best))
            best = boundary;
    return best;
}

int64_t graph_schedule_last_segment(const struct graph *g, enum activation_policy activation_policy)
{
    return segment_start(g, activation_policy, g->node_count);
}

static void add_visits(struct graph_schedule *schedule, enum direction direction, int64_t start, int64_t end)
{
    for (int64_t i = 0; i < end - start; i++)
        schedule->visits[schedule->count++] =
            (struct visit){direction == FORWARD ? start + i : end - 1 - i, .direction = direction};
}

/* A loss must not count twice, so its outputs are kept from the forward pass instead. */
static void add_recomputation(struct graph_schedule *schedule, const struct graph *g, int64_t start, int64_t end)
{
    for (int64_t node = start; node < end; node++)
        if (!g->nodes[node].op->is_loss)
            add_visits(schedule, FORWARD, node, node + 1);
}

struct graph_schedule graph_schedule_make(const struct graph *g, enum activation_policy activation_policy)
{
    struct graph_schedule schedule = {.visits = memory_alloc(3 * g->node_count, sizeof *schedule.visits)};
    add_visits(&schedule, FORWARD, 0, g->node_count);
    for (int64_t end = g->node_count, start = 0; activation_policy != KEEP_NOTHING && end > 0; end = start) {
        start = segment_start(g, activation_policy, end);
        if (end < g->node_count)
            add_recomputation(&schedule, g, start, end);
        add_visits(&schedule, BACKWARD, start, end);
    }
    return schedule;
}
