/*
 * Lists the kernels that a model's layers launch on an emulated GPU, as JSON for bench/kernels.py.
 *
 *     profile CONFIG.json LENGTH SAMPLES
 *
 * A layer runs from one attention to the next. The last is left out, since it does less work than the others. Every
 * GEMM that has a fused epilogue uses it.
 */
#include "emulator/counts/counter.h"
#include "emulator/counts/rig.h"
#include "model/config_json.h"

#include <stdlib.h>

static json_t *visit(const struct runner *runner, const struct node *n, enum direction direction)
{
    int64_t first = counter_kernel_count();
    rig_visit(runner, n, direction);
    json_t *launches = json_array();
    for (int64_t i = first; i < counter_kernel_count(); i++) {
        struct counted_kernel k = counter_kernel(i);
        json_array_append_new(launches,
                              json_pack("{ss sI sI sI}", "symbol", k.symbol, "threads", (json_int_t)k.threads,
                                        "shared_bytes", (json_int_t)k.shared_bytes, "bytes", (json_int_t)k.bytes));
    }
    return launches;
}

/* The forward pass has reached `first`. The counts do not depend on the values, which need not make sense. */
static json_t *profile_layer(const struct runner *runner, const struct node *first, const struct node *end)
{
    json_t *launches = json_array();
    for (const struct node *n = first; n < end; n++)
        json_array_extend(launches, visit(runner, n, FORWARD));
    for (const struct node *n = end - 1; n >= first; n--)
        json_array_extend(launches, visit(runner, n, BACKWARD));
    return json_pack("{si so}", "window", first->window, "launches", launches);
}

int main(int argc, char **argv)
{
    struct error err;
    struct model_config model;
    if (argc != 4)
        fatal("usage: profile CONFIG.json LENGTH SAMPLES");
    if (!model_config_read(&model, argv[1], &err))
        fatal("%s", err.message);
    static struct rig r;
    rig_open(&r, &model, (struct rig_batch){strtol(argv[2], NULL, 10), strtol(argv[3], NULL, 10), 1});
    rig_fuse_epilogues(&r);
    const struct runner *runner = rig_feed(&r);
    const struct graph *g = runner->graph;

    const struct node *first = next_attention(g, g->nodes), *end = NULL;
    for (const struct node *n = g->nodes; n < first; n++)
        rig_visit(runner, n, FORWARD);
    json_t *layers = json_array();
    for (; (end = next_attention(g, first + 1)); first = end)
        json_array_append_new(layers, profile_layer(runner, first, end));
    json_t *all = json_pack("{sI so}", "tokens", (json_int_t)runner->feed->rows[ROWS_TOKENS].count, "layers", layers);
    return json_dumpf(all, stdout, 0) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
