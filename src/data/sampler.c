#include "data/sampler.h"

#include "base/random.h"
#include "data/packing.h"

enum { MAX_OTHER_DRAWS = 8 };

static int64_t text_room(const struct sample_rules *rules)
{
    return rules->seq_len - (rules->pairs ? 3 : 2);
}

static int64_t count_targets(double mask_rate, int64_t text_tokens)
{
    /* This rounds in integers, so that no compiler can round a half differently. */
    const int64_t million = 1000000, rate = (int64_t)(mask_rate * 1e6 + 0.5);
    return max64(1, (text_tokens * rate + million / 2) / million);
}

int64_t sample_max_targets(const struct sample_rules *rules)
{
    /* Nearly every token may start a word, so a tagger's micro-batch needs as much room for targets as for tokens. */
    if (rules->examples)
        return rules->examples->head.kind == HEAD_TAGS ? rules->seq_len - 1 : rules->examples->max_masks;
    if (rules->masked.length > 0)
        return max64(1, rules->masked.targets);
    return max64(count_targets(rules->mask_rate, text_room(rules)),
                 count_targets(rules->eval_mask_rate, text_room(rules)));
}

static void open_stream(struct sampler *s, const struct corpus_part *part, struct sample_rules rules, uint64_t key)
{
    *s = (struct sampler){.rules = rules, .key = random_named(key, "samples")};
    if (rules.examples)
        return;
    require(part && (!rules.separates_documents || (rules.packs && !rules.pairs)));
    /* Pieces overlap a little, so that a piece can start late, at a sentence boundary, and still leave no gap. */
    int64_t room = text_room(&rules), overlap = rules.packs ? 0 : min64(room / 8, 32);
    enum cutting cutting = part->target_starts         ? PIECES_WHOLE
                           : rules.separates_documents ? PIECES_OF_SEQUENCES
                           : rules.packs               ? PIECES_ACROSS_DOCUMENTS
                                                       : PIECES_WITHIN_DOCUMENTS;
    order_open(&s->order, part, cutting, room - overlap, rules.shuffle, random_named(key, "order"));
}

void sampler_open_training(struct sampler *s, const struct corpus *c, struct sample_rules rules, uint64_t seed,
                           uint64_t stream)
{
    open_stream(s, c ? &c->train : NULL, rules, random_at(random_named(seed, "train"), stream));
    s->shuffles_examples = true;
}

void sampler_open_holdout(struct sampler *s, const struct corpus *c, struct sample_rules rules)
{
    /* Evaluation uses only the start of the stream, so a single window must span the whole held-out split. */
    rules.shuffle.window_blocks = INT32_MAX;
    open_stream(s, c ? &c->holdout : NULL, rules, random_named(0, "holdout"));
}

void sampler_close(struct sampler *s)
{
    order_close(&s->order);
}

struct document_span {
    int64_t start, end;
    const int64_t *sentence_starts; /* [sentences + 1] */
    int64_t sentences;
};

static struct document_span document_at(const struct corpus_part *p, int64_t index)
{
    int64_t first = p->document_sentences[index], end = p->document_sentences[index + 1];
    require_intact(first >= 0 && first < end && end <= p->sentences);
    struct document_span d = {p->document_starts[index], p->document_starts[index + 1], p->sentence_starts + first,
                              end - first};
    require_intact(d.start >= 0 && d.start < d.end && d.end <= p->tokens);
    return d;
}

/* Returns the sentence that holds `token`. */
static int64_t sentence_of(const struct document_span *d, int64_t token)
{
    return last_at_most(d->sentence_starts, 0, d->sentences, token);
}

/* This and boundary_after return the nearest sentence boundary at or before, and at or after, a token. */
static int64_t boundary_before(const struct document_span *d, int64_t token)
{
    return d->sentence_starts[last_at_most(d->sentence_starts, 0, d->sentences + 1, token)];
}

static int64_t boundary_after(const struct document_span *d, int64_t token)
{
    return token <= d->start ? d->start : d->sentence_starts[sentence_of(d, token - 1) + 1];
}

