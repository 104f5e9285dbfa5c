"""Compares embedding models in bertmill and in sentence-transformers, with the same model, texts, recipe and cores.

`train` fine-tunes BERT on SICK's entailed pairs, and scores it on STS-B's dev set. `encode` times bertmill embed and
encode(). `batch` compares bertmill's memory and time at a batch of 256 pairs and at one of 16,384.
"""

import argparse
import csv
import json
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import snapshot_download

from measure import measure
from program import BERTMILL, metrics, options, run, run_script

BERT = "google-bert/bert-base-uncased"
SMALL = "sentence-transformers/all-MiniLM-L6-v2"
RECIPE = {"epochs": 1, "batch": 32, "lr": 5e-5}
SMALL_BATCH, LARGE_BATCH = 256, 16384
ENCODE_ROUNDS = 3


def download(name: str) -> str:
    return str(snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"]))


def timed(command: list[object]) -> tuple[str, float]:
    start = time.perf_counter()
    return run(command), time.perf_counter() - start


def peer(*arguments: object) -> dict[str, Any]:
    return dict(json.loads(run([sys.executable, Path(__file__).with_name("embedding_peer.py"), *arguments])))


def read_sick(data: Path) -> list[list[str]]:
    return [line.split("\t") for line in (data / "SICK_train.txt").read_text().splitlines()[1:]]


def read_stsb(path: Path) -> list[list[str]]:
    return list(csv.reader(path.read_text().splitlines()))


def write_pairs(path: Path, pairs: list[tuple[str, str]]) -> Path:
    path.write_text("".join(json.dumps({"anchor": a, "positive": b}) + "\n" for a, b in pairs))
    return path


def train(data: Path, seeds: list[int], folder: Path) -> None:
    """The first time is that of loading, training and saving. The second also has the scoring of the dev set."""
    pairs = write_pairs(folder / "pairs", [(row[1], row[2]) for row in read_sick(data) if row[4] == "ENTAILMENT"])
    model, dev = download(BERT), data / "stsb-en-dev.csv"
    before = run([BERTMILL, "evaluate", model, "--data", dev, "--pooling", "mean", "--device", "cpu", "--json"])
    print(f"before training: Spearman {json.loads(before)['spearman']:.2f}", flush=True)
    for seed in seeds:
        both = ["--from", model, *options(**RECIPE, seed=seed, train=pairs, dev=dev)]
        with tempfile.TemporaryDirectory(dir=folder) as out:
            _, total_s = timed([BERTMILL, "finetune", "embed", *both, *options(device="cpu", out=f"{out}/ours")])
            ours = json.loads(Path(out, "ours/results.json").read_text())
            theirs = peer("train", *both, "--out", f"{out}/peer")
        training_s = total_s - ours["seconds"]["evaluation"]
        print(
            f"seed {seed}: Spearman {ours['spearman']:.2f} in {training_s:.0f} s, {total_s:.0f} s with scoring; "
            f"sentence-transformers {theirs['spearman']:.2f} in {theirs['training_s']:.0f} s, "
            f"{theirs['total_s']:.0f} s; {theirs['training_s'] / training_s:.2f} x, "
            f"{theirs['total_s'] / total_s:.2f} x",
            flush=True,
        )


def encode(data: Path, folder: Path) -> None:
    """Both times include loading the model, reading the texts and writing the vectors."""
    texts = [text for row in read_stsb(data / "stsb-en-train.csv") for text in row[:2]]
    (folder / "texts").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    model, ours, theirs = download(SMALL), [], []
    for _ in range(ENCODE_ROUNDS):
        command = [BERTMILL, "embed", model, folder / "texts", "--out", folder / "ours.npy"]
        ours.append(timed([*command, "--overwrite", "--device", "cpu"])[1])
        theirs.append(
            peer("encode", "--from", model, "--texts", folder / "texts", "--out", folder / "peer.npy")["total_s"]
        )
    difference = np.abs(np.load(folder / "ours.npy") - np.load(folder / "peer.npy")).max()
    ours_s, theirs_s = statistics.median(ours), statistics.median(theirs)
    print(
        f"{len(texts)} texts: embed {ours_s:.1f} s; encode {theirs_s:.1f} s; {theirs_s / ours_s:.2f} x; "
        f"largest difference {difference:.1e}",
        flush=True,
    )


def batch(data: Path, model: str, folder: Path) -> None:
    """Both runs train on the same pairs once. A dev set of 16 pairs keeps the evaluation out of the figures."""
    rng = random.Random(0)
    sentences = sorted({text for row in read_stsb(data / "stsb-en-train.csv") for text in row[:2]})
    pairs = [(rng.choice(sentences), rng.choice(sentences)) for _ in range(LARGE_BATCH)]
    files = options(train=write_pairs(folder / "pairs", pairs), dev=write_pairs(folder / "dev", pairs[:16]))
    figures = []
    for size in (SMALL_BATCH, LARGE_BATCH):
        out = folder / f"batch-{size}"
        command = [BERTMILL, "finetune", "embed", "--from", model, *files, *options(batch=size, device="cpu", out=out)]
        peak_mb = measure(command, "cpu", {}).peak_bytes / 1e6
        pair_ms = 1000 * sum(line["step_s"] for line in metrics(out, "train")) / len(pairs)
        figures.append((peak_mb, pair_ms))
        print(f"batch {size}: {peak_mb:.0f} MB, {pair_ms:.3g} ms a pair", flush=True)
    print(f"memory {figures[1][0] / figures[0][0]:.2f} x, time {figures[1][1] / figures[0][1]:.2f} x", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with SICK_train.txt and stsb-en-{train,dev}.csv")
    parts = ["train", "encode", "batch"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--batch-model", help=f"the model for the part batch, in place of {SMALL}")
    args = parser.parse_args()
    for part in args.only:
        with tempfile.TemporaryDirectory() as folder:
            if part == "train":
                train(args.data, args.seeds, Path(folder))
            elif part == "encode":
                encode(args.data, Path(folder))
            else:
                batch(args.data, args.batch_model or download(SMALL), Path(folder))


if __name__ == "__main__":
    run_script(main)
