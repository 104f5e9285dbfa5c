/* Where the doctor draws its lines. Each leaves room for noise, and catches a fault that costs a large share of speed.
 */
#pragma once

#include <stdbool.h>

struct spread {
    double median; /* the higher of two middle ones */
    int lowest;    /* its index */
    bool has_laggard;
};

/* A laggard is under 70% of the median. */
struct spread limits_spread(const double *rates, int count);

/* In bytes a second, as are the arguments. PCIe 3 gives twice this, and loopback sockets less. */
double limits_min_allreduce_within_node(double memory_rate);

/* A quarter of what should be possible. 0 if `link_rate` is; `node_rate` is 0 where each node has one rank. */
double limits_min_allreduce_between_nodes(double link_rate, double node_rate, bool on_gpus);

/* Of the fastest network port that is up, from the classes under `sysfs`, which is "/sys". 0 if none tells. */
double limits_link_bytes_per_s(const char *sysfs);
