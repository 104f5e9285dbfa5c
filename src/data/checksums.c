#include "data/checksums.h"

#include "base/file.h"
#include "base/log.h"
#include "base/meter.h"
#include "data/damage.h"
#include "dist/watchdog.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

/* This is a single allocation, which corpus_close frees. */
struct checksums {
    const struct corpus *corpus;
    _Atomic uint64_t stamp;        /* the file's corpus_stamp(), as last seen */
    _Atomic uint64_t *verified_at; /* [blocks] the stamp under which some rank of this node verified each block */
    uint64_t of_blocks[];          /* the checksums. They are a copy, so they stay correct if the file is overwritten */
};

enum read_outcome { READ_WHOLE, READ_SHORT, READ_FAILED };

/* A range of bytes within one array. */
struct byte_range {
    int64_t first, end;
};

static void drop_from_cache(int fd, int64_t first, int64_t end)
{
    if (first < end)
        posix_fadvise(fd, first, end - first, POSIX_FADV_DONTNEED);
}

/*
 * This reads the file and not the mapping, which would add the pages to this process's resident memory. Only a file
 * that can no longer be opened is read through the mapping.
 */
static enum read_outcome hash_block(const struct checksums *c, int split, int array, int64_t first_byte,
                                    struct byte_range wanted, uint64_t *hash)
{
    const struct corpus_extent *e = &c->corpus->extents[split][array];
    const char *name = corpus_array_name(split, array);
    int64_t bytes = min64(e->bytes - first_byte, CORPUS_BLOCK_BYTES), start = e->offset + first_byte, done = 0, got = 1;
    watchdog_progress();
    int fd = corpus_borrow_descriptor(c->corpus);
    if (fd < 0) {
        *hash = corpus_hash(name, first_byte, (const char *)c->corpus->mapping + start, bytes);
        return READ_WHOLE;
    }
    char *block = memory_alloc(bytes, 1);
    while (done < bytes && (got = pread(fd, block + done, (size_t)(bytes - done), start + done)) > 0)
        done += got;
    *hash = corpus_hash(name, first_byte, block, bytes);
    free(block);
    if (c->corpus->spares_cache) {
        drop_from_cache(fd, start, e->offset + wanted.first);
        drop_from_cache(fd, e->offset + wanted.end, start + bytes);
    }
    corpus_return_descriptor(c->corpus, fd);
    return got > 0 ? READ_WHOLE : got == 0 ? READ_SHORT : READ_FAILED;
}

/* Verifying */

static void verify_block(struct checksums *c, int split, int array, int64_t first_byte, struct byte_range wanted)
{
    int64_t block = c->corpus->extents[split][array].first_block + first_byte / CORPUS_BLOCK_BYTES;
    uint64_t stamp = c->stamp, hash = 0;
    if (c->verified_at[block] == stamp)
        return;
    enum read_outcome reading = hash_block(c, split, array, first_byte, wanted, &hash);
    if (reading == READ_WHOLE && hash == c->of_blocks[block]) {
        c->verified_at[block] = stamp;
        return;
    }
    char flaw[128];
    snprintf(flaw, sizeof flaw, "%s %s from byte %s on", corpus_array_name(split, array),
             reading == READ_WHOLE   ? "does not match its checksum"
             : reading == READ_SHORT ? "is cut short"
                                     : "cannot be read",
             format_count(first_byte).text);
    damage_found(reading == READ_FAILED ? STATUS_FAILED : STATUS_BAD_INPUT, flaw);
}

/* Verifies the blocks that hold the items [first, end) of one array. */
static void verify_items(const struct corpus_part *p, int array, int64_t first, int64_t end)
{
    const struct corpus_extent *e = &p->checksums->corpus->extents[p->split][array];
    require_intact(first >= 0 && first <= end && end <= e->bytes / e->item_bytes);
    struct byte_range wanted = {first * e->item_bytes, end * e->item_bytes};
    for (int64_t at = wanted.first / CORPUS_BLOCK_BYTES * CORPUS_BLOCK_BYTES; at < wanted.end; at += CORPUS_BLOCK_BYTES)
        verify_block(p->checksums, p->split, array, at, wanted);
}

