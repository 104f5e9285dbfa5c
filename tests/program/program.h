/* Runs the built program through a shell, in the test's scratch folder. */
#pragma once

#include "support/support.h"

#include "base/integer.h"

#include <mpi.h>

#ifdef OPEN_MPI
#define MPI_NAME "Open MPI"
#define MPIRUN_OPTIONS "--oversubscribe --bind-to none"
#define RANK_VARIABLE "OMPI_COMM_WORLD_RANK"
#define MPIRUN_KILLED 137 /* its status after a rank got SIGKILL */
#else
#define MPI_NAME "MPI"
#define MPIRUN_OPTIONS ""
#define RANK_VARIABLE "PMI_RANK"
#define MPIRUN_KILLED 9
#endif

/* Lasts until the next command. */
struct outcome {
    int status;
    const char *out, *err;
};

/*
 * In the command, `bertmill` and `bertmill-emulated` are the built programs, `ranks N` goes before one to start it
 * under mpirun, and `ranks_and_last N "A" "B"` runs A on N ranks and B on one more. `same_model A B` compares two
 * exports but for what they say of their runs, $mpirun is the launcher with its options, and $source is the source
 * tree. A command that hangs is ended, with status 124.
 */
struct outcome shell(const char *format, ...) PRINTF_LIKE(1);

#define assert_status(wanted, ...) \
    do { \
        struct outcome got_ = shell(__VA_ARGS__); \
        ck_assert_msg(got_.status == (wanted), "status %d, not %d: %s", got_.status, wanted, tail(got_.err)); \
    } while (0)

/* Status 2, with `part` in the message. */
#define assert_refused(part, ...) \
    do { \
        struct outcome got_ = shell(__VA_ARGS__); \
        ck_assert_msg(got_.status == 2 && strstr(got_.err, part), "status %d, not 2 with \"%s\": %s", got_.status, \
                      part, tail(got_.err)); \
    } while (0)

/* As much of a text's end as fits in one of Check's messages. */
const char *tail(const char *text);

int count_occurrences(const char *text, const char *part);

/* A file in the scratch folder. It lasts until the next call. */
const char *contents_of(const char *name);

/*
 * Makes corpus.h5, small and easy to learn, with a held-out part; model.json, of 2 layers x 64; and small.ini, a
 * recipe for both with dropout and two stages, which change after step STAGE_1_STEPS.
 */
enum { STAGE_1_STEPS = 24, ALL_STEPS = 32 };
void make_inputs(void);

#define PRETRAIN "bertmill pretrain small.ini --device cpu"

/* model.json's, for the config of another family. */
#define SIZES "\"num_hidden_layers\": 2, \"hidden_size\": 64, \"num_attention_heads\": 2, \"intermediate_size\": 128"
