"""Fine-tunes with transformers' Trainer for finetune.py, in a process of its own. Prints its score and time as JSON."""

import argparse
import contextlib
import json
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
import transformers
from seqeval.metrics import f1_score  # type: ignore[import-untyped]
from sklearn.metrics import precision_recall_curve  # type: ignore[import-untyped]

import squad_peer
import tag_peer
from squad_peer import Model, Row, Tokenizer

if TYPE_CHECKING:
    from torch.utils.data import Dataset

EMOTIONS = 28


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=["sst2", "goemotions", "squad", "wnut"])
    for name in ("from", "train", "dev", "out"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    for name in ("batch", "epochs", "seed"):
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--lr", type=float, required=True)
    return parser.parse_args()


def train_and_predict(
    args: argparse.Namespace, model: Model, tokenizer: Tokenizer, train: list[Row], dev: list[Row]
) -> np.ndarray:
    """Batches are padded to their longest sequence. Trainer evaluates and saves once, at the end."""
    settings = transformers.TrainingArguments(
        output_dir=str(args.out),
        per_device_train_batch_size=args.batch,
        per_device_eval_batch_size=args.batch,
        num_train_epochs=args.epochs,
        learning_rate=args.lr,
        warmup_steps=0.1,
        weight_decay=0.01,
        seed=args.seed,
        save_steps=1_000_000,
        disable_tqdm=True,
        use_cpu=True,
    )
    collator = transformers.DataCollatorForTokenClassification(tokenizer) if args.name == "wnut" else None
    trainer = transformers.Trainer(model, settings, collator, train, processing_class=tokenizer)
    trainer.train()
    return np.asarray(trainer.predict(cast("Dataset[Row]", dev)).predictions)


def squad(args: argparse.Namespace, tokenizer: Tokenizer, train: list[Row], dev: list[Row]) -> float:
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(vars(args)["from"])
    windows = [squad_peer.make_windows(tokenizer, questions) for questions in (train, dev)]
    starts, ends = train_and_predict(args, model, tokenizer, *([x["inputs"] for x in part] for part in windows))
    return squad_peer.f1(dev, squad_peer.find_answers(dev, windows[1], starts, ends))


def classify(args: argparse.Namespace, tokenizer: Tokenizer, train: list[Row], dev: list[Row]) -> float:
    """Returns the accuracy, or for a multi-label task the micro-averaged F1 at the best threshold."""
    is_multi = args.name == "goemotions"
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        vars(args)["from"], num_labels=EMOTIONS if is_multi else 2
    )

    def encode(rows: list[Row]) -> list[Row]:
        encoded = tokenizer([row["text"] for row in rows], truncation=True, max_length=128)
        labels = [[float(i in row["label"]) for i in range(EMOTIONS)] if is_multi else row["label"] for row in rows]
        return [{name: x[i] for name, x in encoded.items()} | {"labels": labels[i]} for i in range(len(rows))]

    examples = encode(dev)
    logits = train_and_predict(args, model, tokenizer, encode(train), examples)
    gold = np.array([example["labels"] for example in examples])
    if not is_multi:
        return float(100 * (logits.argmax(-1) == gold).mean())
    precision, recall, _ = precision_recall_curve(gold.ravel(), logits.ravel())
    return float(100 * (2 * precision * recall / np.maximum(precision + recall, 1e-12)).max())


def tag(args: argparse.Namespace, tokenizer: Tokenizer, train: list[Row], dev: list[Row]) -> float:
    """Returns seqeval's F1. A word that has no tokens counts as O."""
    names = sorted({name for row in train for name in row["tags"]})
    model = transformers.AutoModelForTokenClassification.from_pretrained(vars(args)["from"], num_labels=len(names))
    inputs = [[tag_peer.encode(tokenizer, row, names) for row in rows] for rows in (train, dev)]
    labels = train_and_predict(args, model, tokenizer, *([x.inputs for x in part] for part in inputs)).argmax(-1)
    predicted = [
        ["O" if position is None else names[row[position]] for position in x.positions]
        for x, row in zip(inputs[1], labels, strict=True)
    ]
    return float(100 * f1_score([row["tags"] for row in dev], predicted))


def main() -> None:
    args = parse_arguments()
    transformers.Trainer, transformers.BertModel  # noqa: B018 - these load lazily, and loading code is not timed
    start = time.perf_counter()
    transformers.set_seed(args.seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained(vars(args)["from"])
    train, dev = ([json.loads(line) for line in path.read_text().splitlines()] for path in (args.train, args.dev))
    with contextlib.redirect_stdout(sys.stderr):
        score = {"squad": squad, "wnut": tag}.get(args.name, classify)(args, tokenizer, train, dev)
    print(json.dumps({"score": score, "seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main()
