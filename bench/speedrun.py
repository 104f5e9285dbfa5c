"""How soon does bertmill reach the held-out loss of transformers' ModernBERT, on the same cores?

The peer trains with AdamW at the best of several learning rates, and its loss becomes the target. bertmill then trains
the same architecture with an installed recipe, and transformers scores the export. docs/speedrun.md has the rules.

Each finished run is recorded in the folder --work and is not repeated, and an interrupted run of the peer goes on from
its checkpoint. A race can therefore be run in several sittings. The peer's sweeps and the fine-tuning are not timed,
so they run on one thread, and their results serve any --threads. --part transfer takes its pretrained model from the
race, if it is given the same --threads.
"""

import argparse
import configparser
import hashlib
import json
import math
import os
import platform
import shutil
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import torch
import transformers
from transformers import ModernBertForMaskedLM
from transformers.utils import logging

import program
import speedrun_peer
from program import BERTMILL, SOURCE, CommandError, options, run, run_script

VOCABULARY = 4096
TUNING_SEED, RACE_SEEDS = 0, [101, 102, 103]  # no recipe may be tuned on the seeds of the race


class Size(NamedTuple):
    model: str
    goal: float  # how many times as soon bertmill must arrive
    peer_steps: int
    timed_steps: int  # of each of the peer's runs in the race. If they are fewer than peer_steps, the time is scaled up
    adamw_rates: list[float]
    muon_rates: list[float]
    muon_steps: list[int]  # the first is the length of the sweep's runs
    ingredients: dict[str, dict[str, object]]  # each entry takes one out of the recipe, by going back to the usual
    ingredient_budget: dict[str, object]  # makes the ingredients' runs shorter than the recipe's


COMMON_INGREDIENTS: dict[str, dict[str, object]] = {
    "AdamW, at the peer's best rate": {"optimizer": "adamw"},
    "the usual momenta": {"muon_momentum": 0.95, "beta1": 0.9, "beta2": 0.98},
    "15% masking": {"mask_rate": 0.15},
}

SIZES = {
    "small": Size(
        model="modernbert-tiny",
        goal=2.5,
        peer_steps=1000,
        timed_steps=1000,
        adamw_rates=[2e-3, 3e-3, 4e-3, 5e-3],
        muon_rates=[2e-3, 4e-3, 8e-3, 16e-3],
        muon_steps=[1000, 750, 500],
        ingredients={
            **COMMON_INGREDIENTS,
            "transformers' initialization": {"init": "standard"},
            "30% masking": {"mask_rate": 0.3},
            "a batch of 32": {"batch": 32},
            "a linear decay, after 10% of warm-up": {"schedule": "linear", "warmup": "10%"},
        },
        ingredient_budget={},
    ),
    "medium": Size(
        model="modernbert-mini",
        goal=1.8,
        peer_steps=5000,
        timed_steps=250,
        adamw_rates=[2e-3, 3e-3, 4e-3],
        muon_rates=[4e-3],  # the peak rate of the recipe, because a sweep would take hours
        muon_steps=[2000],  # which take about as long as the recipe
        ingredients={
            **COMMON_INGREDIENTS,
            "local initialization": {"init": "local"},
            "all the layers from the start, in about the same time": {"layers": "auto", "tokens": "2150K,1.8M,500K"},
        },
        ingredient_budget={"tokens": "4M,1.8M,500K"},
    ),
}

# Each side gets the best of these settings, and the side with random weights also gets the better initialization.
SST2_SETTINGS: dict[str, dict[str, object]] = {
    "AdamW at 0.0001": {"optimizer": "adamw", "lr": 1e-4},
    "AdamW at 0.0003": {"optimizer": "adamw", "lr": 3e-4},
    "Muon at 0.0003": {"optimizer": "muon", "lr": 3e-4, "adam_lr_scale": 3},
    "Muon at 0.001": {"optimizer": "muon", "lr": 1e-3, "adam_lr_scale": 3},
}
SST2_RECIPE = {"epochs": 1, "batch": 32, "eval_every": 0}


class Result(NamedTuple):
    loss: float
    seconds: float


def digest(path: Path | str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:16]