void checksums_verify_tokens(const struct corpus_part *p, int64_t first, int64_t end)
{
    if (p->checksums)
        verify_items(p, CORPUS_IDS, first, end);
}

void checksums_verify_document_starts(const struct corpus_part *p, int64_t first, int64_t end)
{
    if (p->checksums)
        verify_items(p, CORPUS_DOCUMENT_STARTS, first, end);
}

void checksums_verify_documents(const struct corpus_part *p, int64_t first, int64_t end)
{
    if (!p->checksums)
        return;
    first = max64(first, 0);
    end = min64(end, p->documents);
    verify_items(p, CORPUS_DOCUMENT_STARTS, first, end + 1);
    verify_items(p, CORPUS_DOCUMENT_SENTENCES, first, end + 1);
    verify_items(p, CORPUS_SENTENCE_STARTS, p->document_sentences[first], p->document_sentences[end] + 1);
    if (!p->target_starts)
        return;
    verify_items(p, CORPUS_TARGET_STARTS, first, end + 1);
    verify_items(p, CORPUS_PAIR_LABELS, first, end);
    verify_items(p, CORPUS_TARGET_POSITIONS, p->target_starts[first], p->target_starts[end]);
    verify_items(p, CORPUS_TARGET_LABELS, p->target_starts[first], p->target_starts[end]);
}

uint64_t checksums_stamp(const struct corpus_part *p)
{
    return p && p->checksums ? p->checksums->stamp : 0;
}

/* A new modification time alone is not damage, since people touch files to save them from a scratch disk's purge. */
bool checksums_notice_change(const struct corpus_part *p, uint64_t *stamp)
{
    uint64_t now = p && p->checksums ? corpus_stamp(p->checksums->corpus) : *stamp;
    if (now == *stamp)
        return false;
    p->checksums->stamp = *stamp = now;
    return true;
}

void checksums_read_unchanged(const struct corpus_part *p, void (*read)(void *context), void *context)
{
    uint64_t stamp = checksums_stamp(p);
    do
        read(context);
    while (checksums_notice_change(p, &stamp));
}

/* Finding the checksums */

/* Collective. Computes the checksum of every block. The blocks are divided among the ranks round-robin. */
static bool hash_all_blocks(const struct corpus *corpus, struct checksums *c, const struct world *world,
                            struct error *err)
{
    struct meter meter = meter_begin("verified", corpus->mapping_bytes);
    bool ok = true;
    for (int64_t i = 0, block = 0; i < (int64_t)CORPUS_SPLITS * CORPUS_ARRAYS; i++) {
        int split = (int)(i / CORPUS_ARRAYS), array = (int)(i % CORPUS_ARRAYS);
        for (int64_t at = 0; ok && at < corpus->extents[split][array].bytes; at += CORPUS_BLOCK_BYTES, block++) {
            ok = block % world->size != world->rank ||
                 hash_block(c, split, array, at, (struct byte_range){0}, &c->of_blocks[block]) == READ_WHOLE;
            meter_show(&meter, block * CORPUS_BLOCK_BYTES);
        }
    }
    world_xor(world, c->of_blocks, (int)corpus->blocks);
    return world_agree(world, ok || error_fail(err, "cannot read all of %s: check its disk", corpus->path), err);
}

/*
 * Reads the checksums that an earlier job cached. The cache needs no checksum of its own, since its numbers must sum to
 * the fingerprint.
 */
static bool read_cache(const struct corpus *corpus, const char *path, uint64_t *of_blocks)
{
    int64_t bytes = corpus->blocks * (int64_t)sizeof *of_blocks;
    struct buffer cache = {0};
    struct error ignored;
    bool ok = file_read(path, bytes, &cache, &ignored) && cache.length == bytes &&
              corpus_checksums_match(corpus, (const uint64_t *)cache.data);
    if (ok)
        memcpy(of_blocks, cache.data, (size_t)bytes);
    buffer_free(&cache);
    return ok;
}

