#include "data/corpus.h"

#include "base/random.h"
#include "data/damage.h"
#include "tokenizer/tokenizer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool damaged(const struct corpus *c, const char *array, const char *flaw, struct error *err)
{
    return error_set(err, "%s is damaged (%s %s): copy or prepare it again", c->path, array, flaw);
}

/* Opening */

static bool map_file(struct corpus *c, struct error *err)
{
    c->file = fopen(c->path, "rbe");
    struct stat status;
    void *mapping = c->file && fstat(fileno(c->file), &status) == 0
                        ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, fileno(c->file), 0)
                        : MAP_FAILED;
    if (mapping == MAP_FAILED)
        return error_set(err, "cannot map %s into memory: %s", c->path, strerror(errno));
    c->mapping = mapping;
    c->mapping_bytes = status.st_size;
    c->is_small = c->mapping_bytes <= CORPUS_SMALL_BYTES;
    c->device = status.st_dev;
    c->inode = status.st_ino;
    /* Opening reads only the ends of the arrays, and the kernel would read megabytes around each. */
    madvise(c->mapping, (size_t)c->mapping_bytes, MADV_RANDOM);
    damage_watch(c->mapping, c->mapping_bytes, c->path);
    return true;
}

struct mapped {
    const void *data;
    int64_t count, item_bytes;
};

static bool map_array(const struct corpus *c, struct h5_file *f, int split, int array, struct mapped *m,
                      struct error *err)
{
    const char *name = corpus_array_name(split, array);
    struct h5_shape shape;
    int64_t offset = 0;
    if (!h5_shape_of(f, name, &shape, err) || !h5_offset_of(f, name, &offset, err))
        return false;

    bool right_type = shape.type == corpus_array_type(array, false) || shape.type == corpus_array_type(array, true);
    if (!right_type || shape.cols != 0 || shape.rows < corpus_array_kind(array)->holds_offsets)
        return damaged(c, name, "has the wrong type or shape", err);
    int64_t item_bytes = h5_type_bytes(shape.type);
    if (offset < 0 || (offset == 0 && shape.rows > 0) || offset > c->mapping_bytes ||
        shape.rows > (c->mapping_bytes - offset) / item_bytes)
        return damaged(c, name, "does not lie within the file", err);
    if (offset % item_bytes != 0)
        return error_set(err, "%s has been repacked, and %s is no longer aligned: use the original", c->path, name);
    *m = (struct mapped){(const char *)c->mapping + offset, shape.rows, item_bytes};
    return true;
}

/* Whether the first and last of `starts` are consistent with `count` ranges, none of them empty, that cover `total`. */
static bool ends_are_consistent(const int64_t *starts, int64_t count, int64_t total)
{
    return starts[0] == 0 && starts[count] == total && count <= total;
}

static bool map_masks(struct corpus_part *p, const struct mapped *m)
{
    p->target_starts = m[CORPUS_TARGET_STARTS].data;
    p->target_positions = m[CORPUS_TARGET_POSITIONS].data;
    p->target_labels = m[CORPUS_TARGET_LABELS].data;
    p->pair_labels = m[CORPUS_PAIR_LABELS].data;
    p->targets = m[CORPUS_TARGET_LABELS].count;
    return m[CORPUS_TARGET_STARTS].count == p->documents + 1 && m[CORPUS_PAIR_LABELS].count == p->documents &&
           m[CORPUS_TARGET_POSITIONS].count == p->targets && m[CORPUS_TARGET_LABELS].item_bytes == p->id_bytes &&
           p->target_starts[0] == 0 && p->target_starts[p->documents] == p->targets;
}

static void note_extents(struct corpus *c, int split, const struct mapped *m)
{
    for (int array = 0; array < CORPUS_ARRAYS && m[array].data; array++) {
        int64_t bytes = m[array].count * m[array].item_bytes;
        c->extents[split][array] = (struct corpus_extent){(const char *)m[array].data - (const char *)c->mapping, bytes,
                                                          m[array].item_bytes, c->blocks};
        c->blocks += ceil_div(bytes, CORPUS_BLOCK_BYTES);
    }
}

