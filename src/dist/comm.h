/* For libraries that speak MPI themselves. It is apart from world.h so that nothing else needs mpi.h. */
#pragma once

#include "dist/world.h"

#include <mpi.h>

/* MPI must have been started. */
MPI_Comm world_comm(const struct world *w);

/* Has world_stop leave MPI as it is, on every rank. MPI_Finalize crashes on an HDF5 file that failed to close. */
void world_skip_finalize(void);
