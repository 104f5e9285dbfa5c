"""Parquet files read as pyarrow reads them, and every command gives what it gives for their twins in JSON Lines."""

import datetime
import decimal
import json
import math
import os
import random
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from conftest import DATA, SAMPLE, needs_data
from program import BERTMILL, BUILD, CommandError, options, run

ROWS = BUILD / "tests/parity/parquet-rows"
MPIRUN = [os.environ.get("MPIRUN", "mpirun"), "--oversubscribe", "--allow-run-as-root"]


def as_json(value):
    """What a value from pyarrow is in JSON, as bertmill reads JSON."""
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return float(value) if isinstance(value, int) and value >= 2**63 else value


def assert_reads_as_pyarrow(path, columns, first=0):
    ours = [json.loads(line) for line in run([ROWS, path, first, *columns]).split("\n")[:-1]]
    # Comparing the texts also tells 1 from 1.0 and from True.
    theirs = as_json(pq.read_table(path, columns=columns).slice(first).to_pylist())
    assert [repr(row) for row in ours] == [repr(row) for row in theirs]


@needs_data
def test_files_of_other_writers():
    paths = sorted((DATA / "parquet").rglob("*.parquet"))
    assert len(paths) >= 20
    for path in paths:
        schema = pq.read_schema(path)
        times = [field.name for field in schema if pa.types.is_timestamp(field.type)]
        for first in (0, pq.read_metadata(path).num_rows * 2 // 3):
            assert_reads_as_pyarrow(path, [name for name in schema.names if name not in times], first)
        for name in times:
            with pytest.raises(CommandError, match=r"the type timestamp \(INT96\) is not supported"):
                run([ROWS, path, 0, name])


def random_value(rng, kind):
    if rng.random() < 0.15 or pa.types.is_null(kind):
        return None
    if pa.types.is_struct(kind):
        return {field.name: random_value(rng, field.type) for field in kind}
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return [random_value(rng, kind.value_type) for _ in range(rng.choice([0, 1, 2, 5]))]
    if pa.types.is_integer(kind):
        low = -(2 ** (kind.bit_width - 1)) if pa.types.is_signed_integer(kind) else 0
        return low + rng.choice([0, 2**kind.bit_width - 1, rng.getrandbits(kind.bit_width), rng.getrandbits(3) - low])
    if pa.types.is_floating(kind):
        return rng.choice([rng.gauss(0, 1), rng.gauss(0, 1e30), 2.0, math.nan, -math.inf])
    if pa.types.is_fixed_size_binary(kind):
        return "".join(rng.choices("abc", k=kind.byte_width))
    if pa.types.is_boolean(kind):
        return rng.random() < 0.7
    return "".join(rng.choices(["mill", "é", "水", "\n", "\0", "😀", " "], k=rng.choice([0, 1, 2, 30])))


INTEGERS = {str(kind): kind for kind in [pa.int8(), pa.uint16(), pa.int32(), pa.uint32(), pa.int64(), pa.uint64()]}
REALS = {"float": pa.float32(), "double": pa.float64()}
STRINGS = {"string": pa.string(), "large": pa.large_string(), "bytes": pa.binary()}
OTHERS = {
    "fixed": pa.binary(3),
    "flag": pa.bool_(),
    "nothing": pa.null(),
    "words": pa.large_list(pa.string()),
    "grid": pa.list_(pa.list_(pa.int64())),
    "answers": pa.struct([("text", pa.list_(pa.string())), ("start", pa.list_(pa.int32()))]),
    "spans": pa.list_(pa.struct([("at", pa.struct([("start", pa.int32())])), ("tags", pa.list_(pa.bool_()))])),
    "singles": pa.list_(pa.struct([("only", pa.string())])),
}
ENCODINGS = {
    "dictionary": {},
    "dictionary, then plain": {"dictionary_pagesize_limit": 200},
    "plain": {"use_dictionary": False, "use_compliant_nested_type": False},
    "deltas": {
        "use_dictionary": False,
        "column_encoding": dict.fromkeys([*INTEGERS, "grid.list.element.list.element"], "DELTA_BINARY_PACKED")
        | dict.fromkeys(STRINGS, "DELTA_LENGTH_BYTE_ARRAY")
        | {"flag": "RLE"},
    },
    "prefixes and split streams": {
        "use_dictionary": False,
        "column_encoding": dict.fromkeys([*INTEGERS, *REALS, "fixed"], "BYTE_STREAM_SPLIT")
        | dict.fromkeys([*STRINGS, "words.list.element"], "DELTA_BYTE_ARRAY"),
    },
}


@pytest.fixture(scope="module")
def table():
    rng, rows = random.Random(1), 700
    kinds = INTEGERS | REALS | STRINGS | OTHERS
    table = pa.table({name: pa.array([random_value(rng, k) for _ in range(rows)], k) for name, k in kinds.items()})
    return table.append_column(pa.field("required", pa.int32(), nullable=False), pa.array(range(rows), pa.int32()))


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "zstd", "lz4"])
def test_codecs_encodings_and_page_versions(table, codec, encoding, version, tmp_path):
    rng = random.Random(codec + encoding + version)
    layout = {
        "row_group_size": rng.choice([97, 300, 1000]),
        "data_page_size": rng.choice([1, 500, 1 << 20]),
        "write_batch_size": rng.choice([10, 150]),
        "write_page_checksum": rng.random() < 0.5,
        "write_page_index": rng.random() < 0.5,
    }
    path = tmp_path / "table"
    pq.write_table(table, path, compression=codec, data_page_version=version, **layout, **ENCODINGS[encoding])
    for first in (0, rng.randrange(table.num_rows)):
        assert_reads_as_pyarrow(path, table.column_names, first)


