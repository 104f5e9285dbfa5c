#include "task/embed/vector_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/meter.h"
#include "base/unit_vector.h"
#include "dist/watchdog.h"
#include "io/npy.h"
#include "task/table/text_stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* A rank's share of a round has text for about this many full micro-batches, at four bytes a token. */
enum { ROUND_MICRO_BATCHES = 8, BYTES_PER_TOKEN = 4 };

/* A text counts as at least this many bytes, and as no more than the model can read of it. */
enum { MIN_TEXT_BYTES = 16, MAX_ROUND_BYTES = 1 << 28 };

struct writer {
    const struct vector_file_request *r;
    const struct world *world;
    struct text_stream *stream; /* on rank 0 */
    struct loaded_model *model;
    char *partial;
    int descriptor;
    struct buffer round; /* its texts, each followed by a NUL */
    int64_t round_weight;
    int64_t rows;              /* of all the ranks, before this round */
    int64_t tokens, cut_texts; /* of this rank */
};

static int64_t weight_of(const struct writer *w, int64_t bytes)
{
    return MIN_TEXT_BYTES + min64(bytes, BYTES_PER_TOKEN * w->r->input->seq_len);
}

static bool read_round(struct writer *w, struct error *err)
{
    for (int64_t weight = 0; weight < w->round_weight && w->round.length < MAX_ROUND_BYTES;) {
        struct text text;
        if (!text_stream_next(w->stream, &text, err))
            return false;
        if (!text.data)
            break;
        buffer_append(&w->round, text.data, text.bytes + 1);
        weight += weight_of(w, text.bytes);
    }
    return true;
}

struct share {
    const char *texts;
    int64_t first, count, all; /* counted in the round's texts */
};

/* The ranks take consecutive texts, of about the same weight each. */
static struct share find_share(const struct writer *w)
{
    const char *end = w->round.data + w->round.length;
    int64_t total = 0, before = 0;
    for (const char *at = w->round.data; at < end; at += strlen(at) + 1)
        total += weight_of(w, (int64_t)strlen(at));
    struct share s = {0};
    for (const char *at = w->round.data; at < end; at += strlen(at) + 1, s.all++) {
        int64_t owner = before * w->world->size / max64(total, 1);
        s.first += owner < w->world->rank;
        s.texts = owner == w->world->rank && s.count++ == 0 ? at : s.texts;
        before += weight_of(w, (int64_t)strlen(at));
    }
    return s;
}

static struct examples begin_examples(const struct task_request *input)
{
    struct examples e = examples_begin(input->tokenizer, input->token_types, false);
    e.head = input->head;
    return e;
}

static struct examples tokenize_share(struct writer *w, struct share s)
{
    const struct task_request *input = w->r->input;
    struct examples e = begin_examples(input);
    struct buffer text = {0};
    for (const char *at = s.texts; e.count < s.count; at += strlen(at) + 1) {
        text.length = 0;
        buffer_printf(&text, "%s", w->r->prefix);
        buffer_append(&text, at, (int64_t)strlen(at));
        int64_t start = e.tokens.count;
        tokenizer_encode(input->tokenizer, text.data, text.length, &e.tokens);
        struct token_range whole = {start, (int32_t)(e.tokens.count - start)};
        struct example x = example_of_text(&e, whole, input->seq_len);
        examples_add(&e, x);
        e.tokens.count = start + x.first.length;
        w->cut_texts += x.first.length < whole.length;
        w->tokens += example_length(&e, &x);
    }
    buffer_free(&text);
    return e;
}

static void finish_vector(const void *request, int64_t example, const float *vector, float *result)
{
    (void)example;
    const struct vector_file_request *r = request;
    float scale = r->normalized_size ? (float)inverse_length(vector, r->normalized_size) : 1;
    for (int64_t i = 0; i < r->size; i++)
        result[i] = scale * vector[i];
}

static bool refuse_write(const struct writer *w, struct error *err)
{
    return error_fail(err, "cannot write %s: %s", w->partial, strerror(errno));
}

