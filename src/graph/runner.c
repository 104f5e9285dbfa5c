#include "graph/runner.h"

#include "backend/transfer.h"
#include "base/clock.h"
#include "base/log.h"

#include <stdlib.h>

enum { TOTALS_BYTES = MAX_LOSSES * sizeof(struct loss_totals) };

/* After node i, the backward pass runs only earlier nodes, so gradients past the end of their parameters are final. */
static int64_t *find_settled_offsets(const struct graph *g)
{
    int64_t *offsets = memory_alloc(g->node_count + 1, sizeof *offsets);
    for (int64_t i = 0; i < g->node_count; i++) {
        offsets[i + 1] = offsets[i];
        for (int k = 0; k < MAX_PARAMS; k++)
            offsets[i + 1] = max64(offsets[i + 1], param_end(g->nodes[i].params[k]));
    }
    return offsets;
}

bool runner_open(struct runner *r, const struct graph *g, const struct weights *w, struct capacity capacity,
                 enum activation_policy activation_policy, struct error *err)
{
    struct device *d = w->device;
    *r = (struct runner){
        .graph = g, .device = d, .weights = w, .settled_from = find_settled_offsets(g), .gradient_scale = 1};
    if (!plan_make(&r->plan, g, d, capacity, activation_policy, err))
        return false;
    r->value_offsets = memory_alloc(g->value_count, sizeof *r->value_offsets);
    for (int64_t id = 0; id < g->value_count; id++)
        r->value_offsets[id] = -1;
    r->totals = device_alloc_zeros(d, TOTALS_BYTES);
    r->arena = d->backend->alloc(d, r->plan.arena_bytes);
    if (!r->totals || !r->arena)
        return error_set(err, "a micro-batch needs %s of memory, and %s is free",
                         format_bytes(r->plan.arena_bytes).text, format_bytes(d->backend->available_bytes(d)).text);
    return true;
}

void runner_close(struct runner *r)
{
    if (!r->device)
        return;
    r->device->backend->free(r->device, r->arena);
    r->device->backend->free(r->device, r->totals);
    free(r->settled_from);
    free(r->value_offsets);
    plan_free(&r->plan);
    *r = (struct runner){0};
}

void runner_visit(const struct runner *r, const struct visit *v)
{
    const struct node *n = &r->graph->nodes[v->node];
    for (int k = 0; v->direction == FORWARD && k < MAX_OUTPUTS && n->outputs[k].id; k++)
        r->value_offsets[n->outputs[k].id] = v->output_offsets[k];
    double start_s = r->node_s ? clock_now_s() : 0;
    n->op->run(r, n, v->direction);
    if (r->node_s) {
        r->device->backend->wait(r->device);
        r->node_s[v->node][v->direction] += clock_now_s() - start_s;
    }
}

void runner_use_scratch(const struct runner *r)
{
    r->device->backend->use_scratch(r->device, r->arena, r->plan.scratch_bytes);
}

static void run_forward_pass(struct runner *r, const struct feed *feed, bool is_training)
{
    const struct capacity *room = &r->plan.capacity;
    for (int set = 0; set < MAX_ROW_SETS; set++) {
        const struct rows *rows = &feed->rows[set];
        require(rows->count <= room->rows[set] && rows->sequences <= room->sequences && rows->longest <= room->longest);
    }
    r->feed = feed;
    r->is_training = is_training;
    runner_use_scratch(r);
    for (int64_t i = 0; i < r->graph->node_count; i++) {
        if (r->gate.await)
            r->gate.await(r->gate.context, r->settled_from[i + 1]);
        runner_visit(r, &r->plan.graph_schedule.visits[i]);
    }
}

void runner_evaluate(struct runner *r, const struct feed *feed)
{
    run_forward_pass(r, feed, false);
}

void runner_forward(struct runner *r, const struct feed *feed)
{
    require(r->plan.graph_schedule.count > r->graph->node_count);
    run_forward_pass(r, feed, true);
}

void runner_backward(const struct runner *r, const struct gradient_watcher *watcher)
{
    struct graph_schedule schedule = r->plan.graph_schedule;
    require(r->is_training);
    for (const struct visit *v = schedule.visits + r->graph->node_count; v < schedule.visits + schedule.count; v++) {
        runner_visit(r, v);
        if (watcher && v->direction == BACKWARD)
            watcher->settled(watcher->context, r->settled_from[v->node]);
    }
}

void runner_take_totals(const struct runner *r, struct loss_totals totals[MAX_LOSSES])
{
    r->device->backend->download(r->device, totals, r->totals, TOTALS_BYTES);
    r->device->backend->zero(r->device, r->totals, TOTALS_BYTES);
}

void runner_download(const struct runner *r, struct value v, float *to)
{
    struct value_info info = graph_value(r->graph, v);
    device_download_floats(r->device, to, runner_value(r, v), r->feed->rows[info.row_set].count * info.cols,
                           info.statistic ? PRECISION_FP32 : r->device->precision);
}

static void *in_arena(const struct runner *r, int64_t offset)
{
    return offset < 0 ? NULL : r->arena + offset;
}

void *runner_value(const struct runner *r, struct value v)
{
    return in_arena(r, r->value_offsets[v.id]);
}

void *runner_gradient(const struct runner *r, struct value v)
{
    return in_arena(r, r->plan.gradient_offsets[v.id]);
}

struct gradient runner_input_gradient(const struct runner *r, const struct node *n, int input)
{
    struct value v = n->inputs[input];
    return (struct gradient){runner_gradient(r, v), graph_value(r->graph, v).last_user > n - r->graph->nodes};
}

struct weight runner_weight(const struct runner *r, struct param p)
{
    const struct weights *w = r->weights;
    if (!p.rows)
        return (struct weight){0};
    const char *working = (const char *)w->working + p.offset * precision_bytes(r->device->precision);
    return (struct weight){w->values + p.offset, working, w->grads + p.offset};
}

struct weight runner_working_weight(const struct runner *r, struct param p)
{
    struct weight w = runner_weight(r, p);
    w.value = w.value == w.working ? w.value : NULL;
    return w;
}
