/* Fuzzes TFRecords and masked samples. In any sample that is accepted, positions and ids must be in range. */
#include "fuzz/target.h"
#include "io/tfrecord.h"
#include "support/shard_files.h"
#include "tokenizer/pipeline.h"

enum { VOCABULARY = 128 };

static const struct tokenizer *tokenizer(void)
{
    static struct tokenizer t = {.model.vocab.size = VOCABULARY, .role_ids = {0, 1, 2, 3, 4}};
    return &t;
}

static void check_sample(const struct corpus_document *d)
{
    int64_t length = d->sentence_ends[d->sentences - 1];
    fuzz_check(d->sentence_ends[0] > 0 && d->sentence_ends[0] <= length && d->targets < length);
    for (int64_t i = 0; i < length; i++)
        fuzz_check(d->ids[i] >= 0 && d->ids[i] < VOCABULARY);
    for (int64_t i = 0; i < d->targets; i++)
        fuzz_check(d->positions[i] > (i ? d->positions[i - 1] : 0) && d->positions[i] < length && d->labels[i] >= 0 &&
                   d->labels[i] < VOCABULARY);
}

static void take_record(struct text record)
{
    struct tfrecord_feature features[SHARD_FIELDS];
    struct integers fields[SHARD_FIELDS];
    struct shard_sample sample = {.tokenizer = tokenizer()};
    struct error err;
    for (int i = 0; i < SHARD_FIELDS; i++)
        features[i] = (struct tfrecord_feature){.name = shard_field_names[i]};
    bool ok = tfrecord_parse(record, features, SHARD_FIELDS, &err);
    for (int i = 0; i < SHARD_FIELDS; i++)
        fields[i] = features[i].values;
    if (ok && shard_sample_set(&sample, fields, &err) == SHARD_VALID)
        check_sample(&sample.document);
    shard_sample_free(&sample);
    for (int i = 0; i < SHARD_FIELDS; i++)
        free(features[i].storage);
}

static void take_file(struct text data)
{
    struct error err;
    struct buffer b = {0};
    struct decompressor *file = decompressor_open(fuzz_file(data), &err);
    for (int64_t bytes = 0;
         file && tfrecord_next(file, &b, &bytes, &err) && bytes >= 0 && tfrecord_read(file, bytes, &b, &err);)
        take_record((struct text){b.data, b.length});
    decompressor_close(file);
    buffer_free(&b);
}

/* No mutation would get past a checksum, so most modes add the correct one. */
void fuzz_one(uint8_t mode, struct text data)
{
    if (mode == 0) {
        take_file(data);
        return;
    }
    struct buffer b = {0};
    tfrecord_put(&b, data);
    take_record(text_after((struct text){b.data, b.length}, TFRECORD_HEADER_BYTES));
    buffer_free(&b);
}

bool fuzz_seed(int number, struct buffer *seed)
{
    if (number > 8)
        return false;
    struct integers fields[SHARD_FIELDS];
    buffer_append(seed, &(uint8_t){(uint8_t)number}, 1);
    numbered_sample(number, fields);
    if (number > 6)
        fields[SHARD_MASK].items = fields[SHARD_WEIGHTS].items = NULL;
    if (number == 0)
        numbered_shard_append(seed, 0, 3);
    else
        example_append(seed, fields, number % 2);
    return true;
}
