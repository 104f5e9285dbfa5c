/*
 * Writes a matrix of float32 in NumPy's .npy format. The header has a fixed size, so several processes can write their
 * rows before the number of rows is known. The functions return false, with errno set, on failure.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool npy_write_rows(int descriptor, const float *values, int64_t first_row, int64_t rows, int64_t cols);
bool npy_write_header(int descriptor, int64_t rows, int64_t cols);
