/* Describes a mixture for people. A table names only the corpora with the largest weights, and sums up the others. */
#pragma once

#include "train/job.h"
#include "train/scores.h"

enum { MIXTURE_TABLE_ROWS = 16 };

struct mixture_row {
    const struct mixture_source *source; /* NULL in the row of the others */
    int corpora;
    int64_t size, trained_tokens;
    double weight;
    double planned_tokens; /* those trained on, and those expected up to the end position */
    double epochs;         /* over the whole run, at the end position. For the others, the most that any has */
    double mlm_loss;       /* held out; NaN if there is none. For the others, the plain mean */
};

/* The rows are sorted by weight. That of the others comes last, if there is one. */
struct mixture_table {
    struct mixture_row rows[MIXTURE_TABLE_ROWS + 1];
    int count;
};

/* The stage is at `position`, and is followed up to `end`. `held_out` has the scores of each corpus, or is NULL. */
struct mixture_table mixture_table_make(const struct mixture *m, int64_t position, int64_t end,
                                        const struct scores *held_out);

/* Whether the table has a row of its own for this corpus. */
bool mixture_table_names(const struct mixture_table *table, const struct mixture_source *source);

/* Returns the table as lines of text, in a new string. */
char *mixture_table_text(const struct mixture_table *table);

/* Warns if a remaining stage's mixture would repeat a corpus many times. */
void mixture_warn_of_repeats(const struct job *job, const struct train_state *state);
