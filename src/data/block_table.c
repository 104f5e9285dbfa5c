#include "data/block_table.h"

#include "base/file.h"
#include "base/log.h"
#include "data/checksums.h"
#include "data/damage.h"
#include "dist/watchdog.h"

#include <inttypes.h>
#include <stdlib.h>

static int64_t table_bytes(int64_t blocks)
{
    return (int64_t)sizeof(struct block_table) + (blocks + 1) * (int64_t)sizeof(struct block_start);
}

static int64_t count_intervals(const struct block_table *t, const struct corpus_part *p)
{
    return ceil_div(p->tokens, t->block_tokens);
}

/* Returns the end of the interval that holds the token. */
static int64_t interval_end(const struct block_table *t, int64_t token)
{
    return round_up(token + 1, t->block_tokens);
}

struct block_table *block_table_alloc(const struct corpus_part *p, int64_t block_tokens)
{
    struct block_table *t = memory_alloc(1, (size_t)table_bytes(ceil_div(p->tokens, block_tokens)));
    t->block_tokens = block_tokens;
    return t;
}

/* Whether the blocks cover the split in order, and none is empty. Lookups in such a table stay within the corpus. */
static bool covers_split(const struct block_table *t, const struct corpus_part *p)
{
    const struct block_start *s = t->starts;
    bool ok = s[0].document == 0 && s[0].token == 0 && s[t->blocks].document == p->documents &&
              s[t->blocks].token == p->tokens;
    for (int64_t i = 0; ok && i < t->blocks; i++)
        ok = s[i].document < s[i + 1].document && s[i].token < s[i + 1].token;
    return ok;
}

void block_table_check(const struct block_table *t, const struct corpus_part *p, int64_t block)
{
    const int64_t *starts = p->document_starts;
    struct block_start first = t->starts[block], next = t->starts[block + 1];
    int64_t end = interval_end(t, first.token);
    bool starts_right = starts[first.document] == first.token &&
                        (first.document == 0 || starts[first.document - 1] < end - t->block_tokens);
    bool ends_right = starts[next.document] == next.token && starts[next.document - 1] < end &&
                      (next.document == p->documents || next.token >= end);
    if (!starts_right || !ends_right)
        damage_found(STATUS_BAD_INPUT, "its document index does not match the table of its blocks, which a run "
                                       "caches in files named corpus-*.blocks that may be deleted");
}

/* Computing */

/* Returns the first document below `end` that starts in a later interval than `document` does, or else `end`. */
static int64_t next_block(const struct block_table *t, const struct corpus_part *p, int64_t document, int64_t end)
{
    int64_t start = p->document_starts[document];
    require_intact(start >= 0 && start < p->tokens);
    return last_at_most(p->document_starts, document, end, interval_end(t, start) - 1) + 1;
}

/* Finds the blocks that start at one of the documents [first, end), and stores each at the index of its interval. */
static void find_blocks(struct block_table *t, const struct corpus_part *p, int64_t first, int64_t end)
{
    checksums_verify_document_starts(p, max64(first - 1, 0), end);
    for (int64_t d = first == 0 ? 0 : next_block(t, p, first - 1, end); d < end; d = next_block(t, p, d, end)) {
        int64_t start = p->document_starts[d];
        require_intact(start >= 0 && start < p->tokens);
        t->starts[start / t->block_tokens] = (struct block_start){d, start};
    }
}

struct index_scan {
    struct block_table *table;
    const struct corpus_part *part;
    int64_t first, end;          /* the documents to scan */
    const struct corpus *corpus; /* if not NULL, its pages are released as the scan goes on */
};

static void scan_index(void *context)
{
    const struct index_scan *s = context;
    const int64_t chunk = CORPUS_BLOCK_BYTES / sizeof *s->part->document_starts;
    memset(s->table->starts, 0, (size_t)count_intervals(s->table, s->part) * sizeof *s->table->starts);
    for (int64_t first = s->first; first < s->end; first += chunk) {
        find_blocks(s->table, s->part, first, min64(first + chunk, s->end));
        if (s->corpus)
            corpus_release_pages(s->corpus);
        watchdog_progress();
    }
}

/* Drops the intervals without a block. Returns false, and leaves the table incomplete, if the rest are out of order. */
static bool finish_table(struct block_table *t, const struct corpus_part *p)
{
    int64_t blocks = 1;
    for (int64_t i = 1, intervals = count_intervals(t, p); i < intervals; i++)
        if (t->starts[i].document > 0)
            t->starts[blocks++] = t->starts[i];
    t->starts[blocks] = (struct block_start){p->documents, p->tokens};
    t->blocks = blocks;
    if (!covers_split(t, p))
        t->blocks = 0;
    return t->blocks > 0;
}

