/* One field of a record in another program's file, whatever its width there. */
#pragma once

#include <stdint.h>

/* A view of what a reader owns. */
struct integers {
    const int64_t *items;
    int64_t count;
};

/* Records with a longer field are refused. */
enum { MAX_FIELD_INTEGERS = 1 << 20 };
