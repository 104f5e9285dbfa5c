#include "io/parquet/encodings.h"

#include "base/integer.h"
#include "io/parquet/thrift.h"
#include "io/protobuf.h"

#include <stdio.h>

static bool take_bytes(struct text *rest, int64_t bytes, struct text *taken)
{
    if (bytes < 0 || bytes > rest->bytes)
        return false;
    *taken = (struct text){rest->data, bytes};
    *rest = text_after(*rest, bytes);
    return true;
}

/* Removes packed numbers from `rest`. Some writers do not pad the last of them, so there may be fewer bytes. */
static struct text take_packed(struct text *rest, int64_t bytes)
{
    struct text packed = {rest->data, min64(bytes, rest->bytes)};
    *rest = text_after(*rest, packed.bytes);
    return packed;
}

/* Reads up to 64 bits, which are packed from the lowest bit of each byte. */
static bool read_bits(struct text packed, int64_t first, int bits, uint64_t *number)
{
    if (first + bits > 8 * packed.bytes)
        return false;
    *number = 0;
    for (int done = 0; done < bits;) {
        int shift = (int)((first + done) % 8);
        *number |= (uint64_t)((uint8_t)packed.data[(first + done) / 8] >> shift) << done;
        done += 8 - shift;
    }
    *number &= bits < 64 ? (UINT64_C(1) << bits) - 1 : UINT64_MAX;
    return true;
}

bool take_prefixed(struct text *rest, struct text *taken)
{
    uint32_t length = 0;
    if (!take_bytes(rest, sizeof length, taken))
        return false;
    memcpy(&length, taken->data, sizeof length);
    return take_bytes(rest, length, taken);
}

/* Runs */

static bool start_run(struct rle *r)
{
    uint64_t header = 0;
    if (!protobuf_take_varint(&r->rest, &header) || header > UINT32_MAX)
        return false;
    int64_t count = (int64_t)(header >> 1);
    r->is_packed = header & 1;
    r->left = r->is_packed ? 8 * count : count;
    r->next_bit = 0;
    int64_t bytes = r->is_packed ? count * r->bits : ceil_div(r->bits, 8);
    r->packed = take_packed(&r->rest, bytes);
    return r->is_packed || read_bits(r->packed, 0, 8 * (int)bytes, &r->repeated);
}

bool rle_next(struct rle *r, uint32_t *number)
{
    while (r->left == 0)
        if (!start_run(r))
            return false;
    uint64_t next = r->repeated;
    if (r->is_packed && !read_bits(r->packed, r->next_bit, r->bits, &next))
        return false;
    r->next_bit += r->bits;
    r->left--;
    *number = (uint32_t)next;
    return true;
}

/* Deltas */

static bool delta_begin(struct delta *d, struct text data)
{
    uint64_t block_size = 0, miniblocks = 0, count = 0, first = 0;
    if (!protobuf_take_varint(&data, &block_size) || !protobuf_take_varint(&data, &miniblocks) ||
        !protobuf_take_varint(&data, &count) || !protobuf_take_varint(&data, &first) || block_size > INT32_MAX ||
        count > INT32_MAX || miniblocks == 0 || miniblocks > block_size || block_size % (8 * miniblocks) != 0)
        return false;
    int64_t size = (int64_t)(block_size / miniblocks);
    *d = (struct delta){data,        (int64_t)miniblocks, size, (int64_t)count, .last = (uint64_t)zigzag_decode(first),
                        .next = size};
    return true;
}

static bool start_miniblock(struct delta *d)
{
    if (d->widths.bytes == 0) {
        uint64_t coded = 0;
        if (!protobuf_take_varint(&d->rest, &coded) || !take_bytes(&d->rest, d->miniblocks, &d->widths))
            return false;
        d->min_delta = (uint64_t)zigzag_decode(coded);
    }
    d->bits = (uint8_t)*d->widths.data;
    d->widths = text_after(d->widths, 1);
    d->packed = take_packed(&d->rest, d->miniblock_size / 8 * d->bits);
    d->next = 0;
    return d->bits <= 64;
}

/* The sums wrap around, as they did when the differences were taken. The result is in `d->last`. */
static bool delta_next(struct delta *d)
{
    uint64_t above_min = 0;
    if (d->left == 0)
        return false;
    d->left--;
    if (!d->has_started) {
        d->has_started = true;
        return true;
    }
    if ((d->next == d->miniblock_size && !start_miniblock(d)) ||
        !read_bits(d->packed, d->next++ * d->bits, d->bits, &above_min))
        return false;
    d->last += d->min_delta + above_min;
    return true;
}

/* Starts on the numbers at the front of `rest`, and moves `rest` past them. */
static bool take_deltas(struct text *rest, struct delta *d)
{
    if (!delta_begin(d, *rest))
        return false;
    struct delta scout = *d;
    for (int64_t left = d->left - 1; left > 0; left -= d->miniblock_size)
        if (!start_miniblock(&scout))
            return false;
    *rest = scout.rest;
    return true;
}

/* Dictionaries */

bool dictionary_find_starts(const struct dictionary *d, int32_t *starts)
{
    struct text rest = d->values, value;
    for (int64_t i = 0; i < d->count; i++) {
        starts[i] = (int32_t)(rest.data - d->values.data);
        if (!take_prefixed(&rest, &value))
            return false;
    }
    return true;
}

static bool give_boolean(uint64_t bit, struct text *value)
{
    *value = (struct text){bit ? "\1" : "", 1};
    return bit <= 1;
}

