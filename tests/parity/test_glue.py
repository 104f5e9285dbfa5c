"""The GLUE job array, and its table against one that is worked out with scikit-learn."""

import csv
import gzip
import json
import os
import statistics
import subprocess

import pytest
from scipy import stats
from sklearn import metrics

import glue_files
import program
from conftest import DATA, needs_data
from program import BERTMILL, SOURCE
from test_import import write_random_model

METRICS = {"cola": "matthews", "mrpc": "f1_binary", "qqp": "f1_binary", "stsb": "spearman"}

# In place of Slurm, this runs each index of the array in turn.
RUN_IN_TURN = """#!/bin/bash -e
while [[ $1 != */job.sbatch ]]; do [[ $1 != --array=* ]] || count=${1##*-}; shift; done
for index in $(seq "$count"); do "$BERTMILL" "${@:2:2}" "${4/\\%a/$index}" "${@:5}"; done
"""


@pytest.fixture
def in_turn(tmp_path):
    (tmp_path / "sbatch").write_text(RUN_IN_TURN)
    (tmp_path / "sbatch").chmod(0o755)
    return tmp_path


def submit(sbatch_folder, folder, arguments):
    if not (folder / "model").exists():
        write_random_model(folder / "model", "Bert", "ForPreTraining")
    environment = {key: value for key, value in os.environ.items() if not key.startswith("BERTMILL")} | {
        "PATH": f"{sbatch_folder}:{os.environ['PATH']}",
        "BERTMILL": str(BERTMILL),
        "CUDA_VISIBLE_DEVICES": "",
    }
    command = [SOURCE / "slurm/glue", "--from", "model", "--data", "the data", "--out", "my glue", *arguments.split()]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=900)


