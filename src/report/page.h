/* A report: one HTML file that runs no script and loads nothing. */
#pragma once

#include "report/history.h"

/* Replaces an earlier report, though one that has been edited only with `overwrite`. It refuses any other file. */
bool page_write(const char *path, const struct history *runs, int count, bool overwrite, struct error *err);
