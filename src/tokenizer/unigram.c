#include "tokenizer/unigram.h"

#include "tokenizer/trie.h"

#include <math.h>
#include <stdlib.h>

struct unigram {
    double *scores; /* log probabilities, by id */
    double unknown_score;
    struct trie trie;    /* of the pieces that text can encode to */
    double *node_scores; /* the scores again, by node, so that a score can be read at the same time as its id */
};

/* The Viterbi algorithm */

/* The best segmentation of a word up to some byte: its score, and its last piece. */
struct path {
    double score;
    int32_t start;
    int32_t id;
    bool exists;
    int32_t next; /* where the following piece ends. It is set once the best path through the whole word is known */
};

static void extend_path(struct path *paths, int64_t start, int64_t end, int32_t id, double score)
{
    struct path p = {paths[start].score + score, (int32_t)start, id, .exists = true};
    if (!paths[end].exists || p.score > paths[end].score)
        paths[end] = p;
}

/* Extends the path at `start` by every piece that begins there. A character that is not a piece counts as unknown. */
static void extend_by_pieces(const struct subword_model *m, struct text word, int64_t start, struct path *paths)
{
    struct trie_search s = TRIE_START;
    int64_t first_bytes = unicode_char_bytes(word.data[start]);
    bool has_first = false;
    for (int32_t id; (id = trie_next(&m->unigram->trie, text_after(word, start), &s)) != VOCAB_ABSENT;) {
        extend_path(paths, start, start + s.bytes, id, m->unigram->node_scores[s.node]);
        has_first |= s.bytes == first_bytes;
    }
    if (!has_first)
        extend_path(paths, start, start + first_bytes, m->unknown, m->unigram->unknown_score);
}

/*
 * Appends a piece, or with byte fallback the bytes of an unknown one. As in tokenizers, each byte gets the span of the
 * whole unknown piece.
 */
static void append_piece(const struct subword_model *m, struct text word, struct word_piece p, struct word_pieces *out)
{
    struct text piece = {word.data + p.start, p.end - p.start};
    bool as_bytes =
        p.id == m->unknown && subword_has_bytes(m, piece) && !text_equals(piece, vocab_token(&m->vocab, p.id));
    for (int64_t i = 0; i < (as_bytes ? piece.bytes : 1); i++)
        word_pieces_add(out, as_bytes ? m->byte_ids[(uint8_t)piece.data[i]] : p.id, p.start, p.end);
}

/* Consecutive unknown characters count as one piece. */
static void split_word(const struct subword_model *m, struct text word, struct word_pieces *out)
{
    struct path *paths = memory_alloc(word.bytes + 1, sizeof *paths);
    for (int64_t start = 0; start < word.bytes; start += unicode_char_bytes(word.data[start]))
        extend_by_pieces(m, word, start, paths);
    for (int32_t end = (int32_t)word.bytes; end > 0; end = paths[end].start)
        paths[paths[end].start].next = end;
    for (int32_t start = 0, end = 0; start < word.bytes; start = end) {
        end = paths[start].next;
        while (end < word.bytes && paths[end].id == m->unknown && paths[paths[end].next].id == m->unknown)
            end = paths[end].next;
        append_piece(m, word, (struct word_piece){paths[end].id, start, end}, out);
    }
    free(paths);
}

/* Setting up */

static bool read_pieces(struct subword_model *m, const json_t *entries, struct error *err)
{
    int64_t count = (int64_t)json_array_size(entries);
    m->unigram->scores = memory_alloc(count + 1, sizeof(double)); /* with room for an unknown token that is added */
    for (; m->pieces < count; m->pieces++) {
        const json_t *entry = json_array_get(entries, (size_t)m->pieces), *score = json_array_get(entry, 1);
        const char *piece = json_string_value(json_array_get(entry, 0));
        if (!piece || !*piece || strlen(piece) > UNIGRAM_MAX_PIECE_BYTES || m->pieces == VOCAB_MAX_ENTRIES ||
            !json_is_number(score))
            return error_set(err, "entry %d is not a piece of 1 to %d bytes with its score", m->pieces,
                             UNIGRAM_MAX_PIECE_BYTES);
        m->unigram->scores[m->pieces] = json_number_value(score);
        vocab_append(&m->vocab, text_of(piece));
    }
    vocab_index(&m->vocab, m->pieces);
    return true;
}

static bool read_json(struct subword_model *m, const json_t *json, struct error *err)
{
    m->unigram = memory_alloc(1, sizeof *m->unigram);
    m->falls_back_to_bytes = json_flag_at(json, "byte_fallback", false);
    if (!read_pieces(m, json_object_get(json, "vocab"), err))
        return false;
    const json_t *unknown = json_object_get(json, "unk_id");
    if (!json_is_integer(unknown))
        return true;
    if (json_integer_value(unknown) < 0 || json_integer_value(unknown) >= m->pieces)
        return error_set(err, "its unk_id is not the id of a piece: correct it");
    free(m->unknown_name);
    m->unknown_name = string_copy(vocab_token(&m->vocab, (int32_t)json_integer_value(unknown)).data);
    return true;
}

static bool complete(struct subword_model *m, struct error *err)
{
    enum { UNKNOWN_PENALTY = 10 };
    struct unigram *u = m->unigram;
    double min = INFINITY;
    for (int32_t id = 0; id < m->pieces; id++) {
        min = fmin(min, u->scores[id]);
        if (u->scores[id] != UNIGRAM_NEVER)
            *trie_add(&u->trie, vocab_token(&m->vocab, id)) = id;
    }
    u->node_scores = memory_alloc_table(u->trie.edges.size, sizeof *u->node_scores);
    for (int32_t node = 0; node < u->trie.edges.size; node++)
        u->node_scores[node] = u->trie.values[node] == VOCAB_ABSENT ? 0 : u->scores[u->trie.values[node]];
    u->unknown_score = min - UNKNOWN_PENALTY;
    return (m->unknown != VOCAB_ABSENT && m->unknown < m->pieces) ||
           error_set(err, "its Unigram model has no piece for unknown characters: make its \"unk_id\" the id of one, "
                          "or train it with an unk_token");
}

static json_t *write_json(const struct subword_model *m)
{
    json_t *entries = json_array();
    for (int32_t id = 0; id < m->pieces; id++)
        json_array_append_new(entries, json_pack("[sf]", vocab_token(&m->vocab, id).data, m->unigram->scores[id]));
    return json_pack("{ss si so so*}", "type", "Unigram", "unk_id", m->unknown, "vocab", entries, "byte_fallback",
                     m->falls_back_to_bytes ? json_true() : NULL);
}

static void close_unigram(struct subword_model *m)
{
    free(m->unigram->scores);
    free(m->unigram->node_scores);
    trie_free(&m->unigram->trie);
    free(m->unigram);
}

const struct subword_algorithm unigram_algorithm = {"Unigram",  read_json,     complete,
                                                    write_json, close_unigram, split_word};
