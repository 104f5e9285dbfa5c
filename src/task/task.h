/*
 * A task turns a user's file into examples, and a head's scores for those into answers and metrics. It owns its
 * defaults, the list of its options, and what it stores with a model. Only task_read is collective.
 */
#pragma once

#include "checkpoint/model_info.h"
#include "io/delimited.h"
#include "task/text_queue.h"
#include "train/evaluator.h"

/* Training and scoring need gold answers in the file. Predicting does not. */
enum purpose { FOR_TRAINING, FOR_SCORING, FOR_PREDICTING };

/* How to read a table. Fields that are 0 or NULL are inferred. */
struct table_options {
    enum separator separator;
    enum choice header;
    const char *text_fields, *label_fields, *id_field; /* comma-separated column names or numbers */
    const char *label_separator;
    const char *missing_labels; /* comma-separated values that mean "no label", or "none" */
    enum choice merges_labels;  /* whether spellings such as "Good" and "good" are one label */
};

/* The options of an embedding model. Fields that are 0 or NULL leave the model's own setting. */
struct embedding_options {
    enum head_kind pooling;
    enum choice normalizes;
    double temperature;
    const char *matryoshka;  /* comma-separated sizes */
    const char *prefixes[2]; /* of queries and of documents */
};

struct task_request {
    enum purpose purpose;
    const char *path, *encoding;
    const char *texts[2]; /* the texts of a single example, instead of a file */
    struct table_options table;
    bool is_dev_file; /* of finetune, whose options describe the training file first of all */
    struct embedding_options embedding;
    const char *tag_names;             /* comma-separated names for the tags 0, 1 and so on, or NULL */
    const char *prediction_field;      /* the column of the tags in a file of predictions, or NULL */
    int64_t stride, max_answer_length; /* 0 unless they are given */
    bool has_threshold;
    double threshold;

    const struct world *world; /* the ranks that share the tokenizing; NULL means this rank alone */
    const struct tokenizer *tokenizer;
    int64_t vocabulary, token_types; /* of the model */
    int64_t seq_len;
    bool resumes_run;

    /*
     * The model's head, and the JSON object in which its task stores settings. A new model's head has no outputs yet.
     * Its training set then decides the settings and the head, although the head's kind may already be given here.
     */
    struct head head;
    json_t *settings;

    /* The pretrained model's head and settings, if it has the same task. Matching labels keep that model's order. */
    struct head pretrained_head;
    const json_t *pretrained_settings;
};

/* The examples of one file. */
struct task_set {
    const struct task *task;
    json_t *settings; /* borrowed from the request */
    struct examples examples;
    struct text_queue *texts; /* takes texts in `read`, and gives their tokens in `add_examples`; NULL afterwards */
    int64_t count;            /* questions, rows or sentences, each of which may give several examples */
    int64_t result_floats;    /* the length of one result, as in struct evaluator */
    uint64_t fingerprint;     /* a hash of the texts and answers */
    int64_t cut_examples, cut_tokens, all_tokens; /* statistics of truncation */
    bool labels_fit_pretrained;                   /* a new model takes the labels of its pretrained model */
    double threshold;                  /* squad's no-answer threshold, or the multi-label probability threshold */
    const struct task_set *tuning_set; /* another set on which the threshold is tuned, or NULL for this one */
    const char *metric; /* the score that picks the best checkpoint, or NULL for the first. `read` may suggest one */
    void *own;          /* the task's private data */
};

/* An option's name on the command line, and the text of its default for this task, or NULL if the task sets none. */
struct task_option {
    const char *name, *fallback;
};

struct task {
    const char *name;
    /* The TASK_ONLY options that the task accepts, and any others whose default it changes. The list ends with {0}. */
    const struct task_option *options;
    /* The sequence length for a model that does not say at which length it was fine-tuned. 0 means the default. */
    int64_t inference_seq_len;

    /*
     * For a task whose head has no weights, so that any model can do it: gives the model's head and a new object of its
     * settings, with a "seq_len". It may be NULL.
     */
    bool (*adopt)(const struct model_info *model, struct head *head, json_t **settings, struct error *err);
    /*
     * Parses the input, begins the set's examples, and for a new model stores the settings. It passes every text that
     * needs tokens to text_queue_add. `close` follows even after a failure.
     */
    bool (*read)(struct task_set *s, const struct task_request *r, struct error *err);
    /* Makes the examples, and logs a summary. It calls text_queue_take once for each text, in the same order. */
    bool (*add_examples)(struct task_set *s, const struct task_request *r, struct error *err);
    void (*close)(struct task_set *s);
    /* As in struct evaluator, with the set as the context. */
    void (*postprocess)(const void *set, int64_t example, const float *scores, float *result);
    /* Finds the threshold that scores best, and hands it to task_store_threshold. May be NULL. */
    void (*tune)(struct task_set *s, const float *results);
    /* Returns a new object of metrics, the first of which picks the best checkpoint by default. */
    json_t *(*score)(const struct task_set *s, const float *results);
    /* Returns a new object, which is one line of bertmill predict. */
    json_t *(*predict)(const struct task_set *s, const float *results, int64_t item);
    /* For bertmill score: returns the metrics of a file of predictions, or NULL on failure. May be NULL. */
    json_t *(*score_file)(const struct task_request *data, const char *predictions, struct error *err);
};

/* Returns NULL if the task does not list the option. */
const struct task_option *task_find_option(const struct task *task, const char *name);

/*
 * Collective on the request's world. Every rank parses the input, tokenizes its share, and ends with all the examples.
 * Fails on every rank if it fails on one, or if their inputs differ. Call task_close even after a failure.
 */
bool task_read(struct task_set *s, const struct task *task, const struct task_request *r, struct error *err);
void task_close(struct task_set *s);

/* Returns an evaluator that tunes the threshold at each evaluation. Release it with evaluator_close. */
struct evaluator task_evaluator(struct task_set *s);

/* Streams predictions.json, which maps ids to answers, or is a list for other tasks. Sets errno on failure. */
bool task_write_predictions(const struct task_set *s, const float *results, FILE *file);

/* Helpers for implementing a task */

/* Returns --threshold if it was given, or else the model's stored threshold, or else `otherwise`. */
double task_load_threshold(const struct task_request *r, double otherwise);

/* Sets the threshold of the set, and stores it in the model's settings. */
void task_store_threshold(struct task_set *s, double threshold);

/* Returns the name of the request's input, for messages. */
const char *request_name(const struct task_request *r);

/* Adds an example, and counts any truncation. `whole_tokens` is the length of its texts before truncation. */
void task_add_cut(struct task_set *s, struct example example, int64_t whole_tokens);

double task_log_sum_exp(const float *scores, int64_t count);

/* Returns a new JSON number with 9 significant digits, which is enough to round-trip a float. */
json_t *task_real(float value);
