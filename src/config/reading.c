#include "config/reading.h"

#include "config/devices.h"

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
