"""Embedding models against sentence-transformers: vectors, folders, losses, gradients and scores."""

import csv
import gzip
import json
import shutil

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from scipy import stats
from sentence_transformers import SentenceTransformer
from sentence_transformers.base.modules import Dense, Normalize, Transformer
from sentence_transformers.sentence_transformer import losses
from sentence_transformers.sentence_transformer.modules import Pooling
from transformers import BertTokenizer

import program
from agreement import assert_match
from conftest import SAMPLE
from hub import download
from program import BERTMILL, options
from test_import import SHAPES, write_random_model
from test_tagging import write_lines

WORDS = (SAMPLE / "corpus.txt").read_text().split()
PAIRS, SEQ_LEN, WIDTH = 13, 40, 72
TEXTS = [
    "A man is playing a guitar.",
    "",
    "  Spaces   around, and\ta tab \n",
    "Die Mühle wurde im 13. Jahrhundert gebaut.",
    "这座磨坊由修道士建成。",
    "Мельница стоит на реке \U0001f600",
    " ".join(WORDS[:700]),
]


def embed(model, path, *arguments):
    out = path.with_name("vectors.npy")
    program.run([BERTMILL, "embed", model, path, "--out", out, "--overwrite", "--device", "cpu", *arguments])
    vectors = np.load(out)
    assert vectors.dtype == np.float32
    return vectors


def write_texts(folder, texts=TEXTS):
    return write_lines(folder / "texts", [{"text": text} for text in texts])


def assert_same_vectors(ours, theirs):
    assert_match("vectors", dict(enumerate(ours)), dict(enumerate(theirs)))


def make_texts(column):
    """Texts of uneven lengths, some of which must be cut. transformers' Funnel needs a few tokens."""
    return [" ".join(WORDS[300 * column + 20 * i :][: 4 + (7 + 4 * column) * i % 37]) for i in range(PAIRS)]


def write_columns(path, **columns):
    return write_lines(path, [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)])


def finetune(model, rows, out, **recipe):
    settings = options(**{"train": rows, "dev": rows, "device": "cpu", "out": out} | recipe)
    return json.loads(program.run([BERTMILL, "finetune", "embed", "--from", model, *settings, "--json"]))


def make_model(folder, family="Bert", pooling="mean", more=(), **settings):
    """Saves a random encoder as sentence-transformers does, and returns its model."""
    write_random_model(folder, family, "Model")
    BertTokenizer(str(folder / "vocab.txt")).save_pretrained(folder)
    encoder = Transformer(str(folder), max_seq_length=SEQ_LEN, model_kwargs={"attn_implementation": "eager"})
    model = SentenceTransformer(modules=[encoder, Pooling(WIDTH, pooling), *more], device="cpu", **settings)
    model.save(str(folder), create_model_card=False)
    return model.eval()


@pytest.mark.parametrize(
    "name",
    [
        "sentence-transformers/all-MiniLM-L6-v2",
        "intfloat/e5-small-v2",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    ],
)
def test_a_published_model_and_its_exports_give_the_librarys_vectors(name, tmp_path):
    folder, texts = download(name), write_texts(tmp_path)
    theirs = SentenceTransformer(str(folder), device="cpu").encode(TEXTS, batch_size=1)
    assert_same_vectors(embed(folder, texts), theirs)
    copy = program.export(folder, tmp_path / "copy")
    assert_same_vectors(SentenceTransformer(str(copy), device="cpu").encode(TEXTS, batch_size=1), theirs)
    shutil.rmtree(copy)

    pairs = write_columns(tmp_path / "pairs", anchor=make_texts(0)[:3], positive=make_texts(1)[:3])
    finetune(folder, pairs, tmp_path / "run", steps=2, batch=3, lr=1e-4)
    tuned = SentenceTransformer(str(program.export(tmp_path / "run", tmp_path / "tuned")), device="cpu")
    ours = embed(tmp_path / "run", texts)
    assert_same_vectors(ours, tuned.encode(TEXTS, batch_size=1))
    assert np.abs(ours - theirs).max() > 1e-3
    assert np.linalg.norm(ours, axis=1) == pytest.approx(np.linalg.norm(theirs, axis=1), rel=0.3)
    shutil.rmtree(tmp_path)


