/* What all the schemes share: the entries, and the literals that are found before a scheme sees the text. */
#include "tokenizer/scheme.h"

#include "io/utf8.h"

#include <stdio.h>
#include <stdlib.h>

struct tokenizer *tokenizer_create(const struct scheme *scheme)
{
    struct tokenizer *t = memory_alloc(1, sizeof *t);
    t->scheme = scheme;
    t->file.cls = t->file.sep = VOCAB_ABSENT;
    scheme->open(t);
    return t;
}

void tokenizer_free(struct tokenizer *t)
{
    if (!t)
        return;
    t->scheme->close(t);
    vocab_free(&t->vocab);
    free(t->literals);
    json_decref(t->folder.settings);
    free(t);
}

struct tokenizer *tokenizer_keep_if(bool ok, struct tokenizer *t)
{
    if (!ok)
        tokenizer_free(t);
    return ok ? t : NULL;
}

int32_t tokenizer_size(const struct tokenizer *t)
{
    return t->vocab.size;
}

struct special_ids tokenizer_special_ids(const struct tokenizer *t)
{
    return t->special;
}

struct tokenizer_folder tokenizer_folder_of(const struct tokenizer *t)
{
    return t->folder;
}

const char *tokenizer_class_name(const struct tokenizer *t)
{
    return t->scheme->differs_from_class && t->scheme->differs_from_class(t) ? GENERIC_CLASS : t->scheme->class_name;
}

const char *tokenizer_token(const struct tokenizer *t, int32_t id)
{
    return vocab_token(&t->vocab, id).data;
}

char *tokenizer_spell(const struct tokenizer *t, int32_t id)
{
    struct buffer spelled = {0};
    struct text entry = vocab_token(&t->vocab, id), text = {0};
    if (id < t->pieces && t->scheme->spell && t->scheme->spell(t, entry, &spelled))
        text = text_trim((struct text){spelled.data, spelled.length});
    if (text.bytes == 0 || utf8_valid_bytes(text) < text.bytes)
        text = entry;
    char *copy = string_format("%.*s", (int)text.bytes, text.data);
    buffer_free(&spelled);
    return copy;
}

bool tokenizer_doubles_separator(const struct tokenizer *t)
{
    return t->scheme->doubles_separator;
}

bool *tokenizer_continuations(const struct tokenizer *t)
{
    bool *continues = memory_alloc(t->vocab.size, sizeof *continues);
    for (int32_t id = 0; id < t->pieces; id++)
        continues[id] = t->scheme->continues_word(vocab_token(&t->vocab, id));
    return continues;
}

void tokenizer_append_unused(struct vocab *v)
{
    char name[32];
    snprintf(name, sizeof name, "[unused id %d]", v->size);
    vocab_append(v, text_of(name));
}

/* Keeps them sorted by id, and drops settings that change nothing, so that equal tokenizers are written alike. */
void tokenizer_add_literal(struct tokenizer *t, struct literal literal)
{
    if (!t->scheme->keeps_spaces)
        literal.takes_spaces_before = literal.takes_spaces_after = false;
    int64_t place = t->literal_count;
    while (place > 0 && t->literals[place - 1].id > literal.id)
        place--;
    if (place > 0 && t->literals[place - 1].id == literal.id)
        return;
    t->literals = memory_reserve(t->literals, &t->literal_capacity, t->literal_count + 1, sizeof literal);
    memmove(&t->literals[place + 1], &t->literals[place], (size_t)(t->literal_count++ - place) * sizeof literal);
    t->literals[place] = literal;
}

/* The mask stands for a word, and so for the space before it too. */
static bool find_special(struct tokenizer *t, const char *name, int32_t *id, struct error *err)
{
    const struct special_names *n = &t->scheme->names;
    *id = vocab_find(&t->vocab, text_of(name));
    for (int32_t added = t->pieces; added < t->vocab.size; added++)
        if (text_equals(vocab_token(&t->vocab, added), text_of(name)))
            *id = added;
    if (*id == VOCAB_ABSENT)
        return error_set(err, "no entry is %s: a %s vocabulary needs %s, %s, %s, %s and %s", name,
                         t->scheme->model_type, n->pad, n->unknown, n->cls, n->sep, n->mask);
    tokenizer_add_literal(t, (struct literal){*id, .special = true, .takes_spaces_before = name == n->mask});
    return true;
}

static bool check_framing_id(int64_t stated, int32_t id, const char *name, struct error *err)
{
    return stated == VOCAB_ABSENT || stated == id ||
           error_set(err,
                     "its post_processor has id %lld in the place of %s, whose id is %d: correct the post_processor",
                     (long long)stated, name, id);
}

