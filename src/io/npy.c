#include "io/npy.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { HEADER_BYTES = 128, PREAMBLE_BYTES = 10 };

static bool write_at(int descriptor, const char *data, int64_t bytes, int64_t offset)
{
    for (int64_t done = 0; done < bytes;) {
        ssize_t written = pwrite(descriptor, data + done, (size_t)(bytes - done), offset + done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? written : 0;
    }
    return true;
}

bool npy_write_rows(int descriptor, const float *values, int64_t first_row, int64_t rows, int64_t cols)
{
    int64_t row_bytes = cols * (int64_t)sizeof *values;
    return write_at(descriptor, (const char *)values, rows * row_bytes, HEADER_BYTES + first_row * row_bytes);
}

/* The preamble is a magic string, the version 1.0, and the length of the rest, which is padded with spaces. */
bool npy_write_header(int descriptor, int64_t rows, int64_t cols)
{
    char header[HEADER_BYTES] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, HEADER_BYTES - PREAMBLE_BYTES, 0};
    int end = PREAMBLE_BYTES +
              snprintf(header + PREAMBLE_BYTES, sizeof header - PREAMBLE_BYTES,
                       "{'descr': '<f4', 'fortran_order': False, 'shape': (%" PRId64 ", %" PRId64 "), }", rows, cols);
    memset(header + end, ' ', (size_t)(HEADER_BYTES - end));
    header[HEADER_BYTES - 1] = '\n';
    return write_at(descriptor, header, HEADER_BYTES, 0);
}
