"""Writes the small files in this folder with pyarrow, so that the C tests check the reader against another writer."""

import datetime
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

FOLDER = Path(__file__).parent
WORDS = ["mill", "millstone", "", "rivière", "水車", "a\0b", "millrace"]
ANSWERS = pa.struct([("text", pa.list_(pa.string())), ("answer_start", pa.list_(pa.int32()))])
SCHEMA = pa.schema(
    [
        pa.field("id", pa.int64(), nullable=False),
        ("text", pa.string()),
        ("flag", pa.bool_()),
        ("score", pa.float32()),
        ("grid", pa.list_(pa.list_(pa.uint32()))),
        ("answers", ANSWERS),
    ]
)
DELTAS = {"id": "DELTA_BINARY_PACKED", "text": "DELTA_LENGTH_BYTE_ARRAY", "flag": "RLE"}
PREFIXES = {"id": "BYTE_STREAM_SPLIT", "text": "DELTA_BYTE_ARRAY", "score": "BYTE_STREAM_SPLIT"}
FORMS = {
    "plain": {"compression": "none", "use_dictionary": False},
    "dictionary": {"compression": "none", "data_page_version": "2.0"},
    "deltas": {"compression": "none", "use_dictionary": False, "column_encoding": DELTAS},
    "prefixes": {"compression": "none", "use_dictionary": False, "column_encoding": PREFIXES},
    "checksums": {"compression": "snappy", "write_page_checksum": True},
    "gzip": {"compression": "gzip", "data_page_version": "2.0", "use_dictionary": False},
    "zstd": {"compression": "zstd"},
    "lz4": {"compression": "lz4"},
    "brotli": {"compression": "brotli"},
}


def row(i):
    words = WORDS[i % 5 :][: i % 3]
    return {
        "id": (-3) ** (2 * i + 1),
        "text": None if i % 8 == 7 else WORDS[i % 7],
        "flag": None if i % 5 == 4 else i % 3 == 0,
        "score": None if i % 4 == 3 else i / 8 - 1,
        "grid": [None, [], [[]], [None, [i, None]], [[2**32 - 1], [0, i]]][i % 5],
        "answers": None if i % 6 == 5 else {"text": words, "answer_start": [len(word) for word in words]},
    }


def write(name, table, **options):
    pq.write_table(table, FOLDER / f"{name}.parquet", write_statistics=False, **options)


def write_rows():
    rows = [row(i) for i in range(20)]
    (FOLDER / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    layout = {"row_group_size": 14, "write_batch_size": 7, "data_page_size": 1, "store_schema": False}
    for name, options in FORMS.items():
        write(name, pa.Table.from_pylist(rows, SCHEMA), **layout, **options)


def write_reviews():
    """A table as the datasets library describes it, with two columns that no cell can hold."""
    features = {
        "label": {"names": ["poor", "good", "fair, or mixed"], "_type": "ClassLabel"},
        "topics": {"feature": {"names": ["water", "stone"], "_type": "ClassLabel"}, "_type": "Sequence"},
    }
    columns = {
        "text": ["old mill", "long river", "wet stone", "the wind", "dry sand"],
        "label": [1, 0, -1, 2, 0],
        "topics": [[0, 1], [1, 0], [0, 1], [1, 0], [0, 1]],
        "posted": [datetime.date(2020, 1, 1)] * 5,
        "picture": [b"\x89PNG"] * 5,
    }
    write("reviews", pa.table(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})}))


def write_questions():
    rows = [
        {"id": "a", "question": "What turns?", "answers": {"text": ["wheel", "The wheel"], "answer_start": [4, 0]}},
        {"id": "b", "question": "Who sings?", "answers": {"text": [], "answer_start": []}},
    ]
    extra = {"context": "The wheel turns.", "posted": datetime.date(2020, 1, 1)}
    write("questions", pa.Table.from_pylist([row | extra for row in rows]), store_schema=False)


def write_pandas_tables():
    """An empty table, whose column has pandas' default type, and one whose index repeats, as it does after concat."""
    write("empty", pa.table({"text": pa.array([], pa.float64())}), store_schema=False)
    columns = {"post": ["old mill", "wet stone"] * 2, "mood": ["up", "down"] * 2, "__index_level_0__": [0, 1, 1, 0]}
    write("indexed", pa.table(columns), store_schema=False)


if __name__ == "__main__":
    write_rows()
    write_reviews()
    write_questions()
    write_pandas_tables()
