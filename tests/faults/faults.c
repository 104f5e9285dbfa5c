#include "faults/faults.h"

#include "base/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void make_quick_inputs(void)
{
    make_inputs();
    scratch_file("quick.json", "{\"num_hidden_layers\": 1, \"hidden_size\": 16, \"num_attention_heads\": 1, "
                               "\"intermediate_size\": 16, \"max_position_embeddings\": 32}");
    scratch_file("quick.ini", "model = quick.json\ndata = corpus.h5\nseq-len = 32\nbatch = 4\nlr = 1e-3\nwarmup = 1\n"
                              "eval-every = 7\neval-samples = 4\ncheckpoint-every = 1\nkeep = 1\nhang-timeout = 2m\n");
}

bool thorough(void)
{
    const char *value = getenv("BERTMILL_TEST_THOROUGH");
    return value && strcmp(value, "1") == 0;
}

TCase *fault_case(Suite *suite, const char *name)
{
    TCase *c = test_case(suite, name);
    if (thorough())
        tcase_set_timeout(c, 3600);
    return c;
}

const char *launcher(int ranks)
{
    static char words[32];
    snprintf(words, sizeof words, "ranks %d", ranks);
    return ranks > 1 ? words : "";
}

const char *checkpoint_path(const char *run, int64_t step)
{
    char name[256];
    snprintf(name, sizeof name, "%s/checkpoints/step-%08" PRId64 ".h5", run, step);
    return scratch_path(name);
}

static struct call parse_call(const char *line)
{
    char *rest = NULL;
    struct call c = {.step = (int)strtol(line, &rest, 10)};
    c.number = (int)strtol(rest, &rest, 10);
    int length = (int)strcspn(++rest, " \n");
    snprintf(c.name, sizeof c.name, "%.*s", length, rest);
    c.injected = rest[length] == ' ';
    return c;
}

struct calls read_calls(int rank)
{
    char name[32];
    snprintf(name, sizeof name, "calls.%d", rank);
    const char *line = contents_of(name);
    struct calls calls = {.count = count_occurrences(line, "\n")};
    calls.items = memory_alloc(calls.count, sizeof *calls.items);
    for (int i = 0; i < calls.count; i++, line = strchr(line, '\n') + 1)
        calls.items[i] = parse_call(line);
    return calls;
}

struct calls calls_of_a_save(int ranks, int rank)
{
    assert_status(0, "%s env" PRELOADED QUICK_RUN " --steps 1 --out probe", launcher(ranks));
    struct calls calls = read_calls(rank);
    assert_status(0, "rm -r probe calls.*");
    return calls;
}

static int find_call(const struct calls *calls, const char *name, int start, int direction)
{
    int i = start;
    while (i >= 0 && i < calls->count && strcmp(calls->items[i].name, name) != 0)
        i += direction;
    ck_assert_msg(i >= 0 && i < calls->count, "the preloaded library saw no %s in a save", name);
    return calls->items[i].number;
}

int first_call(const struct calls *calls, const char *name)
{
    return find_call(calls, name, 0, 1);
}

int last_call(const struct calls *calls, const char *name)
{
    return find_call(calls, name, calls->count - 1, -1);
}
