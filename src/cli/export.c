#include "train/export.h"

#include "cli/command.h"
#include "cli/devices.h"
#include "cli/model_card.h"

static enum status run(struct arguments *a, const struct world *world, struct error *err)
{
    struct model_source source;
    struct device *cpu = source_open(&source, a->operands[0], world, err) ? devices_open_host(world, err) : NULL;
    const char *folder = option(&a->options, OPT_EXPORT_OUT)->text;
    bool ok = cpu && export_model(&source, folder, cpu, err) && model_card_write(&source, folder, err);
    if (cpu)
        cpu->backend->close(cpu);
    source_close(&source);
    return ok ? STATUS_FINISHED : err->status;
}

const struct command export_command = {
    .name = "export",
    .id = EXPORT,
    .usage = "MODEL --out DIR",
    .summary = "Write a model (a checkpoint, RUN, RUN:STEP or a folder) as a folder that transformers loads",
    .example = "bertmill export runs/large --out bert-large",
    .operand = "a run folder or a checkpoint",
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