class Track:
    """Runs the contenders on one corpus, and remembers their results."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.work: Path = args.work
        self.threads: int = args.threads
        self.earlier_sweep: list[float] | None = args.earlier_sweep
        self.size, self.recipe = SIZES[args.size], SOURCE / f"data/recipes/speedrun-{args.size}.ini"
        self.shape = SOURCE / f"data/models/{self.size.model}.json"
        tokenizer, corpus = self.work / "tokenizer.json", self.work / "corpus.h5"
        self.work.mkdir(parents=True, exist_ok=True)
        settings = options(size=VOCABULARY, out=tokenizer)
        try:
            run([BERTMILL, "vocab", *args.text, "--lowercase", "--strip-accents", *settings])
            run([BERTMILL, "prepare", *args.text, *options(tokenizer=tokenizer, out=corpus)])
        except CommandError as error:
            advice = "The race passes no options on to that command, and each text needs its own --work."
            raise CommandError(f"{str(error).rstrip()}\n{advice}") from None
        self.corpus = speedrun_peer.Corpus(corpus)
        self.inputs = {"corpus": digest(corpus), "shape": digest(self.shape), "peer": digest(speedrun_peer.__file__)}
        self.program = digest(shutil.which(BERTMILL) or BERTMILL)

    def once(self, description: Mapping[str, object], measure: Callable[[Path], Any]) -> tuple[Any, Path]:
        """Returns what `measure` gives in a folder of its own, and that folder. An earlier result is reused.

        The description must name everything that the result depends on, apart from self.inputs.
        """
        text = json.dumps({"threads": self.threads, **self.inputs, **description}, sort_keys=True, default=str)
        folder = self.work / hashlib.sha256(text.encode()).hexdigest()[:16]
        record = folder / "result.json"
        if not record.exists():
            print(f"{time.strftime('%H:%M')}: a run starts in {folder}", file=sys.stderr)
            folder.mkdir(exist_ok=True)
            record.write_text(json.dumps({"run": json.loads(text), "result": measure(folder)}))
        return json.loads(record.read_text())["result"], folder

    def conditions(self) -> dict[str, object]:
        """Returns what two times must have in common to be compared. If any of it changes, both sides run again."""
        blas = {name: os.environ.get(name) for name in ["LD_PRELOAD", "OPENBLAS_CORETYPE"]}
        return {"machine": platform.node(), "blas": blas, "bertmill": self.program, "recipe": self.recipe_settings()}

    def peer(self, optimizer: str, lr: float, seed: int, **changes: object) -> Result:
        settings: dict[str, object] = {"optimizer": optimizer, "lr": lr, "seed": seed}
        settings |= {"steps": self.size.peer_steps, "threads": self.threads, **changes}
        command = [sys.executable, speedrun_peer.__file__, self.corpus.path, *options(**settings, model=self.shape)]

        def measure(folder: Path) -> object:
            return json.loads(run([*command, "--checkpoint", folder / "checkpoint.pt"]))

        versions = {"torch": torch.__version__, "transformers": transformers.__version__}
        conditions = {} if seed == TUNING_SEED else self.conditions()  # the tuning seed's times are never used
        return Result(**self.once(settings | versions | conditions, measure)[0])

    def bertmill(self, seed: int, **changes: object) -> tuple[Result, Path]:
        """Returns the result and the export. The time is that of the whole program, with its start and its saves."""

        def measure(folder: Path) -> dict[str, float]:
            shutil.rmtree(folder)  # a run that resumed would be timed in part only
            folder.mkdir()
            settings = options(**changes, data=self.corpus.path, seed=seed, threads=self.threads, out=folder / "run")
            start = time.perf_counter()
            run([BERTMILL, "pretrain", self.recipe, "--device", "cpu", *settings])
            seconds = time.perf_counter() - start
            model = ModernBertForMaskedLM.from_pretrained(program.export(folder / "run", folder / "model"))
            self.check_architecture(model)
            return {"loss": speedrun_peer.held_out_loss(model, self.corpus), "seconds": seconds}

        result, folder = self.once(self.conditions() | {"changes": changes, "seed": seed}, measure)
        return Result(**result), folder / "model"

    def check_architecture(self, model: ModernBertForMaskedLM) -> None:
        """The export must compute the same function of its weights as the peer's model would."""
        twin = speedrun_peer.make_model(self.shape, self.corpus)
        twin.load_state_dict(model.state_dict())
        rows = self.corpus.rows("holdout")[:2]
        with torch.no_grad():
            torch.testing.assert_close(model.eval()(rows).logits, twin.eval()(rows).logits)

    def sweep(self, optimizer: str, rates: Sequence[float], steps: int) -> tuple[float, float]:
        """Returns the peer's best rate and its loss."""
        losses = {lr: self.peer(optimizer, lr, TUNING_SEED, threads=1, steps=steps).loss for lr in rates}
        listing = ", ".join(f"{loss:.3f} at a rate of {lr}" for lr, loss in losses.items())
        print(f"\nThe peer with {optimizer}, after {steps} steps: {listing}")
        best = min(rates, key=lambda lr: losses[lr] if math.isfinite(losses[lr]) else math.inf)
        if len(rates) > 1 and best in (rates[0], rates[-1]):
            print(f"The best rate, {best}, is at an end of the sweep, so another may do better.", file=sys.stderr)
        return best, losses[best]

    def best_adamw_rate(self) -> tuple[float, float]:
        if self.earlier_sweep:
            lr, loss = self.earlier_sweep
            print(f"\nThe peer with adamw, as --earlier-sweep gives it: {loss:.3f} at a rate of {lr}")
            return lr, loss
        return self.sweep("adamw", self.size.adamw_rates, self.size.peer_steps)

    def recipe_settings(self) -> dict[str, list[str]]:
        """Returns each option of the recipe, with its values by stage."""
        parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=["#"])
        parser.read_string("[recipe]\n" + self.recipe.read_text())
        return {name: values.replace(" ", "").split(",") for name, values in parser["recipe"].items()}

    def rates_with_peak(self, peak: float) -> dict[str, object]:
        """Returns the recipe's learning rates and their floors, all scaled so that the highest is `peak`."""
        settings = self.recipe_settings()
        scale = peak / max(map(float, settings["lr"]))
        names = [name for name in ["lr", "min-lr"] if name in settings]
        return {name: ",".join(f"{float(rate) * scale:g}" for rate in settings[name]) for name in names}