/* Pieces are spread evenly from the document's start to its end, and each is as long as there is room for. */
static struct segment cut_piece(const struct document_span *d, struct piece piece, int64_t room)
{
    int64_t spare = d->end - d->start - room;
    if (spare <= 0 || piece.count < 2)
        return (struct segment){d->start, .length = min64(room, d->end - d->start)};

    int64_t start = d->start + spare * piece.index / (piece.count - 1);
    int64_t reach = min64(room / 4, room - ceil_div(spare, piece.count - 1));
    int64_t sentence = boundary_after(d, start);
    if (sentence - start <= reach)
        start = sentence;
    return (struct segment){start, .length = min64(room, d->end - start)};
}

/*
 * Returns where to split the text into two segments: at a sentence boundary inside it, or anywhere if it is a single
 * sentence. A single token cannot be split.
 */
static int64_t choose_split(const struct document_span *d, struct segment text, uint64_t bits)
{
    int64_t first = sentence_of(d, text.start), last = sentence_of(d, text.start + text.length - 1);
    if (last > first)
        return d->sentence_starts[first + 1 + random_below(bits, last - first)];
    return text.start + 1 + random_below(bits, max64(1, text.length - 1));
}

/*
 * Draws a token from another document. It takes the first of a few draws whose document has at least `length` tokens,
 * or else the draw with the longest document. Returns false if there is no other document.
 */
static bool draw_other(const struct sampler *s, struct piece piece, uint64_t key, int64_t length,
                       struct document_span *d, int64_t *token)
{
    *d = (struct document_span){0};
    struct place place;
    for (uint64_t draw = 0; draw < MAX_OTHER_DRAWS && d->end - d->start < length; draw++) {
        if (!order_other_token(&s->order, piece, random_at(key, DRAW_OTHER + draw), &place))
            return false;
        struct document_span drawn = document_at(s->order.part, place.document);
        if (drawn.end - drawn.start > d->end - d->start) {
            *d = drawn;
            *token = place.token;
        }
    }
    return true;
}

/*
 * Replaces the second segment with text from another document. The new segment is about as long, and starts and ends at
 * a sentence boundary where the true one does. Otherwise its shape alone would give the label away.
 */
static void replace_second(const struct sampler *s, struct piece piece, const struct document_span *own,
                           struct sample *sample)
{
    struct segment real = sample->second;
    int64_t length = max64(1, real.length), room = text_room(&s->rules) - sample->first.length, start = 0;
    struct document_span d;
    if (!draw_other(s, piece, sample->key, length, &d, &start))
        return;

    start = max64(d.start, min64(start, d.end - length));
    if (boundary_before(own, real.start) == real.start)
        start = boundary_before(&d, start);
    int64_t end = min64(start + length, d.end);
    if (boundary_before(own, real.start + real.length) == real.start + real.length) {
        int64_t early = boundary_before(&d, end), late = boundary_after(&d, end);
        if (late - start <= room && (early <= start || late - end <= end - early))
            end = late;
        else if (early > start)
            end = early;
    }
    sample->second = (struct segment){start, .length = end - start};
    sample->pair_label = true;
}

/* Whether `token` lies inside a sentence that is short enough to be included or left out as a whole. */
static bool cuts_short_sentence(const struct document_span *d, int64_t token, int64_t room)
{
    int64_t length = boundary_after(d, token) - boundary_before(d, token);
    return length > 0 && length <= room / 2;
}

/*
 * Moves the ends of the text to sentence boundaries, since a sentence that breaks off would reveal a swapped pair. A
 * sentence that the start cuts is included or left out at random, so that it is not always lost to both this piece and
 * the previous one.
 */
static struct segment whole_sentences(const struct document_span *d, struct segment text, int64_t room, uint64_t bits)
{
    int64_t start = text.start;
    if (cuts_short_sentence(d, start, room))
        start = bits % 2 ? boundary_before(d, start) : boundary_after(d, start);
    int64_t end = min64(start + room, d->end);
    if (cuts_short_sentence(d, end, room))
        end = boundary_before(d, end);
    return (struct segment){start, .length = end - start};
}

