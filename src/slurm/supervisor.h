/*
 * The supervisor is the process that job.sbatch becomes. It starts the ranks, and carries a run to its end over time
 * limits, preemption and crashes. It uses neither MPI nor a GPU.
 */
#pragma once

/* The command under which bertmill is the supervisor. */
#define SUPERVISOR_COMMAND "supervise-for-slurm"

/* The words are the job script's path, the program that the ranks run, and its arguments. Returns the exit status. */
int supervisor_main(int count, char *const *words);
