/* A report: one HTML file that runs no script and loads nothing. */
#pragma once

#include "report/history.h"

/* Replaces an earlier report, and refuses to overwrite any other file. */
bool page_write(const char *path, const struct history *runs, int count, struct error *err);