static void make_pair(const struct sampler *s, struct piece piece, const struct document_span *d, struct sample *sample)
{
    struct segment text = sample->first;
    if (s->rules.pairs == PAIRS_ORDER)
        text = whole_sentences(d, text, text_room(&s->rules), random_at(sample->key, DRAW_OTHER));
    int64_t split = choose_split(d, text, random_at(sample->key, DRAW_SPLIT));
    sample->first = (struct segment){text.start, .length = split - text.start};
    sample->second = (struct segment){split, .length = text.length - sample->first.length};

    bool is_false = random_at(sample->key, DRAW_LABEL) % 2, has_second = sample->second.length > 0;
    if (s->rules.pairs == PAIRS_NEXT && (is_false || !has_second))
        replace_second(s, piece, d, sample);
    else if (is_false && has_second)
        sample_swap(sample);
}

static bool lies_within(const struct corpus_part *p, struct segment s)
{
    return s.start >= 0 && s.length >= 0 && s.length <= p->tokens - s.start;
}

static void cut_text(const struct sampler *s, struct piece piece, struct sample *sample)
{
    const struct corpus_part *part = s->order.part;
    int64_t room = text_room(&s->rules);
    if (s->rules.packs) {
        packing_cut(&s->order, s->rules.pairs, piece, sample);
    } else {
        struct document_span d = document_at(part, piece.document);
        sample->first = cut_piece(&d, piece, room);
        if (s->rules.pairs)
            make_pair(s, piece, &d, sample);
    }
    int64_t cells = segment_cells(sample->first) + segment_cells(sample->second);
    if (s->rules.separates_documents) {
        sample->document_starts = part->document_starts + sample->first.document;
        cells += sample->first.joins; /* for the [CLS] of each further document */
    }
    require_intact(lies_within(part, sample->first) && lies_within(part, sample->second) && sample->first.length > 0 &&
                   cells <= room);
    sample->length = (int32_t)(cells + s->rules.seq_len - room);
    sample->targets = (int32_t)count_targets(s->rules.mask_rate, sample->first.length + sample->second.length);
}

/* Takes a sample that was masked in advance. Its segments already include their [CLS] and [SEP]. */
static void take_masked(const struct sampler *s, int64_t index, struct sample *sample)
{
    const struct corpus_part *p = s->order.part;
    struct document_span d = document_at(p, index);
    int64_t split = d.sentence_starts[1], first = p->target_starts[index], end = p->target_starts[index + 1];
    require_intact(split > d.start && split <= d.end && d.end - d.start <= s->rules.seq_len);
    require_intact(first >= 0 && first <= end && end <= p->targets && end - first < d.end - d.start &&
                   end - first <= s->rules.masked.targets);
    sample->first = (struct segment){d.start, split - d.start, .document = index};
    sample->second = (struct segment){split, d.end - split, .document = index};
    sample->pair_label = p->pair_labels[index];
    sample->length = (int32_t)(d.end - d.start);
    sample->targets = (int32_t)(end - first);
}

/* Takes one of a task's examples. In training, each epoch has its own order. */
static struct sample take_example(const struct sampler *s, int64_t position, struct sample sample)
{
    const struct examples *e = s->rules.examples;
    int64_t count = examples_samples(e);
    uint64_t order = random_at(random_named(s->key, "epochs"), (uint64_t)(position / count));
    sample.example = s->shuffles_examples ? random_permute(order, position % count, count) : position % count;
    if (e->groups) {
        const struct example_group *g = &e->groups[sample.example];
        return (struct sample){sample.key, .length = example_group_length(e, g), .example = g->first,
                               .group = sample.example, .texts = g->texts};
    }
    sample.length = example_length(e, &e->items[sample.example]);
    sample.targets = e->items[sample.example].targets;
    sample.globals = example_globals(e, &e->items[sample.example]);
    return sample;
}

struct sample sampler_at(struct sampler *s, int64_t position)
{
    struct sample sample = {.key = random_at(s->key, (uint64_t)position)};
    if (s->rules.examples)
        return take_example(s, position, sample);
    struct piece piece = order_at(&s->order, position);
    if (s->order.cutting == PIECES_WHOLE)
        take_masked(s, piece.document, &sample);
    else
        cut_text(s, piece, &sample);
    return sample;
}
