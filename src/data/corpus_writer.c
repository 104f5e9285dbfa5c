/*
 * Rank 0 lays the file out with HDF5. Its arrays are contiguous, so every rank can then write its part with pwrite,
 * which reports a full disk where MPI-IO may not. Last, the file is read back to compute the checksums.
 */
#include "data/corpus_writer.h"

#include "base/file.h"
#include "base/meter.h"
#include "data/corpus.h"
#include "dist/watchdog.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { ALL_ARRAYS = CORPUS_SPLITS * CORPUS_ARRAYS };

struct array_lengths {
    int64_t of[CORPUS_SPLITS][CORPUS_ARRAYS];
};

struct writer {
    struct spools spools;
    char path[PATH_MAX]; /* of the partial file, which is renamed once it is complete */
    int fd;
    struct array_lengths totals;
    struct masked_limits limits;
    int arrays;     /* the number of arrays in each split */
    int64_t blocks; /* over all the arrays */
    bool overwrites;

    /* Rank 0 broadcasts this to the others. */
    struct {
        int64_t arrays[CORPUS_SPLITS][CORPUS_ARRAYS], checksums, fingerprint; /* their offsets in the file */
        uint64_t hash;                                                        /* of the metadata that rank 0 wrote */
    } layout;

    /* The rows that precede the current spool, and those that precede its next run. */
    struct array_lengths before, next;
    int64_t byte_sum; /* the sum of the bytes written minus that of the bytes read back. It must end as 0 */
    int64_t written_bytes;
    struct meter meter;
};

static struct array_lengths own_rows(struct spools s)
{
    struct array_lengths sum = {0};
    for (const struct spool *spool = s.items; spool < s.items + s.count; spool++)
        for (int split = 0; split < CORPUS_SPLITS; split++)
            for (int array = 0; array < CORPUS_ARRAYS; array++)
                sum.of[split][array] += spool->rows[split][array];
    return sum;
}

struct corpus_counts corpus_count(struct spools s, enum corpus_split split)
{
    struct array_lengths all = own_rows(s);
    int64_t *rows = all.of[split];
    world_sum_counts(s.world, rows, CORPUS_ARRAYS);
    return (struct corpus_counts){rows[CORPUS_DOCUMENT_STARTS], rows[CORPUS_SENTENCE_STARTS], rows[CORPUS_IDS]};
}

static enum h5_type type_of(const struct writer *w, int array)
{
    return corpus_array_type(array, w->spools.items->has_wide_ids);
}

/* Returns the size of the array's first `rows` entries, including the leading 0 of an array of offsets. */
static int64_t bytes_of(const struct writer *w, int array, int64_t rows)
{
    return (corpus_array_kind(array)->holds_offsets + rows) * h5_type_bytes(type_of(w, array));
}

static bool cannot_write(const struct writer *w, struct error *err)
{
    return error_fail(err, "cannot write %s: %s", w->path, strerror(errno));
}

/* Laying out */

static bool declare_arrays(struct writer *w, struct h5_file *f, struct error *err)
{
    for (int split = 0; split < CORPUS_SPLITS; split++)
        for (int array = 0; array < w->arrays; array++) {
            const char *name = corpus_array_name(split, array);
            int64_t rows = corpus_array_kind(array)->holds_offsets + w->totals.of[split][array];
            if (!h5_declare(f, name, (struct h5_shape){type_of(w, array), .rows = rows}, err) ||
                !h5_offset_of(f, name, &w->layout.arrays[split][array], err))
                return false;
        }
    return h5_declare(f, CORPUS_CHECKSUMS, (struct h5_shape){H5_U64, .rows = w->blocks}, err) &&
           h5_offset_of(f, CORPUS_CHECKSUMS, &w->layout.checksums, err) && h5_reserve(f, err);
}

static bool write_small(struct h5_file *f, const char *name, struct h5_shape shape, const void *data, struct error *err)
{
    return h5_declare(f, name, shape, err) && h5_write(f, name, 0, shape.rows, data, err);
}

/* Creates the file and writes its metadata. The leading 0 of each array of offsets needs no write in a new file. */
static bool lay_out(struct writer *w, const char *json, struct error *err)
{
    struct h5_file *f = h5_create(w->path, CORPUS_FORMAT, NULL, err);
    const uint64_t unfinished = CORPUS_UNFINISHED;
    int64_t json_bytes = (int64_t)strlen(json);
    bool is_masked = w->arrays == CORPUS_ARRAYS;
    w->layout.hash = corpus_hash(CORPUS_TOKENIZER, 0, json, json_bytes) +
                     corpus_hash(CORPUS_MASKED_LIMITS, 0, &w->limits, is_masked ? sizeof w->limits : 0);
    bool ok =
        f && write_small(f, CORPUS_FINGERPRINT, (struct h5_shape){H5_U64, .rows = 1}, &unfinished, err) &&
        h5_offset_of(f, CORPUS_FINGERPRINT, &w->layout.fingerprint, err) &&
        write_small(f, CORPUS_TOKENIZER, (struct h5_shape){H5_U8, .rows = json_bytes}, json, err) &&
        (!is_masked || write_small(f, CORPUS_MASKED_LIMITS, (struct h5_shape){H5_U64, .rows = 2}, &w->limits, err)) &&
        declare_arrays(w, f, err);
    if (!ok)
        h5_close(f);
    return ok && h5_finish(f, err);
}

