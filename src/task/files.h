/* Finds and opens the files that hold a task's examples. */
#pragma once

#include "base/file.h"
#include "io/input.h"
#include "task/task.h"

/*
 * Lists the files behind a path that the user gave. A file stands for itself. Of a data set's folder, the split that
 * suits the purpose is taken, which must be one file or the shards of one Parquet table. `files` starts as {0}, and
 * must be freed even after a failure.
 */
bool task_list_files(const char *path, enum purpose purpose, struct file_names *files, struct error *err);

/* Opens a file of examples as input_open does, but with a message of its own for a corpus. */
struct input *task_open_file(const char *path, const char *encoding, struct error *err);
