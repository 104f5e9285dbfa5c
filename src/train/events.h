/* TensorBoard's event files, which mirror metrics.jsonl. Each job writes one, in the run folder. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Cuts from earlier jobs' files what metrics_open drops, and begins a new one. Returns a descriptor to append to. These
 * set errno on failure, which is -1 or false.
 */
int events_open(const char *folder, int64_t step, bool evaluation_due);

/* Each number of a line of metrics becomes a scalar, with a tag such as train/loss. */
bool events_write(int file, json_t *line);