def race(track: Track, args: argparse.Namespace) -> bool:
    size, (lr, target) = track.size, track.best_adamw_rate()
    theirs, ours = [], []
    print(f"\n| Seed | Peer's loss after {size.timed_steps} steps | Seconds | bertmill's loss | Seconds |")
    print("|---|---|---|---|---|")
    for seed in RACE_SEEDS:
        theirs.append(track.peer("adamw", lr, seed, steps=size.timed_steps))
        ours.append(track.bertmill(seed)[0])
        print(f"| {seed} |", *(f"{r.loss:.3f} | {r.seconds:.0f} |" for r in (theirs[-1], ours[-1])), flush=True)
    peer_loss = median(r.loss for r in theirs)
    if size.timed_steps == size.peer_steps:
        target = min(target, peer_loss)
    elif target < peer_loss:
        print(f"\nThe target is the sweep's loss, and the peer's time is scaled up to {size.peer_steps} steps.")
    else:
        sys.exit(f"The sweep's loss of {target:.3f} is wrong: the peer has reached it after {size.timed_steps} steps.")
    peer_seconds = median(r.seconds for r in theirs) * size.peer_steps / size.timed_steps
    speedup = peer_seconds / median(r.seconds if r.loss <= target else math.inf for r in ours)
    print(
        f"\nThe peer reaches a loss of {target:.3f} in {peer_seconds:.0f} s, and bertmill {speedup:.2f} times as soon."
    )
    print(f"The goal is {size.goal}.")
    return speedup >= size.goal


def ingredients(track: Track, args: argparse.Namespace) -> bool:
    adamw_rates = track.rates_with_peak(track.best_adamw_rate()[0])
    if track.size.ingredient_budget:
        print("\nThese runs are shorter than the recipe's:", *options(**track.size.ingredient_budget))
    print("\n| Change to the recipe | Held-out loss | Seconds |\n|---|---|---|")
    for name, change in {"none": {}, **track.size.ingredients}.items():
        changes = track.size.ingredient_budget | change | (adamw_rates if "optimizer" in change else {})
        result = track.bertmill(TUNING_SEED, **changes)[0]
        print(f"| {name} | {result.loss:.3f} | {result.seconds:.0f} |", flush=True)
    return True


def peer_with_muon(track: Track, args: argparse.Namespace) -> bool:
    size = track.size
    lr = track.sweep("muon", size.muon_rates, size.muon_steps[0])[0]
    step_seconds = track.peer("muon", lr, RACE_SEEDS[0], steps=size.timed_steps).seconds / size.timed_steps
    print(f"\n| Steps at a rate of {lr} | Held-out loss | Seconds, scaled from {size.timed_steps} steps |")
    print("|---|---|---|")
    for steps in size.muon_steps:
        loss = track.peer("muon", lr, TUNING_SEED, threads=1, steps=steps).loss
        print(f"| {steps} | {loss:.3f} | {steps * step_seconds:.0f} |", flush=True)
    return True


