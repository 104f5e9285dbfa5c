/*
 * Decides what an export may replace. Each export lists its files with their hashes in a hidden file, so that the next
 * can tell them from files that a user has made or edited.
 */
#pragma once

#include "base/staged_folder.h"

#define MODEL_CARD_FILE "README.md"

/*
 * Commits the staged files, and removes those of an earlier export that they lack. Without `overwrite` it refuses to
 * replace a file that is not as an export left it. A staged model card is taken to be allowed.
 */
bool export_folder_commit(const struct staged_folder *s, bool overwrite, struct error *err);
