"""Runs sentence-transformers for embedding.py, in a process of its own. Prints its score and times as JSON."""

import argparse
import contextlib
import csv
import json
import sys
import time
from pathlib import Path

import numpy as np
import transformers
from datasets import Dataset  # type: ignore[import-untyped]
from scipy import stats  # type: ignore[import-untyped]
from sentence_transformers import SentenceTransformer, SentenceTransformerTrainer, SentenceTransformerTrainingArguments
from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["train", "encode"])
    for name in ("from", "train", "dev", "texts", "out"):
        parser.add_argument(f"--{name}", type=Path)
    for name in ("batch", "epochs", "seed"):
        parser.add_argument(f"--{name}", type=int)
    parser.add_argument("--lr", type=float)
    return parser.parse_args()


def read_lines(path: Path) -> list[dict[str, str]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def train(args: argparse.Namespace, model: SentenceTransformer) -> None:
    """The trainer saves once, at the end."""
    settings = SentenceTransformerTrainingArguments(
        output_dir=str(args.out),
        per_device_train_batch_size=args.batch,
        num_train_epochs=args.epochs,
        learning_rate=args.lr,
        warmup_steps=0.1,
        weight_decay=0.01,
        seed=args.seed,
        save_steps=1_000_000,
        disable_tqdm=True,
        use_cpu=True,
    )
    pairs = Dataset.from_list(read_lines(args.train))
    SentenceTransformerTrainer(model, settings, train_dataset=pairs, loss=MultipleNegativesRankingLoss(model)).train()


def spearman(model: SentenceTransformer, path: Path) -> float:
    rows = list(csv.reader(path.read_text().splitlines()))
    first, second = (model.encode([row[i] for row in rows], normalize_embeddings=True) for i in range(2))
    return float(100 * stats.spearmanr((first * second).sum(1), [float(row[2]) for row in rows])[0])


def main() -> None:
    args = parse_arguments()
    transformers.BertModel, transformers.BertTokenizer  # noqa: B018 - these load lazily, and loading code is not timed
    start, results = time.perf_counter(), {}
    with contextlib.redirect_stdout(sys.stderr):
        model = SentenceTransformer(str(vars(args)["from"]), device="cpu")
        if args.part == "encode":
            np.save(args.out, model.encode([row["text"] for row in read_lines(args.texts)]))
        else:
            train(args, model)
            results["training_s"] = time.perf_counter() - start
            results["spearman"] = spearman(model, args.dev)
    print(json.dumps(results | {"total_s": time.perf_counter() - start}))


if __name__ == "__main__":
    main()
