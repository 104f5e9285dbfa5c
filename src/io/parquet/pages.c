#include "io/parquet/pages.h"

#include "base/integer.h"
#include "base/log.h"
#include "io/parquet/page_codecs.h"
#include "io/parquet/thrift.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

/* A header does not give its own length. Most take 30 bytes, but their statistics may hold whole values. */
enum { FIRST_HEADER_BYTES = 1 << 10, MAX_HEADER_BYTES = 16 << 20 };

/* Text compresses about 4 times. Beyond a small allowance, data that expands more than gzip can is not believed. */
enum { ALLOWANCE_BYTES = 64 * 1000 * 1000, MAX_RATIO = 1032 };

bool page_file_read(const struct page_file *file, int64_t offset, void *into, int64_t bytes, struct error *err)
{
    for (int64_t done = 0; done < bytes;) {
        int64_t got = pread(file->fd, (char *)into + done, (size_t)(bytes - done), offset + done);
        if (got == 0)
            return refuse_damaged(err, "it ends too soon");
        if (got < 0 && errno != EINTR)
            return error_set(err, "cannot read the file: %s", strerror(errno));
        done += max64(got, 0);
    }
    return true;
}

static bool check_expansion(int64_t stored_bytes, int64_t bytes, struct error *err)
{
    return (bytes - ALLOWANCE_BYTES) / MAX_RATIO <= stored_bytes ||
           error_set(err,
                     "%s of the Parquet file would expand to %s at once, which is too much to be real data: if the "
                     "file is intact, write it again with smaller pages",
                     format_bytes(stored_bytes).text, format_bytes(bytes).text);
}

bool page_buffer_reserve(struct page_buffer *b, struct page_file *file, int64_t bytes, struct error *err)
{
    if (b->data && bytes <= b->capacity)
        return true;
    page_buffer_free(b, file);
    if (!check_expansion(file->bytes, file->held_bytes + bytes, err))
        return false;
    b->data = memory_reserve(NULL, &b->capacity, bytes, 1);
    file->held_bytes += b->capacity;
    return true;
}

void page_buffer_free(struct page_buffer *b, struct page_file *file)
{
    file->held_bytes -= b->capacity;
    free(b->data);
    *b = (struct page_buffer){0};
}

/* Parses the part of a header that depends on the page's type. */
static void parse_details(struct thrift *t, enum page_type type, struct page *page)
{
    int32_t *const numbers[][7] = {
        [PAGE_DATA_V1] = {NULL, &page->values, &page->encoding, &page->definition_encoding, &page->repetition_encoding},
        [PAGE_DICTIONARY] = {NULL, &page->values, &page->encoding},
        [PAGE_DATA_V2] = {NULL, &page->values, NULL, NULL, &page->encoding, &page->definition_bytes,
                          &page->repetition_bytes},
    };
    enum { IS_COMPRESSED = 7 };
    for (struct thrift_field f = {0}; thrift_next_field(t, &f);)
        if (f.id > 0 && f.id < COUNT_OF(numbers[type]) && numbers[type][f.id])
            *numbers[type][f.id] = thrift_int32(t, f);
        else if (f.id == IS_COMPRESSED && type == PAGE_DATA_V2)
            page->is_compressed = thrift_flag(t, f);
        else
            thrift_skip(t, f);
}

static void parse_header(struct thrift *t, struct page *page)
{
    /* The details of each type of page have the id DETAILS + type. */
    enum { TYPE = 1, BYTES, STORED_BYTES, CRC, DETAILS };
    *page = (struct page){-1, .encoding = -1, .values = -1, .is_compressed = true, .stored_bytes = -1, .bytes = -1};
    for (struct thrift_field f = {0}; thrift_next_field(t, &f);) {
        if (f.id == TYPE) {
            page->type = thrift_int32(t, f);
        } else if (f.id == BYTES) {
            page->bytes = thrift_int32(t, f);
        } else if (f.id == STORED_BYTES) {
            page->stored_bytes = thrift_int32(t, f);
        } else if (f.id == CRC) {
            page->crc = (uint32_t)thrift_int32(t, f);
            page->has_crc = true;
        } else if (f.id >= DETAILS && f.id <= DETAILS + PAGE_DATA_V2 && f.id - DETAILS == page->type) {
            thrift_enter_struct(t, f);
            parse_details(t, page->type, page);
        } else {
            thrift_skip(t, f);
        }
    }
}

static bool is_sound(const struct page *page, int64_t room)
{
    int64_t level_bytes = (int64_t)page->repetition_bytes + page->definition_bytes;
    return page->type >= 0 && page->type <= PAGE_DATA_V2 && (page->values >= 0 || page->type == PAGE_INDEX) &&
           page->repetition_bytes >= 0 && page->definition_bytes >= 0 && level_bytes <= page->bytes &&
           level_bytes <= page->stored_bytes && page->stored_bytes <= room;
}

