/* The command that starts the ranks: srun with the MPI plugin that suits the program, or mpirun, and any container. */
#pragma once

#include "slurm/allocation.h"

/* The families of MPI libraries, which want different launchers. */
enum mpi_family { MPI_FAMILY_OPEN_MPI, MPI_FAMILY_MPICH, MPI_FAMILY_MPICH_ON_PMIX, MPI_FAMILY_CRAY };

/* From the text of MPI_Get_library_version. Intel MPI and MVAPICH count as MPICH, from which they derive. */
enum mpi_family launcher_mpi_family(const char *library_version);

/* The best for this MPI among the plugins that `srun --mpi=list` printed, or NULL if none suits it. */
const char *launcher_choose_plugin(enum mpi_family mpi, const char *listing);

/* Starts as {0}. */
struct launcher {
    struct words user;      /* BERTMILL_LAUNCHER: the launcher, and options that follow those added here */
    struct words container; /* BERTMILL_CONTAINER: a command that goes before the program, or options of srun */
    enum mpi_family mpi;
    const char *plugin; /* for srun --mpi; may be NULL if the user has named the launcher */
};

/* Reads those two variables. */
void launcher_read_settings(struct launcher *l);

/* Adds what goes before a command that is to run once, on one node, where the program would: in its container. */
void launcher_add_container(struct words *command, const struct launcher *l);

/* Chooses what the user has not. */
bool launcher_choose(struct launcher *l, const char *library_version, struct error *err);

/* False for a launcher that is neither srun nor an mpirun: it gets no options. */
bool launcher_gets_the_layout(const struct launcher *l);

/* Adds all that goes before the program, to start it as these ranks. */
void launcher_add_command(struct words *command, const struct launcher *l, const struct rank_layout *ranks);

/*
 * For a start that left no trace: finds out by a trial whether the launcher's own options are at fault, which no
 * restart would mend. In doubt the answer is no, because a bad node or a busy controller also leaves no trace.
 */
bool launcher_is_misused(const struct launcher *l, const struct rank_layout *ranks, const char *program);

/* Whether a launcher's output has the words with which srun and the mpiruns refuse a command line. */
bool launcher_reports_misuse(const char *output);

void launcher_free(struct launcher *l);
