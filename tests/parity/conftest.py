"""A corpus and a few briefly trained models, made through the command line."""

import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from transformers.utils import logging

import program
from program import BERTMILL, SOURCE, options

pytest.register_assert_rewrite("agreement")
logging.disable_progress_bar()

SAMPLE = SOURCE / "data/sample"
DATA = Path(os.environ.get("BERTMILL_TEST_DATA", ""))
needs_data = pytest.mark.skipif(not os.environ.get("BERTMILL_TEST_DATA"), reason="BERTMILL_TEST_DATA is unset")

SEQ_LEN = 96

# Narrower initial weights would leave attention uniform, and wider ones would make all the rows of a sequence alike.
# Either hides mistakes in queries and keys.
SHAPE = {
    "model_type": "bert",
    "num_hidden_layers": 3,
    "hidden_size": 72,
    "num_attention_heads": 3,
    "intermediate_size": 136,
    "max_position_embeddings": 100,
    "initializer_range": 0.07,
}


@pytest.fixture(scope="session", autouse=True)
def own_folder_for_mpirun(tmp_path_factory):
    """Open MPI 4's mpiruns share a temporary folder, so another worker's may remove it while this one's starts."""
    os.environ["OMPI_MCA_orte_tmpdir_base"] = str(tmp_path_factory.mktemp("mpi"))  # noqa: SIM112 (Open MPI's name)


@pytest.fixture(scope="session")
def uneven_corpus(tmp_path_factory):
    """The sample text, cut into documents of 3 to 140 words, so that few samples are of one length."""
    folder = tmp_path_factory.mktemp("corpus")
    words = (SAMPLE / "corpus.txt").read_text().split()
    documents = (" ".join(words[40 * i :][: 3 + 37 * i % 138]) + "." for i in range(len(words) // 40))
    (folder / "text.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in documents))
    settings = options(tokenizer=SAMPLE / "vocab.txt", holdout=0.1, out=folder / "corpus.h5")
    program.run([BERTMILL, "prepare", folder / "text.jsonl", *settings])
    return folder / "corpus.h5"


@pytest.fixture(scope="session")
def make_recipe(uneven_corpus, tmp_path_factory):
    def make(objective, **shape):
        config = tmp_path_factory.mktemp("shape") / "config.json"
        config.write_text(json.dumps(SHAPE | shape))
        fixed = {"device": "cpu", "threads": 1, "optimizer": "adamw", "schedule": "constant", "warmup": 0, "seed": 7}
        return fixed | {
            "eval_samples": 10,
            "model": config,
            "data": uneven_corpus,
            "objective": objective,
            "seq_len": SEQ_LEN,
        }

    return make


class Trained(NamedTuple):
    objective: str
    seq_len: int
    checkpoint: Path
    export: Path


VARIANTS = {
    "erf-pairs": ("mlm+nsp", {"hidden_act": "gelu"}),
    "tanh-pairs": ("mlm+nsp", {"hidden_act": "gelu_new", "layer_norm_eps": 1e-3, "num_attention_heads": 9}),
    "erf": ("mlm", {"hidden_act": "gelu", "hidden_size": 128, "num_attention_heads": 2}),
    "tanh": ("mlm", {"hidden_act": "gelu_new", "num_hidden_layers": 1}),
}


@pytest.fixture(scope="session", params=VARIANTS)
def trained(request, make_recipe, tmp_path_factory):
    """A few long steps of LAMB move every bias away from 0 and every gain from 1, and hardly move the matrices."""
    objective, shape = VARIANTS[request.param]
    folder = tmp_path_factory.mktemp(request.param)
    recipe = make_recipe(objective, **shape) | {"optimizer": "lamb", "steps": 3, "batch": 8, "lr": 0.03}
    program.run([BERTMILL, "pretrain", *options(**recipe, out=folder / "run")])
    checkpoint = folder / "run/checkpoints/step-00000003.h5"
    return Trained(objective, SEQ_LEN, checkpoint, program.export(checkpoint, folder / "export"))


# sbatch --wait would sleep for up to half a minute too long.
SBATCH_AND_WAIT = """#!/bin/sh -e
job=$({run} {sbatch} --parsable "$@")
while [ -n "$({run} squeue --noheader)" ]; do sleep 0.3; done
test "$({run} scontrol show job "$job" | grep -o 'JobState=[A-Z]*' | uniq)" = JobState=COMPLETED
"""


@pytest.fixture
def sbatch(tmp_path):
    """A folder with an sbatch that waits for the job, on a private cluster."""
    if not shutil.which("slurmd", path=os.environ["PATH"] + ":/usr/sbin"):
        pytest.skip("Slurm is not installed")
    with tempfile.TemporaryDirectory() as cluster:
        Path(cluster).chmod(0o755)  # munged wants its socket's folders open to all
        program.run([SOURCE / "tests/slurm/cluster", "start", cluster])
        script = tmp_path / "sbatch"
        script.write_text(SBATCH_AND_WAIT.format(run=f"{cluster}/run", sbatch=shutil.which("sbatch")))
        script.chmod(0o755)
        yield tmp_path
        program.run([SOURCE / "tests/slurm/cluster", "stop", cluster])