static bool embed_share(struct writer *w, struct share s, struct error *err)
{
    struct examples e = tokenize_share(w, s);
    struct evaluator evaluator = {&e, w->r->size, (void *)w->r, .postprocess = finish_vector};
    evaluator_open(&evaluator);
    bool ok = inference_run_alone(w->model, &evaluator, err) &&
              (npy_write_rows(w->descriptor, evaluator.results, w->rows + s.first, s.count, w->r->size) ||
               refuse_write(w, err));
    evaluator_close(&evaluator);
    examples_free(&e);
    return ok;
}

/* Collective. Rank 0 reads the next round while the slower ranks finish this one. */
static bool run_rounds(struct writer *w, struct error *err)
{
    bool is_reader = w->world->rank == 0, ok = true;
    struct meter meter = meter_begin("embedded", is_reader ? text_stream_total_bytes(w->stream) : 0);
    for (;;) {
        w->round.length = 0;
        if (!world_agree(w->world, ok && (!is_reader || read_round(w, err)), err))
            return false;
        world_broadcast_buffer(w->world, 0, &w->round);
        if (w->round.length == 0)
            return true;
        struct share s = find_share(w);
        ok = s.count == 0 || embed_share(w, s, err);
        w->rows += s.all;
        watchdog_progress();
        if (is_reader)
            meter_show(&meter, text_stream_done_bytes(w->stream));
    }
}

/* Collective. */
static bool open_file(struct writer *w, struct error *err)
{
    if (!world_agree(w->world, w->world->rank != 0 || (w->partial = file_begin_partial(w->r->out, err)), err))
        return false;
    world_broadcast_string(w->world, 0, &w->partial);
    w->descriptor = open(w->partial, O_WRONLY | O_CLOEXEC);
    return world_agree(
        w->world,
        w->descriptor >= 0 ||
            error_set(err, "rank %d cannot open %s: %s. --out must be on a file system that all the ranks share",
                      w->world->rank, w->partial, strerror(errno)),
        err);
}

/* Collective. The header goes last, so a partial file that is left behind does not load. */
static bool commit_file(const struct writer *w, struct error *err)
{
    return world_agree(w->world, fsync(w->descriptor) == 0 || refuse_write(w, err), err) &&
           world_agree(w->world,
                       w->world->rank != 0 ||
                           ((npy_write_header(w->descriptor, w->rows, w->r->size) || refuse_write(w, err)) &&
                            file_commit(w->partial, w->r->out, err)),
                       err);
}

/* Collective. */
static void report(const struct writer *w, double seconds)
{
    int64_t counts[] = {w->tokens, w->cut_texts};
    world_sum_counts(w->world, counts, COUNT_OF(counts));
    if (counts[1] > 0)
        log_info("texts that were cut to --seq-len %s: %s", format_count(w->r->input->seq_len).text,
                 format_count(counts[1]).text);
    log_info("wrote %s: %s x %s in %.1fs, at %.1f texts/s and %s tokens/s", w->r->out, format_count(w->rows).text,
             format_count(w->r->size).text, seconds, (double)w->rows / seconds,
             format_count((int64_t)((double)counts[0] / seconds)).text);
}

bool vector_file_write(const struct vector_file_request *r, struct inference_request model, struct error *err)
{
    const struct world *world = model.world;
    int64_t share_weight = model.device->max_useful_tokens * ROUND_MICRO_BATCHES * BYTES_PER_TOKEN;
    struct writer w = {r, world, .descriptor = -1, .round_weight = share_weight * world->size};
    struct examples none = begin_examples(r->input);
    model.data = (struct evaluation_data){.evaluator = &(struct evaluator){.examples = &none},
                                          .rules.seq_len = r->input->seq_len};
    model.batch = share_weight / MIN_TEXT_BYTES / ROUND_MICRO_BATCHES * world->size;
    watchdog_enter("reading texts", 0);
    bool ok = world_agree(world, world->rank != 0 || (w.stream = text_stream_open(r->input, err)), err) &&
              open_file(&w, err) && (w.model = inference_load(&model, err));
    double start_s = clock_now_s();
    ok = ok && run_rounds(&w, err) && commit_file(&w, err);
    if (ok)
        report(&w, clock_now_s() - start_s);
    if (w.descriptor >= 0)
        close(w.descriptor);
    if (!ok && w.partial && world->rank == 0)
        unlink(w.partial);
    free(w.partial);
    buffer_free(&w.round);
    inference_unload(w.model);
    text_stream_close(w.stream);
    examples_free(&none);
    return ok;
}
