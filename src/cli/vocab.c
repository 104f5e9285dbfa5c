#include "cli/command.h"
#include "config/text_options.h"
#include "text/vocab/training.h"

#include <limits.h>

static enum status run(struct arguments *a, const struct world *world, struct error *err)
{
    const struct options *o = &a->options;
    struct vocab_request request = {
        .reading = reading_from_arguments(a, world),
        .type = (enum vocab_type)option(o, OPT_VOCAB_TYPE)->count,
        .size = (int32_t)option(o, OPT_SIZE)->count,
        .casing = {option_is_on(o, OPT_VOCAB_LOWERCASE), option_is_on(o, OPT_VOCAB_STRIP_ACCENTS)},
        .out = option(o, OPT_VOCAB_OUT)->text,
        .overwrite = option_is_on(o, OPT_OVERWRITE),
    };
    return vocab_train(&request, err) ? STATUS_FINISHED : err->status;
}

const struct command vocab_command = {
    .name = "vocab",
    .id = VOCAB,
    .usage = "TEXT... [--type wordpiece|bpe|unigram] --size N [--lowercase] [--strip-accents] --out tokenizer.json",
    .summary = "Train a WordPiece, BPE or Unigram vocabulary for a new language or domain",
    .example = "bertmill vocab extracted/ --size 32000 --out tokenizer.json",
    .operand = "files or folders of text",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .run = run,
};
