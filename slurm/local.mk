slurmdir = $(pkgdatadir)/slurm
dist_slurm_SCRIPTS = %D%/job.sbatch %D%/bert-large.sbatch %D%/glue
dist_slurm_DATA = %D%/site.example.sh %D%/apptainer.def
