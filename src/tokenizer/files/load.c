/* Finds and loads a tokenizer's files, and decides whether it lowercases and strips accents. */
#include "tokenizer/files/files.h"

#include "base/file.h"
#include "base/integer.h"
#include "base/log.h"
#include "io/input.h"
#include "tokenizer/wordpiece.h"

#include <stdlib.h>

static bool chosen(enum choice choice, bool otherwise)
{
    return choice == CHOICE_AUTO ? otherwise : choice == CHOICE_YES;
}

/* Files that do not state their casing */

/*
 * Whether normalizing would change a token of several characters. Single letters and names such as [CLS] do not count.
 */
static bool would_change(struct normalization n, struct text token)
{
    if (text_starts_with(token, WORDPIECE_PREFIX))
        token = text_after(token, sizeof WORDPIECE_PREFIX - 1);
    if (text_starts_with(token, "[") || text_starts_with(token, "<"))
        return false;

    int chars = 0;
    bool changed = false;
    for (const char *at = token.data, *end = at + token.bytes; at < end; chars++) {
        const char *start = at;
        struct normal_char parts[UNICODE_MAX_PARTS];
        changed |= unicode_normalize(n, unicode_next(&at, end), parts) != 1 ||
                   !text_equals((struct text){parts[0].utf8, parts[0].bytes}, (struct text){start, at - start});
    }
    return changed && chars > 1;
}

/* A vocabulary that was trained with a normalization has almost no entries that the normalization would change. */
static bool was_made_with(const struct vocab *v, struct normalization n)
{
    int64_t changed = 0;
    for (int32_t id = 0; id < v->size; id++)
        changed += would_change(n, vocab_token(v, id));
    return changed <= v->size / 200;
}

/* Only BERT's and ALBERT's files leave the casing to the caller. Any other SentencePiece model has its own rules. */
static bool needs_inference(const struct tokenizer *t)
{
    return t->source == FROM_VOCAB_TXT || class_of_pipeline(t) == CLASS_ALBERT;
}

static void choose_casing(struct tokenizer *t, struct casing casing)
{
    const struct vocab *v = &t->model.vocab;
    struct normalization n = normalizers_casing(&t->normalizers);
    bool infers = needs_inference(t);
    n.lowercase = chosen(casing.lowercase, infers && was_made_with(v, (struct normalization){.lowercase = true}));
    n.strip_accents = chosen(casing.strip_accents,
                             infers && n.lowercase && was_made_with(v, (struct normalization){.strip_accents = true}));
    normalizers_set_casing(&t->normalizers, n);
}

static void log_casing(const struct tokenizer *t, const char *path)
{
    struct normalization n = normalizers_casing(&t->normalizers);
    log_info("%s: judging by its %s entries, text is %s and accents are %s; --[no-]lowercase and --[no-]strip-accents "
             "override that",
             path, format_count(tokenizer_size(t)).text, n.lowercase ? "lowercased" : "not lowercased",
             n.strip_accents ? "stripped" : "kept");
}

/* Files that state their casing */

static bool check_option(enum choice choice, bool stated, const char *option, struct error *err)
{
    return chosen(choice, stated) == stated ||
           error_set(err, "--%s%s contradicts the tokenizer's own setting: leave it out, or give a bare vocab.txt",
                     stated ? "no-" : "", option);
}

static bool check_casing(const struct tokenizer *t, struct casing casing, struct error *err)
{
    struct normalization n = normalizers_casing(&t->normalizers);
    return check_option(casing.lowercase, n.lowercase, "lowercase", err) &&
           check_option(casing.strip_accents, n.strip_accents, "strip-accents", err);
}

/* Loading */

/* Builds a tokenizer from `root`, and releases `root`. Returns NULL if `root` is NULL after an earlier failure. */
static struct tokenizer *from_json(json_t *root, struct error *err)
{
    struct tokenizer *t = root ? tokenizer_from_json(root, err) : NULL;
    json_decref(root);
    return t;
}