def sst2_accuracy(track: Track, model: Path, files: list[Path], setting: str, seed: int) -> float:
    recipe = options(**SST2_RECIPE, **SST2_SETTINGS[setting], seed=seed)
    settings = options(train=files[0], dev=files[1], threads=1)

    def measure(folder: Path) -> object:
        command = [BERTMILL, "finetune", "classify", "--from", model, *recipe, *settings, "--json"]
        return json.loads(run([*command, "--out", folder / "run"]))

    inputs = [digest(path) for path in [model / "model.safetensors", *files]]
    description = {"bertmill": track.program, "finetune": recipe, "from": inputs, "threads": 1}
    return float(track.once(description, measure)[0]["accuracy"])


def sst2_accuracies(track: Track, name: str, model: Path, files: list[Path]) -> tuple[float, list[float]]:
    """Returns the tuning seed's best accuracy, and the accuracies of the race's seeds with that setting."""
    trials: dict[str, float] = {}
    for setting in SST2_SETTINGS:
        trials[setting] = sst2_accuracy(track, model, files, setting, TUNING_SEED)
        print(f"| {name} | {setting} | {TUNING_SEED} | {trials[setting]:.1f} |", flush=True)
    setting = max(trials, key=lambda trial: trials[trial])
    scores = [sst2_accuracy(track, model, files, setting, seed) for seed in RACE_SEEDS]
    seeds, listing = ", ".join(map(str, RACE_SEEDS)), ", ".join(f"{score:.1f}" for score in scores)
    print(f"| {name} | {setting} | {seeds} | {listing} |", flush=True)
    return trials[setting], scores


def random_weights(track: Track, init: str) -> Path:
    def export(folder: Path) -> None:
        program.export_initial_weights(folder, model=track.size.model, init=init, data=track.corpus.path)

    return track.once({"bertmill": track.program, "random": init, "threads": 1}, export)[1] / "model"


def transfer(track: Track, args: argparse.Namespace) -> bool:
    """The verdict compares with the initialization that does better with the tuning seed."""
    pretrained = track.bertmill(RACE_SEEDS[0])[1]
    untrained = {f"random, with --init {init}": random_weights(track, init) for init in ["standard", "local"]}
    print("\n| Weights | Fine-tuning | Seeds | Accuracy on SST-2 |\n|---|---|---|---|")
    ours = sst2_accuracies(track, "pretrained", pretrained, args.sst2)[1]
    baselines = {name: sst2_accuracies(track, name, model, args.sst2) for name, model in untrained.items()}
    wins: dict[str, bool] = {}
    for name, (_, theirs) in baselines.items():
        gain, spread = median(ours) - median(theirs), max(max(ours) - min(ours), max(theirs) - min(theirs))
        print(f"\nPretraining gains {gain:.1f} points, and the seeds are spread over {spread:.1f} (against {name}).")
        wins[name] = gain > spread and not math.isclose(gain, spread)
    return wins[max(baselines, key=lambda name: baselines[name][0])]


PARTS = {"race": race, "ingredients": ingredients, "muon": peer_with_muon, "transfer": transfer}


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a positive number")
    return float(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, nargs="+", help="files or folders, as bertmill prepare takes them")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the corpus, the runs and their results")
    parser.add_argument("--size", choices=SIZES, default="small", help="default: %(default)s")
    parser.add_argument(
        "--part",
        choices=PARTS,
        default="race",
        help="the timed race (the default), the recipe with one ingredient changed at a time, the peer with Muon, "
        "or fine-tuning on SST-2",
    )
    parser.add_argument("--threads", type=int, default=1, help="for each contender; default: %(default)s")
    parser.add_argument(
        "--sst2",
        type=Path,
        nargs=2,
        metavar=("TRAIN", "DEV"),
        help="the files for --part transfer, as bertmill finetune classify takes them",
    )
    parser.add_argument(
        "--earlier-sweep",
        type=positive,
        nargs=2,
        metavar=("RATE", "LOSS"),
        help="the peer's best rate with AdamW and its loss, on this text and at this size, to skip the sweep",
    )
    args = parser.parse_args()
    if (args.part == "transfer") != bool(args.sst2):
        parser.error("--part transfer and --sst2 go together")
    if args.threads < 1:
        parser.error("--threads must be at least 1")
    if args.earlier_sweep and args.earlier_sweep[0] >= 1:
        parser.error(f"--earlier-sweep takes the learning rate first, and {args.earlier_sweep[0]} cannot be one")
    if args.work.exists() and not args.work.is_dir():
        parser.error(f"--work: {args.work} is not a folder")
    for path in args.sst2 or []:
        if not path.is_file():
            parser.error(f"--sst2: {path} is not a file")
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    torch.set_num_threads(args.threads)
    if not PARTS[args.part](Track(args), args):
        sys.exit("bertmill missed the goal")


if __name__ == "__main__":
    run_script(main)
