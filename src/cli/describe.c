#include "cli/describe.h"

#include "base/file.h"
#include "cli/arguments.h"
#include "config/resolve.h"
#include "slurm/program.h"

#include <stdlib.h>
#include <string.h>

static bool find_run_folder(const struct command *command, int count, char *const *words, char **run, struct error *err)
{
    struct world alone = world_alone();
    struct arguments a;
    bool ok = arguments_parse(&a, command, count, words, err);
    if (ok && command->id == FINETUNE)
        arguments_drop_first_operand(&a);
    ok = ok && resolve_folder(&a, &alone, err);
    if (ok)
        *run = path_absolute(option(&a.options, OPT_RUN_OUT)->text);
    arguments_free(&a);
    return ok;
}

static bool has_squashfuse_mount(void)
{
    struct buffer mounts = {0};
    struct error ignored;
    bool found = file_read("/proc/self/mounts", 1 << 24, &mounts, &ignored) && strstr(mounts.data, " fuse.squashfuse");
    buffer_free(&mounts);
    return found;
}

bool describe_for_slurm(int count, char *const *words, struct error *err)
{
    const struct command *command = count > 0 ? command_find(words[0]) : NULL;
    bool trains = command && command->id & TRAINING && !arguments_want_help_or_version(count - 1, words + 1);
    struct program_facts facts = {.mpi_library = world_library_details(),
                                  .sees_job = getenv("SLURM_JOB_ID"),
                                  .needs_fuse = has_squashfuse_mount()};
    bool ok = !trains || find_run_folder(command, count - 1, words + 1, &facts.run, err);
    if (ok)
        program_facts_print(&facts);
    program_facts_free(&facts);
    return ok;
}
