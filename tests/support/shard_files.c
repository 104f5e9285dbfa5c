#include "support/shard_files.h"

#include "io/tfrecord.h"

static void put_varint(struct buffer *b, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_append(b, &(uint8_t){(uint8_t)(value | 0x80)}, 1);
    buffer_append(b, &(uint8_t){(uint8_t)value}, 1);
}

/* Frees `inner`. */
static void put_sized(struct buffer *b, int number, struct buffer *inner)
{
    put_varint(b, (uint64_t)number << 3 | 2);
    put_varint(b, (uint64_t)inner->length);
    buffer_append(b, inner->data, inner->length);
    buffer_free(inner);
}

static void put_list(struct buffer *list, struct integers values, bool are_floats, bool packed)
{
    struct buffer numbers = {0}, *to = packed ? &numbers : list;
    for (int64_t i = 0; i < values.count; i++) {
        if (!packed)
            put_varint(to, 1 << 3 | (are_floats ? 5 : 0));
        if (are_floats)
            buffer_append(to, &(float){(float)values.items[i]}, sizeof(float));
        else
            put_varint(to, (uint64_t)values.items[i]);
    }
    if (packed)
        put_sized(list, 1, &numbers);
}

void example_append(struct buffer *b, const struct integers fields[SHARD_FIELDS], bool packed)
{
    struct buffer entries = {0};
    for (int i = 0; i < SHARD_FIELDS; i++) {
        if (!fields[i].items)
            continue;
        struct buffer entry = {0}, name = {0}, feature = {0}, list = {0};
        buffer_printf(&name, "%s", shard_field_names[i]);
        put_sized(&entry, 1, &name);
        put_list(&list, fields[i], i == SHARD_WEIGHTS, packed);
        put_sized(&feature, i == SHARD_WEIGHTS ? 2 : 3, &list);
        put_sized(&entry, 2, &feature);
        put_sized(&entries, 1, &entry);
    }
    put_sized(b, 1, &entries);
}

void numbered_sample(int number, struct integers fields[SHARD_FIELDS])
{
    enum { CLS = 2, SEP = 3, MASK = 4 };
    static int64_t values[SHARD_FIELDS][NUMBERED_LENGTH];
    memset(values, 0, sizeof values);
    int length = 12 + number % 13, split = 5 + number % 3;
    int64_t *ids = values[SHARD_IDS];
    for (int i = 0; i < length; i++) {
        ids[i] = i == split - 1 || i == length - 1 ? SEP : NUMBERED_FIRST_ID + i;
        values[SHARD_TYPES][i] = i >= split;
        values[SHARD_MASK][i] = 1;
    }
    ids[0] = CLS;
    ids[1] = NUMBERED_FIRST_ID + number / NUMBERED_BASE;
    ids[2] = NUMBERED_FIRST_ID + number % NUMBERED_BASE;
    for (int i = 0; i < number % 5; i++) {
        int position = 7 + i;
        values[SHARD_POSITIONS][i] = position;
        values[SHARD_LABELS][i] = ids[position];
        values[SHARD_WEIGHTS][i] = 1;
        ids[position] = MASK;
    }
    values[SHARD_PAIR_LABEL][0] = number % 2;
    for (int i = 0; i < SHARD_FIELDS; i++) {
        bool per_token = i == SHARD_IDS || i == SHARD_TYPES || i == SHARD_MASK;
        fields[i] = (struct integers){values[i], per_token               ? NUMBERED_LENGTH
                                                 : i == SHARD_PAIR_LABEL ? 1
                                                                         : NUMBERED_TARGETS};
    }
}

void numbered_shard_append(struct buffer *b, int first, int count)
{
    for (int number = first; number < first + count; number++) {
        struct integers fields[SHARD_FIELDS];
        struct buffer example = {0};
        numbered_sample(number, fields);
        example_append(&example, fields, number % 3);
        tfrecord_put(b, (struct text){example.data, example.length});
        buffer_free(&example);
    }
}