static bool map_part(struct corpus *c, struct h5_file *f, int split, struct corpus_part *p, struct error *err)
{
    struct mapped m[CORPUS_ARRAYS] = {0};
    bool is_masked = c->masked.length > 0;
    for (int array = 0; array < (is_masked ? CORPUS_ARRAYS : CORPUS_TEXT_ARRAYS); array++)
        if (!map_array(c, f, split, array, &m[array], err))
            return false;

    note_extents(c, split, m);
    *p = (struct corpus_part){
        .split = split,
        .tokens = m[CORPUS_IDS].count,
        .sentences = m[CORPUS_SENTENCE_STARTS].count - 1,
        .documents = m[CORPUS_DOCUMENT_STARTS].count - 1,
        .id_bytes = (int)m[CORPUS_IDS].item_bytes,
        .ids = m[CORPUS_IDS].data,
        .sentence_starts = m[CORPUS_SENTENCE_STARTS].data,
        .document_starts = m[CORPUS_DOCUMENT_STARTS].data,
        .document_sentences = m[CORPUS_DOCUMENT_SENTENCES].data,
    };
    if (m[CORPUS_DOCUMENT_SENTENCES].count != p->documents + 1 ||
        !ends_are_consistent(p->sentence_starts, p->sentences, p->tokens) ||
        !ends_are_consistent(p->document_starts, p->documents, p->tokens) ||
        !ends_are_consistent(p->document_sentences, p->documents, p->sentences) || (is_masked && !map_masks(p, m)))
        return damaged(c, corpus_array_name(split, CORPUS_IDS), "does not fit its offsets", err);
    return split == CORPUS_HOLDOUT || p->tokens > 0 ||
           damaged(c, corpus_array_name(split, CORPUS_IDS), "is empty", err);
}

static bool map_checksums(struct corpus *c, struct h5_file *f, struct error *err)
{
    if (!h5_has(f, CORPUS_CHECKSUMS))
        return true;
    struct h5_shape shape;
    int64_t offset = 0;
    if (!h5_shape_of(f, CORPUS_CHECKSUMS, &shape, err) || !h5_offset_of(f, CORPUS_CHECKSUMS, &offset, err))
        return false;
    const int64_t item_bytes = sizeof *c->block_checksums;
    if (shape.type != H5_U64 || shape.rows != c->blocks || offset <= 0 || offset % item_bytes != 0 ||
        offset > c->mapping_bytes - c->blocks * item_bytes)
        return damaged(c, CORPUS_CHECKSUMS, "does not fit the other arrays", err);
    c->block_checksums = (const uint64_t *)c->mapping + offset / item_bytes;
    return true;
}

static bool read_numbers(const struct corpus *c, struct h5_file *f, const char *name, int64_t count, void *numbers,
                         struct error *err)
{
    struct h5_shape shape;
    return h5_shape_of(f, name, &shape, err) &&
           ((shape.type == H5_U64 && shape.rows == count && shape.cols == 0) ||
            damaged(c, name, "has the wrong type or shape", err)) &&
           h5_read(f, name, 0, count, numbers, err);
}

static bool read_limits(struct corpus *c, struct h5_file *f, struct error *err)
{
    const struct masked_limits *l = &c->masked;
    return read_numbers(c, f, CORPUS_MASKED_LIMITS, 2, &c->masked, err) &&
           ((l->targets >= 0 && l->targets < l->length && l->length <= CORPUS_MAX_DOCUMENT_TOKENS) ||
            damaged(c, CORPUS_MASKED_LIMITS, "is out of range", err));
}

static bool read_metadata(struct corpus *c, struct h5_file *f, struct error *err)
{
    if (!read_numbers(c, f, CORPUS_FINGERPRINT, 1, &c->fingerprint, err))
        return false;
    if (c->fingerprint == CORPUS_UNFINISHED)
        return error_set(err, "%s was never finished: prepare it again", c->path);
    return !h5_has(f, CORPUS_MASKED_LIMITS) || read_limits(c, f, err);
}

static bool read_tokenizer(struct corpus *c, struct h5_file *f, struct error *err)
{
    if (c->tokenizer_hash && c->block_checksums && corpus_checksums_match(c, c->block_checksums))
        return true;
    struct buffer json = {0};
    if (!h5_read_text(f, CORPUS_TOKENIZER, &json, err))
        return false;
    c->tokenizer_json = json.data;
    c->tokenizer_hash = corpus_hash(CORPUS_TOKENIZER, 0, json.data, (int64_t)strlen(json.data));
    return true;
}