static struct tokenizer *read_tokenizer_json(struct input *in, struct error *err)
{
    struct buffer text = {0};
    struct text line;
    bool ok = true;
    while ((ok = input_line(in, &line, err)) && line.data && text.length < JSON_MAX_FILE_BYTES) {
        buffer_append(&text, line.data, line.bytes);
        buffer_append(&text, "\n", 1);
    }
    struct tokenizer *t = ok ? from_json(json_parse(text.data, text.length, err), err) : NULL;
    if (ok && !t)
        error_prepend(err, "%s", input_name(in));
    buffer_free(&text);
    return t;
}

static struct tokenizer *read_file(const char *path, bool as_xlm_roberta, struct error *err)
{
    if (sentencepiece_is_model(path))
        return sentencepiece_read(path, as_xlm_roberta, err);
    struct input *in = input_open(path, NULL, err);
    if (!in)
        return NULL;
    struct text head = text_trim(input_head(in));
    bool is_json = text_starts_with(head, "{") && text_starts_with(text_trim(text_after(head, 1)), "\"");
    struct tokenizer *t = is_json ? read_tokenizer_json(in, err) : vocab_txt_read(in, err);
    input_close(in);
    return t;
}

static struct tokenizer *read_folder(const char *folder, struct error *err)
{
    static const char *const names[] = {"tokenizer.json", "vocab.txt",       "spiece.model",
                                        "vocab.json",     "tokenizer.model", "sentencepiece.bpe.model",
                                        "spm.model"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        if (!folder_holds(folder, names[i]))
            continue;
        if (strcmp(names[i], "vocab.json") == 0)
            return merges_txt_read(folder, err);
        char *path = path_join(folder, names[i]);
        struct tokenizer *t = read_file(path, folder_has_xlm_roberta_class(folder), err);
        free(path);
        return t;
    }
    error_format(err, STATUS_BAD_INPUT,
                 "%s holds neither a tokenizer.json nor a vocab.txt, a vocab.json or a tokenizer.model: add the "
                 "tokenizer's files, or name the file itself%s",
                 folder,
                 folder_holds(folder, "snapshots") ? ". In a hub's cache, give the folder snapshots/REVISION" : "");
    return NULL;
}

static void log_supplied_tokens(const struct tokenizer *t, const char *path)
{
    for (int32_t id = tokenizer_size(t) - t->supplied_tokens; id < tokenizer_size(t); id++)
        for (int role = 0; role < ROLE_COUNT; role++)
            if (t->role_ids[role] == id)
                log_info("%s has no %s, so %s is added to it with id %d", path, tokenizer_role_keys[role],
                         tokenizer_token(t, id), id);
}

struct tokenizer *tokenizer_load(const char *path, struct casing casing, struct error *err)
{
    bool is_folder = path_is_folder(path);
    struct tokenizer *t = is_folder ? read_folder(path, err) : read_file(path, false, err);
    if (!t)
        return NULL;
    bool stated = t->source == FROM_TOKENIZER_JSON || t->source == FROM_MERGES_TXT;
    if (is_folder && !tokenizer_apply_config(t, path, &stated, err))
        return tokenizer_keep_if(false, t);
    if (!stated)
        choose_casing(t, casing);
    if (!check_casing(t, casing, err) || !tokenizer_complete(t, err))
        return tokenizer_keep_if(error_context(err, "%s", path), t);
    if (!stated && needs_inference(t) && (casing.lowercase == CHOICE_AUTO || casing.strip_accents == CHOICE_AUTO))
        log_casing(t, path);
    log_supplied_tokens(t, path);
    return t;
}

struct tokenizer *tokenizer_parse(const char *json, struct casing casing, struct error *err)
{
    struct tokenizer *t = from_json(json_parse(json, (int64_t)strlen(json), err), err);
    bool ok =
        (t && check_casing(t, casing, err) && tokenizer_complete(t, err)) || error_context(err, "the stored tokenizer");
    return tokenizer_keep_if(ok, t);
}
