/*
 * The logits of a large vocabulary would take tens of gigabytes, so they exist for one chunk of rows at a time. The
 * chunks depend only on the number of rows, the width and the precision, and never on the free memory, so a resumed run
 * adds the same numbers in the same order.
 */
#pragma once

#include "graph/graph.h"

/*
 * Each chunk reads and writes the weight's whole fp32 gradient, so chunks should be large. At 256,000 x 1,024 weights
 * in 16 bits, this limit allows 3,840 rows, whose logits are about as large as that traffic.
 */
#define MAX_CHUNK_BYTES INT64_C(2000000000)

/* Chunks start at multiples of this, so they are aligned, and only the last one has rows that a backend adds. */
enum { CHUNK_ROW_MULTIPLE = 128 };

struct chunks {
    int64_t count;    /* at least 1, even for no rows */
    int64_t rows;     /* of each chunk but the last, which may have fewer */
    int64_t max_rows; /* of any chunk, when there are this many rows or fewer */
};

/* Divides the rows of a value into as few chunks as possible, of about equal size. An unchunked value has one. */
struct chunks chunks_of(const struct graph *g, struct value v, int64_t rows, enum precision precision);