static bool look_up(const struct dictionary *d, const struct field *leaf, int64_t index, struct text *value)
{
    uint64_t bit = 0;
    if (index >= d->count)
        return false;
    if (leaf->type == PHYSICAL_BOOLEAN)
        return read_bits(d->values, index, 1, &bit) && give_boolean(bit, value);
    struct text rest = text_after(d->values, leaf->width ? index * leaf->width : d->starts[index]);
    return leaf->width ? take_bytes(&rest, leaf->width, value) : take_prefixed(&rest, value);
}

/* Values */

static bool suits(int32_t encoding, const struct field *leaf)
{
    switch (encoding) {
    case ENCODING_RLE:
        return leaf->type == PHYSICAL_BOOLEAN;
    case ENCODING_DELTA_BINARY_PACKED:
        return leaf->type == PHYSICAL_INT32 || leaf->type == PHYSICAL_INT64;
    case ENCODING_DELTA_LENGTH_BYTE_ARRAY:
    case ENCODING_DELTA_BYTE_ARRAY:
        return leaf->type == PHYSICAL_BYTE_ARRAY || leaf->type == PHYSICAL_FIXED_LEN_BYTE_ARRAY;
    case ENCODING_BYTE_STREAM_SPLIT:
        return leaf->width > 0;
    default:
        return encoding == ENCODING_PLAIN || encoding_uses_dictionary(encoding);
    }
}

static bool read_preamble(struct value_decoder *d)
{
    switch (d->encoding) {
    case ENCODING_PLAIN_DICTIONARY:
    case ENCODING_RLE_DICTIONARY:
        d->rle = (struct rle){text_after(d->rest, 1), .bits = (uint8_t)*d->rest.data};
        return d->rle.bits <= 32;
    case ENCODING_RLE:
        d->rle.bits = 1;
        return take_prefixed(&d->rest, &d->rle.rest);
    case ENCODING_DELTA_BINARY_PACKED:
        return delta_begin(&d->numbers, d->rest);
    case ENCODING_DELTA_LENGTH_BYTE_ARRAY:
        return take_deltas(&d->rest, &d->numbers);
    case ENCODING_DELTA_BYTE_ARRAY:
        return take_deltas(&d->rest, &d->prefixes) && take_deltas(&d->rest, &d->numbers);
    case ENCODING_BYTE_STREAM_SPLIT:
        return d->rest.bytes % d->leaf->width == 0;
    default:
        return true;
    }
}

bool values_begin(struct value_decoder *d, const struct field *leaf, int32_t encoding, struct text data,
                  const struct dictionary *dictionary, struct error *err)
{
    if (encoding > ENCODING_BYTE_STREAM_SPLIT) {
        char name[64];
        snprintf(name, sizeof name, "the encoding with the number %d", encoding);
        return refuse_feature(err, name);
    }
    *d = (struct value_decoder){leaf, encoding, dictionary, data, .joined = d->joined};
    d->joined.length = 0;
    /* A page of nulls may have no bytes for its values. */
    return (suits(encoding, leaf) && (data.bytes == 0 || read_preamble(d))) ||
           refuse_damaged(err, "a page's values are malformed");
}

static bool give_joined(const struct value_decoder *d, struct text *value)
{
    *value = (struct text){d->joined.data, d->joined.length};
    return true;
}

static bool next_plain(struct value_decoder *d, struct text *value)
{
    uint64_t bit = 0;
    if (d->leaf->type == PHYSICAL_BOOLEAN)
        return read_bits(d->rest, d->next++, 1, &bit) && give_boolean(bit, value);
    return d->leaf->width ? take_bytes(&d->rest, d->leaf->width, value) : take_prefixed(&d->rest, value);
}

static bool next_with_delta_length(struct value_decoder *d, struct text *value)
{
    return delta_next(&d->numbers) && take_bytes(&d->rest, (uint32_t)d->numbers.last, value);
}

/* Each string starts with a prefix of the one before. */
static bool next_with_shared_prefix(struct value_decoder *d, struct text *value)
{
    struct text suffix;
    if (!delta_next(&d->prefixes) || (uint32_t)d->prefixes.last > d->joined.length ||
        !next_with_delta_length(d, &suffix))
        return false;
    d->joined.length = (uint32_t)d->prefixes.last;
    buffer_append(&d->joined, suffix.data, suffix.bytes);
    return give_joined(d, value);
}

/* The page holds the first bytes of all its values, then their second bytes, and so on. */
static bool next_from_split_streams(struct value_decoder *d, struct text *value)
{
    int64_t count = d->rest.bytes / d->leaf->width;
    if (d->next >= count)
        return false;
    d->joined.length = 0;
    for (int64_t stream = 0; stream < d->leaf->width; stream++)
        buffer_append(&d->joined, d->rest.data + stream * count + d->next, 1);
    d->next++;
    return give_joined(d, value);
}

bool values_next(struct value_decoder *d, struct text *value)
{
    uint32_t number = 0;
    switch (d->encoding) {
    case ENCODING_PLAIN_DICTIONARY:
    case ENCODING_RLE_DICTIONARY:
        return rle_next(&d->rle, &number) && look_up(d->dictionary, d->leaf, number, value);
    case ENCODING_RLE:
        return rle_next(&d->rle, &number) && give_boolean(number, value);
    case ENCODING_DELTA_BINARY_PACKED:
        *value = (struct text){(const char *)&d->numbers.last, d->leaf->width};
        return delta_next(&d->numbers);
    case ENCODING_DELTA_LENGTH_BYTE_ARRAY:
        return next_with_delta_length(d, value);
    case ENCODING_DELTA_BYTE_ARRAY:
        return next_with_shared_prefix(d, value);
    case ENCODING_BYTE_STREAM_SPLIT:
        return next_from_split_streams(d, value);
    default:
        return next_plain(d, value);
    }
}