def test_empty_row_groups_and_long_statistics(tmp_path):
    table = pa.table({"text": ["a" * 4000, "b" * 4000]})
    with pq.ParquetWriter(tmp_path / "table", table.schema) as writer:
        for part in (table[:0], table, table[:0], table):
            writer.write_table(part)
    assert_reads_as_pyarrow(tmp_path / "table", ["text"])
    pq.write_table(table[:0], tmp_path / "empty")
    assert_reads_as_pyarrow(tmp_path / "empty", ["text"])


UNSUPPORTED = {
    "timestamp": pa.array([1], pa.timestamp("ns")),
    "date": pa.array([[datetime.date(2020, 1, 1)]]),
    "time": pa.array([datetime.time(1)]),
    "decimal": pa.array([decimal.Decimal("1.5")]),
    "float16": pa.array([1.0]).cast(pa.float16()),
    "map": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int32())),
    "UUID": pa.array([b"0123456789abcdef"], pa.uuid()),
}


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_other_types_are_refused_by_name_and_only_if_needed(name, tmp_path):
    pq.write_table(pa.table({"other": UNSUPPORTED[name], "text": ["mill"]}), tmp_path / "table")
    assert_reads_as_pyarrow(tmp_path / "table", ["text"])
    with pytest.raises(CommandError, match=f'column "other": the type {name} is not supported'):
        run([ROWS, tmp_path / "table", 0, "other"])


def write_twins(rows, stem, **layout):
    """Returns the paths of the rows as JSON Lines and as Parquet."""
    lines, parquet = stem.with_suffix(".jsonl"), stem.with_suffix(".parquet")
    lines.write_text("".join(json.dumps(row) + "\n" for row in rows))
    pq.write_table(pa.Table.from_pylist(rows), parquet, **layout)
    return lines, parquet


def prepare(source, out, ranks=1, threads=1):
    launcher = [*MPIRUN, "-n", ranks] if ranks > 1 else []
    run([*launcher, BERTMILL, "prepare", source, *options(tokenizer=SAMPLE / "vocab.txt", threads=threads, out=out)])
    return out.read_bytes()


def test_a_download_gives_the_corpus_and_the_vocabulary_of_its_twin(tmp_path):
    texts = (SAMPLE / "corpus.txt").read_text().split("\n\n")
    rows = [{"title": "Mill", "text": text, "revid": "1", "url": "wiki?curid=1"} for text in texts]
    rows += [rows[0] | {"text": text} for text in (None, " ", "Mill", "Salt &amp; stone.", "A\0b\r\nc")]
    twin, _ = write_twins(rows, tmp_path / "twin")
    folder = tmp_path / "download"
    (folder / "data").mkdir(parents=True)
    (folder / "README.md").write_text("---\npretty_name: Mills\n---\nA data set about mills.\n")
    for name, part in [("train-00000-of-00002", rows[:7]), ("train-00001-of-00002", rows[7:]), ("test", rows[:3])]:
        pq.write_table(pa.Table.from_pylist(part), folder / f"data/{name}.parquet")
    assert prepare(folder, tmp_path / "a.h5", ranks=3, threads=2) == prepare(twin, tmp_path / "b.h5")
    for source in (folder, twin):
        run([BERTMILL, "vocab", source, *options(size=500, out=tmp_path / f"{source.stem}.json")])
    assert (tmp_path / "download.json").read_bytes() == (tmp_path / "twin.json").read_bytes()


