#include "config/run_tokenizer.h"

#include "config/corpora.h"
#include "config/text_options.h"
#include "hub/resize.h"

#include <string.h>

/* Returns the tokenizer_json() of what --tokenizer names, or NULL on failure. */
static char *read_named(const struct options *o, struct error *err)
{
    struct tokenizer *t = tokenizer_from_path(option(o, OPT_RUN_TOKENIZER)->text, (struct casing){0}, err);
    char *json = t ? tokenizer_json(t) : NULL;
    tokenizer_free(t);
    return json;
}

/* The tokenizer that the run's data asks for. Both strings are NULL if it asks for none. */
struct wanted_tokenizer {
    char *json, *path;
};

/* A corpus that does not open is reported later, when the stages open theirs. They also check the other corpora. */
static struct wanted_tokenizer read_first_corpus(const struct options *o)
{
    struct wanted_tokenizer wanted = {0};
    struct corpora listed = {0};
    struct corpus corpus;
    struct error ignored;
    if (option_is_set(o, OPT_DATA) && corpora_list(&listed, 0, option(o, OPT_DATA)->text, &ignored) &&
        corpus_open(&corpus, listed.lists->paths.items[0], &ignored)) {
        wanted = (struct wanted_tokenizer){string_copy(corpus.tokenizer_json), string_copy(corpus.path)};
        corpus_close(&corpus);
    }
    corpora_close(&listed);
    return wanted;
}

static bool check_extends(const struct options *o, const char *path, const struct tokenizer *own,
                          const struct tokenizer *wanted, struct error *err)
{
    struct error difference;
    if (!resize_check_extends(own, wanted, &difference))
        return o->command == FINETUNE
                   ? error_set(err,
                               "--tokenizer %s is not the model's tokenizer with further entries (%s): leave it out",
                               path, difference.message)
                   : error_set(err,
                               "%s has a different tokenizer from the model (%s), so its token ids would be misread: "
                               "prepare it with --tokenizer %s",
                               path, difference.message, option(o, OPT_FROM)->text);
    return option_is_on(o, OPT_RESIZE_EMBEDDINGS) ||
           error_set(err,
                     "the tokenizer of %s has %d entries, and the model's has only the first %d of them: add "
                     "--resize-embeddings to give the model the others",
                     path, tokenizer_size(wanted), tokenizer_size(own));
}

/* A model may have more embeddings than its tokenizer has entries. New tokens take those spare ones first. */
static bool adopt(const struct options *o, struct wanted_tokenizer wanted, struct model_info *model, struct error *err)
{
    struct tokenizer *own = tokenizer_parse(model->tokenizer_json, (struct casing){0}, err);
    struct tokenizer *extended = own ? tokenizer_parse(wanted.json, (struct casing){0}, err) : NULL;
    bool ok = extended && check_extends(o, wanted.path, own, extended, err);
    if (ok) {
        free(model->tokenizer_json);
        model->tokenizer_json = string_copy(wanted.json);
        model->config.vocabulary = max64(model->config.vocabulary, tokenizer_size(extended));
    }
    tokenizer_free(extended);
    tokenizer_free(own);
    return ok;
}

static bool choose(const struct options *o, struct model_info *model, bool *is_replaced, struct error *err)
{
    struct wanted_tokenizer wanted = read_first_corpus(o);
    if (option_is_set(o, OPT_RUN_TOKENIZER)) {
        char *json = read_named(o, err);
        if (!json)
            return error_context(err, "--tokenizer");
        wanted = (struct wanted_tokenizer){json, string_copy(option(o, OPT_RUN_TOKENIZER)->text)};
    }
    *is_replaced = wanted.json && strcmp(wanted.json, model->tokenizer_json) != 0;
    bool ok = !*is_replaced || adopt(o, wanted, model, err);
    free(wanted.path);
    free(wanted.json);
    return ok;
}

/* Only rank 0 reads the files, as it does those of the model. */
bool run_tokenizer_choose(const struct options *o, struct model_info *model, const struct world *world,
                          struct error *err)
{
    bool is_replaced = false;
    if (!world_agree(world, world->rank != 0 || choose(o, model, &is_replaced, err), err))
        return false;
    world_broadcast(world, 0, &is_replaced, sizeof is_replaced);
    if (!is_replaced)
        return true;
    if (world->rank != 0)
        free(model->tokenizer_json);
    world_broadcast_string(world, 0, &model->tokenizer_json);
    world_broadcast(world, 0, &model->config.vocabulary, sizeof model->config.vocabulary);
    return true;
}

static bool check_unchanged(const struct options *given, const struct options *stored, const struct model_info *model,
                            struct error *err)
{
    const char *path = option_given(given, OPT_RUN_TOKENIZER), *old_path = option_given(stored, OPT_RUN_TOKENIZER);
    if (!path || (old_path && strcmp(path, old_path) == 0))
        return true;
    char *json = read_named(given, err);
    if (!json)
        return error_context(err, "--tokenizer");
    bool is_same = strcmp(json, model->tokenizer_json) == 0;
    free(json);
    return is_same ||
           error_set(err, "--tokenizer %s is not the tokenizer of this run: leave it out, or choose another --out",
                     path);
}

bool run_tokenizer_check_unchanged(const struct options *given, const struct options *stored,
                                   const struct model_info *model, const struct world *world, struct error *err)
{
    return world_agree(world, world->rank != 0 || check_unchanged(given, stored, model, err), err);
}
