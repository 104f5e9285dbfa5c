/* The bytes of a file, unpacked if need be. gzip, bzip2, xz and zstd are recognised by content. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

struct unpacker;

/* "-" is standard input. NULL on failure. */
struct unpacker *unpack_open(const char *path, struct error *err);
void unpack_close(struct unpacker *u);

/* The path, or "standard input". */
const char *unpack_name(const struct unpacker *u);

/*
 * Appends `bytes`, or fewer at the end. Fails on compressed data that is damaged or cut short. Checksums follow the
 * data that they cover, so what was read can be trusted only once a read has reached the end.
 */
bool unpack_read(struct unpacker *u, int64_t bytes, struct buffer *into, struct error *err);

/* How much of the file, as it is stored, has been used. The same reads always give the same position. */
int64_t unpack_position(const struct unpacker *u);

bool unpack_is_compressed(const struct unpacker *u);

/* Whether it is a file on a disk, and not packed. Only such a one can seek. */
bool unpack_is_plain(const struct unpacker *u);
void unpack_seek(struct unpacker *u, int64_t position);
