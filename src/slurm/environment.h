/* Slurm passes options to srun and sbatch in variables, too. These functions keep those from misleading them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void environment_set_number(const char *variable, int64_t value);

/*
 * Readies this process for starting steps whose options are all on srun's command line. It forgets what the job asked
 * for, which may even be what another job did, and has steps inherit all variables, also after sbatch --export=NONE.
 */
void environment_prepare_for_steps(bool job_is_interactive);

/* Forgets all that describes this job, for sbatch. The way to the cluster's configuration stays. */
void environment_forget_job(void);
