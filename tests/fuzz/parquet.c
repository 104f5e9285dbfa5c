/* Fuzzes the Parquet reader. A row must be the same whether it is reached by reading or by seeking. */
#include "io/parquet/parquet.h"
#include "base/file.h"
#include "base/integer.h"
#include "fuzz/target.h"

/* A few bytes may hold millions of rows, which would only slow the fuzzer down. */
enum { MAX_ROWS = 300 };

static void check_shares(struct parquet *p, int32_t column)
{
    struct error err;
    int64_t last = 0, row = 0;
    for (int part = 0; part <= 3 && parquet_row_at_share(p, column, part / 3.0, &row, &err); part++, last = row)
        fuzz_check(row >= last && row <= parquet_rows(p));
}

static void check_rows(struct parquet *p, int64_t sought)
{
    struct error err;
    json_t *expected = NULL, *record = NULL;
    for (int64_t row = 0; row < min64(parquet_rows(p), MAX_ROWS) && parquet_check_memory(p, 240000000, &err); row++) {
        if (parquet_next(p, &record, &err) == PARQUET_FAILED) {
            fuzz_check(err.status == STATUS_BAD_INPUT);
            break;
        }
        if (row == sought)
            expected = record;
        else
            json_decref(record);
    }
    if (sought >= parquet_rows(p))
        return;
    parquet_seek(p, sought);
    parquet_next(p, &record, &err);
    fuzz_check(!expected || json_equal(record, expected));
    json_decref(record);
    json_decref(expected);
}

/* Each column is read alone, so that damage to one does not hide the others. */
void fuzz_one(uint8_t mode, struct text data)
{
    struct error err;
    const char *path = fuzz_file(data);
    struct parquet *p = parquet_recognise(path) ? parquet_open(path, &err) : NULL;
    for (int32_t column = 0; p && column < parquet_columns(p); column++) {
        json_decref(parquet_class_names(p, column));
        if (!parquet_select(p, column, &err))
            continue;
        if (parquet_column_kind(p, column) <= PARQUET_NUMBERS)
            check_shares(p, column);
        check_rows(p, mode % 32);
        parquet_deselect_all(p);
    }
    parquet_close(p);
}

bool fuzz_seed(int number, struct buffer *seed)
{
    static const char *const names[] = {"plain", "dictionary", "deltas", "prefixes", "checksums", "gzip",
                                        "zstd",  "lz4",        "brotli", "reviews",  "questions"};
    if (number >= COUNT_OF(names))
        return false;
    struct error err;
    const char *source = getenv("BERTMILL_SOURCE");
    char *path = string_format("%s/tests/text/parquet/%s.parquet", source ? source : ".", names[number]);
    buffer_append(seed, &(uint8_t){(uint8_t)(number + 5)}, 1);
    fuzz_check(file_read(path, 1 << 20, seed, &err));
    free(path);
    return true;
}
