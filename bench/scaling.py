"""Measures weak scaling from one rank to two, how much communication a slow link hides, and what sharding saves.

The second needs user namespaces and iproute2's tc: it slows the loopback link of a network namespace of its own. The
third needs Linux's perf.
"""

import argparse
import json
import os
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from program import BERTMILL, options, run, run_script

# Open MPI would otherwise use shared memory, which tc cannot slow.
OVER_TCP = ["--mca", "pml", "ob1", "--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"]
SLOW_LINK = 'ip link set lo up && tc qdisc add dev lo root tbf rate "$0" burst 1mb latency 100ms && exec "$@"'
SLOW_SETUPS: dict[str, dict[str, object]] = {
    "no overlap": {"bucket_mb": 0},
    "overlapped": {},
    "bf16 gradients": {"grad_comm": "bf16"},
}

# The functions of src/cpu/update.c, as perf names them.
OPTIMIZER = re.compile(r"^(\w+_update|update_\w+|gradient_norm|sum_of_squares|take_lamb_steps|take_step)\b")
SAMPLES_PER_S = 1000


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="bert-base")
    parser.add_argument("--batch", type=int, default=8, help="per rank, at 128 tokens; default: %(default)s")
    parser.add_argument("--steps", type=int, default=3, help="timed steps; default: %(default)s")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each set-up; default: %(default)s")
    parser.add_argument("--rate", default="2gbit", help="of the slow link, for both directions; default: %(default)s")
    parser.add_argument("--only", choices=["ranks", "overlap", "sharding"])
    return parser.parse_args()


def bench(args: argparse.Namespace, launcher: list[str], ranks: int, **more: object) -> dict[str, Any]:
    settings = options(model=args.model, batch=ranks * args.batch, steps=args.steps, threads=1, device="cpu", **more)
    figures: dict[str, Any] = json.loads(
        run([*launcher, "-n", ranks, BERTMILL, "bench", *settings, "--duration", "1h", "--json"])
    )
    return figures


def show(name: str, figures: dict[str, Any]) -> None:
    step_s, waiting_s = figures["step_s"], figures["comm_wait_s"]
    print(
        f"{name:<28} {figures['tokens_per_s']:8,.0f} tokens/s  {step_s:6.2f} s a step, "
        f"{waiting_s:.2f} s of it exposed communication"
    )


def median_run(runs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return sorted(runs, key=lambda run: run["step_s"])[len(runs) // 2]


def slower_of_two_jobs(args: argparse.Namespace) -> dict[str, Any]:
    """An upper bound for two ranks: two separate jobs share the caches and memory, but never wait for each other."""

    def bench_on(core: int) -> dict[str, Any]:
        # Two of Open MPI 4's mpiruns may fail to start if they share a temporary folder.
        with TemporaryDirectory() as folder:
            mpirun = ["mpirun", "--bind-to", "none", "--mca", "orte_tmpdir_base", folder]
            return bench(args, ["taskset", "-c", str(core), *mpirun], 1)

    with ThreadPoolExecutor() as pool:
        slower = max(pool.map(bench_on, sorted(os.sched_getaffinity(0))[:2]), key=lambda job: job["step_s"])
    return slower | {"tokens_per_s": 2 * slower["tokens_per_s"]}


def compare_ranks(args: argparse.Namespace) -> None:
    rounds = [
        (bench(args, ["mpirun"], 1), bench(args, ["mpirun"], 2), slower_of_two_jobs(args)) for _ in range(args.rounds)
    ]
    one, two, apart = (median_run(runs) for runs in zip(*rounds, strict=True))
    show("one rank", one)
    show("two ranks", two)
    show("two separate jobs", apart)
    print(
        f"Two ranks of one thread have {two['tokens_per_s'] / one['tokens_per_s']:.2f} x the speed of one, "
        f"and two separate jobs {apart['tokens_per_s'] / one['tokens_per_s']:.2f} x.\n"
    )


def plan(args: argparse.Namespace, doctor: Path, **more: object) -> dict[str, Any]:
    settings = options(model=args.model, batch=2 * args.batch, doctor=doctor, **more)
    stage: dict[str, Any] = json.loads(run([BERTMILL, "plan", *settings, "--json"]))["stages"][0]
    return stage


def bench_and_plan(args: argparse.Namespace, launcher: list[str], folder: Path) -> list[tuple[dict[str, Any], ...]]:
    """Runs one round. doctor measures anew in each, since a shared host's speed drifts."""
    doctor = folder / "doctor.json"
    settings = options(device="cpu", threads=1, dir=folder)
    doctor.write_text(run([*launcher, "-n", 2, BERTMILL, "doctor", *settings, "--json"]))
    return [(bench(args, launcher, 2, **more), plan(args, doctor, **more)) for more in SLOW_SETUPS.values()]


def compare_overlap(args: argparse.Namespace, folder: Path) -> None:
    launcher = ["unshare", "--map-root-user", "--net", "sh", "-c", SLOW_LINK, args.rate]
    launcher += ["mpirun", "--allow-run-as-root", "--mca", "oob_tcp_if_include", "lo", *OVER_TCP]
    rounds = [bench_and_plan(args, launcher, folder) for _ in range(args.rounds)]
    medians = []
    for name, pairs in zip(SLOW_SETUPS, zip(*rounds, strict=True), strict=True):
        figures, planned = (median_run(runs) for runs in zip(*pairs, strict=True))
        medians.append(figures)
        show(f"{args.rate}, {name}", figures)
        step_s, error = planned["step_s"], planned["step_s"] / figures["step_s"] - 1
        print(f"{'  plan predicts':<47} {step_s:6.2f} s a step, {planned['comm_wait_s']:.2f} s ({error:+.0%})")
    print(f"Overlap hides {1 - medians[1]['comm_wait_s'] / medians[0]['comm_wait_s']:.0%} of the communication.\n")


def memory_and_optimizer_time(args: argparse.Namespace, folder: Path, ranks: int) -> tuple[float, float]:
    """Returns the highest peak memory of any rank, and the highest CPU time that any rank spent in the optimizer."""
    samples = folder / "perf.data"
    perf = ["perf", "record", "--quiet", "--event", "cpu-clock", "--freq", str(SAMPLES_PER_S), "--output", str(samples)]
    figures = bench(args, [*perf, "mpirun", "--oversubscribe", "--bind-to", "none"], ranks)
    lines = [
        line.split() for line in run(["perf", "script", "--input", samples, "--fields", "pid,ip,sym"]).splitlines()
    ]
    in_optimizer = Counter(line[0] for line in lines if OPTIMIZER.match(line[-1]))
    return figures["peak_memory_bytes"], max(in_optimizer.values()) / SAMPLES_PER_S


def compare_sharding(args: argparse.Namespace, folder: Path) -> None:
    (lone_bytes, lone_s), (rank_bytes, rank_s) = (memory_and_optimizer_time(args, folder, ranks) for ranks in (1, 4))
    print(
        f"A lone rank takes {lone_bytes / 1e6:,.0f} MB, and {lone_s:.2f} s of CPU time in the optimizer. "
        f"One of four takes {rank_bytes / 1e6:,.0f} MB ({rank_bytes / lone_bytes:.0%}) "
        f"and {rank_s:.2f} s ({rank_s / lone_s:.0%})."
    )


def main() -> None:
    args = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="bertmill-scaling-") as folder:
        if args.only in (None, "ranks"):
            compare_ranks(args)
        if args.only in (None, "overlap"):
            compare_overlap(args, Path(folder))
        if args.only in (None, "sharding"):
            compare_sharding(args, Path(folder))


if __name__ == "__main__":
    run_script(main)
