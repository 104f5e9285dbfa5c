"""Runs each page's commands, which are its indented lines, and its Python, in order and at small sizes.

A recipe whose first line is a comment with its file's name is saved under that name.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import manual_inputs
from program import SOURCE

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").glob("*.md"))]

NOT_RUN = (
    *("./quickstart", "autoreconf ", "./configure ", "make ", "conda "),  # tests/install/run does the like
    *(
        "wget ",
        "hf download ",
        "pip ",
        "python -m wikiextractor",
        "tensorboard ",
    ),  # other people's programs, and the network
    *("python bench/", "tests/", ".ci/"),  # benchmarks and tests
)

# The test's installation has small models and recipes. These replacements shrink the sizes that a command itself names.
SMALLER = {
    r"mpirun -n \d+": "mpirun --oversubscribe -n 2",
    r"--nodes=8": "--nodes=2",
    r"--gpus-per-node=\d+( --cpus-per-gpu=\d+)?|--ntasks-per-node=2 --cpus-per-task=32": "--ntasks-per-node=1",
    r"--array=1-5": "--array=1-2",
    r"(slurm/glue .*--out \S+)( --tasks \S+)?": r"\1 --tasks mnli --rates 2e-5 --seeds 1,2",
    r"--steps \d+": "--steps 2 --batch 2",
    r"--batch 16384": "--batch 32",
    r"1024,256,64|(?<=--dimensions )256": "8",
    r":4000": ":4",
    r"--decay 5B": "--decay 0.001M",
    r":9500 --decay 500M": ":6 --decay 0.001M",
    r"(?m)^tokens += 4B.*": "tokens = 1500, 1900, 1300",
    r"(?m)^seq-len += 1024, +8192.*": "seq-len = 128, 640, 640",
    r"(?m)^batch += 512.*": "batch = 4, 1, 1",
    r"(?m)^batch-ramp += 10%": "batch-ramp = 2",
    r"(?m)^keep-every += 500": "keep-every = 6",
    r"(eval-samples[ =]+)512": r"\g<1>1",
    r"4100-4120": "5-6",
    r"00008601": "00000008",
    r"/scratch/me": ".",
}

EXAMPLE = re.compile(
    r"^```(?P<language>\w*)\n(?P<code>(?s:.*?))^```$"
    r"|^    (?P<line>(?:.*\\\n)*.+)"
    r"|\| `(?P<cell>bertmill [^`]* --[^`]*)` \|$",
    re.M,
)


def examples_of(page):
    """Yields each example of the page as the arguments of a process that runs it."""
    for match in EXAMPLE.finditer(page.read_text()):
        is_python = match["language"] == "python"
        text = match["code"] if is_python else match["line"] or match["cell"]
        if match["language"] == "ini" and (name := re.match(r"# (\S+\.ini)\n", match["code"])):
            text = f"cat >{name[1]} <<'END'\n{match['code']}END"
        if text and not text.startswith(NOT_RUN):
            for pattern, smaller in SMALLER.items():
                text = re.sub(pattern, smaller, text)
            yield [sys.executable, "-c", text] if is_python else ["bash", "-o", "pipefail", "-c", text]


def is_doctor_on_a_busy_machine(command, output):
    """Other tests share the cores, so doctor may rightly find a rank or a sum slow. It must find nothing else."""
    failures = re.findall(r"FAILED +(.*)", output)
    is_slow = re.compile(r"(GEMM|memory) +rank .* is slow, at|network +slow:").match
    return " doctor" in command and "not fit to train on" in output and any(failures) and all(map(is_slow, failures))


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    manual_inputs.install(folder / "prefix")
    manual_inputs.write_all(folder / "work", folder / "prefix/bin/bertmill")
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples_of(page))], ids=lambda page: page.stem)
def test_the_examples_run(page, prepared, tmp_path, request):
    examples = list(examples_of(page))
    work = shutil.copytree(prepared / "work", tmp_path / "work")
    if any("--out runs/large" in example[-1] for example in examples):
        shutil.rmtree(work / "runs/large")
    for made in re.findall(r"bertmill prepare .* --out (\S+)", "\n".join(example[-1] for example in examples)):
        (work / made).unlink(missing_ok=True)
    if page.stem == "watching":
        shutil.copytree(work / "runs/large", work / "runs/retry")
    path = [prepared / "prefix/bin", Path(sys.executable).parent, os.environ["PATH"]]
    if any(example[-1].startswith(("sbatch", "slurm/glue")) for example in examples):
        path.insert(0, request.getfixturevalue("sbatch"))
    environment = {key: value for key, value in os.environ.items() if not key.startswith("BERTMILL")} | {
        "PATH": ":".join(map(str, path)),
        "CUDA_VISIBLE_DEVICES": "",
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    }
    for example in examples:
        result = subprocess.run(example, cwd=work, env=environment, capture_output=True, text=True, timeout=600)
        logs = "".join(log.read_text() for log in work.glob("slurm-*.out"))
        output = result.stdout + result.stderr + logs
        assert result.returncode == 0 or is_doctor_on_a_busy_machine(example[-1], output), f"{example[-1]}\n{output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / name if name else page).read_text(), re.M)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], name
