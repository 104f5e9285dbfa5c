/* The numbers by which a Parquet file names its types, encodings and codecs, and the two ways of refusing a file. */
#pragma once

#include "base/error.h"

enum physical_type {
    PHYSICAL_BOOLEAN,
    PHYSICAL_INT32,
    PHYSICAL_INT64,
    PHYSICAL_INT96,
    PHYSICAL_FLOAT,
    PHYSICAL_DOUBLE,
    PHYSICAL_BYTE_ARRAY,
    PHYSICAL_FIXED_LEN_BYTE_ARRAY,
};

enum repetition { FIELD_REQUIRED, FIELD_OPTIONAL, FIELD_REPEATED };

enum page_encoding {
    ENCODING_PLAIN = 0,
    ENCODING_PLAIN_DICTIONARY = 2,
    ENCODING_RLE = 3,
    ENCODING_BIT_PACKED = 4,
    ENCODING_DELTA_BINARY_PACKED = 5,
    ENCODING_DELTA_LENGTH_BYTE_ARRAY = 6,
    ENCODING_DELTA_BYTE_ARRAY = 7,
    ENCODING_RLE_DICTIONARY = 8,
    ENCODING_BYTE_STREAM_SPLIT = 9,
};

enum page_codec {
    PAGE_UNCOMPRESSED,
    PAGE_SNAPPY,
    PAGE_GZIP,
    PAGE_LZO,
    PAGE_BROTLI,
    PAGE_LZ4_HADOOP,
    PAGE_ZSTD,
    PAGE_LZ4_RAW,
};

enum page_type { PAGE_DATA_V1, PAGE_INDEX, PAGE_DICTIONARY, PAGE_DATA_V2 };

static inline bool encoding_uses_dictionary(int encoding)
{
    return encoding == ENCODING_PLAIN_DICTIONARY || encoding == ENCODING_RLE_DICTIONARY;
}

/* Both return false. The caller puts the file's name before the message. */
static inline bool refuse_damaged(struct error *err, const char *cause)
{
    return error_set(err, "the Parquet file is damaged or cut short (%s): copy or download it again", cause);
}

static inline bool refuse_feature(struct error *err, const char *feature)
{
    return error_set(err, "%s is not supported: write the Parquet file again without it, as pyarrow does by default",
                     feature);
}