def assert_gradients_match(model, loss, rows, tmp_path, **recipe):
    """With no decay of the mean, AdamW's m is the last gradient."""
    step = {"steps": 1, "batch": PAIRS, "micro_batch": 2, "lr": 0, "beta1": 0, "clip": 0, "dropout": 0}
    finetune(tmp_path / "model", rows, tmp_path / "run", **step | recipe)
    loss.backward()
    with h5py.File(tmp_path / "run/checkpoints/step-00000001.h5") as checkpoint:
        ours = {name.split(".", 1)[1]: x[:].flatten() for name, x in checkpoint["optimizer/m"].items()}
    theirs = {name: (0 * p if p.grad is None else p.grad).flatten() for name, p in model[0].model.named_parameters()}
    assert_match("gradients", ours, theirs)
    assert program.metrics(tmp_path / "run", "train")[0]["loss"] == pytest.approx(loss.item(), rel=2e-5)


def vectors_of(model, texts):
    """One at a time, since padding changes a Funnel's results."""
    return torch.cat([model(model.preprocess([text]))["sentence_embedding"] for text in texts])


@pytest.mark.parametrize("pooling", ["mean", "cls"])
@pytest.mark.parametrize("family", SHAPES)
def test_every_family_has_the_librarys_vectors_and_gradients(family, pooling, tmp_path):
    model, columns = make_model(tmp_path / "model", family, pooling), [make_texts(0), make_texts(1)]
    if not family.startswith(("Longformer", "ModernBert")):  # as in load_reference
        model.double()
    vectors = [vectors_of(model, texts) for texts in columns]
    assert_same_vectors(embed(tmp_path / "model", write_texts(tmp_path, columns[0])), vectors[0])
    loss = losses.MultipleNegativesRankingLoss(model).compute_loss_from_embeddings(vectors, None)
    assert_gradients_match(
        model, loss, write_columns(tmp_path / "pairs", anchor=columns[0], positive=columns[1]), tmp_path
    )
    exported = SentenceTransformer(str(program.export(tmp_path / "run", tmp_path / "export")), device="cpu")
    assert_same_vectors(exported.encode(columns[0], batch_size=1), vectors[0])


@pytest.mark.parametrize("sizes", [None, [72, 30, 8], [20]])
@pytest.mark.parametrize("kind", ["negatives", "scores"])
def test_each_loss_is_the_librarys(kind, sizes, tmp_path):
    model = make_model(tmp_path / "model").double()
    columns, labels = {"anchor": make_texts(0), "positive": make_texts(1)}, None
    if kind == "negatives":
        columns |= {"negative_1": make_texts(2), "negative_2": make_texts(3)}
    features = [model.preprocess(texts, prompt="the " if i else "a ") for i, texts in enumerate(columns.values())]
    if kind == "scores":
        columns["score"] = [i % 5 / 2 for i in range(PAIRS)]
        labels = torch.tensor(columns["score"])
    loss = (losses.CoSENTLoss if kind == "scores" else losses.MultipleNegativesRankingLoss)(model, scale=50)
    recipe = {"temperature": 0.02, "query_prefix": "a ", "document_prefix": "the "}
    if sizes:
        loss, recipe["matryoshka"] = losses.MatryoshkaLoss(model, loss, sizes), ",".join(map(str, sizes))
    assert_gradients_match(
        model, loss(features, labels), write_columns(tmp_path / "rows", **columns), tmp_path, **recipe
    )
    exported = SentenceTransformer(str(program.export(tmp_path / "run", tmp_path / "export")), device="cpu")
    for role, encode in (("query", exported.encode_query), ("document", exported.encode_document)):
        assert_same_vectors(embed(tmp_path / "run", write_texts(tmp_path), "--prompt", role), encode(TEXTS))
    assert exported.prompts == {"query": "a ", "document": "the "}


