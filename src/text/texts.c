#include "text/texts.h"

#include "base/integer.h"
#include "base/log.h"
#include "io/parquet/parquet.h"
#include "text/parquet_documents.h"

#include <stdlib.h>

/* What one worker has read. */
struct worker_totals {
    int64_t bytes, dropped;
    /* The first file with each layout, by kind and wrapping. Files count from 1, and 0 means none. */
    int64_t first_file[LAYOUT_KINDS][2];
};

struct reading_job {
    const struct reading_options *options;
    enum layout_kind mode;
    const struct document_sink *sinks;
    struct worker_totals *worker_totals;
};

bool texts_list(const struct reading_options *o, struct sources *sources, struct error *err)
{
    enum layout_kind mode = LAYOUT_AUTO;
    bool ok = layout_parse_mode(o->documents, &mode, err) && input_check_encoding(o->encoding, err);
    for (int i = 0; ok && i < o->input_count; i++)
        ok = sources_add(sources, o->inputs[i], err);
    return ok;
}

static bool take_chunk(void *context, struct chunk chunk, struct error *err)
{
    return documents_read(context, chunk, err);
}

/*
 * Records the first file with each layout. The layout of the very first file is logged at once, so that the user can
 * see a wrong guess before hours are spent.
 */
static void note_layout(const struct reading_job *job, const struct document_reader *r, struct span span)
{
    int64_t *first = &job->worker_totals[worker_index(r->worker)].first_file[r->layout.kind][r->layout.wrapped];
    if (*first || span.first > 0)
        return;
    *first = span.file + 1;
    if (span.file == 0)
        layout_log(r->input ? input_name(r->input) : span.source->path, r->layout, job->mode);
}

static bool read_text(const struct reading_job *job, struct document_reader *r, struct span span, struct error *err)
{
    const struct reading_options *o = job->options;
    r->input = input_open(span.source->path, o->encoding, err);
    bool ok = r->input && layout_recognise(input_name(r->input), input_head(r->input), job->mode, &r->layout, err);
    if (ok) {
        if (text_trim(input_head(r->input)).bytes > 0)
            note_layout(job, r, span);
        struct chunking c = {r->input, r->layout, o->block_bytes ? o->block_bytes : CHUNK_BLOCK_BYTES, r, take_chunk};
        ok = chunks_read(&c, r->worker, span, err);
    }
    input_close(r->input);
    return ok;
}

static bool read_parquet(const struct reading_job *job, struct document_reader *r, struct span span, struct error *err)
{
    r->layout.kind = LAYOUT_PARQUET;
    note_layout(job, r, span);
    return parquet_documents_read(r, span, err);
}

static bool read_span(void *context, struct worker *w, struct span span, struct error *err)
{
    const struct reading_job *job = context;
    struct document_reader r = {job->sinks[worker_index(w)], job->options->text_field, .worker = w};
    bool ok = parquet_recognise(span.source->path) ? read_parquet(job, &r, span, err) : read_text(job, &r, span, err);
    job->worker_totals[worker_index(w)].bytes += r.text_bytes;
    job->worker_totals[worker_index(w)].dropped += r.dropped;
    return ok;
}

/* Collective. Logs the first file with each layout other than that of the very first file. */
static void log_other_layouts(const struct reading_job *job, const struct worker_pool *pool)
{
    for (int i = 0; i < 2 * LAYOUT_KINDS; i++) {
        struct layout layout = {i / 2, i % 2};
        int64_t first = INT64_MAX;
        for (const struct worker_totals *t = job->worker_totals; t < job->worker_totals + pool->threads; t++)
            if (t->first_file[layout.kind][layout.wrapped])
                first = min64(first, t->first_file[layout.kind][layout.wrapped]);
        first = world_min(pool->world, first);
        if (first > 1 && first != INT64_MAX)
            layout_log(pool->sources->items[first - 1].path, layout, job->mode);
    }
}

bool texts_read(const struct reading_options *o, const struct sources *sources, const struct document_sink *sinks,
                const struct world *world, struct reading_totals *totals, struct error *err)
{
    struct reading_job job = {o, LAYOUT_AUTO, sinks, memory_alloc(o->threads, sizeof *job.worker_totals)};
    struct worker_pool pool = {sources, world, o->threads, &job, read_span, .skips_bad_records = o->skip_bad_records};
    bool ok = layout_parse_mode(o->documents, &job.mode, err) && worker_pool_run(&pool, err);
    if (ok)
        log_other_layouts(&job, &pool);

    int64_t totals_over_ranks[2] = {0};
    for (const struct worker_totals *t = job.worker_totals; t < job.worker_totals + o->threads; t++) {
        totals_over_ranks[0] += t->bytes;
        totals_over_ranks[1] += t->dropped;
    }
    world_sum_counts(world, totals_over_ranks, COUNT_OF(totals_over_ranks));
    *totals = (struct reading_totals){totals_over_ranks[0], totals_over_ranks[1], pool.skipped};
    free(job.worker_totals);
    return ok;
}

void texts_log_omissions(const struct reading_totals *t)
{
    if (t->dropped > 0)
        log_info("  %-9s %s bare titles and empty documents", "dropped", format_count(t->dropped).text);
    if (t->skipped > 0)
        log_info("  %-9s %s bad record%s", "skipped", format_count(t->skipped).text, t->skipped == 1 ? "" : "s");
}

bool texts_refuse_empty(const struct reading_options *o, const struct reading_totals *t, const char *what,
                        struct error *err)
{
    const char *but = t->skipped ? " but bad records" : t->dropped ? " but bare titles and empty records" : "";
    return error_set(err, "no %s%s in %s: check the input files", what, but,
                     o->input_count == 1 ? o->inputs[0] : "the inputs");
}
