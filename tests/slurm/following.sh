#!/bin/bash
# Follow-on jobs, which a run submits for itself where it may not be requeued.
# shellcheck disable=SC2154,SC2016 # `run` and support.sh set variables; a plan is expanded by the ranks

test_job_that_may_not_requeue_submits_its_like() {
    local name
    plan '((rank == 0)) || exit 0; pauses 1' '((rank == 0)) || exit 0; finishes'
    submit --no-requeue --partition=grace --nodes=2 --ntasks-per-node=2 --cpus-per-task=2 --gres=gpu:2 --mem=3G --time=70 \
        --comment="a Partition=urgent" --output=%x-%j.log -- pretrain --out run --data "two words"
    await queue_is_empty
    expect_exit 0 "$(last_job)"
    [[ $(last_job) != "$job" ]]
    for name in NumNodes NumTasks NumCPUs CPUs/Task TresPerNode MinMemoryNode TimeLimit Requeue WorkDir Comment Partition; do
        expect "$name" "$(job_field "$name" "$(last_job)")" "$(job_field "$name")"
    done
    expect "the arguments" "$(cut -d' ' -f3- starts | uniq -c | xargs)" "2 pretrain --out run --data two words"
    expect "the logs" "$(echo ./*.log)" "./${PWD##*/}-$job.log"
    expect "starts in the log" "$(grep -c ': start [12] on ' ./*.log)" 2
}

# What Slurm has allocated on each node, without the numbers of the CPUs and GPUs.
holdings() {
    slurm scontrol --details show job "$1" | grep -oP '\s\K(NumNodes|NumCPUs|OverSubscribe|Exclusive|JOB_GRES|Mem)=\S*' |
        sed 's/(.*//' | sort -u | xargs
}

# follows_alike RANKS GPUS_SEEN_BY_EACH SBATCH_OPTION...: over a chain of three jobs.
follows_alike() {
    rm -rf starts ranks run
    plan '((rank == 0)) || exit 0; pauses 1' '((rank == 0)) || exit 0; pauses 2' '((rank == 0)) || exit 0; finishes'
    submit --no-requeue "${@:3}"
    await queue_is_empty
    expect "jobs after ${*:3}" "$(cut -d' ' -f1 starts | sort -u | wc -l)" 3
    expect_exit 0 "$(last_job)"
    expect "what the last job held after ${*:3}" "$(holdings "$(last_job)")" "$(holdings "$job")"
    expect "ranks in all three" "$(wc -l <ranks)" $((3 * $1))
    expect "GPUs seen by each rank" "$(gpus_seen)" "$2"
}

test_follow_on_has_the_gpus_of_each_task() {
    follows_alike 4 2 --nodes=2 --ntasks-per-node=2 --gpus-per-task=1 --cpus-per-task=2
    follows_alike 4 2 --nodes=2 --ntasks-per-node=1 --gpus-per-task=2 --cpus-per-task=4
}

test_follow_on_has_the_gpus_of_the_job() {
    follows_alike 2 2 --nodes=1 --gpus=2 --cpus-per-gpu=2
    follows_alike 1 1 --gpus-per-node=pretend:1 --cpus-per-task=2
}

test_follow_on_has_the_same_memory() {
    follows_alike 1 0 --mem=64000
    follows_alike 3 0 --ntasks=3 --nodes=1 --mem-per-cpu=1536
    follows_alike 2 2 --gpus-per-node=2 --cpus-per-gpu=2 --mem-per-gpu=8G
}

test_follow_on_has_the_defaults_of_the_site() {
    follows_alike 2 2 --partition=by-gpu --gpus-per-node=2
}

test_follow_on_overrides_the_defaults_of_the_site() {
    follows_alike 2 2 --partition=by-gpu --gpus-per-node=2 --mem=8G --ntasks-per-node=2 --cpus-per-task=1
    follows_alike 2 2 --partition=by-gpu --gpus-per-node=2 --mem-per-cpu=1000 --cpus-per-task=4
}

test_follow_on_overcommits_too() {
    follows_alike 3 0 --nodes=1 --ntasks=3 --overcommit
}

test_follow_on_of_a_script_with_resources_in_its_header() {
    sed '/^#SBATCH --requeue/a #SBATCH --gpus-per-node=2\n#SBATCH --cpus-per-gpu=3\n#SBATCH --mem-per-gpu=1G\n#SBATCH --nice=7' \
        "$top/slurm/job.sbatch" >mine.sbatch
    plan '((rank == 0)) || exit 0; pauses 1' '((rank == 0)) || exit 0; finishes'
    submit_script --no-requeue mine.sbatch pretrain --out run
    await queue_is_empty
    expect_exit 0 "$(last_job)"
    expect "ranks, and an option that is not a resource" "$(wc -l <ranks) $(job_field Nice "$(last_job)")" "4 7"
}

test_follow_on_has_the_cpus_of_a_minimum() {
    follows_alike 2 2 --nodes=1 --gpus-per-node=2 --mincpus=6
}

test_follow_on_of_a_job_without_variables() {
    follows_alike 2 2 --gres=gpu:2 --export="BERTMILL=$fake,PATH"
}

alone_follow_on_has_whole_nodes_only_if_the_first_job_had() {
    follows_alike 4 2 --nodes=2 --exclusive --gres=gpu:2
    follows_alike 1 0 --mem=0
    follows_alike 1 1 --partition=by-gpu --gpus-per-node=1 --mem=0
}

# ends_with_other_resources SED_SCRIPT GIVEN: the site changes each option of the follow-on job by that script.
ends_with_other_resources() {
    rm -f starts job.log
    shadow sbatch "mapfile -t words < <(printf '%s\n' \"\$@\" | sed '$1'); set -- \"\${words[@]}\""
    plan "pauses 1" finishes
    submit --no-requeue --gpus-per-node=1 --cpus-per-task=2 --mem=1G
    await queue_is_empty
    expect_exit 1 "$(grep -oP 'goes on as job \K[0-9]+' job.log)"
    expect_starts 0
    expect_log 1 "was given $2.*, but the first job had 1 node, 1 GPU on each, 2 CPUs, 1024 MB of memory, not exclusive"
}

test_follow_on_with_less_or_more_ends_at_once() {
    ends_with_other_resources /^--gres=/d "1 node, 0 GPUs"
    ends_with_other_resources s/^--cpus-per-task=2/--cpus-per-task=3/ "1 node, 1 GPU on each, 3 CPUs"
    ends_with_other_resources s/^--mem=1024M/--mem=512M/ ".* 512 MB"
    ends_with_other_resources 's/^--nodes=1/--nodes=2/; s/^--ntasks=1/--ntasks=2/' "2 nodes"
}

alone_follow_on_with_whole_nodes_ends_at_once() {
    ends_with_other_resources s/^--parsable/--parsable\\n--exclusive/ ".* exclusive by node"
}

test_array_task_submits_itself_when_requeueing_fails() {
    shadow scontrol '[[ $1 != requeue ]] || exit 1'
    plan '((task == 4)) || finishes; pauses 1' finishes
    submit --array=3-4 -- pretrain --out run%a
    await queue_is_empty
    expect "jobs of each task" "$(wc -l <starts3) $(cut -d' ' -f1 starts4 | sort -u | wc -l)" "1 2"
    expect_log 2 "is finished"
}

test_job_that_cannot_come_back_says_so() {
    shadow sbatch "exit 1"
    ends_at_once "pauses 1" 1 "cannot requeue this job or submit another" --no-requeue
}
