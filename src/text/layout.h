/* Recognises, from the start of a file, its format and where its documents end. */
#pragma once

#include "base/error.h"
#include "io/text.h"

/* The values of --documents, in the order of enum layout_kind. */
#define DOCUMENT_MODES "auto|line|blank|gap|heading|file"

enum layout_kind {
    LAYOUT_AUTO,
    /* Plain text, in which a document ends... */
    LAYOUT_LINE,    /* with each line */
    LAYOUT_BLANK,   /* at a blank line */
    LAYOUT_GAP,     /* at two or more blank lines, as a book's chapters do */
    LAYOUT_HEADING, /* before a WikiText title: "= Title =" */
    LAYOUT_FILE,    /* with the file */
    /* Formats that mark their documents */
    LAYOUT_DOC_TAGS,
    LAYOUT_JSON_LINES,
    LAYOUT_PARQUET, /* not text, so layout_recognise never finds it */
    LAYOUT_KINDS,
};

struct layout {
    enum layout_kind kind; /* never LAYOUT_AUTO */
    bool wrapped;          /* the text is hard-wrapped, so a line break does not end a paragraph */
};

/* Parses the value of --documents, which must be one of DOCUMENT_MODES. */
bool layout_parse_mode(const char *word, enum layout_kind *mode, struct error *err);

/*
 * Finds the layout of the file `name` from its `head`. `mode` is the user's choice, and applies only to plain text. If
 * it is LAYOUT_AUTO, tables, markup and JSON arrays are refused.
 */
bool layout_recognise(const char *name, struct text head, enum layout_kind mode, struct layout *layout,
                      struct error *err);

/* Logs how the file is read and, if that is a guess, which option changes it. */
void layout_log(const char *name, struct layout layout, enum layout_kind mode);

/* Whether the text is hard-wrapped: its lines were broken at a fixed width, regardless of sentences. */
bool layout_is_wrapped(struct text text);

/* Whether a trimmed line is a WikiText title. "= = Section = =" is not. */
bool layout_is_heading(struct text line);

/* Whether text of this size between two gaps is a line such as "Chapter 2", which belongs to what follows. */
bool layout_is_chapter_heading(int64_t lines, int64_t bytes);

/* Whether a trimmed line is WikiExtractor's <doc ...>. */
bool layout_is_doc_tag(struct text line);
