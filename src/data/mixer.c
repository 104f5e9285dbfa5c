#include "data/mixer.h"

#include "data/checksums.h"

#include <stdlib.h>

static void allocate(struct mixer *m, const struct mixture *mixture, struct sample_rules rules)
{
    *m = (struct mixer){rules, mixture, .count = mixture ? mixture->count : 1};
    m->samplers = memory_alloc(m->count, sizeof *m->samplers);
    m->readings = memory_alloc(m->count, sizeof *m->readings);
    for (int i = 0; mixture && i < m->count; i++)
        m->readings[i].stamp = checksums_stamp(&mixture->sources[i].corpus->train);
}

void mixer_open_training(struct mixer *m, const struct mixture *mixture, struct sample_rules rules, uint64_t seed)
{
    allocate(m, mixture, rules);
    if (!mixture)
        sampler_open_training(m->samplers, NULL, rules, seed, 0);
    for (int i = 0; mixture && i < m->count; i++) {
        const struct mixture_source *s = &mixture->sources[i];
        if (s->quota > 0)
            sampler_open_training(&m->samplers[i], s->corpus, mixture_source_rules(s, rules), seed, s->stream);
    }
}

void mixer_open_holdout(struct mixer *m, const struct mixture *mixture, struct sample_rules rules)
{
    allocate(m, mixture, rules);
    m->is_holdout = true;
    if (!mixture)
        sampler_open_holdout(m->samplers, NULL, rules);
    for (int i = 0; mixture && i < m->count; i++) {
        const struct corpus *c = mixture->sources[i].corpus;
        rules.masked = c->masked;
        if (c->holdout.documents > 0)
            sampler_open_holdout(&m->samplers[i], c, rules);
    }
}

void mixer_close(struct mixer *m)
{
    for (int i = 0; i < m->count; i++)
        sampler_close(&m->samplers[i]);
    free(m->samplers);
    free(m->readings);
    *m = (struct mixer){0};
}

struct sampler *mixer_select(struct mixer *m, int source)
{
    struct sampler *s = &m->samplers[source];
    if (s->order.part)
        damage_blame(s->order.part->ids);
    if (m->readings)
        m->readings[source].was_read = true;
    return s;
}

static struct mixture_draw draw_at(const struct mixer *m, int64_t position)
{
    if (m->is_holdout)
        return (struct mixture_draw){(int)(position / mixer_holdout_start(1)), position % mixer_holdout_start(1)};
    return m->mixture ? mixture_at(m->mixture, position) : (struct mixture_draw){0, position};
}

struct sample mixer_at(struct mixer *m, int64_t position)
{
    struct mixture_draw draw = draw_at(m, position);
    struct sample sample = sampler_at(mixer_select(m, draw.source), draw.place);
    sample.source = draw.source;
    return sample;
}

/* Only the files that were read are examined, so the system calls follow the rank's samples and not the corpora. */
void mixer_read_unchanged(struct mixer *m, void (*read)(void *context), void *context)
{
    for (bool has_changed = true; has_changed;) {
        read(context);
        has_changed = false;
        for (int i = 0; m->readings && i < m->count; i++) {
            struct mixer_reading *r = &m->readings[i];
            has_changed |= r->was_read && checksums_notice_change(m->samplers[i].order.part, &r->stamp);
            r->was_read = false;
        }
    }
}
