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
enum { MIN_TEXT_BYTES = 16, MAX_ROUND_BYTES = 1 << 30 };

struct vector_writer {
    const struct vector_file_request *r;
    const struct world *world;
    struct text_stream *stream; /* on rank 0 */
    struct loaded_model *model;
    char *partial;
    bool keeps_partial; /* it is complete, but could not be renamed */
    int descriptor;
    struct buffer round; /* on rank 0: its texts, each followed by a NUL */
    struct buffer share; /* this rank's part of those */
    int64_t round_weight;
    int64_t rows;                           /* of all the ranks, before this round */
    int64_t tokens, cut_texts, empty_texts; /* of this rank */
};

static int64_t weight_of(const struct vector_writer *w, int64_t bytes)
{
    return MIN_TEXT_BYTES + min64(bytes, BYTES_PER_TOKEN * w->r->input->seq_len);
}

static bool read_round(struct vector_writer *w, struct error *err)
{
    for (int64_t weight = 0; weight < w->round_weight && w->round.length < MAX_ROUND_BYTES;) {
        struct text text;
        if (!text_stream_next(w->stream, &text, err))
            return false;
        if (!text.data)
            break;
        if (text.bytes >= MAX_ROUND_BYTES)
            return error_set(err, "%s has a text of more than 1 GiB: split or remove it", request_name(w->r->input));
        buffer_append(&w->round, text.data, text.bytes + 1);
        weight += weight_of(w, text.bytes);
    }
    return true;
}

/* Gives each rank consecutive texts, of about the same weight. */
static void split_round(const struct vector_writer *w, int *bytes)
{
    int64_t total = 0, before = 0;
    for (int64_t at = 0, length = 0; at < w->round.length; at += length + 1) {
        length = (int64_t)strlen(w->round.data + at);
        total += weight_of(w, length);
    }
    for (int64_t at = 0, length = 0; at < w->round.length; at += length + 1) {
        length = (int64_t)strlen(w->round.data + at);
        bytes[before * w->world->size / max64(total, 1)] += (int)length + 1;
        before += weight_of(w, length);
    }
}

struct share {
    const char *texts;
    int64_t first, count, all; /* counted in the round's texts */
};

/* Collective. */
static struct share receive_share(struct vector_writer *w)
{
    int *bytes = memory_alloc(w->world->rank == 0 ? w->world->size : 1, sizeof *bytes);
    split_round(w, bytes);
    world_scatter(w->world, w->round.data, bytes, &w->share);
    free(bytes);
    struct share s = {.texts = w->share.data};
    for (const char *at = s.texts; at < s.texts + w->share.length; at += strlen(at) + 1)
        s.count++;
    s.first = s.all = s.count;
    world_prefix_sum(w->world, &s.first, 1);
    world_sum_counts(w->world, &s.all, 1);
    return s;
}

static struct examples begin_examples(const struct task_request *input)
{
    struct examples e = examples_begin(input->tokenizer, input->token_types, false);
    e.head = input->head;
    return e;
}

static struct examples tokenize_share(struct vector_writer *w, struct share s)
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
        w->empty_texts += text_trim(text_of(at)).bytes == 0;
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

static bool refuse_write(const struct vector_writer *w, struct error *err)
{
    return error_fail(err, "cannot write %s: %s", w->partial, strerror(errno));
}

static bool embed_share(struct vector_writer *w, struct share s, struct error *err)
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
static bool run_rounds(struct vector_writer *w, struct error *err)
{
    bool is_reader = w->world->rank == 0, ok = true;
    struct meter meter = meter_begin("embedded", is_reader ? text_stream_total_bytes(w->stream) : 0);
    for (;;) {
        w->round.length = 0;
        if (!world_agree(w->world, ok && (!is_reader || read_round(w, err)), err))
            return false;
        struct share s = receive_share(w);
        if (s.all == 0)
            return true;
        ok = s.count == 0 || embed_share(w, s, err);
        w->rows += s.all;
        watchdog_progress();
        if (is_reader)
            meter_show(&meter, text_stream_done_bytes(w->stream));
    }
}

/* Collective. */
static bool open_file(struct vector_writer *w, struct error *err)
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

/* The header goes last, so a partial file that is left behind does not load. */
static bool finish_file(struct vector_writer *w, struct error *err)
{
    if (!npy_write_header(w->descriptor, w->rows, w->r->size))
        return refuse_write(w, err);
    w->keeps_partial = !w->r->may_replace && path_exists(w->r->out);
    return w->keeps_partial
               ? error_fail(err, "%s has appeared in the meantime, so the vectors stay in %s", w->r->out, w->partial)
               : file_commit(w->partial, w->r->out, err);
}

/* Collective. */
static bool commit_file(struct vector_writer *w, struct error *err)
{
    return world_agree(w->world, fsync(w->descriptor) == 0 || refuse_write(w, err), err) &&
           world_agree(w->world, w->world->rank != 0 || finish_file(w, err), err);
}

/* Collective. */
static void report(const struct vector_writer *w, double seconds)
{
    int64_t counts[] = {w->tokens, w->cut_texts, w->empty_texts};
    world_sum_counts(w->world, counts, COUNT_OF(counts));
    if (counts[2] > 0)
        log_warning("texts that are empty, and have a row all the same: %s", format_count(counts[2]).text);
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
    struct vector_writer w = {r, world, .descriptor = -1, .round_weight = share_weight * world->size};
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
    if (!ok && w.partial && !w.keeps_partial && world->rank == 0)
        unlink(w.partial);
    free(w.partial);
    buffer_free(&w.round);
    buffer_free(&w.share);
    inference_unload(w.model);
    text_stream_close(w.stream);
    examples_free(&none);
    return ok;
}