@needs_data
@pytest.mark.parametrize(("name", "ranks", "threads"), [("snappy", 1, 1), ("snappy", 3, 2), ("zstd-v2", 2, 3)])
def test_wikipedia_gives_the_corpus_of_its_twin(name, ranks, threads, tmp_path):
    ours = prepare(DATA / f"parquet/wiki-{name}.parquet", tmp_path / "a.h5", ranks, threads)
    assert ours == prepare(DATA / "parquet/wiki.jsonl.gz", tmp_path / "b.h5")


def test_a_pipe_is_refused_with_a_remedy(tmp_path):
    _, path = write_twins([{"text": "The mill turns."}], tmp_path / "text")
    command = [BERTMILL, "prepare", "-", *options(tokenizer=SAMPLE / "vocab.txt", out=tmp_path / "a.h5")]
    result = subprocess.run(command, input=path.read_bytes(), capture_output=True)
    assert result.returncode == 2
    assert b"give it the name of the Parquet file itself" in result.stderr


PASSAGE = "The old mill stands by the long river."
TASKS = {
    "classify": lambda i: {"idx": i, "premise": PASSAGE[i:], "hypothesis": "It is wet.", "label": i % 3},
    "squad": lambda i: {
        "id": f"q{i}",
        "context": PASSAGE,
        "question": f"What stands {i}?",
        "answers": {"text": ["mill"][: i % 4], "answer_start": [8][: i % 4]},
    },
    "record": lambda i: {
        "idx": {"passage": 0, "query": i},
        "passage": PASSAGE,
        "query": f"@placeholder is {i}.",
        "entities": ["mill", "river"],
        "answers": [["mill", "river"][i % 2]],
    },
}


@pytest.fixture(scope="module")
def pretrained(make_recipe, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained") / "run"
    run([BERTMILL, "pretrain", *options(**make_recipe("mlm", num_hidden_layers=1), steps=1, batch=2, out=folder)])
    return folder


@pytest.mark.parametrize("task", TASKS)
def test_tasks_give_the_results_of_the_twin(task, pretrained, tmp_path):
    results = []
    for path in write_twins([TASKS[task](i) for i in range(12)], tmp_path / "examples", row_group_size=5):
        model, cpu = tmp_path / path.suffix[1:], options(device="cpu", threads=1)
        settings = options(train=path, dev=path, epochs=1, batch=4, seq_len=64, out=model)
        run([BERTMILL, "finetune", task, "--from", pretrained, *settings, *cpu])
        scores = json.loads(run([BERTMILL, "evaluate", model, "--data", path, "--json", *cpu]))
        predictions = run([BERTMILL, "predict", model, path, *cpu])
        results.append([{key: value for key, value in scores.items() if "second" not in key}, predictions])
    assert results[0] == results[1]
    if task != "classify":
        examples, answers = tmp_path / "examples", [json.loads(line) for line in predictions.splitlines()]
        files = zip(("jsonl", "parquet"), write_twins(answers, tmp_path / "answers"), strict=True)
        scored = [run([BERTMILL, "score", task, *options(data=f"{examples}.{k}", predictions=p)]) for k, p in files]
        assert scored[0] == scored[1]


def test_masks_are_filled_as_in_the_twin(pretrained, tmp_path):
    twins = write_twins([{"id": i, "text": f"The [MASK] turns {i} times."} for i in (7, 9)], tmp_path / "masks")
    lines, parquet = (run([BERTMILL, "predict", pretrained, path, "--device", "cpu"]) for path in twins)
    assert lines == parquet
    assert [json.loads(line)["id"] for line in parquet.splitlines()] == [7, 9]


def test_class_names_reach_the_export(pretrained, tmp_path):
    names = ["poor", "good", "fair"]
    features = {"label": {"names": names, "_type": "ClassLabel"}}
    twin, path = write_twins([TASKS["classify"](i) for i in range(12)], tmp_path / "examples")
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pq.read_table(path).replace_schema_metadata(metadata), path)
    settings = options(train=path, dev=twin, epochs=1, batch=4, seq_len=64, device="cpu", out=tmp_path / "run")
    run([BERTMILL, "finetune", "classify", "--from", pretrained, *settings])
    run([BERTMILL, "export", tmp_path / "run", "--out", tmp_path / "model"])
    assert list(json.loads((tmp_path / "model/config.json").read_text())["id2label"].values()) == names
    command = [BERTMILL, "evaluate", tmp_path / "model", "--json", "--device", "cpu", "--data"]
    by_name, by_number = (json.loads(run([*command, file]))["per_label"] for file in (path, twin))
    assert by_name == by_number
