#include "data/batch.h"

#include "backend/pooling.h"
#include "base/random.h"
#include "data/masking.h"
#include "data/packing.h"

#include <stdlib.h>
#include <string.h>

enum { ARRAY_ALIGNMENT = 16 };

/* For each index array, the row set that it has an entry for every row of. */
static const enum row_set index_rows[INDEX_COUNT] = {
    [INDEX_IDS] = ROWS_TOKENS,         [INDEX_POSITIONS] = ROWS_TOKENS,  [INDEX_TYPES] = ROWS_TOKENS,
    [INDEX_NEEDED] = ROWS_NEEDED,      [INDEX_MASKED] = ROWS_MASKED,     [INDEX_FIRST] = ROWS_FIRST,
    [INDEX_MASK_LABELS] = ROWS_MASKED, [INDEX_PAIR_LABELS] = ROWS_FIRST, [INDEX_GLOBAL] = ROWS_GLOBAL,
    [INDEX_PLACES] = ROWS_MASKED,      [INDEX_LAST_FIRST] = ROWS_FIRST,
};

/* Returns the first row set that is not used. It and all later ones stay empty. */
static enum row_set end_of_sets(const struct sample_rules *rules)
{
    return (enum row_set)(ROWS_POOLED + rules->levels);
}

/* Returns how many floats a task's targets take for sequences of these sizes, or 0 without a task that has targets. */
static int64_t target_floats(const struct sample_rules *rules, struct sizes sizes)
{
    const struct examples *e = rules->examples;
    return e && head_is_of_a_task(e->head) && !head_gives_vectors(e->head)
               ? rows_in_set(head_rows(e->head), sizes) * e->head.outputs
               : 0;
}

/* Returns one of the sample's sequences, as a sample with a key of its own. */
static struct sample sequence_of(const struct sample_rules *rules, const struct sample *sample, int64_t index)
{
    if (!sample->texts)
        return packing_sequence(sample, index);
    const struct examples *e = rules->examples;
    return (struct sample){random_at(sample->key, (uint64_t)index), .example = sample->example + index,
                           .length = example_length(e, &e->items[sample->example + index])};
}

static int64_t largest_group(const struct sample_rules *rules)
{
    return rules->examples ? max64(1, rules->examples->largest_group) : 1;
}

/* Returns an upper bound on each size of one sample. */
static struct sizes largest_sample(const struct sample_rules *rules)
{
    const struct examples *e = rules->examples;
    int64_t globals = e ? example_globals(e, &(struct example){.first.length = e->longest_first}) : 0;
    int64_t sequences = rules->separates_documents ? rules->seq_len / MIN_DOCUMENT_SEQUENCE : largest_group(rules);
    return (struct sizes){sequences, sample_max_length(rules), sample_max_targets(rules), globals};
}

int64_t batch_rank_samples(const struct batch_layout *layout)
{
    return ceil_div(layout->samples, layout->ranks);
}

int64_t batch_max_micro_batches(const struct batch_layout *layout)
{
    return ceil_div(batch_rank_samples(layout), layout->micro_batch);
}

struct capacity batch_capacity(const struct sample_rules *rules, const struct batch_layout *layout)
{
    int64_t full = min64(layout->micro_batch, batch_rank_samples(layout)), tokens = full * sample_max_length(rules);
    /*
     * Each sequence rounds its number of targets up and adds a [CLS] row, so many short ones need more rows than a few
     * long ones. This leaves room for most mixtures.
     */
    int64_t targets = full * (sample_max_targets(rules) + 1);
    struct capacity c = {.longest = rules->seq_len};
    c.sequences = min64(batch_rank_samples(layout) * largest_group(rules), max64(full, tokens / 16));
    /* Any `full` samples must fit, even if they hold nothing but documents of one token. */
    c.sequences = max64(c.sequences, full * largest_sample(rules).sequences);
    int64_t globals = min64(tokens, c.sequences * largest_sample(rules).globals);
    for (enum row_set set = 0; set < end_of_sets(rules); set++)
        c.rows[set] = rows_in_set(set, (struct sizes){c.sequences, tokens, targets, globals});
    return c;
}

static int64_t sum_of_squares(const struct sample *sample, const struct sample_rules *rules)
{
    int64_t squares = 0;
    for (int64_t i = 0; i < sample_sequences(sample); i++) {
        int64_t length = sequence_of(rules, sample, i).length;
        squares += length * length;
    }
    return squares;
}

/*
 * Returns the length by which the ranks balance the sample. Under document attention, samples differ in little but the
 * work of attention, so this is the mean number of keys that a position of the sample attends to.
 */
