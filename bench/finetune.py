"""Compares fine-tuning in bertmill and in transformers' Trainer, with the same model, examples, recipe and cores.

`published` scores a published SQuAD model with both, and `record` checks that bertmill can fit a few ReCoRD records.
"""

import argparse
import csv
import gzip
import json
import random
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import transformers
from huggingface_hub import snapshot_download

import squad_peer
import tag_peer
from program import BERTMILL, options, run, run_script
from squad_peer import Row

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SQUAD_MODEL = "distilbert/distilbert-base-cased-distilled-squad"
DEV_EXAMPLES = 1000


class Task(NamedTuple):
    command: str
    train: str
    dev: str
    score: str
    examples: int
    recipe: dict[str, object]
    dev_examples: int = DEV_EXAMPLES


TASKS = {
    "sst2": Task(
        "classify",
        "classify/sst2-train.tsv.gz",
        "classify/sst2-dev.tsv",
        "accuracy",
        3000,
        {"epochs": 2, "batch": 32, "lr": 1e-4},
    ),
    "goemotions": Task(
        "classify",
        "classify/goemotions-train.tsv.gz",
        "classify/goemotions-dev.tsv",
        "f1_micro",
        3000,
        {"epochs": 3, "batch": 4, "lr": 1e-4},
    ),
    "squad": Task(
        "squad",
        "squad/train-v1.1-part.json.gz",
        "squad/dev-v1.1.json.gz",
        "f1",
        2000,
        {"epochs": 1, "batch": 8, "lr": 1.5e-4},
    ),
    "wnut": Task(
        "tag",
        "tagging/wnut17train.conll",
        "tagging/emerging.dev.conll",
        "f1",
        3394,
        {"epochs": 3, "batch": 32, "lr": 3e-4},
        dev_examples=1009,
    ),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with classify/, squad/, record/ and tagging/")
    names = [*TASKS, "published", "record"]
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    return parser.parse_args()


def download(name: str) -> str:
    return str(snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"]))


def read_rows(path: Path) -> list[Row]:
    if ".json" in path.suffixes:
        return squad_peer.read_questions(path)
    if path.suffix == ".conll":
        return tag_peer.read_sentences(path)
    content = path.read_bytes()
    lines = (gzip.decompress(content) if path.suffix == ".gz" else content).decode().splitlines()
    if "sst2" in path.name:
        return [{"text": text, "label": int(label)} for text, label in (line.split("\t") for line in lines[1:])]
    rows = csv.reader(lines, delimiter="\t")
    return [{"text": text, "label": list(map(int, labels.split(",")))} for text, labels, _ in rows]


def write_sample(source: Path, count: int, out: Path) -> list[Row]:
    rows = read_rows(source)
    rows = random.Random(0).sample(rows, min(count, len(rows)))
    out.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return rows


def compare(name: str, data: Path, seed: int, folder: Path) -> None:
    task = TASKS[name]
    write_sample(data / task.train, task.examples, folder / "train")
    write_sample(data / task.dev, task.dev_examples, folder / "dev")
    both = ["--from", download(MODEL), *options(**task.recipe, seed=seed, train=folder / "train", dev=folder / "dev")]
    start = time.perf_counter()
    own = options(out=folder / "ours", eval_every=0, device="cpu")
    ours = json.loads(run([BERTMILL, "finetune", task.command, *both, *own, "--json"]))[task.score]
    seconds = time.perf_counter() - start
    script = Path(__file__).with_name("finetune_peer.py")
    peer = json.loads(run([sys.executable, script, name, *both, "--out", folder / "peer"]))
    print(
        f"{name}, seed {seed}: {task.score} {ours:.2f} in {seconds:.0f} s; Trainer {peer['score']:.2f} in "
        f"{peer['seconds']:.0f} s; {peer['seconds'] / seconds:.2f} x",
        flush=True,
    )


def published(data: Path, folder: Path) -> None:
    model = download(SQUAD_MODEL)
    questions = write_sample(data / TASKS["squad"].dev, DEV_EXAMPLES, folder / "dev")
    ours = json.loads(run([BERTMILL, "evaluate", model, "--data", folder / "dev", "--device", "cpu", "--json"]))
    peer = transformers.AutoModelForQuestionAnswering.from_pretrained(model)
    answers = squad_peer.answer_all(peer, transformers.AutoTokenizer.from_pretrained(model), questions)
    print(f"{SQUAD_MODEL}: F1 {ours['f1']:.2f}; transformers {squad_peer.f1(questions, answers):.2f}", flush=True)


def record(data: Path, folder: Path) -> None:
    records = data / "record/train.jsonl"
    recipe = options(train=records, dev=records, seq_len=40, epochs=20, batch=32, lr=1e-4, dropout=0, eval_every=0)
    ours = json.loads(
        run([BERTMILL, "finetune", "record", "--from", download(MODEL), *recipe, "--out", folder, "--json"])
    )
    print(f"record, on its {ours['questions']} training queries: exact match {ours['exact_match']:.1f}", flush=True)


def main() -> None:
    args = parse_arguments()
    for name in args.only:
        for seed in args.seeds if name in TASKS else [0]:
            with tempfile.TemporaryDirectory() as folder:
                if name in TASKS:
                    compare(name, args.data, seed, Path(folder))
                else:
                    (published if name == "published" else record)(args.data, Path(folder))


if __name__ == "__main__":
    run_script(main)
