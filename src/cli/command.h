/* One file defines each command, and command.c lists them. */
#pragma once

#include "config/options.h"
#include "dist/world.h"

struct command {
    const char *name;
    enum option_trait id;
    const char *usage, *summary, *example;
    const char *operand; /* describes an operand, for the error when it is missing */
    int min_operands, max_operands;
    /* Returns an option's default for --help as a new string, or NULL to use the table's. The pointer may be NULL. */
    char *(*describe_default)(enum option_id id);

    /*
     * A parallel command runs on every rank, and gets only the options that the user gave. Any other command runs on
     * rank 0 alone, with the defaults filled in unless it takes a recipe. `run` sets `err` unless it returns
     * STATUS_FINISHED or STATUS_PAUSED.
     */
    bool parallel;
    bool needs_no_mpi; /* it is parallel, but starts MPI only under a launcher */
    bool pauses;       /* a signal makes it save and pause, instead of killing it */
    enum status (*run)(struct arguments *a, const struct world *world, struct error *err);
};

extern const struct command vocab_command, prepare_command, tokenize_command, pretrain_command, export_command,
    inspect_command, status_command, stop_command, doctor_command, bench_command, plan_command, finetune_command,
    evaluate_command, predict_command, embed_command, score_command, merge_command, extend_command, report_command;

/* All the commands, in the order of --help. The list ends with NULL. */
extern const struct command *const commands[];

/* Returns NULL if there is no such command. */
const struct command *command_find(const char *name);
