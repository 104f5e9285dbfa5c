#include "support/sparse.h"

#include "support/support.h"
#include "tokenizer/tokenizer.h"

#include <stdlib.h>

static void put(struct h5_file *f, const char *name, struct h5_shape shape, int64_t first_row, const void *data)
{
    struct error err;
    assert_ok(h5_declare(f, name, shape, &err) && h5_write(f, name, first_row, shape.rows - first_row, data, &err),
              &err);
}

static void add_checksum(struct buffer *checksums, const char *name, int64_t first_byte, const void *data,
                         int64_t bytes)
{
    uint64_t checksum = corpus_hash(name, first_byte, data, min64(bytes, CORPUS_BLOCK_BYTES));
    buffer_append(checksums, &checksum, sizeof checksum);
}

static void add_checksums_of_ids(struct buffer *checksums, int side, int64_t tokens, int64_t first_written)
{
    enum { BLOCK_TOKENS = CORPUS_BLOCK_BYTES / sizeof(uint16_t) };
    uint16_t *ids = memory_alloc(BLOCK_TOKENS, sizeof *ids);
    for (int64_t first = 0; first < tokens; first += BLOCK_TOKENS) {
        for (int64_t token = max64(first, first_written); token < first + BLOCK_TOKENS; token++)
            ids[token - first] = (uint16_t)sparse_id(token);
        add_checksum(checksums, corpus_array_name(side, CORPUS_IDS), 2 * first, ids, 2 * (tokens - first));
    }
    free(ids);
}

/* A document is one sentence. */
static void put_part(struct h5_file *f, int side, int64_t documents, struct buffer *checksums)
{
    int64_t tokens = documents * SPARSE_DOCUMENT_TOKENS;
    int64_t written = min64(documents, SPARSE_WRITTEN_DOCUMENTS) * SPARSE_DOCUMENT_TOKENS;
    add_checksums_of_ids(checksums, side, tokens, tokens - written);

    int64_t *offsets = memory_alloc(documents + 1, sizeof *offsets);
    for (int array = CORPUS_SENTENCE_STARTS; array < CORPUS_TEXT_ARRAYS; array++) {
        for (int64_t d = 0; d <= documents; d++)
            offsets[d] = array == CORPUS_DOCUMENT_SENTENCES ? d : d * SPARSE_DOCUMENT_TOKENS;
        put(f, corpus_array_name(side, array), (struct h5_shape){H5_U64, .rows = documents + 1}, 0, offsets);
        for (int64_t at = 0, bytes = 8 * (documents + 1); at < bytes; at += CORPUS_BLOCK_BYTES)
            add_checksum(checksums, corpus_array_name(side, array), at, (char *)offsets + at, bytes - at);
    }
    free(offsets);

    uint16_t *ids = memory_alloc(written, sizeof *ids);
    for (int64_t i = 0; i < written; i++)
        ids[i] = (uint16_t)sparse_id(tokens - written + i);
    put(f, corpus_array_name(side, CORPUS_IDS), (struct h5_shape){H5_U16, .rows = tokens}, tokens - written, ids);
    free(ids);
}

static void write_corpus(const char *path, int64_t documents, bool with_checksums)
{
    struct error err;
    struct tokenizer *t = tokenizer_load(source_path("data/sample/vocab.txt"), (struct casing){0}, &err);
    struct h5_file *f = h5_create(path, CORPUS_FORMAT, NULL, &err);
    assert_ok(t && f, &err);
    char *json = tokenizer_json(t);
    put(f, CORPUS_TOKENIZER, (struct h5_shape){H5_U8, .rows = (int64_t)strlen(json)}, 0, json);
    struct buffer checksums = {0};
    put_part(f, CORPUS_TRAIN, documents, &checksums);
    put_part(f, CORPUS_HOLDOUT, 0, &checksums);
    int64_t blocks = checksums.length / (int64_t)sizeof(uint64_t);
    uint64_t fingerprint = corpus_hash(CORPUS_TOKENIZER, 0, json, (int64_t)strlen(json));
    for (int64_t block = 0; block < blocks; block++)
        fingerprint += ((const uint64_t *)checksums.data)[block];
    put(f, CORPUS_FINGERPRINT, (struct h5_shape){H5_U64, .rows = 1}, 0, &fingerprint);
    if (with_checksums)
        put(f, CORPUS_CHECKSUMS, (struct h5_shape){H5_U64, .rows = blocks}, 0, checksums.data);
    buffer_free(&checksums);
    assert_ok(h5_finish(f, &err), &err);
    free(json);
    tokenizer_free(t);
}

void sparse_corpus_write(const char *path, int64_t documents)
{
    write_corpus(path, documents, true);
}

void sparse_corpus_write_without_checksums(const char *path, int64_t documents)
{
    write_corpus(path, documents, false);
}
