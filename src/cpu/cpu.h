/* The backend on OpenMP, SIMD and CBLAS. It computes in fp32 only. */
#pragma once

#include "backend/backend.h"

/* The description of this backend's device, which checkpoints store, starts with this. */
#define CPU_DESCRIPTION "CPU ("

/* For the widest instruction set that this processor has. */
const struct backend *cpu_backend(void);

/* For each instruction set that it has, the widest at index 0. NULL past the last. */
const struct backend *cpu_backend_at(int index);

/* The name and version of the BLAS, as far as it tells. */
const char *cpu_blas(void);
