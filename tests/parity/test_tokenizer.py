"""`bertmill tokenize` gives the ids and offsets of Hugging Face's tokenizers."""

import gzip
import json
import random
import shutil
import subprocess
import sys
import unicodedata

import pytest
from transformers import AutoTokenizer, BertTokenizerFast

from conftest import DATA, needs_data
from hub import MODERNBERT, download
from program import BERTMILL

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]

# Each tokenizer's file, and whether its model lowercases. bertmill has to infer that.
TOKENIZERS = {
    "vocab/bert-base-uncased.txt": True,
    "vocab/bert-base-cased.txt": False,
    "vocab/bert-base-multilingual-cased.txt": False,
    "tokenizers/bert/tokenizer.json": True,
}

PUBLISHED = {"FacebookAI/roberta-base": "tokenizers/roberta", "albert/albert-base-v2": "tokenizers/albert"}

AWKWARD_PARTS = [
    *[
        "<s>",
        "</s>",
        "<mask>",
        "<pad>",
        "<unk>",
        "<mask",
        "``",
        "''",
        "'",
        "'ll",
        "'S",
        "  ",
        "\u2581",
        "\r",
        "\u200c",
        "\xbd",
    ],
    *SPECIAL,
    *["[mask]", "[MASK", "[[SEP]]", "[unused1]", "[MA\u200bSK]", "##", "##ing"],
    *["a" * 99, "b" * 100, "\xe9" * 101],
    *"\x01\x0b\x0c\x1f\x7f\x85\xad\u200d\ufeff\ufffd\ue000",
    *" \t\xa0\u2028\u3000",
    *"\u0301\u0130\u1e9e\ufb01\u2260\uf900\U00020000\U0001f600\u2014$",
    *["Unaffable", "naïve", "don't", "3.14", "e", "ΟΔΟΣ", "中文", "한국어", "ガギ", "हिन्दी", "ภาษา"],
]


def reference(folder, file, **config):
    """Loads one file as transformers loads a model's folder."""
    shutil.copyfile(file, folder / ("tokenizer.json" if file.suffix == ".json" else "vocab.txt"))
    return BertTokenizerFast.from_pretrained(folder, **config)


def spell(encoding, offsets):
    if not offsets:
        return list(map(str, encoding.ids))
    return [f"{token}:{start}:{end}" for token, (start, end) in zip(encoding.ids, encoding.offsets, strict=True)]


def assert_same_ids(path, expected, lines, *options):
    offsets, backend = "--offsets" in options, expected.backend_tokenizer
    encode = backend.encode_batch if offsets else backend.encode_batch_fast
    command = [BERTMILL, "tokenize", "--tokenizer", str(path), *options, "-"]
    text = "".join(line + "\n" for line in lines)
    found = subprocess.run(command, input=text.encode(), stdout=subprocess.PIPE, check=True).stdout.splitlines()
    assert len(found) == len(lines) > 0
    lines = [line.removeprefix("\ufeff").rstrip("\r") for line in lines]  # which belong to the file, not the text
    for first in range(0, len(lines), 1000):
        batch = encode(lines[first : first + 1000], add_special_tokens=False)
        for number, encoding in enumerate(batch, first):
            assert found[number].decode().split() == spell(encoding, offsets), ascii(lines[number][:200])


def read(path):
    content = path.read_bytes()
    return (gzip.decompress(content) if path.suffix == ".gz" else content).decode("utf-8-sig")


def strings_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def lines_in(path):
    text = read(path)
    if text.startswith("{"):
        records = text.split("\n") if text.startswith('{"') else [text]
        text = "\n".join(strings_in([json.loads(record) for record in records if record]))
    return text.split("\n")


@pytest.fixture(params=[*TOKENIZERS, *PUBLISHED])
def pair(request, tmp_path):
    """A tokenizer's path, and Hugging Face's reading of it."""
    if request.param in PUBLISHED:
        return download(request.param), AutoTokenizer.from_pretrained(download(request.param))
    path = DATA / request.param
    return path, reference(tmp_path, path, do_lower_case=TOKENIZERS[request.param])


@needs_data
@pytest.mark.parametrize(
    "pattern", ["text/wikipedia/*", "text/other/*", "squad/xquad-*", "squad/dev-v1*", "record/*", "classify/*-dev.*"]
)
def test_real_text(pair, pattern):
    assert_same_ids(*pair, [line for path in sorted(DATA.glob(pattern)) for line in lines_in(path)], "--offsets")


@needs_data
def test_awkward_text(pair):
    draw = random.Random(1)
    mixtures = ["".join(draw.choices(AWKWARD_PARTS, k=draw.randint(2, 8))) for _ in range(5000)]
    assert_same_ids(*pair, ["", *AWKWARD_PARTS, *mixtures])


