/* Times the steps of a job that has no run folder. */
#pragma once

#include "train/step.h"

/* The sum over the ops of one name, in a step. */
struct op_time {
    const char *name;
    double seconds[2]; /* by direction; the mean over the ranks */
    double max_s;      /* both together, on the slowest rank */
};

enum { MAX_OP_TIMES = 24 };

struct benchmark {
    int64_t steps;
    double step_s, tokens_per_s, flops_per_s; /* of the median step, over all ranks */
    double data_wait_s, comm_wait_s;
    int64_t used_bytes;               /* on the rank that uses most */
    struct op_time ops[MAX_OP_TIMES]; /* and last, "optimizer" */
    int op_count;
    struct kernel_time *kernels; /* of a step on this rank, the longest first; NULL on a CPU */
    int64_t kernel_count;
};

/*
 * Collective. After a step to warm up, times the open stage for its steps or for `seconds`. Then it times one step op
 * by op, and on a GPU one kernel by kernel. It fails at a step that is not finite. Call benchmark_free either way.
 */
bool benchmark_run(struct benchmark *b, struct trainer *t, int64_t steps, double seconds, struct error *err);
void benchmark_free(struct benchmark *b);

/* The most steps that it takes beside the timed ones. */
enum { BENCHMARK_EXTRA_STEPS = 3 };
