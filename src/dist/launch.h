/* What the variables of a launcher, such as mpirun or srun, say about this process. */
#pragma once

#include "base/error.h"

/* Whether a launcher started this process, and offers an interface that the built-in MPI may be able to use. */
bool launch_can_connect(void);

/*
 * Refuses if the launcher started more processes than the `ranks` that MPI has connected: each would believe that it is
 * alone, and work on the same files. All but the launcher's first process are then silenced.
 */
bool launch_check_size(int ranks, struct error *err);
