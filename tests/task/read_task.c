/*
 * Runs on each rank for ranks.c, and writes what the rank got to the file rank.N:
 *
 *   read-task TASK FILE TOKENIZER SEQ_LEN   reads a file, and describes its examples or gives the error
 *   read-task allgatherv CALL_BYTES         all-gathers parts of different sizes, and prints the whole
 */
#include "dist/allgatherv.h"
#include "task/tasks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

static int64_t tokenized_bytes;

/* The linker sends the library's calls of tokenizer_encode through counted_encode. */
void real_encode(const struct tokenizer *t, const char *text, int64_t bytes,
                 struct ids *out) __asm__("__real_tokenizer_encode");
void counted_encode(const struct tokenizer *t, const char *text, int64_t bytes,
                    struct ids *out) __asm__("__wrap_tokenizer_encode");

void counted_encode(const struct tokenizer *t, const char *text, int64_t bytes, struct ids *out)
{
    tokenized_bytes += bytes;
    real_encode(t, text, bytes, out);
}

static uint64_t hash_items(uint64_t hash, const void *items, int64_t first, int64_t count, size_t item_bytes)
{
    return count ? XXH3_64bits_withSeed((const char *)items + (size_t)first * item_bytes, (size_t)count * item_bytes,
                                        hash)
                 : hash + 1;
}

static uint64_t hash_text(uint64_t hash, const struct ids *ids, struct token_range text)
{
    hash = hash_items(hash, ids->items, text.start, text.length, sizeof *ids->items);
    return hash_items(hash, ids->spans, text.start, ids->wants_spans ? text.length : 0, sizeof *ids->spans);
}

static void describe(FILE *out, const struct task_set *s)
{
    const struct examples *e = &s->examples;
    uint64_t hash = 0;
    for (int64_t i = 0; i < e->count; i++) {
        const struct example *x = &e->items[i];
        hash = hash_text(hash_text(hash, &e->tokens, x->first), &e->tokens, x->second);
        hash = hash_items(hash, x->answer, 0, SPAN_OUTPUTS, sizeof *x->answer) + (uint64_t)x->targets;
        hash = hash_items(hash, e->targets, e->first_targets[i], e->first_targets[i + 1] - e->first_targets[i],
                          sizeof *e->targets);
    }
    fprintf(out, "%" PRId64 " examples, hash %" PRIx64 ", fingerprint %" PRIx64 ", cut %" PRId64 " of %" PRId64 "\n",
            e->count, hash, s->fingerprint, s->cut_tokens, s->all_tokens);
}

static void read_file(FILE *out, const struct world *w, char **words)
{
    struct error err;
    struct tokenizer *t = tokenizer_load(words[2], (struct casing){0}, &err);
    const struct task *task = strcmp(words[0], fill_mask_task.name) == 0 ? &fill_mask_task : task_find(words[0]);
    require(t && task);
    struct task_request r = {.purpose = task == &fill_mask_task ? FOR_PREDICTING : FOR_TRAINING,
                             .path = words[1],
                             .world = w,
                             .tokenizer = t,
                             .token_types = 2,
                             .seq_len = strtol(words[3], NULL, 10),
                             .settings = json_object()};
    struct task_set s;
    if (task_read(&s, task, &r, &err))
        describe(out, &s);
    else
        fprintf(out, "error: %s\n", err.message);
    fprintf(out, "tokenized %" PRId64 "\n", tokenized_bytes);
    task_close(&s);
    json_decref(r.settings);
    tokenizer_free(t);
}

/* Four ranks own 3, 0, 7 and 1 items of two letters. */
static void gather_letters(FILE *out, const struct world *w, int call_bytes)
{
    static const int64_t starts[] = {0, 3, 3, 10, 11};
    char letters[] = "......................";
    require(w->size == 4);
    for (int64_t i = 2 * starts[w->rank]; i < 2 * starts[w->rank + 1]; i++)
        letters[i] = (char)('a' + i);
    allgatherv(w, letters, starts, 2, call_bytes);
    fprintf(out, "%s\n", letters);
}

int main(int count, char **words)
{
    struct world w;
    struct error err;
    require((count == 3 || count == 5) && world_start(&w, &err));
    char name[32];
    snprintf(name, sizeof name, "rank.%d", w.rank);
    FILE *out = fopen(name, "w");
    require(out);
    if (count == 3)
        gather_letters(out, &w, (int)strtol(words[2], NULL, 10));
    else
        read_file(out, &w, words + 1);
    require(fclose(out) == 0);
    world_stop(&w);
    return EXIT_SUCCESS;
}
