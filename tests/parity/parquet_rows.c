/* parquet-rows FILE FIRST_ROW COLUMN...: prints those columns as JSON Lines, for comparison with pyarrow. */
#include "io/parquet/parquet.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: parquet-rows FILE FIRST_ROW COLUMN...\n", stderr);
        return STATUS_BAD_INPUT;
    }
    struct error err;
    struct parquet *p = parquet_open(argv[1], &err);
    bool ok = p;
    for (int i = 3; ok && i < argc; i++) {
        int32_t column = parquet_find_column(p, argv[i]);
        ok = column >= 0 ? parquet_select(p, column, &err) : error_set(&err, "there is no column %s", argv[i]);
    }
    int64_t first = strtoll(argv[2], NULL, 10);
    if (ok)
        parquet_seek(p, first);
    for (int64_t row = first; ok && row < parquet_rows(p); row++) {
        json_t *record = NULL;
        ok = parquet_next(p, &record, &err) == PARQUET_ROW && json_dumpf(record, stdout, JSON_COMPACT) == 0;
        putchar('\n');
        json_decref(record);
    }
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    parquet_close(p);
    return ok ? STATUS_FINISHED : STATUS_BAD_INPUT;
}
