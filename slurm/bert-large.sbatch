#!/bin/bash
# Pretrains BERT-large by NVIDIA's recipe, on eight nodes of four GPUs:
#
#   sbatch --partition=gpu bert-large.sbatch --data wiki.h5 --out runs/large
#
# Options before the script's name override those below, and options after it override the recipe.
#
# sbatch refuses two ways of asking for one thing, even if one is here and the other on the command line. So memory is
# left to you or to the site's default, and the CPUs are only a minimum for each node, which --cpus-per-gpu and
# --cpus-per-task can raise. Change the GPUs with --gpus-per-node: Slurm 26.05 refuses --gres beside it.
#
#SBATCH --job-name=bert-large
#SBATCH --nodes=8
#SBATCH --gpus-per-node=4
#SBATCH --mincpus=16
#SBATCH --time=4:00:00
#SBATCH --output=bert-large-%j.log
#SBATCH --open-mode=append
#SBATCH --requeue

# sbatch runs a copy of this file, so $0 does not lead to its neighbour. Slurm knows where the original is.
original=$(squeue --noheader --jobs="$SLURM_JOB_ID" --format=%o | head -n 1)
program=$(realpath "$(type -P "${BERTMILL:-bertmill}")" 2>/dev/null)

for folder in "$(dirname "${original%%.sbatch *}")" "${program%/*}"/../{share/bertmill/slurm,slurm}; do
    [[ -f $folder/job.sbatch ]] && exec bash "$folder/job.sbatch" pretrain bert-large "$@"
done
echo "cannot find job.sbatch: put it beside ${original%% *}, or set BERTMILL to the installed program" >&2
exit 2
