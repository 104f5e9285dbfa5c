#include "text/vocab/lattice.h"

#include "base/integer.h"

#include <stdlib.h>

enum { NO_PIECE = -1 };

/* The trie */

/* A node is known by the slot of the edge that leads to it, plus 2. The root is 1, and 0 marks an empty slot. */
enum { TRIE_ROOT = 1 };

struct trie_edge {
    uint32_t parent, character;
    int32_t piece; /* the piece that ends here, or NO_PIECE */
    bool has_children;
};

/* Returns the edge, or the empty slot where it belongs. */
static inline struct trie_edge *find_edge(const struct piece_trie *t, uint32_t parent, uint32_t character)
{
    for (uint64_t slot = ((uint64_t)character << 32 | parent) * 0x9E3779B97F4A7C15 >> 32;; slot++) {
        struct trie_edge *e = &t->edges[slot & t->mask];
        if (!e->parent || (e->parent == parent && e->character == character))
            return e;
    }
}

static uint32_t node_after(const struct piece_trie *t, const struct trie_edge *e)
{
    return (uint32_t)(e - t->edges) + TRIE_ROOT + 1;
}

/* Returns false if the pieces would fill more than half of the slots. */
static bool add_pieces(struct piece_trie *t, const struct vocab *pieces)
{
    uint64_t used = 0;
    for (int32_t piece = 0; piece < pieces->size; piece++) {
        uint32_t node = TRIE_ROOT;
        for (struct text rest = vocab_token(pieces, piece); rest.bytes > 0;) {
            uint32_t character = first_char_key(rest.data);
            rest = text_after(rest, first_char_bytes(rest.data));
            struct trie_edge *e = find_edge(t, node, character);
            if (!e->parent && 2 * ++used > t->mask)
                return false;
            if (!e->parent)
                *e = (struct trie_edge){node, character, NO_PIECE, false};
            e->has_children |= rest.bytes > 0;
            e->piece = rest.bytes > 0 ? e->piece : piece;
            node = node_after(t, e);
        }
    }
    return true;
}

struct piece_trie piece_trie_build(const struct vocab *pieces)
{
    int64_t slots = 16;
    while (slots < 4 * (int64_t)pieces->size)
        slots *= 2;
    for (;; slots *= 2) {
        struct piece_trie t = {memory_alloc(slots, sizeof *t.edges), (uint64_t)slots - 1};
        if (add_pieces(&t, pieces))
            return t;
        piece_trie_free(&t);
    }
}

void piece_trie_free(struct piece_trie *trie)
{
    free(trie->edges);
    *trie = (struct piece_trie){0};
}

/* A token that can start at a character of a word. */
struct lattice_arc {
    int32_t piece; /* NO_PIECE for a character that falls back to bytes */
    int32_t chars;
    double weight;
};

/*
 * Writes the tokens that `characters[count]` can begin with, the shortest first, and returns their number. Each weight
 * is the token's probability. The first token is always the single character.
 */
static inline int find_arcs(const struct piece_model *m, const uint32_t *characters, int count,
                            struct lattice_arc arcs[MAX_PIECE_CHARS])
{
    arcs[0] = (struct lattice_arc){NO_PIECE, 1, MIN_PIECE_PROBABILITY};
    int found = 1;
    uint32_t node = TRIE_ROOT;
    for (int chars = 1; chars <= count; chars++) {
        const struct trie_edge *e = find_edge(&m->trie, node, characters[chars - 1]);
        if (e->parent && e->piece != NO_PIECE)
            arcs[chars == 1 ? 0 : found++] = (struct lattice_arc){e->piece, chars, m->probabilities[e->piece]};
        if (!e->has_children)
            break;
        node = node_after(&m->trie, e);
    }
    return found;
}

/* Expected counts */

/* A longer word is taken in parts of this many characters. That bounds the memory, and loses few of its splits. */
enum { PART_CHARS = 4096 };

/* Counts are added as integers in units of 1 / COUNT_UNITS, since a sum of floats would depend on its order. */
enum { COUNT_UNITS = 1 << 20 };

struct lattice {
    uint32_t characters[PART_CHARS];
    struct lattice_arc arcs[PART_CHARS][MAX_PIECE_CHARS];
    int arc_counts[PART_CHARS];
    double ratios[PART_CHARS]; /* the probability of the text after a character, over that of the text from it on */
    double visits[PART_CHARS + 1];
};

/*
 * The backward half of the forward-backward algorithm. It sets each arc's weight to the probability that a split takes
 * that arc, given that one of its tokens starts there. The probability of a long text would underflow, so only the
 * ratios between neighbouring positions are kept. That needs no logarithms.
 */
