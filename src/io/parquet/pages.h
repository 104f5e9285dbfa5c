/* Reads the pages of a column chunk from the file: their headers, checksums and compression. */
#pragma once

#include "io/parquet/footer.h"

/* An open file. */
struct page_file {
    int fd;
    int64_t bytes;
    int64_t held_bytes; /* the memory in all its page buffers, which the file's size limits */
};

/* Reads exactly `bytes` at `offset`. */
bool page_file_read(const struct page_file *file, int64_t offset, void *into, int64_t bytes, struct error *err);

/* Memory that counts against a file's limit. Starts as {0}. */
struct page_buffer {
    char *data;
    int64_t capacity;
};

/* Makes room for `bytes`, and does not keep the contents. Fails if the file is too small to justify the memory. */
bool page_buffer_reserve(struct page_buffer *b, struct page_file *file, int64_t bytes, struct error *err);
void page_buffer_free(struct page_buffer *b, struct page_file *file);

/* A page's header. The sizes and counts are not negative, and the page lies within its chunk. */
struct page {
    int32_t type, encoding;
    int32_t values;                                   /* including nulls and empty lists */
    int32_t repetition_encoding, definition_encoding; /* in version 1 */
    int32_t repetition_bytes, definition_bytes;       /* in version 2, where the levels are never compressed */
    bool is_compressed, has_crc;
    uint32_t crc;
    int64_t start, stored_bytes, bytes; /* of its body: the place and size in the file, and the size when expanded */
};

/* Reads the header at `*position`, and moves that to the next page. `scratch` is overwritten. */
bool page_read_header(struct page *page, struct page_file *file, const struct column_chunk *chunk, int64_t *position,
                      struct page_buffer *scratch, struct error *err);

/* Verifies the body's checksum if it has one, and puts its `page->bytes` expanded bytes in `body`. */
bool page_read_body(const struct page *page, struct page_file *file, enum page_codec codec, struct page_buffer *body,
                    struct page_buffer *scratch, struct error *err);

/* Estimates from the pages' headers how many of a chunk's values make up the first `share` of its bytes. */
bool pages_find_value(struct page_file *file, const struct column_chunk *chunk, double share, int64_t *value,
                      struct error *err);
