#include "program/program.h"

#include "base/file.h"
#include "base/random.h"
#include "faults/preload/clock.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

static const char preamble[] =
    "source=$(cd \"${BERTMILL_SOURCE:-.}\" && pwd); build=$(cd \"${BERTMILL_BUILD:-.}\" && pwd)\n"
    "PATH=$build:$build/tests:$PATH\n"
    "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMP_NUM_THREADS=1\n"
    /* These two only save time: a second of probing for networks, and one of waiting after a status that is not 0. */
    "export OMPI_MCA_pml=ob1 OMPI_MCA_odls_base_sigkill_timeout=0\n"
    /* This saves time too: hwloc need not look for GPUs and disks, or visit each core to identify it. */
    "export HWLOC_COMPONENTS=-x86,-linuxio HWLOC_PLUGINS_PATH=/nonexistent\n"
    /* Tests run side by side, so there are seldom enough cores, and a thread that spins holds up the one it awaits. */
    "export OMPI_MCA_mpi_yield_when_idle=1 OMP_WAIT_POLICY=passive\n"
    "export OMPI_MCA_orte_execute_quiet=1 OMPI_MCA_btl=self,vader\n"
    /* MPICH's UCX would share memory through files, which some tests limit in size. */
    "export UCX_TLS=self,sysv\n"
    "export mpirun=\"${MPIRUN:-mpirun} " MPIRUN_OPTIONS "\"\n"
    "ranks() { count=$1; shift; $mpirun -n \"$count\" \"$@\"; }\n"
    /* This avoids mpirun's syntax "A : B" for two commands, on which Open MPI 5.0.7 crashes. */
    "ranks_and_last() { ranks $(($1 + 1)) sh -c \"test \\$" RANK_VARIABLE " = $1 && exec $3; exec $2\"; }\n"
    "model_config() { json-tool without bertmill_sampling <\"$1/config.json\"; }\n"
    "same_model() { diff -r -x README.md -x .bertmill-export.json -x config.json \"$1\" \"$2\" &&\n"
    "    config=$(model_config \"$1\") && test -n \"$config\" && test \"$config\" = \"$(model_config \"$2\")\"; }\n"
    "cd \"$(dirname \"$0\")\"\n"
    /* Open MPI 4's mpiruns share a temporary folder, and one that ends may remove it under one that starts. */
    "export OMPI_MCA_orte_tmpdir_base=\"${PWD%/*}\"\n";

static const char *read_into(struct buffer *b, const char *name)
{
    struct error err;
    b->length = 0;
    assert_ok(file_read(scratch_path(name), 1 << 30, b, &err), &err);
    return b->data;
}

const char *contents_of(const char *name)
{
    static struct buffer contents;
    return read_into(&contents, name);
}

struct outcome shell(const char *format, ...)
{
    FILE *script = fopen(scratch_path("command.sh"), "w");
    ck_assert_ptr_nonnull(script);
    va_list args;
    va_start(args, format);
    fputs(preamble, script);
    vfprintf(script, format, args);
    va_end(args);
    fclose(script);

    /*
     * When ranks exit with an error, Open MPI's libevent now and then warns of a socket that is closed already, and
     * mpirun's PMIx of a rank that has left. Open MPI 5 cannot be kept from its own notice, between two rules.
     * Whether there are too few cores depends on the machine.
     */
    char *command = string_format("errors='%s'; timeout 500 sh '%s' </dev/null >'%s' 2>\"$errors\"; status=$?\n"
                                  "sed -i '/^\\[warn\\] Epoll /d; /^\\[.*\\] PMIX ERROR: PMIX_ERR_UNREACH /d; "
                                  "/warning: too few cores/d; "
                                  "/^-\\{70,\\}$/,/^-\\{70,\\}$/d' \"$errors\"; exit $status",
                                  scratch_path("stderr"), scratch_path("command.sh"), scratch_path("stdout"));
    int status = system(command); /* NOLINT(bugprone-command-processor): a shell is what is wanted */
    free(command);
    static struct buffer out, err;
    return (struct outcome){WEXITSTATUS(status), read_into(&out, "stdout"), read_into(&err, "stderr")};
}

double simulated_seconds(int rank)
{
    char name[32];
    snprintf(name, sizeof name, "clock.%d", rank);
    struct simulated_clock clock;
    FILE *file = fopen(scratch_path(name), "rb");
    ck_assert_msg(file && fread(&clock, sizeof clock, 1, file) == 1, "rank %d had no simulated clock", rank);
    fclose(file);
    return 1e-6 * (double)(clock.ticked_us + clock.slept_us);
}

const char *tail(const char *text)
{
    return text + max64(0, (int64_t)strlen(text) - 1500);
}

int count_occurrences(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

/* Documents of 1 to 12 sentences, from so few words that the loss falls within a few steps. */
static void write_text(void)
{
    static const char *const words[][3] = {
        {"The", "A", "One"},  {"small", "old", "long"},    {"river", "stone", "wind"},
        {"is", "was", "has"}, {"in the", "on a", "under"}, {"water.", "ground.", "light at the end of the day."},
    };
    struct buffer text = {0};
    uint64_t draw = 0;
    for (int document = 0; document < 24; document++) {
        for (int sentence = 0; sentence <= document % 12; sentence++)
            for (int slot = 0; slot < COUNT_OF(words); slot++)
                buffer_printf(&text, "%s%c", words[slot][random_below(random_at(0, draw++), 3)],
                              slot + 1 < COUNT_OF(words) ? ' ' : '\n');
        buffer_printf(&text, "\n");
    }
    scratch_file("text.txt", text.data);
    buffer_free(&text);
}

void make_inputs(void)
{
    write_text();
    scratch_file("model.json", "{" SIZES ", \"max_position_embeddings\": 96}");
    scratch_file("small.ini",
                 "model = model.json\ndata = corpus.h5\nseq-len = 32, 96\nsteps = 24, 8\nbatch = 13, 4\n"
                 "optimizer = adamw\nlr = 4e-3, 1e-3\nwarmup = 3, 25%\neval-every = 10\neval-samples = 9\n");
    assert_status(0, "bertmill prepare text.txt --documents blank --tokenizer \"$source/data/sample/vocab.txt\" "
                     "--holdout 0.2 --out corpus.h5");
}
