/* A report is one self-contained HTML file, with no scripts. */
#pragma once

#include "io/text.h"
#include "report/history.h"

/*
 * Writes a report on the runs to `path`. An earlier report there is replaced, but one that has been edited only with
 * `overwrite`. It fails if `path` is any other kind of file. `shared_folder` was taken off the runs' names.
 */
bool page_write(const char *path, const struct history *runs, int count, struct text shared_folder, bool overwrite,
                struct error *err);
