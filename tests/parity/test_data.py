"""A corpus holds the ids of `tokenizers` or of the shards that h5py reads, and a trained vocabulary loads there."""

import html
import itertools
import json
import random
import subprocess

import h5py
import numpy as np
import pytest
from tokenizers import Tokenizer
from transformers import AutoTokenizer

import program
from conftest import DATA, SAMPLE, needs_data
from hub import MODERNBERT, download
from program import BERTMILL

CLS, SEP = 2, 3
FIELDS = {"ids": "input_ids", "types": "segment_ids", "positions": "masked_lm_positions", "labels": "masked_lm_ids"}


def make_samples(count, longest, rng):
    samples = []
    for _ in range(count):
        length = int(rng.integers(6, longest + 1))
        split = int(rng.integers(3, length - 1))
        positions = sorted(rng.choice(range(1, length), rng.integers(0, 5), replace=False).tolist())
        samples.append(
            {
                "ids": [CLS, *rng.integers(4, 120, length - 2).tolist(), SEP],
                "types": [0] * split + [1] * (length - split),
                "positions": positions,
                "labels": rng.integers(5, 120, len(positions)).tolist(),
                "pair_label": int(rng.integers(2)),
            }
        )
    return samples


def padded(rows, width, dtype):
    return np.array([row + [0] * (width - len(row)) for row in rows], dtype).reshape(len(rows), width)


def write_nvidia(path, samples, longest, dtype):
    with h5py.File(path, "w") as file:
        columns = {name: [sample[key] for sample in samples] for key, name in FIELDS.items()}
        columns["input_mask"] = [[1] * len(sample["ids"]) for sample in samples]
        for name, rows in columns.items():
            width = 5 if name.startswith("masked") else longest
            file.create_dataset(name, data=padded(rows, width, dtype), compression="gzip")
        file["next_sentence_labels"] = np.array([sample["pair_label"] for sample in samples], "i1")


def write_mlperf(path, samples, _, dtype):
    with h5py.File(path, "w") as file:
        for key, name in FIELDS.items():
            column = file.create_dataset(name, (len(samples),), h5py.vlen_dtype(np.dtype(dtype).newbyteorder("=")))
            for row, sample in enumerate(samples):
                # The order of targets is of no matter.
                column[row] = sample[key][::-1] if name.startswith("masked") else sample[key]
        file["next_sentence_labels"] = np.array([sample["pair_label"] for sample in samples], bool)


def prepare(source, tokenizer, corpus, ranks=1):
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", ranks] if ranks > 1 else []
    program.run([*launcher, BERTMILL, "prepare", source, "--tokenizer", tokenizer, "--out", corpus])
    return corpus


def assert_an_epoch_is(corpus, samples):
    facts = json.loads(program.run([BERTMILL, "inspect", corpus, "--verify", "--samples", len(samples), "--json"]))
    assert facts["train"]["documents"] == len(samples)
    keys = [*FIELDS, "pair_label"]
    assert sorted([s[key] for key in keys] for s in facts["samples"]) == sorted(
        [s[key] for key in keys] for s in samples
    )


@pytest.mark.parametrize("write", [write_nvidia, write_mlperf])
def test_shards_of_any_mix_of_sizes_and_widths(write, tmp_path):
    rng, samples = np.random.default_rng(0), []
    (tmp_path / "in").mkdir()
    for count, longest, dtype in [(0, 16, "i4"), (1, 16, "i8"), (7, 40, "u1"), (1000, 24, ">i2"), (2500, 16, "i4")]:
        some = make_samples(count, longest, rng)
        write(tmp_path / f"in/{count}", some, longest, dtype)
        samples += some
    one = prepare(tmp_path / "in", SAMPLE / "vocab.txt", tmp_path / "one.h5")
    assert_an_epoch_is(one, samples)
    assert prepare(tmp_path / "in", SAMPLE / "vocab.txt", tmp_path / "three.h5", 3).read_bytes() == one.read_bytes()


@pytest.mark.parametrize(
    ("name", "replacement", "message"),
    [
        ("masked_lm_ids", None, "without masked_lm_ids"),
        ("segment_ids", np.zeros((2, 16), "i1"), "3 rows of input_ids and 2 of segment_ids"),
        ("input_ids", np.array([b"a", b"b", b"c"]), "holds no rows of integers"),
        ("input_ids", np.zeros((3, 2, 2), "i1"), "holds no rows of integers"),
        ("input_ids", np.full((3, 16), 2**40), "beyond the vocabulary"),
    ],
)
def test_a_malformed_shard_is_refused(name, replacement, message, tmp_path):
    write_nvidia(tmp_path / "shard", make_samples(3, 16, np.random.default_rng(0)), 16, "i4")
    with h5py.File(tmp_path / "shard", "a") as file:
        del file[name]
        if replacement is not None:
            file[name] = replacement
    with pytest.raises(program.CommandError, match=f"status 2\n(.*\n)*.*{message}"):
        prepare(tmp_path / "shard", SAMPLE / "vocab.txt", tmp_path / "corpus.h5")