static int32_t balanced_length(const struct sample *sample, const struct sample_rules *rules)
{
    if (!sample->document_starts)
        return sample->length;
    int64_t keys = ceil_div(sum_of_squares(sample, rules), rules->seq_len);
    require_intact(keys <= rules->seq_len);
    return (int32_t)keys;
}

void batch_count(struct batch_counts *counts, const struct sample *sample, const struct sample_rules *rules)
{
    counts->samples++;
    counts->tokens += sample->length;
    for (int64_t i = 0; i < sample_sequences(sample); i++) {
        struct sample sequence = sequence_of(rules, sample, i);
        for (enum row_set set = 0; set < end_of_sets(rules); set++)
            counts->rows[set] += rows_in_set(set, sample_sizes(&sequence));
    }
    counts->squares += sum_of_squares(sample, rules);
    counts->targets[LOSS_MLM] += rules->examples ? 0 : sample->targets;
    counts->targets[LOSS_NSP] += rules->pairs != PAIRS_NONE;
    counts->targets[LOSS_TASK] += rules->examples ? example_loss_terms(rules->examples, sample->example) : 0;
    counts->targets[LOSS_DISCRIMINATOR] += rules->replaces ? sample->length : 0;
}

double batch_flops(const struct batch_counts *counts, const struct graph *g)
{
    double flops = 0;
    for (const struct node *n = g->nodes; n < g->nodes + g->node_count; n++)
        flops += graph_node_flops(g, n, counts->rows[n->row_set], counts->squares);
    return flops;
}

int64_t batch_max_bytes(const struct sample_rules *rules, const struct batch_layout *layout)
{
    const int64_t index_bytes = sizeof(int32_t), key_bytes = sizeof(uint64_t),
                  arrays = 3 * ROW_SET_COUNT + INDEX_COUNT + 1;
    struct sizes max = largest_sample(rules);
    int64_t sample_bytes = target_floats(rules, max) * (int64_t)sizeof(float);
    for (enum row_set set = 0; set < end_of_sets(rules); set++)
        sample_bytes += max.sequences * index_bytes + rows_in_set(set, max) * (index_bytes + key_bytes);
    for (int i = 0; i < INDEX_COUNT; i++)
        sample_bytes += i == INDEX_POSITIONS ? 0 : rows_in_set(index_rows[i], max) * index_bytes;
    return batch_rank_samples(layout) * sample_bytes + batch_max_micro_batches(layout) * arrays * ARRAY_ALIGNMENT;
}

void batch_open(struct batch *b, const struct sample_rules *rules, struct batch_layout layout, void *host,
                const void *device)
{
    *b = (struct batch){.layout = layout, .host = host, .device = device};
    b->feeds = memory_alloc(batch_max_micro_batches(&layout), sizeof *b->feeds);
    b->drawn = memory_alloc(batch_rank_samples(&layout), sizeof *b->drawn);
    balance_open(&b->balance, layout.rank, layout.ranks, batch_rank_samples(&layout), sample_max_length(rules));
}

void batch_close(struct batch *b)
{
    free(b->feeds);
    free(b->drawn);
    balance_close(&b->balance);
    *b = (struct batch){0};
}

static void add_sequence(struct feed *feed, const struct sample_rules *rules, const struct sample *sequence)
{
    for (enum row_set set = 0; set < end_of_sets(rules); set++) {
        struct rows *rows = &feed->rows[set];
        int64_t count = rows_in_set(set, sample_sizes(sequence));
        rows->count += count;
        rows->longest = max64(rows->longest, count);
        rows->sequences++;
    }
}

/* Adds the sample to the sizes in `feed`. Returns false, and changes nothing, if it does not fit. */
static bool add_if_fits(struct feed *feed, const struct capacity *capacity, struct mixer *m,
                        const struct sample *sample)
{
    const struct sample_rules *rules = &m->rules;
    mixer_select(m, sample->source); /* so that damage to the offsets is blamed on the sample's corpus */
    for (enum row_set set = 0; set < end_of_sets(rules); set++)
        if (feed->rows[set].count + rows_in_set(set, sample_sizes(sample)) > capacity->rows[set])
            return false;
    for (int64_t i = 0; i < sample_sequences(sample); i++) {
        struct sample sequence = sequence_of(rules, sample, i);
        add_sequence(feed, rules, &sequence);
    }
    return true;
}

/* Allocates an array in the batch's buffer, and returns its address on the device. */
static const void *allocate(struct batch *b, int64_t count, int64_t item_bytes)
{
    const char *array = b->device + b->bytes;
    b->bytes += round_up(count * item_bytes, ARRAY_ALIGNMENT);
    return array;
}

