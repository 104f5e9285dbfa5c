/* The supervisor alone, without MPI or CUDA. job.sbatch takes it out of a container, to run where Slurm's commands are.
 */
#include "slurm/supervisor.h"

int main(int argc, char **argv)
{
    return supervisor_main(argc - 1, argv + 1);
}
