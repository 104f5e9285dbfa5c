#include "base/terminal.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { USUAL_COLUMNS = 80 };

static int columns_of(int descriptor)
{
    struct winsize size;
    if (ioctl(descriptor, TIOCGWINSZ, &size) != 0)
        return 0;
    return size.ws_col ? size.ws_col : USUAL_COLUMNS;
}

/* Open MPI 4's is a link to orterun, and 5's hands over to prterun. */
static bool parent_is_mpirun(void)
{
    char link[48], program[4096] = "";
    snprintf(link, sizeof link, "/proc/%d/exe", (int)getppid());
    const char *name = readlink(link, program, sizeof program - 1) > 0 ? strrchr(program, '/') : NULL;
    return name && (strcmp(name, "/orterun") == 0 || strcmp(name, "/prterun") == 0 || strcmp(name, "/prte") == 0);
}

/* mpirun gives each rank a pipe, and copies from that to its own standard error. */
static int columns_of_mpirun(void)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/fd/2", (int)getppid());
    struct stat own, parents;
    if (fstat(STDERR_FILENO, &own) != 0 || !S_ISFIFO(own.st_mode) || !parent_is_mpirun() || stat(path, &parents) != 0 ||
        !S_ISCHR(parents.st_mode))
        return 0;
    int descriptor = open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return 0;
    int columns = columns_of(descriptor);
    close(descriptor);
    return columns;
}

int terminal_columns(void)
{
    const char *kind = getenv("TERM");
    if (kind && strcmp(kind, "dumb") == 0)
        return 0;
    return isatty(STDERR_FILENO) ? columns_of(STDERR_FILENO) : columns_of_mpirun();
}
