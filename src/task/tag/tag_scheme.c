#include "task/tag/tag_scheme.h"

#include <ctype.h>

/* The type of the entities that bare tags such as B and I mark. */
#define UNNAMED_TYPE "entity"

static enum tag_role role_of_mark(char mark)
{
    switch (toupper((unsigned char)mark)) {
    case 'B':
        return TAG_BEGIN;
    case 'I':
    case 'M':
        return TAG_INSIDE;
    case 'E':
    case 'L':
        return TAG_END;
    case 'S':
    case 'U':
        return TAG_SINGLE;
    default:
        return TAG_OUTSIDE;
    }
}

struct marked_tag {
    enum tag_role role; /* TAG_OUTSIDE if the name has no mark */
    struct text type;
};

static struct marked_tag split_mark(enum tag_scheme scheme, struct text name)
{
    if (name.bytes == 1)
        return (struct marked_tag){role_of_mark(name.data[0]), text_of(UNNAMED_TYPE)};
    if (name.bytes < 3)
        return (struct marked_tag){TAG_OUTSIDE};
    bool is_prefix = scheme == SCHEME_PREFIXES;
    char mark = name.data[is_prefix ? 0 : name.bytes - 1], joint = name.data[is_prefix ? 1 : name.bytes - 2];
    return (struct marked_tag){joint == '-' || joint == '_' ? role_of_mark(mark) : TAG_OUTSIDE,
                               {name.data + (is_prefix ? 2 : 0), name.bytes - 2}};
}

static bool has_marks(enum tag_scheme scheme)
{
    return scheme == SCHEME_PREFIXES || scheme == SCHEME_SUFFIXES;
}

/* A small o is a part of speech in some tag sets, so it means "outside" only among marked tags. */
static bool is_outside(enum tag_scheme scheme, struct text name)
{
    return scheme != SCHEME_WORDS &&
           (text_equals(name, text_of("O")) || (has_marks(scheme) && text_equals(name, text_of("o"))));
}

enum tag_scheme tag_scheme_of(const struct vocab *names)
{
    int32_t others = 0, prefixed = 0, suffixed = 0;
    for (int32_t i = 0; i < names->size; i++) {
        struct text name = vocab_token(names, i);
        others += !is_outside(SCHEME_PREFIXES, name);
        prefixed += split_mark(SCHEME_PREFIXES, name).role != TAG_OUTSIDE;
        suffixed += split_mark(SCHEME_SUFFIXES, name).role != TAG_OUTSIDE;
    }
    if (prefixed > 0 && 2 * prefixed >= others && prefixed >= suffixed)
        return SCHEME_PREFIXES;
    if (suffixed > 0 && 2 * suffixed >= others)
        return SCHEME_SUFFIXES;
    return names->size > 0 && vocab_find(names, text_of("O")) != VOCAB_ABSENT ? SCHEME_RUNS : SCHEME_WORDS;
}

const char *tag_scheme_describe(enum tag_scheme scheme)
{
    static const char *const descriptions[] = {
        [SCHEME_PREFIXES] = "prefixes such as B- and I- mark the entities",
        [SCHEME_SUFFIXES] = "suffixes such as -B and -I mark the entities",
        [SCHEME_RUNS] = "a run of equal tags other than O is one entity",
        [SCHEME_WORDS] = "there is no tag O, so each word is scored by itself",
    };
    return descriptions[scheme];
}

bool tag_fits_scheme(enum tag_scheme scheme, struct text name)
{
    return !has_marks(scheme) || is_outside(scheme, name) || split_mark(scheme, name).role != TAG_OUTSIDE;
}

bool tag_marks_entities(struct text name)
{
    return tag_fits_scheme(SCHEME_PREFIXES, name) || tag_fits_scheme(SCHEME_SUFFIXES, name);
}

struct tag *tags_interpret(const struct vocab *names, enum tag_scheme scheme, struct vocab *types)
{
    struct tag *tags = memory_alloc(names->size, sizeof *tags);
    for (int32_t i = 0; i < names->size; i++) {
        struct text name = vocab_token(names, i);
        struct marked_tag m = is_outside(scheme, name) ? (struct marked_tag){TAG_OUTSIDE}
                              : has_marks(scheme)      ? split_mark(scheme, name)
                              : scheme == SCHEME_RUNS  ? (struct marked_tag){TAG_INSIDE, name}
                                                       : (struct marked_tag){TAG_SINGLE, name};
        tags[i] = (struct tag){m.role, m.role == TAG_OUTSIDE ? VOCAB_ABSENT : vocab_intern(types, m.type)};
    }
    return tags;
}

bool tag_continues(struct tag previous, struct tag next)
{
    return (previous.role == TAG_BEGIN || previous.role == TAG_INSIDE) &&
           (next.role == TAG_INSIDE || next.role == TAG_END) && next.type == previous.type;
}

bool entity_find_next(struct entity *e, const int32_t *tags, int64_t words, const struct tag *meanings)
{
    int64_t first = e->end;
    while (first < words && meanings[tags[first]].role == TAG_OUTSIDE)
        first++;
    if (first == words)
        return false;
    *e = (struct entity){meanings[tags[first]].type, first, first + 1};
    while (e->end < words && tag_continues(meanings[tags[e->end - 1]], meanings[tags[e->end]]))
        e->end++;
    return true;
}
