/*
 * Reads one leaf of the schema from a column chunk, with one page in memory at a time. A chunk is a series of entries.
 * An entry's repetition level says at which list it starts a new item, with 0 for a new row. Its definition level says
 * how many of the fields above it are present, and it has a value only if all of them are.
 */
#pragma once

#include "io/parquet/encodings.h"
#include "io/parquet/pages.h"

/* Starts as {0} but for `file` and `leaf`. */
struct leaf_reader {
    struct page_file *file;
    const struct field *leaf;

    /* The next entry, after leaf_peek. */
    bool has_entry;
    uint32_t repetition_level, definition_level;

    const struct column_chunk *chunk;
    int64_t position;                 /* of the next page in the file */
    int64_t chunk_left, page_left;    /* entries in the later pages, and in this one */
    struct page_buffer scratch, body; /* of a data page */
    struct rle repetition_levels, definition_levels;
    struct value_decoder values;
    struct dictionary dictionary;
    struct page_buffer dictionary_body, dictionary_starts;
};

/* Starts at a row of a chunk that lies within the file. Unless the leaf is in a list, earlier pages are not read. */
bool leaf_seek(struct leaf_reader *r, const struct column_chunk *chunk, int64_t row, struct error *err);

/* Reads the levels of the next entry, if they have not been read yet. `has_entry` is false at the end of the chunk. */
bool leaf_peek(struct leaf_reader *r, struct error *err);

/* Moves past the entry that leaf_peek found. If it has a value, that is valid until the next call on this reader. */
bool leaf_take(struct leaf_reader *r, struct text *value, struct error *err);

/* Releases the memory. The reader can be used again after leaf_seek. */
void leaf_release(struct leaf_reader *r);