/* Collective. Finds the checksums of a large corpus whose file has none, from the cache or by reading all of it. */
static bool read_cache_or_hash(const struct corpus *corpus, struct checksums *c, const char *run_folder,
                               const struct world *world, struct error *err)
{
    int64_t bytes = corpus->blocks * (int64_t)sizeof *c->of_blocks;
    char *path = run_folder && world->rank == 0
                     ? string_format("%s/corpus-%016" PRIx64 ".checksums", run_folder, corpus->fingerprint)
                     : NULL;
    bool ok = world_max(world, path && read_cache(corpus, path, c->of_blocks));
    if (ok) {
        world_broadcast(world, 0, c->of_blocks, bytes);
    } else {
        log_info("reading all of %s to verify it: prepare it again to store checksums that make this unnecessary",
                 corpus->path);
        ok = hash_all_blocks(corpus, c, world, err);
        struct error fault;
        if (ok && path && corpus_checksums_match(corpus, c->of_blocks) &&
            !(folder_create(run_folder, &fault) && file_replace(path, c->of_blocks, bytes, &fault)))
            log_warning("%s: the next job will have to read the whole corpus again", fault.message);
    }
    free(path);
    return ok;
}

static bool find_checksums(const struct corpus *corpus, struct checksums *c, const char *run_folder,
                           const struct world *world, struct error *err)
{
    /* The nodes may have different copies of the corpus, of which only some hold checksums. */
    if (world_min(world, corpus->block_checksums != NULL) && corpus->block_checksums) {
        memcpy(c->of_blocks, corpus->block_checksums, (size_t)corpus->blocks * sizeof *c->of_blocks);
        return true;
    }
    return world_min(world, corpus->is_small) ? hash_all_blocks(corpus, c, world, err)
                                              : read_cache_or_hash(corpus, c, run_folder, world, err);
}

static bool check_same_corpora(struct corpus *const corpora[], int count, const struct world *world, struct error *err)
{
    uint64_t *of_rank_0 = memory_alloc(count, sizeof *of_rank_0);
    for (int i = 0; i < count; i++)
        of_rank_0[i] = corpora[i]->fingerprint + (uint64_t)corpora[i]->blocks;
    world_broadcast(world, 0, of_rank_0, count * (int64_t)sizeof *of_rank_0);
    bool ok = true;
    for (int i = 0; ok && i < count; i++)
        ok = of_rank_0[i] == corpora[i]->fingerprint + (uint64_t)corpora[i]->blocks ||
             error_set(err, "%s is not the same corpus as on rank 0: copy it again", corpora[i]->path);
    free(of_rank_0);
    return world_agree(world, ok, err);
}

static bool enable(struct corpus *corpus, _Atomic uint64_t *verified_at, const char *run_folder,
                   const struct world *world, struct error *err)
{
    struct checksums *c = corpus->train.checksums = corpus->holdout.checksums =
        memory_alloc(1, sizeof *c + (size_t)corpus->blocks * sizeof *c->of_blocks);
    c->corpus = corpus;
    c->verified_at = verified_at;
    c->stamp = corpus_stamp(corpus);
    return find_checksums(corpus, c, run_folder, world, err) &&
           world_agree(world,
                       corpus_checksums_match(corpus, c->of_blocks) ||
                           error_set(err, "%s is damaged (its fingerprint does not match): copy or prepare it again",
                                     corpus->path),
                       err);
}

/* The corpora share one piece of the node's memory, because making one takes a new communicator. */
bool corpora_enable_checksums(struct corpus *const corpora[], int count, const char *run_folder,
                              const struct world *world, struct error *err)
{
    watchdog_enter("verifying the corpus", 0);
    if (!check_same_corpora(corpora, count, world, err))
        return false;
    int64_t blocks = 0;
    for (int i = 0; i < count; i++)
        blocks += corpora[i]->blocks;
    struct node_memory shared = node_memory_open(world, blocks * (int64_t)sizeof(uint64_t));
    _Atomic uint64_t *verified_at = shared.data;
    for (int i = 0; i < count; verified_at += corpora[i++]->blocks) {
        corpora[i]->verified = shared;
        shared.data = NULL;
        if (!enable(corpora[i], verified_at, run_folder, world, err))
            return false;
    }
    return true;
}

bool corpus_enable_checksums(struct corpus *c, const char *run_folder, const struct world *world, struct error *err)
{
    return c->train.checksums || corpora_enable_checksums(&c, 1, run_folder, world, err);
}
