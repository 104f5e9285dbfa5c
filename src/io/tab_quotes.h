/* Decides whether the quotes of a tab-separated file enclose its cells, or are part of its texts. Both are common. */
#pragma once

#include "io/grid.h"

struct quote_fault {
    int64_t line;        /* of the row whose quotes are broken or ambiguous, or 0 if there is none */
    const char *problem; /* completes "the row at line N" */
};

/* What was found while a block was split with quoting. */
struct quoted_split {
    int64_t broken_line; /* of the row whose quotes are broken, or 0 */
    bool has_quoted_cell;
    bool has_doubled_quote; /* within a quoted cell and next to a word, unlike the empty string in x = "" */
};

/* What the blocks of a file have shown so far. Starts as {0}. */
struct tab_quotes {
    enum { QUOTES_UNSEEN, QUOTES_ENCLOSE_CELLS, QUOTES_SEEM_TEXT, QUOTES_ARE_TEXT } reading;
    bool has_doubled_quote;
    int64_t partial_lines; /* that quotes join to others, and that could not be rows by themselves */
    int64_t lost_rows;     /* whole rows that quotes would merge into others */
};

/* Adds a block, which has been split both with quoting and without it. */
struct quote_fault tab_quotes_judge(struct tab_quotes *q, struct quoted_split found, const struct grid *quoted,
                                    const struct grid *plain);

bool tab_quotes_are_text(const struct tab_quotes *q);
