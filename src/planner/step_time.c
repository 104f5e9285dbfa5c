#include "planner/step_time.h"

#include "base/memory.h"
#include "graph/chunks.h"
#include "optim/muon.h"
#include "planner/collectives.h"

#include <math.h>
#include <stdlib.h>

/*
 * The loader's time on one core, for each sample and for each token. Together they give the throughput that
 * docs/performance.md has for lengths 128 and 4,096.
 */
#define SAMPLE_S 4.5e-6
#define TOKEN_S (1 / 16.2e6)

/* The forward pass has a third of an op's FLOPs. */
#define FORWARD_SHARE (1.0 / 3)

/* The losses together must take this share of a step before one of them is named as its limit. */
#define MIN_LIMITING_SHARE 0.05

/* A CPU's GEMM moves each operand three times: the BLAS reads it, writes a packed copy, and reads that copy. */
#define CPU_PACKING 3

/*
 * The throughput of relative attention as a share of ordinary attention's. It is an estimate from the kernels' code:
 * they take about twice as many instructions for each FLOP.
 */
#define GPU_RELATIVE_SHARE 0.5

/* How many times as fast attention is in Hopper's own kernels, as measured on an H100 without dropout. */
#define HOPPER_ATTENTION_GAIN 1.7

/* With dropout they gain less, since drawing the mask then takes much of the time. Global tokens are further inputs. */
static bool gains_on_hopper(const struct machine *m, const struct graph *g, const struct node *n)
{
    return m->architecture == 90 && m->device.precision != PRECISION_FP32 && n->op->work == WORK_ATTENTION &&
           graph_value(g, n->outputs[0]).cols == 64L * n->heads && n->dropout.threshold == 0 && !n->inputs[1].id;
}

/*
 * Estimates an op's memory traffic. The forward pass moves each input and output once. The backward pass moves their
 * gradients, and about half of the values again.
 */
static double node_bytes(const struct graph *g, const struct node *n, int64_t rows, enum precision precision)
{
    int64_t cols = 0;
    for (int k = 0; k < MAX_INPUTS; k++)
        cols += n->inputs[k].id && !graph_value(g, n->inputs[k]).saved ? graph_value(g, n->inputs[k]).cols : 0;
    for (int k = 0; k < MAX_OUTPUTS; k++)
        cols += n->outputs[k].id && !graph_value(g, n->outputs[k]).saved ? graph_value(g, n->outputs[k]).cols : 0;
    return 2.5 * (double)rows * (double)cols * (double)precision_bytes(precision);
}

/*
 * Estimates an op's time, forward and backward, in a micro-batch of `samples` samples. A GPU overlaps memory traffic
 * with computation, and a CPU mostly does not.
 */
static double node_s(const struct machine *m, const struct step_shape *s, int64_t index, double samples)
{
    const struct node *n = &s->graph->nodes[index];
    int64_t rows = s->typical.rows[n->row_set];
    double share = samples / (double)s->typical.samples;
    double bytes = share * node_bytes(s->graph, n, rows, m->device.precision), flops_per_s = m->attention_flops;
    if (n->op->work == WORK_GEMM) {
        /* For each chunk of rows, the weight is read twice, and its fp32 gradient is read and written. */
        int64_t chunks = chunks_of(s->graph, n->outputs[0], llround(share * (double)rows), m->device.precision).count;
        bytes +=
            (double)(chunks * n->params[0].rows * n->params[0].cols * (2 * precision_bytes(m->device.precision) + 8));
        bytes *= m->is_gpu ? 1 : CPU_PACKING;
        flops_per_s = m->gemm_flops;
    }
    if (n->op->work == WORK_RELATIVE_ATTENTION && m->is_gpu)
        flops_per_s *= GPU_RELATIVE_SHARE;
    if (gains_on_hopper(m, s->graph, n))
        flops_per_s *= HOPPER_ATTENTION_GAIN;
    double compute_s = share * graph_node_flops(s->graph, n, rows, s->typical.squares) / flops_per_s;
    return m->is_gpu ? fmax(compute_s, bytes / m->memory_bandwidth) : compute_s + bytes / m->memory_bandwidth;
}

/* Estimates the time of the kernels between a cross-entropy op's GEMMs. They read the logits twice and write them once.
 */
