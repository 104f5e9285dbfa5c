"""Benchmarks of the data pipeline.

It times prepare against Hugging Face's tokenizers and on inputs of 200 MB and 2 GB, times the loader alone, and
compares vocab with Hugging Face's trainer. It also compares prepare on Parquet and on JSON Lines.

TEXT is a folder of WikiExtractor's <doc> files. The larger inputs are copies of it, and need about 6 GB in --dir.
"""

import argparse
import filecmp
import json
import math
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import h5py
import pyarrow as pa
import pyarrow.parquet as pq
from tokenizers import BertWordPieceTokenizer, Tokenizer

from program import BERTMILL, BUILD, CommandError, run, run_script

PARTS = ["speed", "growth", "loader", "vocab", "parquet"]
ROUNDS = 5
SPEED_CHARACTERS = 60_000_000  # a shorter text is repeated, which favours both programs' caches of words
PARQUET_BYTES = 65e6


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("--tokenizer", type=Path, required=True)
    parser.add_argument("--dir", type=Path, help="for temporary files")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    return parser.parse_args()


def raw_text(folder: Path) -> str:
    return "".join(file.read_text() for file in sorted(folder.iterdir()))


def articles(folder: Path) -> list[str]:
    bodies = (body.strip() for body in re.findall(r"<doc [^\n]*>\n(.*?)</doc>", raw_text(folder), re.DOTALL))
    return [body for body in bodies if "\n" in body]


def prepare(source: Path, tokenizer: Path, corpus: Path) -> tuple[float, int]:
    """Returns the seconds that it took, and its peak memory in bytes."""
    words = [str(word) for word in [BERTMILL, "prepare", source, "--tokenizer", tokenizer, "--holdout", 0]]
    corpus.unlink(missing_ok=True)
    start = time.perf_counter()
    process = subprocess.Popen([*words, "--out", str(corpus)], stderr=subprocess.DEVNULL)
    # VmHWM is polled because a child's ru_maxrss starts at this process's own peak.
    peak_kb, status = 0, Path(f"/proc/{process.pid}/status")
    while process.poll() is None:
        peak_kb = max([peak_kb, *map(int, re.findall(r"VmHWM:\s*(\d+)", status.read_text()))])
        time.sleep(0.005)
    if process.returncode != 0:
        raise CommandError(f"{' '.join(words)} ended with status {process.returncode}")
    return time.perf_counter() - start, 1024 * peak_kb


def encode(peer: Tokenizer, texts: list[str]) -> tuple[float, list[int]]:
    """Returns the seconds that the encoding alone took, and the ids."""
    seconds, ids = 0.0, []
    for first in range(0, len(texts), 2000):
        start = time.perf_counter()
        encodings = peer.encode_batch_fast(texts[first : first + 2000], add_special_tokens=False)
        seconds += time.perf_counter() - start
        ids += [token for encoding in encodings for token in encoding.ids]
    return seconds, ids


def compare_speed(args: argparse.Namespace, folder: Path) -> None:
    """The two programs run alternately, because a machine's speed drifts."""
    texts = articles(args.text)
    texts *= math.ceil(SPEED_CHARACTERS / sum(map(len, texts)))
    source, corpus = folder / "text.jsonl", folder / "corpus.h5"
    source.write_text("".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts))
    os.sync()
    rounds = []
    for _ in range(ROUNDS):
        ours_s, _ = prepare(source, args.tokenizer, corpus)
        with h5py.File(corpus) as file:
            peer, ours = Tokenizer.from_str(file["tokenizer"][:].tobytes().decode()), file["train/tokens"][:].tolist()
        peer_s, ids = encode(peer, texts)
        if ids != ours:
            raise CommandError("the ids differ")
        rounds.append((ours_s, peer_s))
    ours_s, peer_s = map(statistics.median, zip(*rounds, strict=True))
    print(f"{source.stat().st_size / 1e6:.0f} MB of JSON Lines on {len(os.sched_getaffinity(0))} cores, equal ids:")
    print(f"prepare {ours_s:.2f} s in all, tokenizers {peer_s:.2f} s for encoding alone: {peer_s / ours_s:.1f} x\n")


def compare_sizes(args: argparse.Namespace, folder: Path) -> None:
    text, source = raw_text(args.text).encode(), folder / "in"
    for one_file in (False, True):
        for size in (200e6, 2e9):
            source.mkdir()
            copies = round(size / len(text))
            for copy in range(copies):
                with (source / ("all" if one_file else f"{copy:04}")).open("ab") as file:
                    file.write(text)
            os.sync()
            seconds, peak = prepare(source, args.tokenizer, folder / "corpus.h5")
            megabytes = copies * len(text) / 1e6
            print(f"{megabytes:6,.0f} MB in {1 if one_file else copies:3} files: ", end="")
            print(f"{seconds:5.1f} s, {megabytes / seconds:4.0f} MB/s, {peak / 1e6:.1f} MB of memory", flush=True)
            shutil.rmtree(source)
    print()


