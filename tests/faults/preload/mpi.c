/* Faults in training, through MPI's profiling interface. */
#include "faults/preload/plan.h"

#include <math.h>
#include <mpi.h>

enum { MIN_GRADIENT_LENGTH = 1000, START_UP_ALLREDUCES = 2 };

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    int result = PMPI_Init_thread(argc, argv, required, provided);
    plan_start_killing("start");
    return result;
}

int MPI_Iallreduce(const void *from, void *into, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm,
                   MPI_Request *request)
{
    static int64_t sums = -START_UP_ALLREDUCES;
    if (type != MPI_FLOAT || count < MIN_GRADIENT_LENGTH || ++sums != plan_number("FAULT_SUM") || sums == 0)
        return PMPI_Iallreduce(from, into, count, type, op, comm, request);

    plan_hold();
    float *gradient = into;
    if (plan_fault() == FAULT_NAN)
        gradient[0] = NAN;
    int result = PMPI_Iallreduce(from, into, count, type, op, comm, request);
    if (plan_fault() == FAULT_SKEW) {
        result = PMPI_Wait(request, MPI_STATUS_IGNORE);
        gradient[0] += 1e-3F;
    }
    return result;
}
