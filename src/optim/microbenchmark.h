/* What a device and its network can do, measured on the spot. */
#pragma once

#include "backend/backend.h"

/*
 * These two are collective, so that all ranks work at once and on the same size, as in training. They take about
 * `seconds`, and give this rank's rate, or 0 if it has no memory to spare or no kernel.
 */
double measure_gemm_flops_per_s(struct device *d, const struct world *world, double seconds);
double measure_memory_bytes_per_s(struct device *d, const struct world *world, double seconds);

/*
 * Collective over the device's world. All-reduces known numbers in values[count], on the device, and checks the result.
 * Then times `tries` more of them. The rate is the best one's, as what NCCL calls bus bandwidth: the bytes that each
 * rank must send.
 */
bool measure_allreduce(struct device *d, const struct world *world, float *values, int64_t count, int tries,
                       double *bytes_per_s, struct error *err);