static double softmax_s(const struct machine *m, const struct step_shape *s, const struct node *n, double samples)
{
    double rows = samples / (double)s->typical.samples * (double)s->typical.rows[n->row_set];
    return 3 * rows * (double)(n->params[0].rows * precision_bytes(m->device.precision)) / m->memory_bandwidth;
}

/* Estimates the time of a GELU that follows a linear op's GEMM. It assumes separate kernels, which are the default. */
static double gelu_s(const struct machine *m, const struct step_shape *s, const struct node *n, double samples)
{
    double rows = samples / (double)s->typical.samples * (double)s->typical.rows[n->row_set];
    double matrix_bytes = rows * (double)(n->params[0].rows * precision_bytes(m->device.precision));
    return n->op->gelu == GELU_AFTER ? 5 * matrix_bytes / m->memory_bandwidth : 0;
}

/* Each op's time in one micro-batch, and the part of the flat buffer that it needs. */
struct pass {
    struct pass_op {
        double forward_s, backward_s;
        int64_t params_end; /* this op and those before it have no parameter beyond this offset */
    } * ops;
    int64_t count;
    double total_s;
};

static struct pass pass_make(const struct machine *m, const struct step_shape *s, double samples)
{
    const struct graph *g = s->graph;
    struct pass p = {memory_alloc(g->node_count, sizeof *p.ops), g->node_count, 0};
    int64_t last_segment = graph_schedule_last_segment(g, s->activation_policy), params_end = 0;
    for (int64_t i = 0; i < p.count; i++) {
        for (int k = 0; k < MAX_PARAMS; k++)
            params_end = max64(params_end, param_end(g->nodes[i].params[k]));
        double both_s = node_s(m, s, i, samples) + gelu_s(m, s, &g->nodes[i], samples),
               forward_s = FORWARD_SHARE * both_s;
        /* Activation checkpointing repeats the forward pass within the backward pass. */
        p.ops[i] = (struct pass_op){forward_s, i < last_segment ? both_s : both_s - forward_s, params_end};
        if (g->nodes[i].op->fuses_backward)
            p.ops[i] = (struct pass_op){both_s + softmax_s(m, s, &g->nodes[i], samples), 0, params_end};
        p.total_s += p.ops[i].forward_s + p.ops[i].backward_s;
    }
    return p;
}

/* One collective for each bucket, which run one after another. */
struct buckets {
    struct shards shards;
    int64_t count;
    struct collective_time total;
    double *ends_s;      /* [count + 1]: the time for which the first so many buckets occupy the links */
    double unattended_s; /* for how long they go on beside one op */
};

typedef struct collective_time collective_estimator(const struct machine *m, const struct world *w, int64_t length,
                                                    enum precision precision);

static struct buckets buckets_make(const struct job *job, const struct machine *m, const struct params *params,
                                   collective_estimator *estimate, enum precision precision)
{
    struct buckets b = {shards_make(params->length, job->bucket_length, job->world),
                        .unattended_s = collective_unattended_s(m, job->world)};
    b.count = shards_bucket_count(&b.shards);
    b.ends_s = memory_alloc(b.count + 1, sizeof *b.ends_s);
    for (int64_t i = 0; i < b.count; i++) {
        int64_t length = shards_bucket(&b.shards, i).slice_length * b.shards.ranks;
        b.total = collective_sum(b.total, estimate(m, job->world, length, precision));
        b.ends_s[i + 1] = b.total.latency_s + b.total.transfer_s;
    }
    return b;
}

/* Returns the time of the buckets that hold the parameters of this op and of those before it. */
static double buckets_up_to_s(const struct buckets *b, const struct pass_op *op)
{
    return b->ends_s[shards_buckets_before(&b->shards, op->params_end)];
}

/*
 * Returns how long the reduce-scatters go on after the last backward pass. A bucket starts once no remaining op writes
 * into it, so the embeddings' buckets start only when the pass is over.
 */
static double reduce_scatter_wait_s(const struct buckets *b, const struct pass *last)
{
    double all_s = b->ends_s[b->count], done_s = 0;
    for (int64_t i = last->count - 1; i >= 0; i--) {
        double started_s = all_s - buckets_up_to_s(b, &last->ops[i]);
        done_s = fmin(started_s, done_s + fmin(last->ops[i].backward_s, b->unattended_s));
    }
    return all_s - done_s;
}

