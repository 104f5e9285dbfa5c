"""The peer of speedrun.py: transformers' ModernBERT, trained on packed rows of 128 tokens.

The peer shares only the token ids with bertmill. This file also scores the models of both sides, on the same held-out
rows and masks. When it is run, it trains one model, and prints the time of the steps and the held-out loss as JSON.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import torch
from tokenizers import Tokenizer
from torch import Tensor
from transformers import ModernBertConfig, ModernBertForMaskedLM

from peer import IGNORED

SEQ_LEN, BATCH, MASK_RATE, HELD_OUT_MASK_RATE = 128, 32, 0.3, 0.15
BETAS, EPSILON, WEIGHT_DECAY, CLIP, WARMUP_SHARE = (0.9, 0.98), 1e-8, 0.01, 1.0, 0.1


class Corpus:
    """A corpus from bertmill prepare, with the special tokens of bertmill vocab."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with h5py.File(path) as file:
            tokenizer = Tokenizer.from_str(file["tokenizer"][:].tobytes().decode())
        self.vocabulary: int = tokenizer.get_vocab_size()
        ids: dict[str, int] = tokenizer.get_vocab()
        self.pad, self.cls, self.sep, self.mask = ids["[PAD]"], ids["[CLS]"], ids["[SEP]"], ids["[MASK]"]

    def rows(self, part: str) -> Tensor:
        """Joins the documents with [SEP], and cuts them into rows that start with [CLS] and end with [SEP]."""
        with h5py.File(self.path) as file:
            tokens = torch.from_numpy(file[f"{part}/tokens"][:].astype("int64"))
            documents = tokens.split(torch.from_numpy(file[f"{part}/document_starts"][:]).long().diff().tolist())
        separator = torch.tensor([self.sep])
        text = torch.cat([piece for document in documents for piece in (document, separator)])
        rows = text[: len(text) - len(text) % (SEQ_LEN - 2)].view(-1, SEQ_LEN - 2)
        return torch.cat([torch.full((len(rows), 1), self.cls), rows, torch.full((len(rows), 1), self.sep)], dim=1)

    def masked(self, rows: Tensor, rate: float, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Returns inputs and labels. As in BERT, 80% of the chosen tokens become [MASK], and 10% a random token."""
        draws = torch.rand(rows.shape, generator=generator).masked_fill((rows == self.cls) | (rows == self.sep), 1)
        random_tokens = torch.randint(self.vocabulary, rows.shape, generator=generator)
        inputs = torch.where(draws < 0.9 * rate, random_tokens, rows).masked_fill(draws < 0.8 * rate, self.mask)
        return inputs, rows.masked_fill(draws >= rate, IGNORED)


def make_model(shape: Path, corpus: Corpus) -> ModernBertForMaskedLM:
    """With sparse_prediction, transformers computes logits at the masked positions only, which is its fastest way."""
    settings: dict[str, Any] = json.loads(shape.read_text())
    settings |= {"vocab_size": corpus.vocabulary, "sparse_prediction": True, "pad_token_id": corpus.pad}
    settings |= dict.fromkeys(["bos_token_id", "cls_token_id"], corpus.cls)
    settings |= dict.fromkeys(["eos_token_id", "sep_token_id"], corpus.sep)
    return ModernBertForMaskedLM(ModernBertConfig(**settings))


def held_out_loss(model: ModernBertForMaskedLM, corpus: Corpus) -> float:
    inputs, labels = corpus.masked(corpus.rows("holdout"), HELD_OUT_MASK_RATE, torch.Generator().manual_seed(0))
    total = 0.0
    with torch.no_grad():
        for ids, targets in zip(inputs.split(BATCH), labels.split(BATCH), strict=True):
            total += model.eval()(ids, labels=targets).loss.item() * int((targets != IGNORED).sum())
    return total / int((labels != IGNORED).sum())


class Muon(torch.optim.Optimizer):
    """torch.optim.Muon's update in fp32. PyTorch's own computes in bf16, which most CPUs do many times more slowly."""

    def __init__(self, matrices: list[Tensor], lr: float) -> None:
        super().__init__(matrices, {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        lr = self.param_groups[0]["lr"]
        for weight in self.param_groups[0]["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight)).lerp_(weight.grad, 0.05)
            is_tall = weight.size(0) > weight.size(1)
            x = weight.grad.lerp(momentum, 0.95)
            x = (x.T if is_tall else x) / x.norm().clamp(min=1e-7)
            for _ in range(5):
                gram = x @ x.T
                x = x.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
            weight.mul_(1 - lr * WEIGHT_DECAY).sub_(x.T if is_tall else x, alpha=lr * 0.2 * max(weight.shape) ** 0.5)


def make_optimizers(model: ModernBertForMaskedLM, name: str, lr: float) -> list[torch.optim.Optimizer]:
    hidden: list[Tensor] = [p for p in model.model.layers.parameters() if p.dim() > 1 and name == "muon"]
    others = [p for p in model.parameters() if all(p is not matrix for matrix in hidden)]
    groups = [
        {"params": [p for p in others if p.dim() > 1], "weight_decay": WEIGHT_DECAY},
        {"params": [p for p in others if p.dim() == 1], "weight_decay": 0.0},
    ]
    adamw = torch.optim.AdamW(groups, lr=lr, betas=BETAS, eps=EPSILON, fused=True)
    return [adamw, Muon(hidden, lr)] if hidden else [adamw]


class TrainingState(NamedTuple):
    """What a run needs to go on after an interruption. One run of the medium model takes hours."""

    model: ModernBertForMaskedLM
    optimizers: list[torch.optim.Optimizer]
    generator: torch.Generator

    def save(self, path: Path, steps: int, seconds: float) -> None:
        optimizers, partial = [optimizer.state_dict() for optimizer in self.optimizers], path.with_suffix(".partial")
        torch.save([self.model.state_dict(), optimizers, self.generator.get_state(), steps, seconds], partial)
        partial.replace(path)

    def load(self, path: Path) -> tuple[int, float]:
        """Returns the steps that were taken, and their seconds."""
        weights, optimizers, generator, steps, seconds = torch.load(path)
        self.model.load_state_dict(weights)
        for optimizer, saved in zip(self.optimizers, optimizers, strict=True):
            optimizer.load_state_dict(saved)
        self.generator.set_state(generator)
        return steps, seconds


def train(model: ModernBertForMaskedLM, corpus: Corpus, args: argparse.Namespace) -> float:
    """Trains with a linear warm-up and decay, and returns the seconds that the steps took, without the checkpoints."""
    generator, rows = torch.Generator().manual_seed(args.seed), corpus.rows("train")
    epochs = -(-args.steps * BATCH // len(rows))
    order = torch.cat([torch.randperm(len(rows), generator=generator) for _ in range(epochs)]).split(BATCH)
    optimizers, warmup = make_optimizers(model.train(), args.optimizer, args.lr), WARMUP_SHARE * args.steps
    state = TrainingState(model, optimizers, generator)
    first_step, seconds = state.load(args.checkpoint) if args.checkpoint.exists() else (0, 0.0)
    for step in range(first_step, args.steps):
        start = time.perf_counter()
        inputs, labels = corpus.masked(rows[order[step]], MASK_RATE, generator)
        model(inputs, labels=labels).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), CLIP)
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["lr"] = args.lr * min((step + 1) / warmup, (args.steps - step) / (args.steps - warmup))
            optimizer.step()
        model.zero_grad()
        seconds += time.perf_counter() - start
        if (step + 1) % args.save_every == 0:
            state.save(args.checkpoint, step + 1, seconds)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", type=Path, required=True, help="a config.json")
    parser.add_argument("--optimizer", choices=["adamw", "muon"], required=True)
    parser.add_argument("--lr", type=float, required=True)
    for name in ["--steps", "--seed", "--threads"]:
        parser.add_argument(name, type=int, required=True)
    parser.add_argument("--checkpoint", type=Path, required=True, help="training goes on from this file if it exists")
    parser.add_argument("--save-every", type=int, default=50, metavar="STEPS", help="default: %(default)s")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.manual_seed(args.seed)
    corpus = Corpus(args.corpus)
    model = make_model(args.model, corpus)
    seconds = train(model, corpus, args)
    print(json.dumps({"seconds": seconds, "loss": held_out_loss(model, corpus)}))


if __name__ == "__main__":
    main()
