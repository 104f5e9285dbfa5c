/*
 * What the supervisor must know of the program that it starts. It asks, because that program may be in a container,
 * and the supervisor outside it.
 */
#pragma once

#include "slurm/launcher.h"

/* The command that answers. It takes the arguments that the ranks will get. */
#define PROGRAM_DESCRIBE "describe-for-slurm"

struct program_facts {
    char *mpi_library; /* the text of MPI_Get_library_version */
    char *run;         /* the absolute path of the run folder; NULL for a command that has none, and so runs once */
    bool sees_job;     /* Slurm's variables reach it, and so will those by which MPI connects the ranks */
    bool needs_fuse;   /* its image is mounted by squashfuse, which dies of any signal that Slurm sends to the step */
};

/* The program's side. */
void program_facts_print(const struct program_facts *facts);

/* The supervisor's side. If the program refuses the arguments, it has said why. */
bool program_facts_ask(struct program_facts *facts, const struct launcher *launcher, const char *program,
                       const struct words *arguments, struct error *err);

void program_facts_free(struct program_facts *facts);
