/* A task turns a user's file into examples, and a head's scores for those into answers and scores. Not collective. */
#pragma once

#include "io/delimited.h"
#include "train/evaluator.h"

/* Any but the last needs the right answers. */
enum purpose { FOR_TRAINING, FOR_SCORING, FOR_PREDICTING };

/* How to read a table. What is 0 or NULL is inferred. */
struct table_options {
    enum separator separator;
    enum choice header;
    const char *text_fields, *label_fields, *id_field; /* names or numbers, parted by commas */
    const char *label_separator;
    const char *missing_labels; /* the marks for no label, parted by commas; or "none" */
    enum choice merges_labels;  /* whether spellings such as "Good" and "good" are one label */
};

struct task_request {
    enum purpose purpose;
    const char *path, *encoding;
    const char *texts[2]; /* of a single example, in place of a file */
    struct table_options table;

    const struct tokenizer *tokenizer;
    int64_t token_types;
    int64_t seq_len, stride, longest_answer;

    /*
     * The model's. With no outputs the model is new, and its training set decides: the head, unless its kind is given,
     * and the settings. Its labels take the order of those of the model that it starts from, if they match.
     */
    struct head head, source_head;
    json_t *settings;
    const json_t *source_settings;
};

/* The examples of one file. */
struct task_set {
    const struct task *task;
    json_t *settings; /* the request's */
    struct examples examples;
    int64_t count;         /* of its questions or rows, each of which is one example or several */
    int64_t result_floats; /* of an example */
    uint64_t fingerprint;  /* of its texts and answers */
    int64_t cut_examples, cut_tokens, all_tokens; /* of its texts, for what does not fit */
    bool labels_fit_source; /* those of a new model match the labels of the model that it starts from */
    void *own;
};

struct task {
    const char *name;
    /* `close` follows even after a failure. */
    bool (*read)(struct task_set *s, const struct task_request *r, struct error *err);
    void (*close)(struct task_set *s);
    /* As in struct judge, with the set as the context. */
    void (*postprocess)(const void *set, int64_t example, const float *scores, float *result);
    /* Puts the threshold that scores best, if the task has one, among the settings. May be NULL. */
    void (*tune)(const struct task_set *s, const float *results);
    /* New objects. The first score is the one to judge by. */
    json_t *(*score)(const struct task_set *s, const float *results);
    json_t *(*predict)(const struct task_set *s, const float *results, int64_t item);
};

extern const struct task squad_task, record_task, classify_task, fill_mask_task;

/* Among those that can be fine-tuned. NULL if there is none. */
const struct task *task_find(const char *name);

/* Logs what it has found. Call task_close even after a failure. */
bool task_read(struct task_set *s, const struct task *task, const struct task_request *r, struct error *err);
void task_close(struct task_set *s);

/* One that tunes the threshold whenever it assesses. Release it with evaluator_close. */
struct evaluator task_evaluator(struct task_set *s);

/* Writes predictions.json a row at a time: answers by id, or else a list. Sets errno on failure. */
bool task_write_predictions(const struct task_set *s, const float *results, FILE *file);

/* For the tasks */

double task_threshold(const json_t *settings, double otherwise);

/* The file's name, for messages. */
const char *request_name(const struct task_request *r);

/* Stores all of its tokens. */
struct stretch task_encode(struct task_set *s, const struct task_request *r, struct text text);

/* Adds an example whose texts had so many tokens before they were cut to fit. */
void task_add_cut(struct task_set *s, struct example example, int64_t whole_tokens);

double task_log_sum_exp(const float *scores, int64_t count);

/* A new reference, with no more digits than tell floats apart. */
json_t *task_real(float value);