@pytest.mark.parametrize("write", [glue_files.write_tsv, glue_files.write_parquet])
def test_every_task_is_read_in_both_layouts(write, in_turn, tmp_path):
    write(tmp_path / "the data")
    result = submit(in_turn, tmp_path, f"--tasks {','.join(glue_files.TSV)} --rates 1e-4 --seeds 3 -- --steps 1")
    assert result.returncode == 0, result.stderr
    for task, (columns, names) in glue_files.PARQUET.items():
        run = tmp_path / f"my glue/runs/{task}-lr1e-4-seed3"
        results = json.loads((run / "results.json").read_text())
        assert (results["metric"], results["examples"]) == (METRICS.get(task, "accuracy"), glue_files.ROWS)
        assert len(results.get("per_label", [])) == len(names or [])
        assert len(results.get("dev_files", [])) == (2 if task == "mnli" else 0)
        config = json.loads((program.export(run, tmp_path / task) / "config.json").read_text())
        assert config["bertmill_task"]["texts"] == len(columns)
        assert config["bertmill_task"]["text_is_phrases"]
        if results["metric"] == "f1_binary":
            assert results["positive_label"] in {"1", names[1]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--tasks cola,squad", 'cannot have "squad"'),
        ("--seeds 1,1", "has 1 twice"),
        ("--rates fast", 'cannot have "fast"'),
        ("--seeds 1 2 3", "write a list with commas"),
        ("-- --epoch 3", "--epochs"),
        ("--array=1-3", "makes the array itself"),
        ("-- --seed=4", "sets finetune's --seed"),
        ("--from missing", "does not exist"),
        ("--tasks cola,rte", "has no file named dev or validation"),
        ("--tasks mnli", "has no file named dev_mismatched"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_submitted(arguments, message, in_turn, tmp_path):
    glue_files.write_tsv(tmp_path / "the data")
    (tmp_path / "the data/RTE/dev.tsv").unlink()
    (tmp_path / "the data/MNLI/dev_mismatched.tsv").unlink()
    result = submit(in_turn, tmp_path, arguments)
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
    assert not (tmp_path / "my glue").exists()


def test_a_folder_of_runs_is_for_one_model(in_turn, tmp_path):
    glue_files.write_tsv(tmp_path / "the data")
    small = "--tasks rte --rates 1e-4 --seeds 1 -- --steps 1"
    assert [submit(in_turn, tmp_path, small).returncode for _ in range(2)] == [0, 0]
    (tmp_path / "other").symlink_to("model")
    assert "choose another --out" in submit(in_turn, tmp_path, f"--from other {small}").stderr


def write_real_tasks(folder, train_rows, dev_rows):
    """Returns the gold labels of each task's dev file."""
    sources = {
        "CoLA": ("glue/cola-in_domain_{}.tsv", 0, 1),
        "MRPC": ("glue/mrpc-{}.tsv", 1, 0),
        "STS-B": ("similarity/stsb-en-{}.csv", 0, 2),
        "SST-2": ("classify/sst2-{}.tsv", 1, 1),
    }
    gold = {}
    for task, (pattern, header, column) in sources.items():
        (folder / task).mkdir(parents=True)
        for split, count in (("train", train_rows), ("dev", dev_rows)):
            path = DATA / pattern.format(split)
            content = path.read_bytes() if path.exists() else gzip.decompress(path.with_suffix(".tsv.gz").read_bytes())
            lines = content.decode().split("\n")[: header + count]
            (folder / task / f"{split}{path.suffix}").write_text("\n".join(lines) + "\n")
        rows = csv.reader(lines) if path.suffix == ".csv" else [line.split("\t") for line in lines[header:]]
        gold[task] = [float(row[column]) for row in rows]
    return gold


SCIKIT = {
    "CoLA": metrics.matthews_corrcoef,
    "MRPC": metrics.f1_score,
    "STS-B": lambda gold, predicted: stats.spearmanr(gold, predicted)[0],
    "SST-2": metrics.accuracy_score,
}


@needs_data
def test_the_job_runs_on_a_cluster_and_its_table_is_scikit_learns(sbatch, tmp_path):
    gold, rates, seeds = write_real_tasks(tmp_path / "the data", 400, 200), ["5e-4", "1e-3"], ["1", "2"]
    arguments = f"--tasks {','.join(SCIKIT)} --rates {','.join(rates)} --seeds {','.join(seeds)} --at-once 4"
    result = submit(sbatch, tmp_path, f"{arguments} --ntasks=1 -- --epochs 5 --threads 1")
    assert result.returncode == 0, result.stderr + "".join(x.read_text() for x in tmp_path.glob("my glue/logs/*"))

    def summarize(task, rate):
        runs = [tmp_path / f"my glue/runs/{task.lower().replace('-', '')}-lr{rate}-seed{seed}" for seed in seeds]
        predictions = [[float(x["label"]) for x in json.loads((run / "predictions.json").read_text())] for run in runs]
        scores = [100 * float(SCIKIT[task](gold[task], x)) for x in predictions]
        return statistics.mean(scores), statistics.stdev(scores)

    runs = sorted((tmp_path / "my glue/runs").iterdir())
    best, groups = (
        [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]
        for table in program.run([BERTMILL, "report", *runs]).split("\n\n")
    )
    assert len(groups) == 2 + len(SCIKIT) * len(rates)
    means = []
    for task in SCIKIT:
        name = task.lower().replace("-", "")
        metric = METRICS.get(name, "accuracy")
        for rate in rates:
            (row,) = (row for row in groups if row[0] == f"{name}-lr{rate}-seed\\*")
            assert row[groups[0].index(metric)] == "{:.2f} \u00b1 {:.2f}".format(*summarize(task, rate))
        mean, deviation = max((summarize(task, rate) for rate in rates[::-1]), key=lambda x: round(x[0], 6))
        assert deviation > 0, "the seeds must differ for the table to show anything"
        assert best[2][best[0].index(f"{task} ({metric})")] == f"{mean:.2f} \u00b1 {deviation:.2f}"
        means.append(mean)
    assert best[2][-1] == f"{statistics.mean(means):.2f}"
