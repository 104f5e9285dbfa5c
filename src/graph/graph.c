#include "graph/graph.h"

#include "base/memory.h"

#include <stdlib.h>

struct value graph_add_value(struct graph *g, int row_set, int64_t cols, bool statistic)
{
    require(row_set < MAX_ROW_SETS && (statistic || cols % WIDTH_MULTIPLE == 0));
    int id = (int)max64(g->value_count, 1);
    g->value_count = id + 1;
    g->values = memory_reserve(g->values, &g->value_capacity, g->value_count, sizeof *g->values);
    g->values[0] = (struct value_info){.last_user = -1};
    g->values[id] = (struct value_info){row_set, cols, statistic, .last_user = -1};
    return (struct value){id};
}

/* Returns whether the last node makes the value, and does not need it for its own backward pass. */
static bool may_overwrite(const struct graph *g, struct value v)
{
    const struct node *last = &g->nodes[g->node_count - 1];
    return last->outputs[0].id == v.id && !last->op->keeps_output[0];
}

void graph_add_node(struct graph *g, struct node n)
{
    require(!n.op->in_place || may_overwrite(g, n.inputs[0]));
    for (int i = 0; i < MAX_INPUTS && n.inputs[i].id; i++) {
        struct value_info *input = &g->values[n.inputs[i].id];
        require(input->last_user != g->node_count);
        require(input->last_user < 0 || !g->nodes[input->last_user].op->cannot_add);
        input->last_user = (int)g->node_count;
    }
    for (int i = 0; i < MAX_PARAMS; i++)
        params_mark_reached(&g->params, n.params[i], i >= n.op->working_params);
    g->nodes = memory_reserve(g->nodes, &g->node_capacity, g->node_count + 1, sizeof *g->nodes);
    g->nodes[g->node_count++] = n;
}

void graph_free(struct graph *g)
{
    params_free(&g->params);
    free(g->nodes);
    free(g->values);
    *g = (struct graph){0};
}

/* Returns the number of query-key pairs within the window. It is exact if all sequences have the same length. */
static double scores_in_window(int window, double rows, double squares)
{
    double length = rows > 0 ? squares / rows : 0, radius = 0.5 * window;
    return window == 0 || length <= radius ? squares : rows * (2 * radius + 1 - radius * (radius + 1) / length);
}

/*
 * A GEMM takes 2 FLOPs per multiply-add, and the backward pass has two more GEMMs of the same size. Attention is two
 * matrix multiplications, and relative attention is three.
 */
double graph_node_flops(const struct graph *g, const struct node *n, int64_t rows, int64_t squares)
{
    if (n->op->work == WORK_GEMM)
        return 6 * (double)rows * (double)n->params[0].rows * (double)n->params[0].cols;
    if (n->op->work == WORK_RELATIVE_ATTENTION)
        return 18 * (double)squares / (n->stride * n->stride * (n->pools ? 2 : 1)) *
               (double)graph_value(g, n->outputs[0]).cols;
    if (n->op->work != WORK_ATTENTION)
        return 0;
    return 12 * scores_in_window(n->window, (double)rows, (double)squares) * (double)graph_value(g, n->outputs[0]).cols;
}
