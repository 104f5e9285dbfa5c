"""Small stand-ins for GLUE's tasks, in the layouts of GLUE's own download and of the datasets library."""

import json

import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 12
MNLI = ["entailment", "neutral", "contradiction"]
PAIR = ["entailment", "not_entailment"]

# For each of GLUE's folders, the header and a row. A and B stand for the texts, L for the label and N for a number.
TSV = {
    "CoLA": ("", "gj04 L * A", ["0", "1"]),
    "SST-2": ("sentence label", "A L", ["0", "1"]),
    "MRPC": ("Quality #1~ID #2~ID #1~String #2~String", "L N N A B", ["0", "1"]),
    "STS-B": (
        "index genre filename year old_index source1 source2 sentence1 sentence2 score",
        "N main-captions MSRvid 2012test N none none A B L",
        ["0.500", "3.800", "5.000"],
    ),
    "QQP": ("id qid1 qid2 question1 question2 is_duplicate", "N N N A B L", ["0", "1"]),
    "MNLI": (
        "index promptID pairID genre sentence1_binary_parse sentence2_binary_parse sentence1_parse sentence2_parse "
        "sentence1 sentence2 label1 gold_label",
        "N N N slate A B A B A B neutral L",
        MNLI,
    ),
    "QNLI": ("index question sentence label", "N A B L", PAIR),
    "RTE": ("index sentence1 sentence2 label", "N A B L", PAIR),
    "WNLI": ("index sentence1 sentence2 label", "N A B L", ["0", "1"]),
}

# For each of the library's configurations, the columns of the texts and the names of the classes.
PARQUET = {
    "cola": (["sentence"], ["unacceptable", "acceptable"]),
    "sst2": (["sentence"], ["negative", "positive"]),
    "mrpc": (["sentence1", "sentence2"], ["not_equivalent", "equivalent"]),
    "stsb": (["sentence1", "sentence2"], None),
    "qqp": (["question1", "question2"], ["not_duplicate", "duplicate"]),
    "mnli": (["premise", "hypothesis"], MNLI),
    "qnli": (["question", "sentence"], PAIR),
    "rte": (["sentence1", "sentence2"], PAIR),
    "wnli": (["sentence1", "sentence2"], PAIR[::-1]),
}


def texts(row):
    return f"the river is {row} miles long", f"a stone is {row} years old"


def splits(task, dev):
    return ["train", "test", *([f"{dev}_matched", f"{dev}_mismatched"] if task.lower() == "mnli" else [dev])]


def write_tsv(folder):
    for task, (header, pattern, labels) in TSV.items():
        rows = [header.split()] if header else []
        for row in range(ROWS):
            values = dict(zip("AB", texts(row), strict=True)) | {"L": labels[row % len(labels)], "N": str(row)}
            rows.append([values.get(cell, cell) for cell in pattern.split()])
        (folder / task).mkdir(parents=True)
        for split in splits(task, "dev"):
            (folder / task / f"{split}.tsv").write_text("".join("\t".join(x).replace("~", " ") + "\n" for x in rows))


def write_parquet(folder):
    for task, (columns, names) in PARQUET.items():
        rows = [
            dict(zip(columns, texts(row), strict=False)) | {"label": row % len(names) if names else row / 4, "idx": row}
            for row in range(ROWS)
        ]
        features = {"label": {"names": names, "_type": "ClassLabel"}} if names else {}
        metadata = {"huggingface": json.dumps({"info": {"features": features}})}
        (folder / task).mkdir(parents=True)
        for split in splits(task, "validation"):
            path = folder / task / f"{split}-00000-of-00001.parquet"
            pq.write_table(pa.Table.from_pylist(rows).replace_schema_metadata(metadata), path)
