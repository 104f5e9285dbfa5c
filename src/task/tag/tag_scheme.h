/* What tags mean: how a tag scheme such as BIO or BIOES marks entities, and where those start and end. */
#pragma once

#include "tokenizer/vocab.h"

enum tag_scheme {
    SCHEME_PREFIXES, /* B-PER and I-PER, as in BIO, BIOES and BILOU */
    SCHEME_SUFFIXES, /* PER-B and PER-I */
    SCHEME_RUNS,     /* PER and O, where a run of equal tags is one entity (the IO scheme) */
    SCHEME_WORDS,    /* every word has a class of its own, such as its part of speech */
};

enum tag_role { TAG_OUTSIDE, TAG_BEGIN, TAG_INSIDE, TAG_END, TAG_SINGLE };

struct tag {
    enum tag_role role;
    int32_t type; /* the kind of entity, as an index into a list of types. It is VOCAB_ABSENT outside of entities */
};

/* Returns the scheme that most of these distinct tags follow. */
enum tag_scheme tag_scheme_of(const struct vocab *names);

/* Describes the scheme, for the log. */
const char *tag_scheme_describe(enum tag_scheme scheme);

bool tag_fits_scheme(enum tag_scheme scheme, struct text name);

/* Whether the text is O, or has a prefix or a suffix such as B-. */
bool tag_marks_entities(struct text name);

/*
 * Returns a new array with the meaning of each of the names, and adds their types to `types`. A name that does not fit
 * the scheme, such as the [CLS] that some published models have among their labels, is outside of any entity.
 */
struct tag *tags_interpret(const struct vocab *names, enum tag_scheme scheme, struct vocab *types);

/* Whether two consecutive words with these tags are in the same entity. */
bool tag_continues(struct tag previous, struct tag next);

/* The words [first, end) of a sentence. */
struct entity {
    int32_t type;
    int64_t first, end;
};

/*
 * Finds the first entity that starts at or after e->end, which begins as 0. Returns false if there is none. The words'
 * `tags` are indices into `meanings`. As in seqeval and conlleval, an I- that continues no entity starts one.
 */
bool entity_find_next(struct entity *e, const int32_t *tags, int64_t words, const struct tag *meanings);
