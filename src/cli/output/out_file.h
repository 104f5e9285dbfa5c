/* The file that predict or embed is to write. */
#pragma once

#include "base/error.h"

/* Refuses a path that is the input, is no plain file, or exists without `overwrite`. Creates the file's folder. */
bool out_file_check(const char *path, const char *input, bool overwrite, struct error *err);
