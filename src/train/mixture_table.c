#include "train/mixture_table.h"

#include "base/log.h"

#include <math.h>
#include <stdlib.h>

/* In Muennighoff et al., "Scaling Data-Constrained Language Models", up to four epochs are as good as new text. */
enum { MAX_HARMLESS_EPOCHS = 4 };

static struct mixture_row row_of(const struct mixture *m, int index, int64_t position, int64_t end,
                                 const struct scores *held_out)
{
    const struct mixture_source *s = &m->sources[index];
    int64_t samples = mixture_place(m, index, end) - mixture_place(m, index, position);
    bool has_loss = held_out && index < m->count && held_out[index].counts.targets[LOSS_MLM] > 0;
    return (struct mixture_row){s,
                                1,
                                s->tokens,
                                s->trained_tokens,
                                s->weight,
                                (double)s->trained_tokens + (double)samples * s->sample_tokens,
                                mixture_epochs(m, index, end),
                                has_loss ? held_out[index].losses[LOSS_MLM] : NAN};
}

static int by_weight(const void *first, const void *second)
{
    const struct mixture_row *a = first, *b = second;
    return a->weight != b->weight ? (a->weight < b->weight) - (a->weight > b->weight)
                                  : (a->source > b->source) - (a->source < b->source);
}

static struct mixture_row sum_rows(const struct mixture_row *rows, int count)
{
    struct mixture_row sum = {.corpora = count};
    int losses = 0;
    for (const struct mixture_row *r = rows; r < rows + count; r++) {
        sum.size += r->size;
        sum.trained_tokens += r->trained_tokens;
        sum.weight += r->weight;
        sum.planned_tokens += r->planned_tokens;
        sum.epochs = fmax(sum.epochs, r->epochs);
        sum.mlm_loss += isnan(r->mlm_loss) ? 0 : r->mlm_loss;
        losses += !isnan(r->mlm_loss);
    }
    sum.mlm_loss = losses ? sum.mlm_loss / losses : NAN;
    return sum;
}

struct mixture_table mixture_table_make(const struct mixture *m, int64_t position, int64_t end,
                                        const struct scores *held_out)
{
    int count = m->count + m->dropped;
    struct mixture_row *rows = memory_alloc(count, sizeof *rows);
    for (int i = 0; i < count; i++)
        rows[i] = row_of(m, i, position, end, held_out);
    qsort(rows, (size_t)count, sizeof *rows, by_weight);
    struct mixture_table table = {.count = (int)min64(count, MIXTURE_TABLE_ROWS + 1)};
    memcpy(table.rows, rows, (size_t)table.count * sizeof *rows);
    if (count > table.count)
        table.rows[MIXTURE_TABLE_ROWS] = sum_rows(rows + MIXTURE_TABLE_ROWS, count - MIXTURE_TABLE_ROWS);
    free(rows);
    return table;
}

bool mixture_table_names(const struct mixture_table *table, const struct mixture_source *source)
{
    for (int i = 0; i < table->count; i++)
        if (table->rows[i].source == source)
            return true;
    return false;
}

/* The names come last, where their lengths and scripts cannot shift a column. */
char *mixture_table_text(const struct mixture_table *table)
{
    bool has_losses = false;
    for (int i = 0; i < table->count; i++)
        has_losses |= !isnan(table->rows[i].mlm_loss);
    struct buffer text = {0};
    buffer_printf(&text, "  weight%19s%19s     epochs%s  corpus\n", "size", "tokens", has_losses ? "  MLM loss" : "");
    for (const struct mixture_row *r = table->rows; r < table->rows + table->count; r++) {
        char epochs[32];
        snprintf(epochs, sizeof epochs, r->epochs < 999 ? "%s%.3g" : "%s%.0f", r->source ? "" : "<=", r->epochs);
        buffer_printf(&text, "%7.2f%%%19s%19s %10s", 100 * r->weight, format_count(r->size).text,
                      format_count(llround(r->planned_tokens)).text, epochs);
        if (has_losses && isnan(r->mlm_loss))
            buffer_printf(&text, "%10s", "-");
        else if (has_losses)
            buffer_printf(&text, "%10.4f", r->mlm_loss);
        if (r->source)
            buffer_printf(&text, "  %s\n", r->source->name);
        else
            buffer_printf(&text, "  %s others\n", format_count(r->corpora).text);
    }
    return text.data;
}

void mixture_warn_of_repeats(const struct job *job, const struct train_state *state)
{
    const struct mixture_source *worst = NULL;
    double most = MAX_HARMLESS_EPOCHS;
    int worst_stage = 0;
    json_t *repeated = json_object();
    for (int stage = 0; stage < job->stage_count; stage++) {
        const struct mixture *m = job->stages[stage].mixture;
        for (int i = 0; m && m->count > 1 && !stage_is_done(&job->stages[stage], state) && i < m->count; i++) {
            double epochs = m->sources[i].weight > 0 ? mixture_epochs(m, i, job_end_position(job, state, stage)) : 0;
            if (epochs > MAX_HARMLESS_EPOCHS)
                json_object_set_new(repeated, m->sources[i].name, json_true());
            if (epochs > most) {
                worst = &m->sources[i];
                most = epochs;
                worst_stage = stage;
            }
        }
    }
    char others[96] = "";
    int count = (int)json_object_size(repeated) - 1;
    if (count > 0)
        snprintf(others, sizeof others, ", and %s other %s more than %d", format_count(count).text,
                 count == 1 ? "corpus for" : "corpora for", MAX_HARMLESS_EPOCHS);
    if (worst)
        log_warning("%s will be repeated for %.1f epochs by the end of stage %d%s. A model learns little from many "
                    "repeats, and may memorize the text: consider a lower weight in --mix, a higher --mix-exponent, "
                    "fewer steps or more text",
                    worst->name, most, worst_stage + 1, others);
    json_decref(repeated);
}
