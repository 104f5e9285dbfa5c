#include "data/read_ahead.h"

#include "data/checksums.h"
#include "data/sampler.h"
#include "dist/watchdog.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* A struct order caches the tables of one epoch, so each position that is followed has its own sampler. */
struct stream_cursor {
    const struct corpus *corpus; /* NULL if the stage draws no samples from the corpus any more */
    struct sampler sampler;
    int64_t end;     /* the corpus's place at the end of the stage */
    int64_t fetched; /* the last window that was read, counted over the epochs; -1 for none */
};

struct read_ahead {
    struct stream_range now, next;
    struct stream_cursor *here, *ahead; /* [the corpora of `now`] */
    struct stream_cursor *upcoming;     /* [the corpora of `next`] */
    struct buffer scratch;
    pthread_t thread;
    atomic_bool closing;

    pthread_mutex_t lock; /* guards the fields below */
    pthread_cond_t changed;
    int64_t position, served;
};

static int count_corpora(const struct stream_range *r)
{
    return r->mixture ? r->mixture->count : 0;
}

static struct stream_cursor *open_cursors(const struct stream_range *r)
{
    struct stream_cursor *cursors = memory_alloc(count_corpora(r), sizeof *cursors);
    for (int i = 0; i < count_corpora(r); i++) {
        const struct mixture_source *s = &r->mixture->sources[i];
        int64_t end = mixture_place(r->mixture, i, r->end);
        if (end == mixture_place(r->mixture, i, r->first))
            continue;
        cursors[i] = (struct stream_cursor){s->corpus, .end = end, .fetched = -1};
        sampler_open_training(&cursors[i].sampler, s->corpus, mixture_source_rules(s, r->rules), r->seed, s->stream);
    }
    return cursors;
}

static void close_cursors(struct stream_cursor *cursors, const struct stream_range *r)
{
    for (int i = 0; i < count_corpora(r); i++)
        sampler_close(&cursors[i].sampler);
    free(cursors);
}

static void fetch_block(struct read_ahead *l, const struct corpus *c, int64_t first, int64_t end)
{
    const struct corpus_part *p = &c->train;
    const char *ids = p->ids, *labels = p->target_labels;
    const int64_t *sentences = p->document_sentences, *tokens = p->document_starts, *targets = p->target_starts;
    checksums_verify_documents(p, first, end);
    checksums_verify_tokens(p, tokens[first], tokens[end]);
    corpus_prefetch(c, tokens + first, tokens + end, &l->scratch);
    corpus_prefetch(c, sentences + first, sentences + end, &l->scratch);
    require_intact(sentences[first] >= 0 && sentences[end] <= p->sentences);
    corpus_prefetch(c, p->sentence_starts + sentences[first], p->sentence_starts + sentences[end], &l->scratch);
    corpus_prefetch(c, ids + tokens[first] * p->id_bytes, ids + tokens[end] * p->id_bytes, &l->scratch);
    if (!targets)
        return;
    corpus_prefetch(c, targets + first, targets + end, &l->scratch);
    corpus_prefetch(c, p->pair_labels + first, p->pair_labels + end, &l->scratch);
    require_intact(targets[first] >= 0 && targets[end] <= p->targets);
    corpus_prefetch(c, p->target_positions + targets[first], p->target_positions + targets[end], &l->scratch);
    corpus_prefetch(c, labels + targets[first] * p->id_bytes, labels + targets[end] * p->id_bytes, &l->scratch);
}

/* A request to move one corpus's cursor to the window that holds `place`, and to read that window. */
struct fetch {
    struct read_ahead *owner;
    struct stream_cursor *cursors;
    int source;
    int64_t place;
    int64_t already_read; /* a window that another cursor has read, or -1 */
};