def time_loader(args: argparse.Namespace, folder: Path) -> None:
    """Uses the corpus that was made last, which is the largest one if the part "growth" has run."""
    corpus = folder / "corpus.h5"
    if not corpus.exists():
        prepare(args.text, args.tokenizer, corpus)
    print(f"The loader, on a corpus of {corpus.stat().st_size / 1e6:,.0f} MB:\n{run([BUILD / 'bench/loader', corpus])}")


def compare_vocabularies(args: argparse.Namespace, folder: Path) -> None:
    texts = articles(args.text)
    held_out, train = texts[::10], [text for index, text in enumerate(texts) if index % 10]
    source, out = folder / "train.jsonl", folder / "tokenizer.json"
    source.write_text("".join(json.dumps({"text": text}) + "\n" for text in train))
    for size, lowercase in [(2000, False), (8000, False), (30000, False), (30000, True)]:
        casing = ["--lowercase", "--strip-accents"] if lowercase else []
        run([BERTMILL, "vocab", source, "--size", size, *casing, "--out", out, "--overwrite"])
        peer = BertWordPieceTokenizer(lowercase=lowercase, strip_accents=lowercase)
        peer.train_from_iterator(train, vocab_size=size, min_frequency=0, show_progress=False)
        counts = []
        for tokenizer in (Tokenizer.from_file(str(out)), peer):
            tokens = [t for e in tokenizer.encode_batch(held_out, add_special_tokens=False) for t in e.tokens]
            counts.append((len(tokens), tokens.count("[UNK]")))
        (ours, our_unknown), (theirs, their_unknown) = counts
        print(f"{size:6,} entries, {'uncased' if lowercase else 'cased':7}: {ours:,} held-out tokens ", end="")
        print(f"against {theirs:,} ({ours / theirs - 1:+.2%}); [UNK] {our_unknown} against {their_unknown}")


def compare_parquet(args: argparse.Namespace, folder: Path) -> None:
    """The first layout is that of FineWeb. The twin in JSON Lines is not compressed, which is its fastest form."""
    texts = articles(args.text)
    texts *= max(1, round(PARQUET_BYTES / sum(map(len, texts))))
    twin, source, corpus = folder / "twin.jsonl", folder / "text.parquet", folder / "parquet.h5"
    twin.write_text("".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts))
    print(f"Parquet against {twin.stat().st_size / 1e6:.0f} MB of JSON Lines, on {len(os.sched_getaffinity(0))} cores:")
    table = pa.table({"text": texts})
    layouts: dict[str, dict[str, object]] = {
        "Snappy, row groups of 1,000": {"row_group_size": 1000},
        "zstd, version 2 pages": {"row_group_size": 1000, "compression": "zstd", "data_page_version": "2.0"},
        "Snappy, one row group": {"row_group_size": 10 * len(texts)},
    }
    for name, layout in layouts.items():
        pq.write_table(table, source, **layout)
        os.sync()
        rounds = []
        for _ in range(ROUNDS):
            twin_s, _ = prepare(twin, args.tokenizer, folder / "twin.h5")
            rounds.append((twin_s, *prepare(source, args.tokenizer, corpus)))
        if not filecmp.cmp(folder / "twin.h5", corpus, shallow=False):
            raise CommandError("the corpora differ")
        twin_s, ours_s, peak = map(statistics.median, zip(*rounds, strict=True))
        pq.write_table(pa.concat_tables([table] * 10), source, **layout)
        _, tenfold_peak = prepare(source, args.tokenizer, corpus)
        print(f"{name:28} {ours_s:.2f} s against {twin_s:.2f} s, {twin_s / ours_s:.0%} of the speed; ", end="")
        print(f"{peak / 1e6:.1f} MB of memory, and {tenfold_peak / 1e6:.1f} MB at ten times the size", flush=True)
    print()


def main() -> None:
    args = parse_arguments()
    with tempfile.TemporaryDirectory(dir=args.dir) as folder:
        parts = [compare_speed, compare_sizes, time_loader, compare_vocabularies, compare_parquet]
        for name, part in zip(PARTS, parts, strict=True):
            if name in args.only:
                part(args, Path(folder))


if __name__ == "__main__":
    run_script(main)