/* Returns how long the first forward pass waits for weights. Each op waits only for the buckets that it reads. */
static double all_gather_wait_s(const struct buckets *b, const struct pass *first)
{
    double done_s = 0, wait_s = 0;
    for (const struct pass_op *op = first->ops; op < first->ops + first->count; op++) {
        double needed_s = buckets_up_to_s(b, op);
        wait_s += fmax(0, needed_s - done_s);
        done_s = fmax(done_s, needed_s) + fmin(op->forward_s, b->unattended_s);
    }
    return wait_s;
}

/* Divides what the buckets cost the step between latency and bandwidth, in the proportion of their own times. */
static void add_buckets(struct step_time *t, const struct buckets *b, double wait_s, double interference)
{
    double all_s = b->ends_s[b->count], exposed_s = wait_s + interference * (all_s - wait_s);
    double latency_s = exposed_s * b->total.latency_s / all_s;
    t->parts_s[STEP_LATENCY] += latency_s;
    t->parts_s[STEP_BANDWIDTH] += exposed_s - latency_s + b->total.work_s;
    t->communication_s += collective_total_s(b->total);
}

static void add_gradients_and_weights(struct step_time *t, const struct job *job, const struct machine *m,
                                      const struct step_shape *s, const struct pass *first, const struct pass *last)
{
    const struct params *params = &s->graph->params;
    struct buckets gradients = buckets_make(job, m, params, collective_reduce_scatter, job->gradient_precision);
    struct buckets weights = buckets_make(job, m, params, collective_all_gather, m->device.precision);
    add_buckets(t, &gradients, reduce_scatter_wait_s(&gradients, last), collective_interference(m, job->world));
    add_buckets(t, &weights, all_gather_wait_s(&weights, first), collective_interference(m, job->world));
    free(gradients.ends_s);
    free(weights.ends_s);
}

/*
 * Adds the collectives that nothing hides. The optimizer all-reduces the gradient's norm, LAMB's or StableAdamW's sums
 * for each tensor, and in 16 bits the weights that kernels read in fp32. The host exchanges the losses, and the next
 * batch's counts and lengths.
 */
static void add_small_collectives(struct step_time *t, const struct job *job, const struct machine *m,
                                  const struct params *params)
{
    const struct world *w = job->world;
    int64_t shared_length = 0;
    for (const struct tensor *tensor = params->tensors; tensor < params->tensors + params->count; tensor++)
        shared_length += tensor->is_read_in_fp32 ? tensor_length(tensor) : 0;
    double all_s = collective_small_all_reduce_s(m, w, sizeof(double));
    if (optimizer_has_ratios(job->optimizer.kind))
        all_s += collective_small_all_reduce_s(m, w, 2 * params->count * (int64_t)sizeof(double));
    if (m->device.precision != PRECISION_FP32)
        all_s += collective_small_all_reduce_s(m, w, shared_length * (int64_t)sizeof(float));
    all_s += 2 * collective_on_host_s(w->size) + collective_on_host_s((int)min64(w->size, MAX_GROUP_RANKS));
    t->parts_s[STEP_LATENCY] += all_s;
    t->communication_s += all_s;
}

/*
 * Estimates the optimizer's time from its memory traffic. Within its shard it reads the gradient for its norm, and then
 * reads and writes four buffers. LAMB and StableAdamW read three of them again. Muon moves about as much as AdamW,
 * apart from what add_muon counts. The rest of the gradient is only cleared.
 */
static double update_s(const struct job *job, const struct machine *m, const struct params *params)
{
    double shard = (double)params->length / job->world->size;
    double bytes = shard * (optimizer_has_ratios(job->optimizer.kind) ? 48 : 36) + 4 * ((double)params->length - shard);
    return bytes / m->memory_bandwidth;
}

/*
 * Estimates the time of one matrix's orthogonalization. The CPU needs fewer FLOPs than a GPU: see src/cpu/muon.c. The
 * memory traffic is that of normalizing the matrix, and of scaling the result.
 */
static double orthogonalize_s(const struct machine *m, struct muon_matrix matrix)
{
    double side = (double)muon_short_side(matrix), length = (double)muon_long_side(matrix);
    double flops = m->is_gpu ? muon_flops(matrix) : side * side * (6 * length + 14 * side);
    return flops / m->gemm_flops + 16 * side * length / m->memory_bandwidth;
}