/* Filling */

static int64_t sum_bytes(const void *data, int64_t bytes)
{
    int64_t sum = 0;
    for (int64_t first = 0; first < bytes; first += CORPUS_BLOCK_BYTES) {
        const uint8_t *block = (const uint8_t *)data + first;
        int count = (int)min64(bytes - first, CORPUS_BLOCK_BYTES), part = 0;
#pragma omp simd reduction(+ : part)
        for (int i = 0; i < count; i++)
            part += block[i];
        sum += part;
    }
    return sum;
}

static bool write_at(const struct writer *w, const char *data, int64_t bytes, int64_t offset, struct error *err)
{
    for (int64_t done = 0, some = 0; done < bytes; done += some)
        if ((some = pwrite(w->fd, data + done, (size_t)(bytes - done), offset + done)) < 0)
            return cannot_write(w, err);
    return true;
}

static bool write_run(void *context, struct spool_run run, struct error *err)
{
    struct writer *w = context;
    const struct corpus_array_kind *kind = corpus_array_kind(run.array);
    int64_t rows = run.items->length / h5_type_bytes(type_of(w, run.array)), *next = &w->next.of[run.split][run.array];
    for (int64_t i = 0; kind->holds_offsets && i < rows; i++)
        ((int64_t *)run.items->data)[i] += w->before.of[run.split][kind->target];
    int64_t offset = w->layout.arrays[run.split][run.array] + bytes_of(w, run.array, *next);
    *next += rows;
    w->byte_sum += sum_bytes(run.items->data, run.items->length);
    w->written_bytes += run.items->length;
    meter_show(&w->meter, w->written_bytes * w->spools.world->size);
    watchdog_progress();
    return write_at(w, run.items->data, run.items->length, offset, err);
}

/* The file is opened write-only. Otherwise NFS would write whole pages, with stale copies of another rank's bytes. */
static bool open_to_write(struct writer *w, struct error *err)
{
    w->fd = open(w->path, O_WRONLY);
    return w->fd >= 0 || error_fail(err, "cannot write %s: %s; --out must be on a disk that all the ranks share",
                                    w->path, strerror(errno));
}

static bool close_written(const struct writer *w, bool ok, struct error *err)
{
    return w->fd >= 0 && close(w->fd) == 0 ? ok : ok && cannot_write(w, err);
}

static bool fill(struct writer *w, struct error *err)
{
    bool ok = open_to_write(w, err);
    for (int i = 0; ok && i < w->spools.count; i++) {
        w->before = w->next;
        ok = spool_drain(&w->spools.items[i], write_run, w, err);
    }
    return close_written(w, ok, err) && file_sync(w->path, err);
}

/* Checksums */

/* Reads this rank's blocks back and hashes them. The blocks are divided among the ranks round-robin. */
static bool hash_blocks(struct writer *w, uint64_t *checksums, struct error *err)
{
    const struct world *world = w->spools.world;
    int fd = open(w->path, O_RDONLY);
    char *block = memory_alloc(CORPUS_BLOCK_BYTES, 1);
    bool ok = fd >= 0;
    for (int64_t i = 0, turn = 0; i < (int64_t)CORPUS_SPLITS * w->arrays; i++) {
        int split = (int)(i / w->arrays), array = (int)(i % w->arrays);
        int64_t all = bytes_of(w, array, w->totals.of[split][array]);
        for (int64_t at = 0; ok && at < all; at += CORPUS_BLOCK_BYTES) {
            int64_t bytes = turn % world->size == world->rank ? min64(all - at, CORPUS_BLOCK_BYTES) : 0;
            ok = bytes == 0 || pread(fd, block, (size_t)bytes, w->layout.arrays[split][array] + at) == bytes;
            checksums[turn++] = corpus_hash(corpus_array_name(split, array), at, block, bytes);
            w->byte_sum -= sum_bytes(block, bytes);
            watchdog_progress();
        }
    }
    ok = ok || error_fail(err, "cannot read %s back: %s", w->path, strerror(errno));
    if (fd >= 0)
        close(fd);
    free(block);
    return ok;
}

/*
 * A different corpus is not replaced without --overwrite, since a paused run may need it. The new one may have taken
 * hours to prepare, so it is kept too.
 */
