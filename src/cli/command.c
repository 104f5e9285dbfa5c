#include "cli/command.h"

#include <string.h>

const struct command *const commands[] = {&vocab_command,    &prepare_command,  &tokenize_command, &plan_command,
                                          &pretrain_command, &finetune_command, &evaluate_command, &predict_command,
                                          &embed_command,    &score_command,    &status_command,   &stop_command,
                                          &report_command,   &inspect_command,  &merge_command,    &extend_command,
                                          &export_command,   &doctor_command,   &bench_command,    NULL};

const struct command *command_find(const char *name)
{
    const struct command *const *c = commands;
    while (*c && strcmp((*c)->name, name) != 0)
        c++;
    return *c;
}
