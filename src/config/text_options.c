#include "config/text_options.h"

#include "base/file.h"
#include "config/devices.h"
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
    struct pretrained_model pretrained;
    struct tokenizer *t = pretrained_open(&pretrained, model, &alone, err)
                              ? tokenizer_parse(pretrained.info.tokenizer_json, casing, err)
                              : NULL;
    pretrained_close(&pretrained);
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

struct tokenizer *tokenizer_from_path(const char *path, struct casing casing, struct error *err)
{
    if (!names_a_model(path))
        return tokenizer_load(path, casing, err);
    return h5_has_format(path, CORPUS_FORMAT) ? from_corpus(path, casing, err) : from_model(path, casing, err);
}

struct tokenizer *tokenizer_from_options(const struct options *o, struct error *err)
{
    struct casing casing = {(enum choice)option(o, OPT_LOWERCASE)->count,
                            (enum choice)option(o, OPT_STRIP_ACCENTS)->count};
    return tokenizer_from_path(option(o, OPT_TOKENIZER)->text, casing, err);
}

struct reading_options reading_from_arguments(const struct arguments *a, const struct world *world)
{
    const struct options *o = &a->options;
    return (struct reading_options){
        .inputs = a->operands,
        .input_count = a->operand_count,
        .text_field = option(o, OPT_TEXT_FIELD)->text,
        .documents = option(o, OPT_DOCUMENTS)->text,
        .encoding = option(o, OPT_ENCODING)->text,
        .skip_bad_records = option_is_on(o, OPT_SKIP_BAD_RECORDS),
        .threads = devices_count_threads(o, world, true),
    };
}
