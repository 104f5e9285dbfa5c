#include "slurm/program.h"

#include "slurm/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A NUL goes before each fact, since a site's prolog or a container may print text of its own first. */
void program_facts_print(const struct program_facts *facts)
{
    printf("%c%s%c%s%c", '\0', facts->mpi_library, '\0', facts->run ? facts->run : "", '\0');
}

static bool parse(struct program_facts *facts, const struct buffer *answer)
{
    const char *end = answer->data + answer->length, *library = strchr(answer->data, '\0') + 1;
    const char *run = library < end ? strchr(library, '\0') + 1 : end;
    if (run < end)
        *facts = (struct program_facts){string_copy(library), *run ? string_copy(run) : NULL};
    return run < end;
}

bool program_facts_ask(struct program_facts *facts, const struct launcher *launcher, const char *program,
                       const struct words *arguments, struct error *err)
{
    struct words command = {0};
    launcher_add_container(&command, launcher);
    words_add(&command, "%s", program);
    words_add(&command, PROGRAM_DESCRIBE);
    words_add_all(&command, arguments);
    struct buffer answer = {0};
    int status = process_run(&command, STDERR_SHOWN, &answer);
    bool ok = status == 0 && parse(facts, &answer);
    buffer_free(&answer);
    words_free(&command);
    if (status == STATUS_BAD_INPUT)
        return error_set(err, "bertmill refused its command line or input");
    return ok || error_set(err, "%s does not run here as bertmill would: it ended with status %d", program, status);
}

void program_facts_free(struct program_facts *facts)
{
    free(facts->mpi_library);
    free(facts->run);
}
