"""A small stand-in for everything that the manual's commands name: the installation, and the users' files."""

import gzip
import json
import re
import shutil

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from safetensors.torch import load_file

import glue_files
import program
from conftest import SAMPLE
from program import BERTMILL, SOURCE

DOCUMENTS = (SAMPLE / "corpus.txt").read_text().strip().split("\n\n")

SMALL_SHAPE = {
    "num_hidden_layers": 2,
    "hidden_size": 32,
    "num_attention_heads": 2,
    "intermediate_size": 64,
    "embedding_size": 32,
    "block_sizes": [1, 1, 1],
    "d_model": 64,
    "n_head": 1,
    "d_inner": 64,
}


def shrink_recipe(text):
    """Six steps in the first stage and two in each other, at the real lengths."""
    later = re.search(r"^(steps|tokens) .*", text, re.M)[0].count(",")
    text = re.sub(r"^(steps|tokens|batch|warmup|eval-samples) .*\n", "", text, flags=re.M)
    return f"{text}steps = 6{',2' * later}\nbatch = 2\nwarmup = 1{',0' * later}\neval-samples = 2\nkeep-every = 1\n"


def install(prefix):
    """The program finds its models and recipes from its own place, so a copy has the small ones."""
    for folder in ("bin", "share/bertmill/models", "share/bertmill/recipes"):
        (prefix / folder).mkdir(parents=True)
    shutil.copy(BERTMILL, prefix / "bin/bertmill")
    for model in (SOURCE / "data/models").iterdir():
        shape = {key: SMALL_SHAPE.get(key, value) for key, value in json.loads(model.read_text()).items()}
        (prefix / "share/bertmill/models" / model.name).write_text(json.dumps(shape))
    for recipe in (SOURCE / "data/recipes").iterdir():
        (prefix / "share/bertmill/recipes" / recipe.name).write_text(shrink_recipe(recipe.read_text()))


def write_texts(folder):
    articles = "".join(f'<doc id="{i}" title="T">\nT\n\n{text}\n</doc>\n' for i, text in enumerate(DOCUMENTS))
    for name in ("extracted/AA", "wiki", "papers"):
        (folder / name).mkdir(parents=True)
        (folder / name / "wiki_00").write_text(articles)
    (folder / "books.txt.gz").write_bytes(gzip.compress("\n\n".join(DOCUMENTS).encode()))
    for name, documents in (("fineweb/data/swh_Latn/train", DOCUMENTS), ("wikipedia/20231101.sw", DOCUMENTS[::2])):
        (folder / name).mkdir(parents=True)
        table = pa.table({"id": list(map(str, range(len(documents)))), "text": documents})
        pq.write_table(table, folder / name / "train-00000.parquet")


def write_shard(folder, length):
    """In NVIDIA's layout. Ids 2, 3 and 4 are [CLS], [SEP] and [MASK]."""
    ids = np.random.default_rng(0).integers(5, 1000, (8, length), dtype=np.int32)
    ids[:, [0, 1, length // 2 - 1, -1]] = [2, 4, 3, 3]
    folder.mkdir()
    with h5py.File(folder / "shard.hdf5", "w") as shard:
        shard["input_ids"] = ids
        shard["input_mask"] = np.ones_like(ids)
        shard["segment_ids"] = np.tile(np.arange(length) >= length // 2, (8, 1)).astype(np.int8)
        shard["masked_lm_positions"] = np.ones_like(ids[:, :1])
        shard["masked_lm_ids"] = ids[:, 2:3]
        shard["next_sentence_labels"] = np.zeros(8, np.int8)


def write_tasks(folder):
    answers = [{"text": "monks", "answer_start": 22}]
    questions = [{"id": str(i), "question": "Who built it?", "answers": answers} for i in range(32)]
    squad = {"data": [{"paragraphs": [{"context": "The mill was built by monks.", "qas": questions}]}]}
    for name in ("train", "dev", "other", "train-v1.1", "dev-v1.1"):
        (folder / f"{name}.json").write_text(json.dumps(squad))
    for name in ("train", "dev", "test"):
        (folder / f"{name}.conll").write_text("Ada B-PER\nLovelace I-PER\nlived O\nin O\nLondon B-LOC\n\n" * 32)
    (folder / "news.txt").write_text("The mill is in London.\nMonks built it.\n")
    (folder / "passages.txt").write_text("The mill is in London.\nMonks built it.\n")
    pairs = [{"query": f"Who built mill {i}?", "positive": f"Monks built mill {i}."} for i in range(32)]
    for name in ("pairs", "dev-pairs"):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(pair) + "\n" for pair in pairs))
    (folder / "scored.csv").write_text("A man sings.,A man is singing.,4.8\nA man sings.,The river is long.,0.2\n")
    glue_files.write_tsv(folder / "glue_data")
    for name in ("a", "b"):
        (folder / f"{name}.csv").write_text("text,label\n" + "the river is long,water\na stone is small,ground\n" * 4)


def write_models(folder, bertmill):
    corpus = folder / "wiki.h5"
    program.run(
        [bertmill, "pretrain", "bert-large", "--data", corpus, "--device", "cpu", "--out", folder / "runs/large"]
    )
    program.export(folder / "runs/large", folder / "bert-base-uncased")
    roberta = program.options(model="roberta-base", data=corpus, steps=2, batch=2, device="cpu", out=folder / "runs/r")
    program.run([bertmill, "pretrain", *roberta])
    program.export(folder / "runs/r", folder / "roberta-base")
    shutil.copytree(folder / "bert-base-uncased", folder / "all-MiniLM-L6-v2")
    old = shutil.copytree(folder / "bert-base-uncased", folder / "old")
    torch.save(load_file(old / "model.safetensors"), old / "pytorch_model.bin")
    (old / "model.safetensors").unlink()


def write_all(folder, bertmill):
    shutil.copytree(SOURCE / "slurm", folder / "slurm")
    shutil.copy(SAMPLE / "vocab.txt", folder)
    (folder / "small.ini").write_text("model = bert-small\ndata = wiki.h5\nsteps = 2\nbatch = 4\n")
    write_texts(folder)
    write_tasks(folder)
    for length in (128, 512):
        write_shard(folder / f"shards_{length}", length)
    for name in ("wiki", "books", "web", "corpus"):
        settings = program.options(tokenizer=folder / "vocab.txt", out=folder / f"{name}.h5")
        program.run([bertmill, "prepare", folder / "wiki", *settings])
    write_models(folder, bertmill)
