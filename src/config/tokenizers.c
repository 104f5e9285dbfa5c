#include "config/tokenizers.h"

#include "base/file.h"
#include "hub/pretrained.h"

#include <string.h>

static bool names_a_model(const char *path)
{
    bool is_run = pretrained_is_run_folder(path) || (!path_exists(path) && strchr(path, ':'));
    return is_run || h5_is_hdf5(path);
}

static struct tokenizer *from_model(const char *model, struct casing casing, struct error *err)
{
    struct world alone = world_alone();
    struct pretrained_model source;
    struct tokenizer *t = pretrained_open(&source, model, &alone, err)
                              ? tokenizer_parse(source.record.tokenizer_json, casing, err)
                              : NULL;
    pretrained_close(&source);
    return t;
}

static struct tokenizer *from_corpus(const char *path, struct casing casing, struct error *err)
{
    struct corpus corpus;
    if (!corpus_open(&corpus, path, err))
        return NULL;
    struct tokenizer *t = tokenizer_parse(corpus.tokenizer_json, casing, err);
    corpus_close(&corpus);
    return t;
}

struct tokenizer *tokenizer_from_options(const struct options *o, struct error *err)
{
    const char *path = option(o, OPT_TOKENIZER)->text;
    struct casing casing = {(enum choice)option(o, OPT_LOWERCASE)->count,
                            (enum choice)option(o, OPT_STRIP_ACCENTS)->count};
    if (!names_a_model(path))
        return tokenizer_load(path, casing, err);
    return h5_has_format(path, CORPUS_FORMAT) ? from_corpus(path, casing, err) : from_model(path, casing, err);
}
