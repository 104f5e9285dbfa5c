/* Reads a file for tagging in any of its formats, and checks its tags. */
#pragma once

#include "task/tag/sentences.h"
#include "task/task.h"

/*
 * Reads the request's file or text into `s`, which starts as {.content = ...}, and logs what it found. Tags that are
 * numbers get their names, which are then also in s->class_names. Free `s` even after a failure.
 */
bool tag_file_read(struct sentences *s, const struct task_request *r, struct error *err);

/* Stores how the training file was read, so that later files are read in the same way. */
void tag_file_store_settings(const struct sentences *s, const struct task_request *r);
