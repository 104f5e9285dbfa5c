/* Decompresses the pages of a Parquet file, with the codecs' own libraries. */
#pragma once

#include "io/parquet/format.h"
#include "io/text.h"

/* Fails if the codec is not supported. */
bool page_codec_check(int32_t codec, struct error *err);

/* Returns how many times its own size the codec's data can expand, or 0 if its format sets no useful limit. */
int64_t page_codec_max_ratio(enum page_codec codec);

/* Returns false unless the data is intact and expands to exactly `out_bytes`. Both sizes must be less than 2^31. */
bool page_codec_decompress(enum page_codec codec, struct text in, char *out, int64_t out_bytes);
