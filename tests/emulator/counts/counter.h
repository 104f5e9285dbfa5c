/* What the CUDA backend has asked of the emulated GPU so far. Only the variant "counts" has it. */
#pragma once

#include <check.h>
#include <stdint.h>

struct counts {
    int64_t launches, gemms;
    int64_t bytes; /* that kernels read or wrote; a byte counts once per launch in each direction */
    /* shared memory transactions: the minimum, and the extra ones from bank conflicts */
    int64_t shared_transactions, conflicts;
    int64_t host_waits, allocations;
};

struct counts counter_read(void);

/* One launch of a kernel. */
struct counted_kernel {
    const char *symbol;
    int64_t threads, shared_bytes; /* of a block */
    int64_t bytes;
};

/* The kernels that have been launched so far, in order. They must all have used one stream. */
int64_t counter_kernel_count(void);
struct counted_kernel counter_kernel(int64_t index);

/* known.cu */
void add_counter_tests(Suite *suite);