void block_table_compute(struct block_table *t, const struct corpus_part *p)
{
    scan_index(&(struct index_scan){t, p, .end = p->documents});
    if (!finish_table(t, p))
        damage_found(STATUS_BAD_INPUT, "its documents are out of order");
}

static void scan_verified(void *context)
{
    const struct index_scan *s = context;
    checksums_read_unchanged(s->part, scan_index, context);
}

/* Collective. Each rank scans an equal range of the documents. Only one rank finds each block, so an XOR joins them. */
static bool compute_together(const struct corpus *c, const struct corpus_part *p, const struct world *world,
                             struct error *err)
{
    struct block_table *t = p->block_table;
    int64_t share = ceil_div(p->documents, world->size), first = world->rank * share;
    struct index_scan scan = {t, p, first, min64(first + share, p->documents), c};
    if (!world_agree(world, damage_catch(p->ids, scan_verified, &scan, err), err))
        return false;
    world_xor(world, (uint64_t *)t->starts, (int)(2 * count_intervals(t, p)));
    return finish_table(t, p) ||
           error_set(err, "%s is damaged (its documents are out of order): copy or prepare it again", c->path);
}

/* The cache holds the table, and then a checksum that also ties it to the corpus and the split. */

static uint64_t checksum_of(const struct corpus *c, const struct corpus_part *p, const void *table, int64_t bytes)
{
    return XXH3_64bits_withSeed(table, (size_t)bytes, c->fingerprint + p->split);
}

static bool read_cache(const struct corpus *c, const struct corpus_part *p, const char *path)
{
    const int64_t checksum_bytes = sizeof(uint64_t), intervals = count_intervals(p->block_table, p);
    struct buffer cache = {0};
    struct error ignored;
    bool ok = file_read(path, table_bytes(intervals) + checksum_bytes, &cache, &ignored) &&
              cache.length >= table_bytes(1) + checksum_bytes;
    if (ok) {
        const struct block_table *t = (const void *)cache.data;
        int64_t bytes = cache.length - checksum_bytes;
        uint64_t checksum = checksum_of(c, p, t, bytes);
        ok = memcmp(&checksum, cache.data + bytes, sizeof checksum) == 0 &&
             t->block_tokens == p->block_table->block_tokens && t->blocks > 0 && t->blocks <= intervals &&
             table_bytes(t->blocks) == bytes && covers_split(t, p);
        if (ok)
            memcpy(p->block_table, t, (size_t)bytes);
    }
    buffer_free(&cache);
    return ok;
}

static void write_cache(const struct corpus *c, const struct corpus_part *p, const char *run_folder, const char *path)
{
    int64_t bytes = table_bytes(p->block_table->blocks);
    uint64_t checksum = checksum_of(c, p, p->block_table, bytes);
    struct file_piece pieces[] = {{p->block_table, bytes}, {&checksum, sizeof checksum}};
    struct error fault;
    if (!folder_create(run_folder, &fault) || !file_replace_from(path, pieces, COUNT_OF(pieces), &fault))
        log_warning("%s: the next job will have to read the corpus's document index again", fault.message);
}

/* Collective. */
static bool share_table(const struct corpus *c, struct corpus_part *p, int64_t block_tokens, const char *run_folder,
                        const struct world *world, struct error *err)
{
    if (p->block_table || p->documents == 0)
        return true;
    p->block_table = block_table_alloc(p, block_tokens);
    char *path = world->rank == 0 && !c->is_small
                     ? string_format("%s/corpus-%016" PRIx64 "-%s.blocks", run_folder, c->fingerprint,
                                     p->split == CORPUS_TRAIN ? "train" : "holdout")
                     : NULL;
    int64_t cached_blocks = world_max(world, path && read_cache(c, p, path) ? p->block_table->blocks : 0);
    bool ok = true;
    if (cached_blocks > 0) {
        world_broadcast(world, 0, p->block_table, table_bytes(cached_blocks));
    } else {
        if (path && p->split == CORPUS_TRAIN && c->mapping_bytes > CORPUS_SMALL_BYTES)
            log_info("reading the document index of %s, once for this run", c->path);
        ok = compute_together(c, p, world, err);
        if (ok && path)
            write_cache(c, p, run_folder, path);
    }
    free(path);
    return ok;
}

bool corpus_share_block_table(struct corpus *c, enum corpus_split split, int64_t block_tokens, const char *run_folder,
                              const struct world *world, struct error *err)
{
    watchdog_enter("reading the corpus's document index", 0);
    return share_table(c, split == CORPUS_TRAIN ? &c->train : &c->holdout, block_tokens, run_folder, world, err);
}
