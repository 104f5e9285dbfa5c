/*
 * Verifies each block of a corpus just before its first use, so that start-up takes no longer for a larger corpus. If
 * the file is modified, every block is verified again before its next use. A block that one rank of a node has verified
 * counts for all of them. The functions that verify do nothing until corpus_enable_checksums has been called. Any
 * thread may call them, and they report damage through data/damage.h.
 */
#pragma once

#include "data/corpus.h"
#include "dist/world.h"

/*
 * Collective. Turns verification on. If the file has no checksums for its blocks, the ranks together read all of it to
 * compute them. For a large corpus they are then cached in `run_folder`, unless that is NULL, for the run's later jobs.
 * The struct `c` must not move afterwards.
 */
bool corpus_enable_checksums(struct corpus *c, const char *run_folder, const struct world *world, struct error *err);

/* Collective. Does the same for several corpora, none of which may be listed twice. They must be closed together. */
bool corpora_enable_checksums(struct corpus *const corpora[], int count, const char *run_folder,
                              const struct world *world, struct error *err);

/* Verifies the ids of the tokens [first, end). */
void checksums_verify_tokens(const struct corpus_part *p, int64_t first, int64_t end);

/* Verifies the entries [first, end) of document_starts. */
void checksums_verify_document_starts(const struct corpus_part *p, int64_t first, int64_t end);

/* Verifies everything about the documents [first, end) except their ids. The range is clipped to those that exist. */
void checksums_verify_documents(const struct corpus_part *p, int64_t first, int64_t end);

/*
 * Runs read(context), and repeats it if the file was modified meanwhile. What the last run read was therefore verified.
 */
void checksums_read_unchanged(const struct corpus_part *p, void (*read)(void *context), void *context);

/*
 * These do the same for a reader of several corpora. It takes a stamp before it first reads, and must repeat its
 * reading whenever the second function, which updates the stamp, returns true. `p` may be NULL.
 */
uint64_t checksums_stamp(const struct corpus_part *p);
bool checksums_notice_change(const struct corpus_part *p, uint64_t *stamp);
