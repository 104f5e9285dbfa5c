"""Times the start-up of a run on many corpora that each hold a large tokenizer, and measures its memory.

The corpora are hard links to one file, so they take little disk, and the page cache holds that file only once.
"""

import argparse
import itertools
import resource
import string
import tempfile
import time
from pathlib import Path

from program import BERTMILL, SOURCE, options, run, run_script

SAMPLE = SOURCE / "data/sample"
TINY_MODEL = '{"num_hidden_layers": 1, "hidden_size": 8, "num_attention_heads": 1, "intermediate_size": 8}'


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=int, default=1000, help="default: %(default)s")
    parser.add_argument("--vocabulary", type=int, default=250_000, help="default: %(default)s")
    parser.add_argument("--ranks", type=int, default=1, help="default: %(default)s")
    return parser.parse_args()


def write_corpora(folder: Path, count: int, vocabulary: int) -> None:
    tokens = (SAMPLE / "vocab.txt").read_text().splitlines()
    made_up = ("qx" + "".join(letters) for letters in itertools.product(string.ascii_lowercase, repeat=5))
    tokens += itertools.islice(made_up, max(0, vocabulary - len(tokens)))
    (folder / "vocab.txt").write_text("\n".join(tokens) + "\n")
    settings = options(tokenizer=folder / "vocab.txt", holdout=0.1, out=folder / "corpus.h5")
    run([BERTMILL, "prepare", SAMPLE / "corpus.txt", *settings])
    (folder / "many").mkdir()
    for index in range(count):
        (folder / f"many/{index:05}.h5").hardlink_to(folder / "corpus.h5")


def time_attempt(name: str, command: list[object]) -> None:
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    run(command)
    seconds, after = time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{name:28}{seconds:6.2f} s, {cpu_s:6.2f} s of CPU, peak memory so far {after.ru_maxrss / 1e3:5.0f} MB")


def main() -> None:
    args = parse_arguments()
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    launcher = ["mpirun", "--bind-to", "none", "-n", args.ranks] if args.ranks > 1 else []
    with tempfile.TemporaryDirectory(prefix="bertmill-mixture-") as name:
        folder = Path(name)
        write_corpora(folder, args.corpora, args.vocabulary)
        (folder / "model.json").write_text(TINY_MODEL)
        size_mb = (folder / "corpus.h5").stat().st_size / 1e6
        print(f"Each corpus has {size_mb:.1f} MB. An attempt takes one step, and saves.")
        recipe = options(model=folder / "model.json", device="cpu", threads=1, batch=2, eval_samples=0, warmup=0)
        for label, data in (("1 corpus", "corpus.h5"), (f"{args.corpora:,} corpora", "many")):
            command = [
                *launcher,
                BERTMILL,
                "pretrain",
                *recipe,
                *options(data=folder / data, out=folder / f"run-{data}"),
            ]
            time_attempt(f"{label}, a new run", [*command, *options(steps=1)])
            time_attempt(f"{label}, a resume", [*command, *options(steps=2, allow_change="steps")])


if __name__ == "__main__":
    run_script(main)