static void allocate_arrays(struct batch *b, struct feed *feed, const struct sample_rules *rules)
{
    for (struct rows *rows = feed->rows; rows < feed->rows + end_of_sets(rules); rows++) {
        rows->offsets = allocate(b, rows->sequences + 1, sizeof *rows->offsets);
        rows->positions = allocate(b, rows->count, sizeof *rows->positions);
        rows->keys = allocate(b, rows->count, sizeof *rows->keys);
    }
    /* These two need no arrays of their own. */
    feed->indices[INDEX_POSITIONS] = feed->rows[ROWS_TOKENS].positions;
    feed->indices[INDEX_LAST_FIRST] = feed->rows[level_rows(rules->levels)].offsets;
    for (int i = 0; i < INDEX_COUNT; i++)
        if (!feed->indices[i])
            feed->indices[i] = allocate(b, feed->rows[index_rows[i]].count, sizeof(int32_t));
    int64_t floats =
        target_floats(rules, (struct sizes){feed->rows[ROWS_TOKENS].sequences, feed->rows[ROWS_TOKENS].count,
                                            .targets = feed->rows[ROWS_MASKED].count});
    feed->targets = floats ? allocate(b, floats, sizeof(float)) : NULL;
}

static void *on_host(const struct batch *b, const void *device_address)
{
    return b->host + ((const char *)device_address - b->device);
}

/* One sequence's part of each array of a micro-batch, on the host. */
struct sequence {
    int32_t first_row[ROW_SET_COUNT];
    int32_t *positions[ROW_SET_COUNT];
    uint64_t *keys[ROW_SET_COUNT];
    int32_t *indices[INDEX_COUNT];
};

/* Sequences must be begun in order, since the offsets of each follow from those of the one before. */
static struct sequence begin_sequence(const struct batch *b, const struct feed *feed, const struct sample_rules *rules,
                                      int64_t index, const struct sample *sample)
{
    struct sequence q = {0};
    for (enum row_set set = 0; set < end_of_sets(rules); set++) {
        int32_t *offsets = on_host(b, feed->rows[set].offsets);
        offsets[0] = 0;
        offsets[index + 1] = offsets[index] + (int32_t)rows_in_set(set, sample_sizes(sample));
        /* The corpus's offsets are read again for each document, and the file may have changed since. */
        require_intact(offsets[index + 1] <= feed->rows[set].count);
        q.first_row[set] = offsets[index];
        q.positions[set] = on_host(b, feed->rows[set].positions + offsets[index]);
        q.keys[set] = on_host(b, feed->rows[set].keys + offsets[index]);
    }
    for (int i = 0; i < INDEX_COUNT; i++)
        q.indices[i] = on_host(b, feed->indices[i] + q.first_row[index_rows[i]]);
    return q;
}

static void write_sequence(const struct sequence *q, const struct sampler *s, const struct sample *sample)
{
    struct masked_sample out = {q->indices[INDEX_IDS], q->indices[INDEX_TYPES], q->positions[ROWS_MASKED],
                                q->indices[INDEX_MASK_LABELS]};
    if (s->rules.examples)
        example_write(s->rules.examples, sample->example, out.ids, out.types, out.positions);
    else
        sample_write(s, sample, out);
    for (int32_t i = 0; i < sample->length; i++)
        q->positions[ROWS_TOKENS][i] = i;
    for (enum row_set set = ROWS_POOLED; set < end_of_sets(&s->rules); set++)
        for (int32_t i = 0; i < rows_in_set(set, sample_sizes(sample)); i++)
            q->positions[set][i] = pooled_start(i, row_stride(set));
    for (int32_t i = 0; i < sample->globals; i++) {
        q->positions[ROWS_GLOBAL][i] = i;
        q->indices[INDEX_GLOBAL][i] = q->first_row[ROWS_TOKENS] + i;
    }

    /* The needed rows are [CLS], and then the masked ones. */
    q->positions[ROWS_FIRST][0] = q->positions[ROWS_NEEDED][0] = 0;
    q->indices[INDEX_FIRST][0] = q->first_row[ROWS_NEEDED];
    q->indices[INDEX_PAIR_LABELS][0] = sample->pair_label;
    for (int32_t i = 0; i < sample->targets; i++) {
        q->positions[ROWS_NEEDED][i + 1] = q->positions[ROWS_MASKED][i];
        q->indices[INDEX_MASKED][i] = q->first_row[ROWS_NEEDED] + i + 1;
        q->indices[INDEX_PLACES][i] = q->first_row[ROWS_TOKENS] + q->positions[ROWS_MASKED][i];
    }
    for (int32_t i = 0; i <= sample->targets; i++)
        q->indices[INDEX_NEEDED][i] = q->first_row[ROWS_TOKENS] + q->positions[ROWS_NEEDED][i];

    uint64_t key = random_named(sample->key, "dropout");
    for (enum row_set set = 0; set < end_of_sets(&s->rules); set++)
        for (int64_t i = 0; i < rows_in_set(set, sample_sizes(sample)); i++)
            q->keys[set][i] = random_at(key, (uint64_t)q->positions[set][i]);
}

