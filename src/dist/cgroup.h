/* The limits that Linux's control groups, of version 1 or 2, set on this process. `root` is "" except in tests. */
#pragma once

#include <stdint.h>

struct cgroup_limit {
    double value;   /* the lowest on the way from this process's group to the top; INFINITY if there is none */
    uint64_t group; /* the same for processes that share this limit */
};

struct cgroup_limit cgroup_memory_bytes(const char *root);

/* The quota of CPU time, in cores: 1.5 is 150 ms in each 100 ms. */
struct cgroup_limit cgroup_cpu_quota(const char *root);
