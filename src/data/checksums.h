/*
 * Verifies each block of a corpus before its first use, so that a start takes no longer for a larger corpus. If the
 * file is written to, every block is verified again before its next use. The functions that verify do nothing for a
 * corpus that is not protected; any thread may call them, and they report through data/damage.h.
 */
#pragma once

#include "data/corpus.h"
#include "dist/world.h"

/*
 * Collective. Turns verifying on. If the file has no checksums for its blocks, the ranks together read it through to
 * find them. For a large corpus they are then kept in `run_folder`, unless that is NULL, for the run's later jobs.
 */
bool corpus_protect(struct corpus *c, const char *run_folder, const struct world *world, struct error *err);

/* The ids [first, end). */
void checksums_verify_tokens(const struct corpus_part *p, int64_t first, int64_t end);

/* All that describes the documents [first, end), but for their ids. The range is cut to the documents that exist. */
void checksums_verify_documents(const struct corpus_part *p, int64_t first, int64_t end);

/* Runs read(context), and again if the file was written to meanwhile. What it read last was then verified. */
void checksums_read_unchanged(const struct corpus_part *p, void (*read)(void *context), void *context);
