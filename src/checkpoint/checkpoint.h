/* One HDF5 file with a run's whole state, the same whatever the number of ranks. docs/formats.md describes it. */
#pragma once

#include "checkpoint/snapshot.h"

#define CHECKPOINT_FORMAT ((struct h5_format){"checkpoint", 1})

struct write_times {
    double writing_s, verifying_s;
};

/*
 * Collective over the snapshot's world; rank 0's record is stored. Writes the file and reads it back, and leaves its
 * proper name to the caller: see file_commit. Fails with STATUS_DIVERGED if any number is not finite.
 */
bool checkpoint_write(const char *partial, const struct snapshot *s, struct write_times *times, struct error *err);

/* Collective. Call record_free even after a failure. */
bool checkpoint_read_record(const char *path, struct record *record, const struct world *world, struct error *err);

/* Collective. Reads every tensor of the record's model, and compares it with its checksums. */
bool checkpoint_verify(const char *path, const struct record *record, const struct world *world, struct error *err);

/* Collective. Fills the sections that `state` has, checking every block. After a failure they hold anything. */
bool checkpoint_load(const char *path, const struct state *state, const struct world *world, struct error *err);

/* A little more than the file takes. */
int64_t checkpoint_bytes(const struct params *p, const struct record *record);