static bool check_replaceable(const struct writer *w, const char *path, uint64_t fingerprint, struct error *err)
{
    struct corpus old = {0};
    bool ok = w->overwrites || !path_exists(path) || (corpus_open(&old, path, err) && old.fingerprint == fingerprint);
    corpus_close(&old);
    if (ok)
        return true;
    char *held_back = file_partial_name(path);
    if (file_commit(w->path, held_back, err))
        error_format(err, STATUS_BAD_INPUT,
                     "%s is another corpus, which a run may still need, so it was kept. The new one is complete as %s: "
                     "rename that, or run the command again with --overwrite",
                     path, held_back);
    free(held_back);
    return false;
}

static bool write_checksums(struct writer *w, const uint64_t *checksums, uint64_t fingerprint, struct error *err)
{
    bool ok = open_to_write(w, err) &&
              write_at(w, (const char *)checksums, w->blocks * (int64_t)sizeof *checksums, w->layout.checksums, err) &&
              write_at(w, (const char *)&fingerprint, sizeof fingerprint, w->layout.fingerprint, err);
    return close_written(w, ok, err);
}

/* Collective. Reads the file back, and completes it by writing the checksums and the fingerprint. */
static bool finish_file(struct writer *w, uint64_t *fingerprint, struct error *err)
{
    const struct world *world = w->spools.world;
    uint64_t *checksums = memory_alloc(w->blocks, sizeof *checksums);
    bool ok = world_agree(world, hash_blocks(w, checksums, err), err);
    world_xor(world, checksums, (int)w->blocks);
    world_sum_counts(world, &w->byte_sum, 1);
    *fingerprint = w->layout.hash;
    for (int64_t block = 0; block < w->blocks; block++)
        *fingerprint += checksums[block];
    if (ok && w->byte_sum != 0)
        ok = error_fail(err, "%s does not read back as it was written: check the disk", w->path);
    ok = ok && world_agree(world, world->rank != 0 || write_checksums(w, checksums, *fingerprint, err), err);
    free(checksums);
    return ok;
}

/* Collective. Sums the sizes of the arrays over all ranks, and finds where this rank's part of each starts. */
static struct writer measure(struct spools s)
{
    struct writer w = {.spools = s, .totals = own_rows(s), .next = own_rows(s)};
    world_sum_counts(s.world, (int64_t *)w.totals.of, ALL_ARRAYS);
    world_prefix_sum(s.world, (int64_t *)w.next.of, ALL_ARRAYS);
    for (const struct spool *spool = s.items; spool < s.items + s.count; spool++)
        w.limits = (struct masked_limits){max64(w.limits.length, spool->limits.length),
                                          max64(w.limits.targets, spool->limits.targets)};
    w.limits.length = world_max(s.world, w.limits.length);
    w.limits.targets = world_max(s.world, w.limits.targets);
    w.arrays = w.limits.length > 0 ? CORPUS_ARRAYS : CORPUS_TEXT_ARRAYS;

    int64_t bytes = 0;
    for (int split = 0; split < CORPUS_SPLITS; split++) {
        for (int array = 0; array < w.arrays; array++) {
            bytes += bytes_of(&w, array, w.totals.of[split][array]);
            w.blocks += ceil_div(bytes_of(&w, array, w.totals.of[split][array]), CORPUS_BLOCK_BYTES);
        }
    }
    w.meter = meter_begin("wrote", bytes);
    return w;
}

/* Collective. Rank 0 creates the partial file, and tells the others its name. */
static bool create_file(struct writer *w, const char *path, struct error *err)
{
    const struct world *world = w->spools.world;
    char *partial = world->rank == 0 ? file_begin_partial(path, err) : NULL;
    bool ok = world_agree(world, world->rank != 0 || partial, err);
    if (partial)
        snprintf(w->path, sizeof w->path, "%s", partial);
    world_broadcast(world, 0, w->path, sizeof w->path);
    free(partial);
    return ok;
}

bool corpus_write(struct spools s, const struct tokenizer *tokenizer, const char *path, bool overwrite,
                  struct error *err)
{
    watchdog_enter("writing the corpus", 0);
    struct writer w = measure(s);
    if (!create_file(&w, path, err))
        return false;
    w.overwrites = overwrite;
    char *json = tokenizer_json(tokenizer);
    uint64_t fingerprint = 0;
    bool ok = world_agree(s.world, s.world->rank != 0 || lay_out(&w, json, err), err);
    world_broadcast(s.world, 0, &w.layout, sizeof w.layout);
    ok = ok && world_agree(s.world, fill(&w, err), err) && finish_file(&w, &fingerprint, err);
    if (!ok && s.world->rank == 0)
        file_abandon_partial(w.path, err);
    if (ok && s.world->rank == 0)
        ok = check_replaceable(&w, path, fingerprint, err) && file_commit(w.path, path, err);
    ok = world_agree(s.world, ok, err);
    free(json);
    return ok;
}
