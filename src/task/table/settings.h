/* What a classifier remembers of its training file, so that later files are read in the same way. */
#pragma once

#include "task/task.h"

/* Its pointers are borrowed. A new model has {0}, and a model from another trainer has only `labels`. */
struct table_settings {
    const json_t *labels;      /* an array with the name of each of the head's outputs */
    const json_t *class_names; /* the names that the training file gave to the labels 0, 1 and so on, or NULL */
    int64_t texts;             /* texts per row: 1 or 2, or 0 if unknown */
    const json_t *text_fields, *label_fields, *id_fields; /* arrays of the columns' names */
    int64_t unnamed_columns;                              /* the width of a file without a header; otherwise 0 */
    bool text_is_phrases;                                 /* most cells of the first text column had several words */
    /*
     * Column names that the task knows beside the usual ones, or NULL. With them, a row of two phrases is data. This is
     * not stored.
     */
    const char *further_names;

    /* The options that finetune was given. The others are 0 or NULL. */
    enum separator separator;
    enum choice header, merges_labels;
    const char *label_separator, *missing_labels;
};

/* `stored` is what a model's task has stored, and may be NULL. */
struct table_settings table_settings_load(const json_t *stored);

/* Stores all but the labels and the class names. */
void table_settings_store(const struct table_settings *s, json_t *stored);
