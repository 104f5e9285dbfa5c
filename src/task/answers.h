/* Exact match and F1 for SQuAD and ReCoRD. They compare words, ignoring case, ASCII punctuation and articles. */
#pragma once

#include "task/questions.h"

#define F1_CHARACTERS "f1_characters"

/* The scores are from 0 to 1, and each is the maximum over the gold answers. */
struct match {
    double exact, f1, f1_characters;
};
struct match answers_match(const struct questions *q, int64_t index, struct text prediction);

/* Returns F1_CHARACTERS if most of the answers that have letters are in a script without spaces, and otherwise NULL. */
const char *answers_metric(const struct questions *q);

/* Returns a new object with the metrics of the answers that `find` extracts from the results. */
typedef struct text answer_finder(const struct task_set *s, const float *results, int64_t index);
json_t *answers_score_results(const struct questions *q, answer_finder *find, const struct task_set *s,
                              const float *results);

/*
 * Reads the questions of `data` in that layout, and scores a file of predictions: one object of answers by id, or JSON
 * Lines with an id and an answer each. Returns NULL on failure.
 */
json_t *answers_score_file(record_callback *layout, const char *data, const char *encoding, const char *predictions,
                           struct error *err);