bool tokenizer_complete(struct tokenizer *t, struct error *err)
{
    const struct special_names *n = &t->scheme->names;
    vocab_index(&t->vocab, t->pieces);
    if (!find_special(t, n->pad, &t->special.pad, err) || !find_special(t, n->unknown, &t->special.unknown, err) ||
        !find_special(t, n->cls, &t->special.cls, err) || !find_special(t, n->sep, &t->special.sep, err) ||
        !find_special(t, n->mask, &t->special.mask, err) ||
        !check_framing_id(t->file.cls, t->special.cls, n->cls, err) ||
        !check_framing_id(t->file.sep, t->special.sep, n->sep, err))
        return false;
    for (const struct literal *l = t->literals; l < t->literals + t->literal_count; l++) {
        struct text token = vocab_token(&t->vocab, l->id);
        struct literal_starts *starts = &t->starts[l->normalized];
        starts->first[(uint8_t)token.data[0]] = starts->second[(uint8_t)token.data[1]] = true;
        if (token.bytes == 1)
            memset(starts->second, true, sizeof starts->second);
    }
    return t->scheme->complete(t, err);
}

/* The longest that `text` starts with, or NULL. */
static const struct literal *literal_at(const struct tokenizer *t, struct text text, bool normalized)
{
    if (text.bytes > 1 && !t->starts[normalized].second[(uint8_t)text.data[1]])
        return NULL;
    const struct literal *found = NULL;
    int64_t longest = 0;
    for (const struct literal *l = t->literals; l < t->literals + t->literal_count; l++) {
        struct text token = vocab_token(&t->vocab, l->id);
        if (l->normalized == normalized && token.bytes > longest && text_starts_with(text, token.data)) {
            longest = token.bytes;
            found = l;
        }
    }
    return found;
}

static struct text without_last_spaces(struct text text)
{
    int64_t bytes = 0;
    for (const char *at = text.data, *end = at + text.bytes; at < end;)
        if (!unicode_is_white(unicode_next(&at, end)))
            bytes = at - text.data;
    return (struct text){text.data, bytes};
}

static struct text without_first_spaces(struct text text)
{
    const char *end = text.data + text.bytes;
    for (const char *at = text.data; at < end && unicode_is_white(unicode_next(&at, end));)
        text = (struct text){at, end - at};
    return text;
}

struct text tokenizer_take_plain(const struct tokenizer *t, struct text *rest, bool normalized, int32_t *literal_id)
{
    struct text plain = {rest->data, 0};
    const struct literal *l = NULL;
    while (plain.bytes < rest->bytes && !(t->starts[normalized].first[(uint8_t)plain.data[plain.bytes]] &&
                                          (l = literal_at(t, text_after(*rest, plain.bytes), normalized))))
        plain.bytes++;
    *literal_id = l ? l->id : VOCAB_ABSENT;
    *rest = text_after(*rest, plain.bytes + (l ? vocab_token(&t->vocab, l->id).bytes : 0));
    if (l && l->takes_spaces_after)
        *rest = without_first_spaces(*rest);
    return l && l->takes_spaces_before ? without_last_spaces(plain) : plain;
}

void tokenizer_encode_between(const struct tokenizer *t, struct text text, bool normalized, text_encoder *encode,
                              struct ids *out)
{
    for (struct text rest = text; rest.bytes > 0;) {
        int32_t literal_id = VOCAB_ABSENT;
        int64_t first = out->count, start = rest.data - text.data;
        struct text plain = tokenizer_take_plain(t, &rest, normalized, &literal_id);
        encode(t, plain, out);
        for (int64_t i = first; out->wants_spans && i < out->count; i++)
            out->spans[i] = (struct byte_span){start + out->spans[i].start, start + out->spans[i].end};
        if (literal_id == VOCAB_ABSENT)
            continue;
        struct text after = text_after(plain, plain.bytes);
        after.bytes = rest.data - after.data;
        struct text visible = without_last_spaces(without_first_spaces(after));
        ids_append(out, literal_id);
        ids_locate_last(out, (struct byte_span){visible.data - text.data, visible.data - text.data + visible.bytes});
    }
}

void tokenizer_encode(const struct tokenizer *t, const char *text, int64_t bytes, struct ids *out)
{
    tokenizer_encode_between(t, (struct text){text, bytes}, false, t->scheme->encode, out);
}

struct stretch ids_covering(const struct ids *ids, struct stretch text, struct byte_span bytes)
{
    int64_t first = text.start, end = text.start + text.length;
    while (first < end && ids->spans[first].end <= bytes.start)
        first++;
    while (end > first && ids->spans[end - 1].start >= bytes.end)
        end--;
    return (struct stretch){first, (int32_t)(end - first)};
}

void ids_free(struct ids *ids)
{
    free(ids->items);
    free(ids->spans);
    *ids = (struct ids){0};
}

/* BERT's words end at both, so only an added token could reach across such a cut. */
bool tokenizer_splits_at_sentences(const struct tokenizer *t)
{
    for (const struct literal *l = t->literals; t->wordpiece && l < t->literals + t->literal_count; l++)
        for (const char *c = tokenizer_token(t, l->id); *c; c++)
            if ((uint8_t)*c <= ' ' || (uint8_t)*c >= 128)
                return false;
    return t->wordpiece;
}
