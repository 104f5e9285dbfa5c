#include "graph/chunks.h"

struct chunks chunks_of(const struct graph *g, struct value v, int64_t rows, enum precision precision)
{
    struct value_info info = graph_value(g, v);
    if (!info.chunked)
        return (struct chunks){1, rows, rows};
    int64_t max_bytes = g->max_chunk_bytes ? g->max_chunk_bytes : MAX_CHUNK_BYTES;
    int64_t fitting = max_bytes / (info.cols * precision_bytes(precision));
    int64_t max_rows = max64(fitting / CHUNK_ROW_MULTIPLE, 1) * CHUNK_ROW_MULTIPLE;
    if (rows <= max_rows)
        return (struct chunks){1, rows, rows};
    int64_t count = ceil_div(rows, max_rows);
    return (struct chunks){count, round_up(ceil_div(rows, count), CHUNK_ROW_MULTIPLE), max_rows};
}