bool corpus_open_expecting(struct corpus *c, const char *path, uint64_t tokenizer_hash, struct error *err)
{
    *c = (struct corpus){.path = string_copy(path), .tokenizer_hash = tokenizer_hash};
    struct h5_file *f = h5_open(path, CORPUS_FORMAT, err);
    bool ok = f && read_metadata(c, f, err) && map_file(c, err) && map_part(c, f, CORPUS_TRAIN, &c->train, err) &&
              map_part(c, f, CORPUS_HOLDOUT, &c->holdout, err) && map_checksums(c, f, err) && read_tokenizer(c, f, err);
    h5_close(f);
    if (ok)
        madvise(c->mapping, (size_t)c->mapping_bytes, MADV_NORMAL);
    else
        corpus_close(c);
    return ok;
}

bool corpus_open(struct corpus *c, const char *path, struct error *err)
{
    return corpus_open_expecting(c, path, 0, err);
}

void corpus_close(struct corpus *c)
{
    free(c->train.checksums);
    if (c->verified.data)
        node_memory_close(&c->verified);
    free(c->train.block_table);
    free(c->holdout.block_table);
    damage_unwatch(c->mapping);
    if (c->mapping)
        munmap(c->mapping, (size_t)c->mapping_bytes);
    corpus_close_file(c);
    free(c->tokenizer_json);
    free(c->path);
    *c = (struct corpus){0};
}

void corpus_close_file(struct corpus *c)
{
    if (c->file)
        fclose(c->file);
    c->file = NULL;
}

static bool is_mapped_file(const struct corpus *c, const struct stat *status)
{
    return status->st_dev == c->device && status->st_ino == c->inode;
}

