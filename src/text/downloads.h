/* Recognises a folder that was downloaded from a data set hub, by the files that the hub and its client add. */
#pragma once

#include "base/error.h"

/* Whether this file or folder shows that the folder which holds it is a download. */
bool download_is_marked_by(const char *path);

/* Whether the folder lies within a download, as one configuration of a data set does. */
bool download_contains(const char *folder);

/* Fails if `path` is the "snapshots" folder of a hub's cache, whose parent holds every file twice. */
bool download_check_not_cache(const char *path, struct error *err);