def test_copies_of_the_right_answer_are_no_negatives_and_rows_may_have_any_number(tmp_path):
    model, anchors, partners = make_model(tmp_path / "model").double(), make_texts(0), make_texts(1)
    partners[5], partners[9] = partners[2], partners[2].upper()
    negatives = [make_texts(2)[i : i + i % 4] for i in range(PAIRS)]
    negatives[0] = [partners[7]]
    candidates = partners + [text for texts in negatives for text in texts]
    scores = 20 * torch.cosine_similarity(vectors_of(model, anchors)[:, None], vectors_of(model, candidates), dim=2)
    is_copy = [[i != j and a.lower() == b.lower() for j, b in enumerate(candidates)] for i, a in enumerate(partners)]
    loss = torch.nn.functional.cross_entropy(scores.masked_fill(torch.tensor(is_copy), -torch.inf), torch.arange(PAIRS))
    rows = write_columns(tmp_path / "rows", query=anchors, pos=[[text] for text in partners], neg=negatives)
    assert_gradients_match(model, loss, rows, tmp_path)


def evaluate(model, path):
    return json.loads(program.run([BERTMILL, "evaluate", model, "--data", path, "--device", "cpu", "--json"]))


def test_the_partners_that_a_row_lists_are_not_each_others_negatives(tmp_path):
    model, anchors, partners = make_model(tmp_path / "model").double(), make_texts(0)[::3], make_texts(1)
    rows = write_columns(tmp_path / "rows", query=anchors, pos=[partners[i : i + 3] for i in range(0, PAIRS, 3)])
    row = torch.arange(PAIRS) // 3
    scores = 20 * torch.cosine_similarity(vectors_of(model, anchors)[row, None], vectors_of(model, partners), dim=2)
    scores = scores.masked_fill((row[:, None] == row) & ~torch.eye(PAIRS, dtype=torch.bool), -torch.inf)
    assert_gradients_match(model, torch.nn.functional.cross_entropy(scores, torch.arange(PAIRS)), rows, tmp_path)
    ranks = (scores >= scores.diagonal()[:, None]).sum(1)
    assert evaluate(tmp_path / "model", rows)["mrr"] == pytest.approx(100 * (1 / ranks).mean().item())


def test_a_run_without_prefixes_drops_the_default_prompt_and_other_similarities_are_refused(tmp_path):
    folder, texts = tmp_path / "model", write_texts(tmp_path)
    model = make_model(folder, prompts={"topic": "the water "}, default_prompt_name="topic", similarity_fn_name="dot")
    rows = write_columns(tmp_path / "rows", anchor=make_texts(0), positive=make_texts(1))
    with pytest.raises(program.CommandError, match='"similarity_fn_name" is "dot"'):
        evaluate(folder, rows)
    finetune(folder, rows, tmp_path / "run", lr=0, query_prefix="none", document_prefix="none")
    assert_same_vectors(embed(tmp_path / "run", texts), model.encode(TEXTS, prompt=""))
    assert evaluate(tmp_path / "run", rows)["loss"] == json.loads((tmp_path / "run/results.json").read_text())["loss"]


def test_scores_are_those_of_the_librarys_vectors(tmp_path):
    model, first, second = make_model(tmp_path / "model"), make_texts(0), make_texts(1)
    second[4] = second[3]
    cosines = model.similarity(model.encode(first), model.encode(second)).numpy()
    gold = [i * 7 % 5 for i in range(PAIRS)]
    ours = evaluate(
        tmp_path / "model", write_columns(tmp_path / "scored", sentence1=first, sentence2=second, score=gold)
    )
    assert ours["spearman"] == pytest.approx(100 * stats.spearmanr(cosines.diagonal(), gold)[0], abs=1e-3)
    assert ours["pearson"] == pytest.approx(100 * stats.pearsonr(cosines.diagonal(), gold)[0], abs=1e-2)

    ours = evaluate(tmp_path / "model", write_columns(tmp_path / "plain", anchor=first, positive=second))
    ranks = 1 + (np.delete(cosines, 4, axis=1) > cosines.diagonal()[:, None] + 1e-6).sum(1)
    assert (ours["mrr"], ours["accuracy_at_1"]) == pytest.approx((100 * np.mean(1 / ranks), 100 * np.mean(ranks == 1)))
    assert ours["candidates"] == PAIRS - 1