@pytest.mark.parametrize("lowercase", [False, True])
@pytest.mark.parametrize("strip_accents", [False, True])
def test_every_code_point(tmp_path, lowercase, strip_accents):
    """With an entry for each character, the ids show whether it is dropped, changed, a space or a word by itself."""
    chars = [chr(code) for code in range(1, sys.maxunicode + 1) if not 0xD800 <= code <= 0xDFFF and code != 10]
    # Planes 4 to 16 are almost empty: there, [UNK] against nothing tells enough.
    visible = [c for c in chars if ord(c) < 0x40000 and not c.isspace() and unicodedata.category(c) != "Cc"]
    path = tmp_path / "characters.txt"
    continuations = ["##" + c for c in visible if ord(c) < 0x20000]
    path.write_text("\n".join([*SPECIAL, *visible, *continuations]) + "\n", encoding="utf-8")

    expected = reference(tmp_path, path, do_lower_case=lowercase, strip_accents=strip_accents)
    lines = [" ".join(c + "a" for c in chars[first : first + 16]) for first in range(0, len(chars), 16)]
    options = ["--lowercase" if lowercase else "--no-lowercase"]
    options += ["--strip-accents" if strip_accents else "--no-strip-accents"]
    assert_same_ids(path, expected, lines, *options)


@needs_data
def test_modernberts_tokenizer(tmp_path):
    """Its own offsets take in the space before a word. Ours are the same without it."""
    folder, draw = download(MODERNBERT), random.Random(2)
    subprocess.run([BERTMILL, "export", folder, "--out", tmp_path], check=True)
    parts = [*AWKWARD_PARTS, " " * 30, "[unused12]", "|||IP_ADDRESS|||", "\u1100\u1161", "\u0323", "\u212b"]
    awkward = ["".join(draw.choices(parts, k=draw.randint(2, 8))) for _ in range(5000)]
    real = [
        line for pattern in ("text/other/*", "squad/xquad-*") for path in DATA.glob(pattern) for line in lines_in(path)
    ]
    for ours, theirs in ((folder, tmp_path), (tmp_path, folder)):
        assert_same_ids(ours, AutoTokenizer.from_pretrained(theirs), awkward + real)

    line = "The  na\u0131\u0308ve cafe\u0301 [MASK] 中文"
    found = subprocess.run(
        [BERTMILL, "tokenize", "--tokenizer", folder, "--offsets"],
        input=line.encode(),
        check=True,
        stdout=subprocess.PIPE,
    )
    spans = dict.fromkeys(tuple(map(int, word.split(b":")[1:])) for word in found.stdout.split())
    assert "".join(line[start:end] for start, end in spans) == line.replace(" ", "")


@pytest.mark.parametrize("name", [*PUBLISHED, MODERNBERT])
def test_every_code_point_in_other_schemes(name):
    """The libraries' tables are of different ages, so this takes the characters unchanged since Unicode 3.2."""
    old = unicodedata.ucd_3_2_0.category
    chars = [
        c for c in map(chr, range(11, sys.maxunicode + 1)) if old(c) == unicodedata.category(c) not in {"Cn", "Cs"}
    ]
    lines = [" ".join(f"a{c}1{c}!" for c in chars[first : first + 16]) for first in range(0, len(chars), 16)]
    assert_same_ids(download(name), AutoTokenizer.from_pretrained(download(name)), lines)


@needs_data
@pytest.mark.parametrize("name", PUBLISHED)
def test_older_files_and_exports_are_the_same_tokenizer(name, tmp_path):
    def prepare(tokenizer, out):
        text = DATA / "text/other/c4-sample.json.gz"
        subprocess.run([BERTMILL, "prepare", text, "--tokenizer", tokenizer, "--out", tmp_path / out], check=True)
        return (tmp_path / out).read_bytes()

    subprocess.run([BERTMILL, "export", download(name), "--out", tmp_path / "export"], check=True)
    assert prepare(DATA / PUBLISHED[name], "a") == prepare(download(name), "b") == prepare(tmp_path / "export", "c")
    assert_same_ids(download(name), AutoTokenizer.from_pretrained(tmp_path / "export"), AWKWARD_PARTS)


@needs_data
def test_merges_that_are_cut_short_are_refused(tmp_path):
    shutil.copy(DATA / "tokenizers/roberta/vocab.json", tmp_path)
    (tmp_path / "merges.txt").write_text("\n".join(lines_in(DATA / "tokenizers/roberta/merges.txt")[:40000]))
    command = [BERTMILL, "tokenize", "--tokenizer", tmp_path]
    assert b"cut short" in subprocess.run(command, input=b"a", capture_output=True, check=False).stderr