/* Reads this rank's share of the blocks. The shares turn with the corpus, since a window may have only one block. */
static void read_window(void *context)
{
    const struct fetch *f = context;
    struct stream_cursor *c = &f->cursors[f->source];
    struct order *o = &c->sampler.order;
    int64_t window = order_window_at(o, min64(f->place, c->end - 1));
    int64_t number = o->windows == 1 ? 0 : o->epoch * o->windows + window;
    if (number == c->fetched)
        return;
    c->fetched = number;
    if (f->cursors == f->owner->here)
        corpus_release_pages(c->corpus);
    const struct node_memory *node = &c->corpus->verified;
    int64_t ranks = max64(node->ranks, 1);
    for (int64_t slot = order_first_slot(o, window) + (node->rank + f->source) % ranks;
         number != f->already_read && !f->owner->closing && slot < order_first_slot(o, window + 1); slot += ranks) {
        const struct block_start *start = &o->table->starts[o->slot_blocks[slot]];
        fetch_block(f->owner, c->corpus, start[0].document, start[1].document);
        watchdog_progress();
    }
}

/* Damage is ignored here. The loader reports it when it reaches those samples. */
static void fetch_window(struct fetch f)
{
    struct error ignored;
    if (f.cursors[f.source].corpus && !f.owner->closing)
        damage_catch(NULL, read_window, &f, &ignored);
}

/* Reads half a window ahead. That is early enough, and late enough for the data to be still cached when it is used. */
static int64_t horizon(const struct read_ahead *l, int source, int64_t position)
{
    const struct order *o = &l->here[source].sampler.order;
    return mixture_place(l->now.mixture, source, position) + ceil_div(o->epoch_samples, 2 * max64(o->windows, 1));
}

static void fetch_ahead(struct read_ahead *l, int64_t position)
{
    const struct mixture *m = l->now.mixture;
    for (int i = 0; i < m->count; i++)
        fetch_window((struct fetch){l, l->here, i, mixture_place(m, i, position), l->ahead[i].fetched});
    for (int i = 0; i < m->count; i++)
        if (l->here[i].sampler.order.windows > 1)
            fetch_window((struct fetch){l, l->ahead, i, horizon(l, i, position), l->here[i].fetched});
    int heaviest = mixture_heaviest(m);
    if (horizon(l, heaviest, position) < l->here[heaviest].end)
        return;
    for (int i = 0; i < count_corpora(&l->next); i++)
        fetch_window((struct fetch){l, l->upcoming, i, mixture_place(l->next.mixture, i, l->next.first), -1});
}

static void *run_thread(void *argument)
{
    struct read_ahead *l = argument;
    pthread_mutex_lock(&l->lock);
    while (!l->closing) {
        int64_t position = l->position;
        if (position == l->served) {
            pthread_cond_wait(&l->changed, &l->lock);
            continue;
        }
        pthread_mutex_unlock(&l->lock);
        fetch_ahead(l, position);
        pthread_mutex_lock(&l->lock);
        l->served = position;
        pthread_cond_broadcast(&l->changed);
    }
    pthread_mutex_unlock(&l->lock);
    return NULL;
}

struct read_ahead *read_ahead_open(struct stream_range now, struct stream_range next)
{
    struct read_ahead *l = memory_alloc(1, sizeof *l);
    *l = (struct read_ahead){now,
                             next,
                             open_cursors(&now),
                             open_cursors(&now),
                             open_cursors(&next),
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .changed = PTHREAD_COND_INITIALIZER,
                             .position = -1,
                             .served = -1};
    require(pthread_create(&l->thread, NULL, run_thread, l) == 0);
    return l;
}

void read_ahead_close(struct read_ahead *l)
{
    if (!l)
        return;
    l->closing = true;
    read_ahead_move(l, -1);
    pthread_join(l->thread, NULL);
    close_cursors(l->here, &l->now);
    close_cursors(l->ahead, &l->now);
    close_cursors(l->upcoming, &l->next);
    buffer_free(&l->scratch);
    free(l);
}

void read_ahead_move(struct read_ahead *l, int64_t position)
{
    pthread_mutex_lock(&l->lock);
    l->position = position;
    pthread_cond_broadcast(&l->changed);
    pthread_mutex_unlock(&l->lock);
}

void read_ahead_wait(struct read_ahead *l)
{
    pthread_mutex_lock(&l->lock);
    while (l->served != l->position)
        pthread_cond_wait(&l->changed, &l->lock);
    pthread_mutex_unlock(&l->lock);
}
