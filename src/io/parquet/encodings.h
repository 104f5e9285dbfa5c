/*
 * Decodes the levels and values of a page, one at a time, so that no count in the file decides an allocation. A
 * function that returns false without an error has met malformed data, or the end of the data.
 */
#pragma once

#include "io/parquet/footer.h"

/* The hybrid of run-length encoding and bit packing, for levels, booleans and indices into a dictionary. */
struct rle {
    struct text rest;
    int bits; /* of a number; at most 32 */

    int64_t left; /* numbers in the current run */
    bool is_packed;
    uint64_t repeated;
    struct text packed;
    int64_t next_bit;
};

bool rle_next(struct rle *r, uint32_t *number);

/* Removes a 32-bit length, and that many bytes, from `rest`. */
bool take_prefixed(struct text *rest, struct text *taken);

/* DELTA_BINARY_PACKED: blocks of differences, in miniblocks that each have a bit width. */
struct delta {
    struct text rest;
    int64_t miniblocks, miniblock_size, left;
    bool has_started;
    uint64_t last, min_delta;
    struct text widths; /* of the block's remaining miniblocks */
    struct text packed; /* the current miniblock */
    int bits;
    int64_t next; /* in the miniblock */
};

/* A dictionary page, whose values are in the plain encoding. */
struct dictionary {
    struct text values;
    int64_t count;
    const int32_t *starts; /* for byte arrays, as dictionary_find_starts gives them */
};

/* Fills `starts` with the offset of each of the dictionary's byte arrays. */
bool dictionary_find_starts(const struct dictionary *d, int32_t *starts);

/* Starts as {0}, and can be used for one page after another. Release `joined` with buffer_free. */
struct value_decoder {
    const struct field *leaf;
    enum page_encoding encoding;
    const struct dictionary *dictionary;
    struct text rest;
    int64_t next; /* for packed booleans and split streams */
    struct rle rle;
    struct delta numbers, prefixes;
    struct buffer joined; /* the last value, if the page does not hold its bytes side by side */
};

/* Starts on the values of a page. Fails if the encoding is unknown, or does not suit the leaf's type. */
bool values_begin(struct value_decoder *d, const struct field *leaf, int32_t encoding, struct text data,
                  const struct dictionary *dictionary, struct error *err);

/* Gives a string, the little-endian bytes of a number, or one byte for a boolean. It is valid until the next call. */
bool values_next(struct value_decoder *d, struct text *value);
