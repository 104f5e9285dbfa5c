#include "io/parquet/page_codecs.h"

#include "base/integer.h"
#include "io/codecs.h"

#include <brotli/decode.h>
#include <endian.h>
#include <lz4.h>
#include <snappy-c.h>
#include <zstd.h>

static bool copy(struct text in, char *out, int64_t out_bytes)
{
    memcpy(out, in.data, (size_t)min64(in.bytes, out_bytes));
    return in.bytes == out_bytes;
}

static bool snappy(struct text in, char *out, int64_t out_bytes)
{
    size_t bytes = (size_t)out_bytes;
    return snappy_uncompress(in.data, (size_t)in.bytes, out, &bytes) == SNAPPY_OK && bytes == (size_t)out_bytes;
}

/* A page may hold several gzip members. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the codec writes through `out` */
static bool gzip(struct text in, char *out, int64_t out_bytes)
{
    const struct codec *codec = codec_recognise(text_of("\x1f\x8b"));
    struct codec_buffers b = {(char *)in.data, out, in.bytes, out_bytes};
    enum codec_status status = CODEC_END;
    while (status == CODEC_END && b.in_bytes > 0) {
        void *stream = codec->open();
        status = codec->step(stream, &b);
        codec->close(stream);
    }
    return status == CODEC_END && b.out_bytes == 0;
}

static bool brotli(struct text in, char *out, int64_t out_bytes)
{
    size_t bytes = (size_t)out_bytes;
    return BrotliDecoderDecompress((size_t)in.bytes, (const uint8_t *)in.data, &bytes, (uint8_t *)out) ==
               BROTLI_DECODER_RESULT_SUCCESS &&
           bytes == (size_t)out_bytes;
}

static bool zstd(struct text in, char *out, int64_t out_bytes)
{
    return ZSTD_decompress(out, (size_t)out_bytes, in.data, (size_t)in.bytes) == (size_t)out_bytes;
}

static bool lz4_raw(struct text in, char *out, int64_t out_bytes)
{
    return LZ4_decompress_safe(in.data, out, (int)in.bytes, (int)out_bytes) == out_bytes;
}

/* Hadoop puts two big-endian sizes before each LZ4 block. Other writers gave the same codec's number to a bare block.
 */
static bool lz4_hadoop(struct text in, char *out, int64_t out_bytes)
{
    struct text rest = in;
    int64_t done = 0;
    for (uint32_t sizes[2]; rest.bytes >= (int64_t)sizeof sizes;) {
        memcpy(sizes, rest.data, sizeof sizes);
        struct text block = {rest.data + sizeof sizes, be32toh(sizes[1])};
        int64_t bytes = be32toh(sizes[0]), taken = (int64_t)sizeof sizes + block.bytes;
        if (taken > rest.bytes || bytes > out_bytes - done || !lz4_raw(block, out + done, bytes))
            break;
        rest = text_after(rest, taken);
        done += bytes;
    }
    return (rest.bytes == 0 && done == out_bytes) || lz4_raw(in, out, out_bytes);
}

static const struct {
    bool (*decompress)(struct text in, char *out, int64_t out_bytes);
    int64_t max_ratio;
} codecs[] = {
    [PAGE_UNCOMPRESSED] = {copy, 1}, [PAGE_SNAPPY] = {snappy, 22},          [PAGE_GZIP] = {gzip, 1032},
    [PAGE_BROTLI] = {brotli, 0},     [PAGE_LZ4_HADOOP] = {lz4_hadoop, 255}, [PAGE_ZSTD] = {zstd, 0},
    [PAGE_LZ4_RAW] = {lz4_raw, 255},
};

bool page_codec_check(int32_t codec, struct error *err)
{
    return (codec >= 0 && codec < COUNT_OF(codecs) && codecs[codec].decompress) ||
           refuse_feature(err, codec == PAGE_LZO ? "LZO compression" : "an unknown compression codec");
}

int64_t page_codec_max_ratio(enum page_codec codec)
{
    return codecs[codec].max_ratio;
}

bool page_codec_decompress(enum page_codec codec, struct text in, char *out, int64_t out_bytes)
{
    /* Writers disagree on whether nothing is compressed to nothing. */
    return out_bytes == 0 || codecs[codec].decompress(in, out, out_bytes);
}