static void weigh_arcs(struct lattice *l, const struct piece_model *m, int count)
{
    for (int i = count - 1; i >= 0; i--) {
        struct lattice_arc *arcs = l->arcs[i];
        int found = l->arc_counts[i] = find_arcs(m, l->characters + i, count - i, arcs);
        double sum = 0, skipped = 1;
        for (int k = 0, chars = 1; k < found; k++) {
            for (; chars < arcs[k].chars; chars++)
                skipped *= l->ratios[i + chars];
            sum += arcs[k].weight *= skipped;
        }
        l->ratios[i] = 1 / sum;
        for (int k = 0; k < found; k++)
            arcs[k].weight *= l->ratios[i];
    }
}

/* The forward half. The word's count flows from its start along the arcs, and each piece gets what flows through it. */
static void count_arcs(struct lattice *l, int count, int64_t word_count, int64_t *units)
{
    memset(l->visits, 0, (size_t)(count + 1) * sizeof *l->visits);
    l->visits[0] = (double)word_count * COUNT_UNITS;
    for (int i = 0; i < count; i++) {
        for (const struct lattice_arc *arc = l->arcs[i]; arc < l->arcs[i] + l->arc_counts[i]; arc++) {
            double flow = l->visits[i] * arc->weight;
            l->visits[i + arc->chars] += flow;
            if (arc->piece != NO_PIECE && flow >= 1)
                units[arc->piece] += (int64_t)flow;
        }
    }
}

/* Moves up to `max` characters from the start of `rest` to `characters`, and returns their number. */
static int take_characters(struct text *rest, int max, uint32_t *characters)
{
    int count = 0;
    for (; count < max && rest->bytes > 0; *rest = text_after(*rest, first_char_bytes(rest->data)))
        characters[count++] = first_char_key(rest->data);
    return count;
}

/* Each thread has its own counts of all pieces, which only pays if it has enough words. */
static int useful_threads(const struct piece_model *m, const struct word_counts *words, int threads)
{
    enum { MIN_THREAD_BYTES = 1 << 14 };
    return (int)min64(threads, ceil_div(words->words.strings.length, max64(MIN_THREAD_BYTES, m->count / 4)));
}

void lattice_expect(const struct piece_model *m, const struct word_counts *words, int threads, double *expected)
{
    enum { WORDS_AT_ONCE = 64 };
    int64_t *totals = memory_alloc(m->count, sizeof *totals);
#pragma omp parallel num_threads(useful_threads(m, words, threads))
    {
        struct lattice *l = memory_alloc(1, sizeof *l);
        int64_t *units = memory_alloc(m->count, sizeof *units);
#pragma omp for schedule(dynamic, WORDS_AT_ONCE) nowait
        for (int32_t word = 0; word < words->words.size; word++) {
            for (struct text rest = vocab_token(&words->words, word); rest.bytes > 0;) {
                int count = take_characters(&rest, PART_CHARS, l->characters);
                weigh_arcs(l, m, count);
                count_arcs(l, count, words->counts[word], units);
            }
        }
#pragma omp critical(lattice_totals)
        for (int32_t piece = 0; piece < m->count; piece++)
            totals[piece] += units[piece];
        free(units);
        free(l);
    }
    for (int32_t piece = 0; piece < m->count; piece++)
        expected[piece] = (double)totals[piece] / COUNT_UNITS;
    free(totals);
}

/* The best split of a piece */

static int bytes_in(uint32_t character)
{
    return 1 + (character > 0xFF) + (character > 0xFFFF) + (character > 0xFFFFFF);
}

int lattice_tokens_without(const struct piece_model *m, struct text text, int32_t piece)
{
    uint32_t characters[MAX_PIECE_CHARS];
    int count = take_characters(&text, MAX_PIECE_CHARS, characters);
    if (count == 1)
        return bytes_in(characters[0]);
    /* By position: the probability of the best split of the rest, and its number of tokens. */
    double best[MAX_PIECE_CHARS + 1] = {0};
    int tokens[MAX_PIECE_CHARS + 1] = {0};
    best[count] = 1;
    for (int i = count - 1; i >= 0; i--) {
        struct lattice_arc arcs[MAX_PIECE_CHARS];
        int found = find_arcs(m, characters + i, count - i, arcs);
        for (const struct lattice_arc *arc = arcs; arc < arcs + found; arc++) {
            if (arc->piece == piece || arc->weight * best[i + arc->chars] <= best[i])
                continue;
            best[i] = arc->weight * best[i + arc->chars];
            tokens[i] = tokens[i + arc->chars] + (arc->piece == NO_PIECE ? bytes_in(characters[i]) : 1);
        }
    }
    return tokens[0];
}
