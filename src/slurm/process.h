/*
 * The supervisor's child processes, and the signals that Slurm sends it: TERM, INT, USR1 and USR2. An exit status is
 * given as a shell gives it: 128 + N for death by signal N, and 127 for a command that cannot be started.
 */
#pragma once

#include "base/memory.h"
#include "slurm/words.h"

#include <sys/types.h>

enum { PROCESS_NOT_STARTED = 127 };

/* From now on, those signals are recorded and do not end this process. */
void process_catch_signals(void);

/* The last of them to have arrived, or 0. No later signal replaces TERM. */
int process_last_signal(void);

/* "TERM" for SIGTERM, and so on. */
const char *process_signal_name(int number);

/* Replaces this process, and hands the last signal on to the new program. Returns only if that fails. */
void process_replace(const struct words *command);

/* Starts a child that shares this process's output. Returns 0, having said why, if it cannot. */
pid_t process_start(const struct words *command);

/* Returns 0 once the child has ended, with its exit status in *status, or earlier the number of a new signal. */
int process_wait(pid_t child, int *status);

enum process_stderr { STDERR_SHOWN, STDERR_HIDDEN, STDERR_CAPTURED };

/*
 * Runs a short command, appends its standard output to `output` unless that is NULL, and returns its exit status. The
 * command is shielded from the signals: requeueing a job sends TERM to the scontrol that asked for it, too.
 */
int process_run(const struct words *command, enum process_stderr errors, struct buffer *output);

/* process_run for a command whose words are known: PROCESS_RUN(STDERR_SHOWN, NULL, "scontrol", "requeue", id). */
#define PROCESS_RUN(errors, output, ...) \
    process_run(&(struct words){.items = (char **)(const char *[]){__VA_ARGS__, NULL}}, errors, output)

/* Whether `name` is an executable file, or a command on the PATH. */
bool process_can_find(const char *name);