def test_a_folders_prompts_and_truncation_are_obeyed(tmp_path):
    prompts = {"prompts": {"query": "a ", "topic": "the water "}, "default_prompt_name": "topic"}
    model = make_model(tmp_path / "model", pooling="cls", more=[Normalize()], truncate_dim=24, **prompts)
    folder, texts = tmp_path / "model", write_texts(tmp_path)
    assert_same_vectors(embed(folder, texts), model.encode(TEXTS))
    assert_same_vectors(embed(folder, texts, "--prompt", "query"), model.encode_query(TEXTS))
    theirs = model.encode(TEXTS, prompt="wind ", truncate_dim=10, normalize_embeddings=True)
    assert_same_vectors(embed(folder, texts, "--prefix", "wind ", "--dimensions", "10"), theirs)
    with pytest.raises(program.CommandError, match='no prompt named "passage": give one of'):
        embed(folder, texts, "--prompt", "passage")
    finetune(folder, write_columns(tmp_path / "rows", anchor=TEXTS[3:], positive=TEXTS[3:]), tmp_path / "run", lr=0)
    exported = SentenceTransformer(str(program.export(tmp_path / "run", tmp_path / "export")), device="cpu")
    assert_same_vectors(exported.encode(TEXTS), model.encode(TEXTS))


@pytest.mark.parametrize(
    ("file", "edit", "message"),
    [
        ("1_Pooling/config.json", {"pooling_mode": "max"}, 'the pooling "max"'),
        ("1_Pooling/config.json", {"pooling_mode": ["mean", "cls"]}, "several kinds of pooling"),
        ("1_Pooling/config.json", {"pooling_mode_lasttoken": True}, '"pooling_mode_lasttoken"'),
        ("1_Pooling/config.json", {"include_prompt": False}, '"include_prompt"'),
        ("sentence_bert_config.json", {"query_length": 32}, '"query_length"'),
        ("config_sentence_transformers.json", {"model_type": "SparseEncoder"}, "a SparseEncoder"),
        (None, None, r"the module .*\.Dense"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(file, edit, message, tmp_path):
    folder = tmp_path / "model"
    make_model(folder, more=[] if file else [Dense(WIDTH, 8)], prompts={"query": "a "}, default_prompt_name="query")
    if file:
        (folder / file).write_text(json.dumps(json.loads((folder / file).read_text()) | edit))
    with pytest.raises(program.CommandError, match=message):
        embed(folder, write_texts(tmp_path))
    with pytest.raises(program.CommandError, match=message):
        finetune(folder, write_columns(tmp_path / "rows", anchor=TEXTS[3:], positive=TEXTS[3:]), tmp_path / "run")


def test_every_format_streams_to_the_same_rows(tmp_path):
    """The files span several blocks, and some of the CSV's cells span lines. Each text is cut to a few tokens."""
    make_model(tmp_path / "model")
    texts = [f'{WORDS[i % 900]}, "{WORDS[i // 900]}" ' + "x " * (i % 700) for i in range(9000)]
    texts[10::97] = [""] * len(texts[10::97])
    (tmp_path / "lines").write_text("\r\n".join(texts) + "\r\n\r\n")
    (tmp_path / "json.gz").write_bytes(gzip.compress(write_texts(tmp_path, texts).read_bytes(), 1))
    (tmp_path / "list").write_text(json.dumps([{"text": text} for text in texts], indent=1))
    with (tmp_path / "table.csv").open("w") as table:
        csv.writer(table).writerows([["id", "text"], *((i, x.replace(", ", ",\n")) for i, x in enumerate(texts))])
    (tmp_path / "shards").mkdir()
    for shard, part in enumerate([texts[:5000], [], texts[5000:]]):
        columns = {"id": pa.array(range(len(part)), pa.int64()), "text": pa.array(part, pa.string())}
        pq.write_table(pa.table(columns), tmp_path / f"shards/train-{shard}.parquet")
    model = SentenceTransformer(str(tmp_path / "model"), device="cpu")
    model.max_seq_length = 8
    theirs = model.encode([text[:80] for text in texts], batch_size=1024)
    for name in ("lines", "json.gz", "list", "table.csv", "shards"):
        ours = embed(tmp_path / "model", tmp_path / name, "--seq-len", "8")
        assert ours.shape == theirs.shape, name
        assert np.abs(ours - theirs).max() < 1e-4, name