bool page_read_header(struct page *page, struct page_file *file, const struct column_chunk *chunk, int64_t *position,
                      struct page_buffer *scratch, struct error *err)
{
    int64_t left = chunk->start + chunk->bytes - *position, most = min64(left, MAX_HEADER_BYTES);
    if (left == 0)
        return refuse_damaged(err, "a column has fewer values than the footer says");
    struct thrift t = {.failed = true};
    int64_t bytes = 0;
    while (t.failed && bytes < most) {
        bytes = min64(bytes ? 8 * bytes : FIRST_HEADER_BYTES, most);
        if (!page_buffer_reserve(scratch, file, bytes, err) ||
            !page_file_read(file, *position, scratch->data, bytes, err))
            return false;
        t = (struct thrift){.rest = {scratch->data, bytes}};
        parse_header(&t, page);
    }
    int64_t header_bytes = bytes - t.rest.bytes;
    if (t.failed || !is_sound(page, left - header_bytes))
        return refuse_damaged(err, "a page's header is malformed");
    page->start = *position + header_bytes;
    *position = page->start + page->stored_bytes;
    return true;
}

bool page_read_body(const struct page *page, struct page_file *file, enum page_codec codec, struct page_buffer *body,
                    struct page_buffer *scratch, struct error *err)
{
    codec = page->is_compressed ? codec : PAGE_UNCOMPRESSED;
    int64_t ratio = page_codec_max_ratio(codec), level_bytes = (int64_t)page->repetition_bytes + page->definition_bytes;
    if (ratio > 0 && page->bytes > ratio * page->stored_bytes)
        return refuse_damaged(err, "a page claims more data than it can hold");
    if (!check_expansion(page->stored_bytes, page->bytes, err) ||
        !page_buffer_reserve(scratch, file, page->stored_bytes, err) ||
        !page_file_read(file, page->start, scratch->data, page->stored_bytes, err))
        return false;
    if (page->has_crc && crc32(0, (const Bytef *)scratch->data, (uInt)page->stored_bytes) != page->crc)
        return refuse_damaged(err, "a page does not match its checksum");
    if (!page_buffer_reserve(body, file, page->bytes, err))
        return false;
    memcpy(body->data, scratch->data, (size_t)level_bytes);
    struct text compressed = {scratch->data + level_bytes, page->stored_bytes - level_bytes};
    return page_codec_decompress(codec, compressed, body->data + level_bytes, page->bytes - level_bytes) ||
           refuse_damaged(err, "a page does not decompress");
}

/* Finding a value */

struct page_size {
    int64_t values;
    double bytes;
    bool uses_dictionary;
};

/* Lists a chunk's data pages. The dictionary's bytes are divided among the values that refer to it. */
static bool measure_pages(struct page_file *file, const struct column_chunk *chunk, struct page_size **sizes,
                          int64_t *count, struct error *err)
{
    struct page_buffer scratch = {0};
    int64_t capacity = 0, dictionary_bytes = 0, dictionary_users = 0;
    bool ok = true;
    for (int64_t position = chunk->start, values = 0; values < chunk->values;) {
        struct page page;
        if (!(ok = page_read_header(&page, file, chunk, &position, &scratch, err)))
            break;
        dictionary_bytes += page.type == PAGE_DICTIONARY ? page.stored_bytes : 0;
        if (page.type == PAGE_DICTIONARY || page.type == PAGE_INDEX)
            continue;
        struct page_size size = {page.values, (double)page.stored_bytes + 1, encoding_uses_dictionary(page.encoding)};
        *sizes = memory_reserve(*sizes, &capacity, *count + 1, sizeof size);
        (*sizes)[(*count)++] = size;
        dictionary_users += size.uses_dictionary ? page.values : 0;
        values += page.values;
    }
    for (int64_t i = 0; dictionary_users > 0 && i < *count; i++)
        if ((*sizes)[i].uses_dictionary)
            (*sizes)[i].bytes += (double)dictionary_bytes * (double)(*sizes)[i].values / (double)dictionary_users;
    page_buffer_free(&scratch, file);
    return ok;
}

bool pages_find_value(struct page_file *file, const struct column_chunk *chunk, double share, int64_t *value,
                      struct error *err)
{
    struct page_size *sizes = NULL;
    int64_t count = 0;
    bool ok = measure_pages(file, chunk, &sizes, &count, err);
    double bytes = 0;
    for (int64_t i = 0; i < count; i++)
        bytes += sizes[i].bytes;
    bytes *= share;
    *value = 0;
    for (int64_t i = 0; i < count && bytes > 0; i++) {
        *value += (int64_t)((double)sizes[i].values * fmin(bytes / sizes[i].bytes, 1));
        bytes -= sizes[i].bytes;
    }
    *value = min64(*value, chunk->values);
    free(sizes);
    return ok;
}
