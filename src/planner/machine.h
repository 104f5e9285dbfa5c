/* A rank's device and its links, on paper: from a data sheet, or from what bertmill doctor measured. */
#pragma once

#include "backend/backend.h"

#include <jansson.h>

/* In the order of the table in machine.c. */
#define GPU_NAMES "h100|h200|gh200|b200|a100|a100-40gb|l40s|v100|v100-16gb|t4"

enum { MACHINE_MAX_NODES = 65536 };

/* Rates are per second, and are those that can be sustained. */
struct machine {
    struct device device; /* for the memory planner; it can run nothing */
    bool is_gpu, is_measured;
    int architecture;                    /* of a GPU: 90 for sm_90 */
    int64_t memory_bytes, library_bytes; /* in all; and what the process takes before any model */
    int64_t held_bytes;                  /* by the model, which the device then does not offer */
    double gemm_flops, attention_flops, memory_rate;
    double within_node_rate, between_nodes_rate; /* of the all-reduce */
    int nodes, node_size;                        /* where it was measured */
    char source[512];                            /* says where the figures come from */
};

/* `network_bits` is a node's. */
bool machine_from_data_sheet(struct machine *m, int gpu, enum precision precision, double network_bits,
                             struct error *err);

/* From the JSON of doctor. A link that it did not measure gets a nominal rate. */
bool machine_from_doctor(struct machine *m, const json_t *json, double network_bits, struct error *err);