/* Nothing overlaps Muon's work or its two exchanges, and all the ranks wait for the busiest owner. */
static void add_muon(struct step_time *t, const struct job *job, const struct machine *m, const struct params *params)
{
    int ranks = job->world->size;
    int64_t count = 0;
    struct owned_matrix *all = muon_assign(params, ranks, &count);
    struct owner_load {
        double seconds, bytes;
    } *loads = memory_alloc(ranks, sizeof *loads), busiest = {0};
    for (int64_t i = 0; i < count; i++) {
        struct owner_load *load = &loads[all[i].owner];
        load->seconds += orthogonalize_s(m, all[i].matrix);
        load->bytes += (double)(all[i].matrix.rows * all[i].matrix.cols) * sizeof(float);
        busiest = (struct owner_load){fmax(busiest.seconds, load->seconds), fmax(busiest.bytes, load->bytes)};
    }
    free(loads);
    free(all);
    t->parts_s[STEP_COMPUTE] += busiest.seconds;
    if (ranks == 1)
        return;
    struct collective_time exchange = collective_exchange(m, job->world, busiest.bytes * (ranks - 1) / ranks);
    t->parts_s[STEP_LATENCY] += 2 * exchange.latency_s;
    t->parts_s[STEP_BANDWIDTH] += 2 * exchange.transfer_s;
    t->communication_s += 2 * collective_total_s(exchange);
}

/* Returns the time of an even share of the batch, at the speed of a micro-batch that fills the device. */
static double even_share_s(const struct job *job, const struct machine *m, const struct step_shape *s)
{
    double samples = (double)max64(s->layout.micro_batch, m->device.max_useful_tokens / s->seq_len);
    struct pass full = pass_make(m, s, samples);
    free(full.ops);
    return full.total_s / samples * (double)s->layout.samples / job->world->size;
}

/* The loader thread works beside the step. */
static double loader_s(const struct step_shape *s)
{
    double tokens = (double)s->typical.tokens / (double)s->typical.samples;
    return (double)batch_rank_samples(&s->layout) * (SAMPLE_S + tokens * TOKEN_S);
}

struct step_time step_time_estimate(const struct job *job, const struct machine *m, const struct step_shape *shape)
{
    /* The smallest micro-batch runs first. */
    int64_t samples = batch_rank_samples(&shape->layout), others = batch_max_micro_batches(&shape->layout) - 1;
    struct pass first = pass_make(m, shape, (double)(samples - others * shape->layout.micro_batch));
    struct pass last = pass_make(m, shape, (double)min64(samples, shape->layout.micro_batch));
    const struct params *params = &shape->graph->params;

    struct step_time t = {0};
    double passes_s = first.total_s + (double)others * last.total_s;
    t.parts_s[STEP_FEW_TOKENS] = fmax(0, passes_s - even_share_s(job, m, shape));
    t.parts_s[STEP_COMPUTE] = passes_s - t.parts_s[STEP_FEW_TOKENS] + update_s(job, m, params);
    if (job->optimizer.kind == OPTIMIZER_MUON)
        add_muon(&t, job, m, params);
    if (job->world->size > 1) {
        add_gradients_and_weights(&t, job, m, shape, &first, &last);
        add_small_collectives(&t, job, m, params);
    }
    t.parts_s[STEP_SAMPLING] = fmax(0, loader_s(shape) - step_time_total_s(&t));
    free(first.ops);
    free(last.ops);
    return t;
}

double step_time_total_s(const struct step_time *t)
{
    double total_s = 0;
    for (int part = 0; part < STEP_PART_COUNT; part++)
        total_s += t->parts_s[part];
    return total_s;
}

double step_time_exposed_s(const struct step_time *t)
{
    return t->parts_s[STEP_BANDWIDTH] + t->parts_s[STEP_LATENCY];
}

enum step_part step_time_limit(const struct step_time *t)
{
    if (t->parts_s[STEP_COMPUTE] > (1 - MIN_LIMITING_SHARE) * step_time_total_s(t))
        return STEP_COMPUTE;
    enum step_part largest = STEP_FEW_TOKENS;
    for (enum step_part part = largest; part < STEP_PART_COUNT; part++)
        largest = t->parts_s[part] > t->parts_s[largest] ? part : largest;
    return largest;
}

const char *step_part_name(enum step_part part)
{
    static const char *const names[STEP_PART_COUNT] = {
        [STEP_COMPUTE] = "compute",
        [STEP_FEW_TOKENS] = "too few tokens per rank",
        [STEP_BANDWIDTH] = "network bandwidth",
        [STEP_LATENCY] = "network latency",
        [STEP_SAMPLING] = "sampling",
    };
    return names[part];
}