int corpus_borrow_descriptor(const struct corpus *c)
{
    if (c->file)
        return fileno(c->file);
    int fd = c->inode ? open(c->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    struct stat status;
    if (fd >= 0 && (fstat(fd, &status) != 0 || !is_mapped_file(c, &status))) {
        close(fd);
        return -1;
    }
    if (fd >= 0 && c->spares_cache)
        posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    return fd;
}

void corpus_spare_cache(struct corpus *c)
{
    c->spares_cache = true;
    madvise(c->mapping, (size_t)c->mapping_bytes, MADV_RANDOM);
    if (c->file)
        posix_fadvise(fileno(c->file), 0, 0, POSIX_FADV_RANDOM);
}

void corpus_return_descriptor(const struct corpus *c, int fd)
{
    if (!c->file && fd >= 0)
        close(fd);
}

/* If the file cannot be examined, as on NFS after it is removed, there is still a stamp. */
uint64_t corpus_stamp(const struct corpus *c)
{
    struct stat s;
    if (c->file ? fstat(fileno(c->file), &s) != 0 : stat(c->path, &s) != 0 || !is_mapped_file(c, &s))
        return 1;
    uint64_t file = random_at(random_at(s.st_dev, s.st_ino), (uint64_t)s.st_size);
    return random_at(random_at(file, (uint64_t)s.st_mtim.tv_sec), (uint64_t)s.st_mtim.tv_nsec) | 1;
}

void corpus_release_pages(const struct corpus *c)
{
    if (c->mapping)
        madvise(c->mapping, (size_t)c->mapping_bytes, MADV_DONTNEED);
}

/* This reads the file and not the mapping, which would add the pages to this process's resident memory. */
void corpus_prefetch(const struct corpus *c, const void *first, const void *end, struct buffer *scratch)
{
    enum { REQUEST_BYTES = 1 << 20 };
    scratch->data = memory_reserve(scratch->data, &scratch->capacity, REQUEST_BYTES, 1);
    int64_t got = 1;
    int fd = corpus_borrow_descriptor(c);
    for (const char *at = first; fd >= 0 && got > 0 && at < (const char *)end; at += REQUEST_BYTES)
        got = pread(fd, scratch->data, (size_t)min64(REQUEST_BYTES, (const char *)end - at),
                    at - (const char *)c->mapping);
    corpus_return_descriptor(c, fd);
}

/* Verifying */

static uint64_t hash_metadata(const struct corpus *c)
{
    return c->tokenizer_hash +
           corpus_hash(CORPUS_MASKED_LIMITS, 0, &c->masked, c->masked.length > 0 ? sizeof c->masked : 0);
}

bool corpus_checksums_match(const struct corpus *c, const uint64_t *block_checksums)
{
    uint64_t sum = hash_metadata(c);
    for (int64_t block = 0; block < c->blocks; block++)
        sum += block_checksums[block];
    return sum == c->fingerprint;
}

/* Whether each range has from 1 to CORPUS_MAX_DOCUMENT_TOKENS entries. `starts` is already known to begin at 0. */
static bool is_increasing(const int64_t *starts, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (starts[i + 1] <= starts[i] || starts[i + 1] - starts[i] > CORPUS_MAX_DOCUMENT_TOKENS)
            return false;
    return true;
}

static bool offsets_agree(const struct corpus_part *p)
{
    if (!is_increasing(p->sentence_starts, p->sentences) || !is_increasing(p->document_starts, p->documents) ||
        !is_increasing(p->document_sentences, p->documents))
        return false;
    for (int64_t d = 0; d < p->documents; d++)
        if (p->sentence_starts[p->document_sentences[d]] != p->document_starts[d])
            return false;
    return true;
}

static bool sample_is_valid(const struct corpus_part *p, int64_t d, struct masked_limits max, int32_t vocab_size)
{
    int64_t length = p->document_starts[d + 1] - p->document_starts[d];
    int64_t first = p->target_starts[d], end = p->target_starts[d + 1];
    bool ok = length <= max.length && p->document_sentences[d + 1] - p->document_sentences[d] <= 2 &&
              p->pair_labels[d] <= 1 && end >= first && end <= p->targets && end - first <= max.targets;
    for (int64_t i = first; ok && i < end; i++)
        ok = p->target_positions[i] > (i > first ? p->target_positions[i - 1] : 0) && p->target_positions[i] < length &&
             (uint32_t)corpus_id_in(p, p->target_labels, i) < (uint32_t)vocab_size;
    return ok;
}

static bool check_part(const struct corpus *c, int split, int32_t vocab_size, struct error *err)
{
    const struct corpus_part *p = split == CORPUS_TRAIN ? &c->train : &c->holdout;
    for (int64_t i = 0; i < p->tokens; i++)
        if ((uint32_t)corpus_id(p, i) >= (uint32_t)vocab_size)
            return damaged(c, corpus_array_name(split, CORPUS_IDS), "holds an id beyond the vocabulary", err);
    if (!offsets_agree(p))
        return damaged(c, corpus_array_name(split, CORPUS_IDS), "does not fit its offsets", err);
    for (int64_t d = 0; p->target_starts && d < p->documents; d++)
        if (!sample_is_valid(p, d, c->masked, vocab_size))
            return damaged(c, corpus_array_name(split, CORPUS_TARGET_STARTS), "does not fit the samples", err);
    return true;
}

/* The arrays' contents are checked too, since another program may have written bad ones with a matching fingerprint. */
bool corpus_verify(const struct corpus *c, struct error *err)
{
    struct tokenizer *t = tokenizer_parse(c->tokenizer_json, (struct casing){0}, err);
    if (!t)
        return damaged(c, CORPUS_TOKENIZER, "cannot be read", err);
    int32_t vocab_size = tokenizer_size(t);
    tokenizer_free(t);
    return corpus_verify_arrays(c, vocab_size, err);
}

bool corpus_verify_arrays(const struct corpus *c, int32_t vocab_size, struct error *err)
{
    if (!check_part(c, CORPUS_TRAIN, vocab_size, err) || !check_part(c, CORPUS_HOLDOUT, vocab_size, err))
        return false;

    uint64_t found = hash_metadata(c);
    for (int split = 0; split < CORPUS_SPLITS; split++) {
        for (int array = 0; array < CORPUS_ARRAYS; array++) {
            const struct corpus_extent *e = &c->extents[split][array];
            found += corpus_hash(corpus_array_name(split, array), 0, (const char *)c->mapping + e->offset, e->bytes);
        }
    }
    return (found == c->fingerprint && (!c->block_checksums || corpus_checksums_match(c, c->block_checksums))) ||
           damaged(c, CORPUS_FINGERPRINT, "does not match the contents", err);
}