@needs_data
@pytest.mark.parametrize("name", ["nvidia-128.hdf5", "nvidia-512.hdf5"])
def test_real_shards(name, tmp_path):
    with h5py.File(DATA / "shards" / name) as file:
        columns = {key: file[field][:].tolist() for key, field in FIELDS.items()}
        lengths, labels = file["input_mask"][:].sum(1), file["next_sentence_labels"][:].tolist()
    samples = []
    for row, length in enumerate(lengths):
        targets = [*columns["positions"][row], 0].index(0)
        ends = {"ids": length, "types": length, "positions": targets, "labels": targets}
        samples.append({key: columns[key][row][:end] for key, end in ends.items()} | {"pair_label": labels[row]})
    shard = DATA / "shards" / name
    assert_an_epoch_is(prepare(shard, DATA / "vocab/bert-base-uncased.txt", tmp_path / "corpus.h5"), samples)
    with pytest.raises(program.CommandError, match="beyond the vocabulary"):
        prepare(shard, DATA / "vocab/bert-base-cased.txt", tmp_path / "cased.h5")


@pytest.mark.parametrize("casing", [[], ["--lowercase"], ["--lowercase", "--strip-accents"]])
def test_hugging_face_loads_a_trained_vocabulary(casing, tmp_path):
    text = (SAMPLE / "corpus.txt").read_text() + "Übermäßig große Straßen. 下雨了。Это река.\n"
    (tmp_path / "text").write_text(text)
    path = tmp_path / "tokenizer.json"
    program.run([BERTMILL, "vocab", tmp_path / "text", "--size", 1200, *casing, "--out", path])
    reference = Tokenizer.from_file(str(path))
    assert reference.get_vocab_size() == 1200
    ours = subprocess.run([BERTMILL, "tokenize", "--tokenizer", path], input=text, capture_output=True, text=True)
    ids = reference.encode(text, add_special_tokens=False).ids
    assert list(map(int, ours.stdout.split())) == ids
    assert reference.token_to_id("[UNK]") not in ids


DOCUMENT_PARTS = [
    *["The mill", "turns", "Dr.", "don't", "3.14", "\uff13\uff0e\uff11", "def f(x):", "река", "水車", "한국어", "पानी"],
    *["e\u0301", "\U0001f600", "[SEP]", "[MASK]", "<mask>", "&", "&lt;", "``", '"', "\u201d", ")"],
    *[".", ". ", "? ", "\u3002", "\u3002", "\uff0e", "\uff01", "\u0964"],
    *[" ", " ", " ", "  ", "        ", "\t", "\n", "\n", "\n\n", " \n", "\n    ", "\f", "\xa0", "\u3000", "\u200b"],
]


def write_documents(path, form):
    """Returns the text of each."""
    rng = random.Random(0)
    bodies = ["".join(rng.choices(DOCUMENT_PARTS, k=rng.randrange(200))) for _ in range(300)]
    if form == "jsonl":
        texts = [f"{body}mill\r\n{body}" for body in bodies]
        content = "".join(json.dumps({"text": text}) + "\n" for text in texts)
    else:
        texts = [f" = Mill = \n\n{body}mill. " for body in bodies]
        tagged = "".join(f'<doc id="1" title="Mill">\n{html.escape(text)}\n\n</doc>\n' for text in texts)
        content = tagged if form == "doc" else "\n\n".join(texts).replace("\n", "\r\n")
    path.write_bytes(content.encode())
    return texts


@pytest.mark.parametrize("form", ["jsonl", "doc", "crlf"])
@pytest.mark.parametrize(
    "name", ["google-bert/bert-base-uncased", "FacebookAI/roberta-base", MODERNBERT, "albert/albert-base-v2"]
)
def test_a_document_has_the_ids_of_its_whole_text(name, form, tmp_path):
    folder, texts = download(name), write_documents(tmp_path / "text", form)
    settings = program.options(tokenizer=folder, holdout=0, out=tmp_path / "corpus.h5")
    program.run([BERTMILL, "prepare", tmp_path / "text", *settings])
    with h5py.File(tmp_path / "corpus.h5") as corpus:
        ids, starts = corpus["train/tokens"][:].tolist(), corpus["train/document_starts"][:].tolist()
    expected = AutoTokenizer.from_pretrained(folder)(texts, add_special_tokens=False).input_ids
    assert [ids[start:end] for start, end in itertools.pairwise(starts)] == expected