/* Writes the sample's sequences into the micro-batch, from the sequence `first` on. */
static void put_sample(const struct batch *b, const struct feed *feed, struct mixer *m, int64_t first,
                       const struct sample *sample)
{
    const struct sampler *s = mixer_select(m, sample->source);
    for (int64_t index = first; index < first + sample_sequences(sample); index++) {
        struct sample sequence = sequence_of(&m->rules, sample, index - first);
        struct sequence q = begin_sequence(b, feed, &m->rules, index, &sequence);
        write_sequence(&q, s, &sequence);
        struct sizes before = {index, q.first_row[ROWS_TOKENS], .targets = q.first_row[ROWS_MASKED]};
        if (feed->targets)
            example_write_targets(m->rules.examples, sequence.example,
                                  on_host(b, feed->targets + target_floats(&m->rules, before)));
    }
}

/* Makes a micro-batch of as many of the samples as fit, and returns how many that is. */
static int64_t add_micro_batch(struct batch *b, struct mixer *m, const struct sample *samples, int64_t count,
                               bool dropout)
{
    struct feed *feed = &b->feeds[b->micro_batches++];
    *feed = (struct feed){.dropout = dropout};
    /*
     * Each loss is divided by its global count. Micro-batches and ranks hold different numbers of targets, so a mean of
     * their means would be biased.
     */
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        feed->loss_scales[loss] =
            b->counts.targets[loss] ? (float)(loss_weight(loss) / (double)b->counts.targets[loss]) : 0;

    struct capacity capacity = batch_capacity(&m->rules, &b->layout);
    int64_t taken = 0;
    while (taken < count && add_if_fits(feed, &capacity, m, &samples[taken]))
        taken++;
    allocate_arrays(b, feed, &m->rules);
    for (int64_t i = 0, first = 0; i < taken; first += sample_sequences(&samples[i++]))
        put_sample(b, feed, m, first, &samples[i]);
    return taken;
}

/* Adds the slice of `rank` to `counts`, and to `corpus_tokens` unless that is NULL, and sets `lengths`. */
static void measure_slice(const struct batch_layout *layout, int rank, struct mixer *m, int64_t position, int64_t count,
                          struct batch_counts *counts, int32_t *lengths, int64_t *corpus_tokens)
{
    require(count <= layout->samples);
    memset(lengths, 0, (size_t)batch_rank_samples(layout) * sizeof *lengths);
    for (int64_t i = rank; i < count; i += layout->ranks) {
        struct sample sample = mixer_at(m, position + i);
        batch_count(counts, &sample, &m->rules);
        *lengths++ = balanced_length(&sample, &m->rules);
        if (corpus_tokens)
            corpus_tokens[sample.source] += sample.length;
    }
}

void batch_measure(struct batch *b, struct mixer *m, int64_t position, int64_t count)
{
    b->slice = (struct batch_counts){0};
    if (b->slice_corpus_tokens)
        memset(b->slice_corpus_tokens, 0, (size_t)m->count * sizeof *b->slice_corpus_tokens);
    measure_slice(&b->layout, b->layout.rank, m, position, count, &b->slice, b->balance.slice_lengths,
                  b->slice_corpus_tokens);
}

void batch_build(struct batch *b, struct mixer *m, int64_t position, struct rank_group group, bool dropout)
{
    int64_t own = balance_assign(&b->balance, group);
    const struct assigned_sample *assigned = b->balance.assigned;
    b->own = (struct batch_counts){0};
    for (int64_t i = 0; i < own; i++) {
        b->drawn[i] = mixer_at(m, position + assigned[i].index);
        require_intact(balanced_length(&b->drawn[i], &m->rules) == assigned[i].length);
        batch_count(&b->own, &b->drawn[i], &m->rules);
    }
    b->micro_batches = b->bytes = 0;
    for (int64_t done = 0; done < own;)
        done += add_micro_batch(b, m, b->drawn + done, own - done, dropout);
}

void batch_fill(struct batch *b, struct sampler *s, int64_t position, int64_t count, bool dropout)
{
    struct mixer m = mixer_of_sampler(s);
    const struct balance *balance = &b->balance;
    struct rank_group group = balance_group(b->layout.rank, b->layout.ranks);
    b->counts = (struct batch_counts){0};
    for (int rank = 0; rank < b->layout.ranks; rank++) {
        int member = rank - group.first;
        int32_t *lengths = member >= 0 && member < group.size ? balance->group_lengths + member * balance->slice_samples
                                                              : balance->slice_lengths;
        measure_slice(&b->layout, rank, &m, position, count, &b->counts, lengths, NULL);
    }
    batch_build(b, &m, position, group, dropout);
}
