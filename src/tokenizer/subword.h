/* A tokenizer's model is the algorithm that splits one word into pieces: WordPiece, BPE or Unigram. */
#pragma once

#include "io/json.h"
#include "tokenizer/vocab.h"

/* A piece, and the bytes [start, end) of its word. */
struct word_piece {
    int32_t id;
    int32_t start, end;
};

/* Starts as {0}. */
struct word_pieces {
    struct word_piece *items;
    int64_t count, capacity;
};

static inline void word_pieces_add(struct word_pieces *p, int32_t id, int64_t start, int64_t end)
{
    if (p->count == p->capacity)
        p->items = memory_reserve(p->items, &p->capacity, p->count + 1, sizeof *p->items);
    p->items[p->count++] = (struct word_piece){id, (int32_t)start, (int32_t)end};
}

struct subword_model {
    const struct subword_algorithm *algorithm;
    struct vocab vocab;
    int32_t pieces; /* the number of leading entries that words are split into. Any later ones are added tokens only */
    char *unknown_name;       /* as the file states it, or NULL */
    int32_t unknown;          /* set before `complete` is called. It may be VOCAB_ABSENT */
    bool falls_back_to_bytes; /* a character that is no piece becomes pieces such as <0xE4> */
    int32_t byte_ids[256];    /* those pieces, or VOCAB_ABSENT. They are set before `complete` is called */
    bool is_byte_level;       /* words are spelled in GPT-2's letters for bytes */

    /* The algorithm's own state. Only one of these is not NULL. */
    struct wordpiece *wordpiece;
    struct bpe *bpe;
    struct unigram *unigram;
};

struct subword_algorithm {
    const char *type; /* in a tokenizer.json */

    /* Reads the "model" of a tokenizer.json, and indexes the vocabulary. Refuses, by name, what is not supported. */
    bool (*read)(struct subword_model *m, const json_t *json, struct error *err);
    /* Finishes the set-up, and refuses a model that would lose text. */
    bool (*complete)(struct subword_model *m, struct error *err);
    /* Returns the "model" of a tokenizer.json, without the settings that have no effect. */
    json_t *(*write)(const struct subword_model *m);
    /* Frees the algorithm's own state, also after a failure. */
    void (*close)(struct subword_model *m);

    /* Appends the pieces of a word, which is valid UTF-8 and not empty. */
    void (*split)(const struct subword_model *m, struct text word, struct word_pieces *out);
};

/* These read and write a vocabulary as an object that maps pieces to ids. */
bool subword_read_vocab(struct subword_model *m, json_t *entries, struct error *err);
json_t *subword_vocab_json(const struct subword_model *m);

/* Appends a placeholder entry that no text encodes to, for an id that has no token. */
void subword_append_unused(struct vocab *v);

bool subword_complete(struct subword_model *m, int32_t unknown, struct error *err);

/* Whether every byte of the text has a piece to fall back to. */
bool subword_has_bytes(const struct subword_model *m, struct text text);

void subword_free(struct subword_model *m);
