"""Token classification against transformers, and its scores against seqeval."""

import json
import random

import h5py
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import transformers
from seqeval import metrics

import program
import tag_peer
from agreement import assert_match, load_reference
from conftest import DATA, SAMPLE, needs_data
from hub import MODERNBERT, XLM_ROBERTA, download, download_tokenizer
from program import BERTMILL, options
from test_import import SHAPES, assert_export_keeps, write_random_model
from test_tasks import our_examples, predict, run_reference

NAMES = ["O", "B-a", "I-a", "B-b", "I-b"]
SEQ_LEN, SENTENCES = 96, 11


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def make_sentences():
    words, rng = (SAMPLE / "corpus.txt").read_text().split(), random.Random(0)
    sentences = [words[20 * i :][: 4 + 7 * i % 23] for i in range(SENTENCES)]  # transformers' Funnel needs a few
    return [{"words": sentence, "tags": rng.choices(NAMES, k=len(sentence))} for sentence in sentences]


def finetune(model, rows, out, **recipe):
    settings = options(train=rows, dev=rows, seq_len=SEQ_LEN, device="cpu", out=out, **recipe)
    return json.loads(program.run([BERTMILL, "finetune", "tag", "--from", model, *settings, "--json"]))


def score(gold, predictions):
    return json.loads(program.run([BERTMILL, "score", "tag", *options(data=gold, predictions=predictions), "--json"]))


def assert_scores_as_seqeval(ours, gold, predicted):
    report = metrics.classification_report(gold, predicted, output_dict=True, zero_division=0)
    theirs = report.pop("micro avg") | {"f1_macro": report.pop("macro avg")["f1-score"]}
    theirs |= {"f1": theirs["f1-score"], "accuracy": metrics.accuracy_score(gold, predicted)}
    for name in ("f1", "precision", "recall", "f1_macro", "accuracy"):
        assert ours[name] == pytest.approx(100 * theirs[name], abs=1e-6), name
    del report["weighted avg"]
    assert {name: x["f1"] for name, x in ours["per_label"].items()} == pytest.approx(
        {name: 100 * x["f1-score"] for name, x in report.items()}, abs=1e-6
    )


@needs_data
@pytest.mark.parametrize(("team", "f1"), [("uh_ritual", 41.8632), ("spinningbytes", 40.7777)])
def test_wnut_submissions_score_as_in_seqeval(team, f1):
    paths = DATA / "tagging/emerging.test.annotated", DATA / f"tagging/predictions-{team}.txt"
    ours = score(*paths)
    assert round(ours["f1"], 4) == f1
    assert_scores_as_seqeval(ours, *([row["tags"] for row in tag_peer.read_sentences(path)] for path in paths))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("prefixes", ["I", "BI", "IE", "BIES"])
def test_random_tags_score_as_in_seqeval(prefixes, seed, tmp_path):
    """The sequences follow no grammar, so they have every way for an entity to start and to end."""
    rng = random.Random(seed)
    names = ["O", "O", *(f"{prefix}-{kind}" for prefix in prefixes for kind in ("a", "b", "creative-work"))]
    gold = [rng.choices(names, k=rng.randint(1, 12)) for _ in range(100)]
    predicted = [[rng.choice(names) if rng.random() < 0.3 else tag for tag in tags] for tags in gold]
    (tmp_path / "gold").write_text("\n".join("".join(f"w {tag}\n" for tag in tags) for tags in gold))
    ours = score(tmp_path / "gold", write_lines(tmp_path / "predicted", [{"tags": tags} for tags in predicted]))
    assert_scores_as_seqeval(ours, gold, predicted)


@pytest.mark.parametrize("family", SHAPES)
def test_logits_and_gradients_match(family, tmp_path):
    folder, rows = tmp_path / "theirs", make_sentences()
    settings = {"id2label": dict(enumerate(NAMES))}
    assert_export_keeps(
        write_random_model(folder, family, "ForTokenClassification", settings=settings), folder, tmp_path / "ours"
    )
    tokenizer, model = transformers.BertTokenizer.from_pretrained(folder), load_reference(folder)
    encoded = [tag_peer.encode(tokenizer, row, NAMES) for row in rows]
    losses, logits = zip(*(run_reference(model, x.inputs) for x in encoded), strict=True)
    ours = our_examples(folder, write_lines(tmp_path / "rows", rows), SEQ_LEN)
    assert [(x["ids"], x["positions"]) for x in ours] == [(x.inputs["input_ids"], x.positions) for x in encoded]
    theirs = {i: logits[i][0, x.positions].flatten() for i, x in enumerate(encoded)}
    assert_match("logits", {i: x["scores"] for i, x in enumerate(ours)}, theirs)

    # With no decay of the mean, AdamW's m is the last gradient. The loss is the mean over the words of the batch.
    recipe = {"steps": 1, "batch": SENTENCES, "micro_batch": 1, "lr": 0, "beta1": 0, "clip": 0, "dropout": 0}
    finetune(folder, tmp_path / "rows", tmp_path / "run", **recipe)
    words = [len(row["words"]) for row in rows]
    loss = sum(x * count for x, count in zip(losses, words, strict=True)) / sum(words)
    loss.backward()
    with h5py.File(tmp_path / "run/checkpoints/step-00000001.h5") as checkpoint:
        gradients = {name: x[:].flatten() for name, x in checkpoint["optimizer/m"].items()}
    theirs = {name: (0 * p if p.grad is None else p.grad).flatten() for name, p in model.named_parameters()}
    assert_match("gradients", gradients, theirs)
    assert program.metrics(tmp_path / "run", "train")[0]["loss"] == pytest.approx(loss.item(), rel=1e-5)


def assert_pipeline_agrees(run, rows, tmp_path):
    folder = program.export(run, tmp_path / "export")
    _, report = transformers.AutoModelForTokenClassification.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values()), report
    pipeline = transformers.pipeline("token-classification", model=str(folder), device="cpu", ignore_labels=[])
    ours = predict(run, tmp_path / "rows")
    assert predict(folder, tmp_path / "rows") == ours
    for row, line in zip(rows, ours, strict=True):
        by_position = {x["index"]: x["entity"] for x in pipeline(" ".join(row["words"]))}
        assert [by_position[i] for i in tag_peer.encode(pipeline.tokenizer, row, []).positions] == line["tags"]
    assert len({tag for line in ours for tag in line["tags"]}) > 1


@pytest.mark.parametrize("family", SHAPES)
def test_a_fresh_head_exports_to_the_pipeline(family, tmp_path):
    write_random_model(tmp_path / "theirs", family, "ForMaskedLM")
    rows = make_sentences()
    finetune(tmp_path / "theirs", write_lines(tmp_path / "rows", rows), tmp_path / "run", steps=12, batch=8, lr=2e-3)
    assert_pipeline_agrees(tmp_path / "run", rows, tmp_path)


@pytest.mark.parametrize(
    ("name", "family"),
    [("FacebookAI/roberta-base", "Roberta"), (XLM_ROBERTA, "XLMRoberta"), (MODERNBERT, "ModernBert")],
)
def test_each_word_has_the_tokens_of_transformers_example(name, family, tmp_path):
    """That example sets add_prefix_space for byte-level BPE, and so must an export."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(download_tokenizer(name))
    settings = {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id}
    write_random_model(tmp_path / "model", family, "ForMaskedLM", settings=settings)
    (tmp_path / "model/vocab.txt").unlink()
    tokenizer.save_pretrained(tmp_path / "model")
    rows = make_sentences()
    finetune(tmp_path / "model", write_lines(tmp_path / "rows", rows), tmp_path / "run", steps=8, batch=8, lr=2e-3)
    if family != "XLMRoberta":  # transformers 5.17 ignores add_prefix_space as an argument of ModernBERT's tokenizer
        tokenizer.backend_tokenizer.pre_tokenizer.add_prefix_space = True
    ours = our_examples(tmp_path / "run", tmp_path / "rows", SEQ_LEN)
    encoded = [tag_peer.encode(tokenizer, row, []) for row in rows]
    assert [(x["ids"], x["positions"]) for x in ours] == [(x.inputs["input_ids"], x.positions) for x in encoded]
    assert_pipeline_agrees(tmp_path / "run", rows, tmp_path)


def test_parquet_names_its_tags_and_the_model_remembers_them(tmp_path):
    rows, order = make_sentences(), NAMES[::-1]
    numbered = [{"tokens": row["words"], "ner_tags": list(map(order.index, row["tags"]))} for row in rows]
    features = {"ner_tags": {"feature": {"names": order, "_type": "ClassLabel"}, "_type": "Sequence"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.Table.from_pylist(numbered).replace_schema_metadata(metadata), tmp_path / "rows.parquet")
    write_random_model(tmp_path / "model", "Bert", "ForMaskedLM")
    ours = finetune(tmp_path / "model", tmp_path / "rows.parquet", tmp_path / "run", steps=12, batch=8, lr=2e-3)
    predicted = [line["tags"] for line in json.loads((tmp_path / "run/predictions.json").read_text())]
    assert_scores_as_seqeval(ours, [row["tags"] for row in rows], predicted)
    folder = program.export(tmp_path / "run", tmp_path / "export")
    assert list(transformers.AutoConfig.from_pretrained(folder).id2label.values()) == order
    again = program.run([BERTMILL, "evaluate", folder, "--data", write_lines(tmp_path / "rows", numbered), "--json"])
    assert json.loads(again)["f1"] == ours["f1"] > 0


@needs_data
def test_a_published_tagger_gives_transformers_tags_on_all_of_wnuts_dev_set():
    folder, path = download("dslim/bert-base-NER"), DATA / "tagging/emerging.dev.conll"
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForTokenClassification.from_pretrained(folder)
    rows, ours = tag_peer.read_sentences(path), predict(folder, path)
    assert [line["words"] for line in ours] == [row["words"] for row in rows]
    by_length = {}  # which spares transformers the padding
    for row, line in zip(rows, ours, strict=True):
        x = tag_peer.encode(tokenizer, row, [])
        by_length.setdefault(len(x.inputs["input_ids"]), []).append((x, line))
    for batch in by_length.values():
        with torch.inference_mode():
            labels = model(torch.tensor([x.inputs["input_ids"] for x, _ in batch])).logits.argmax(-1).tolist()
        for (x, line), row in zip(batch, labels, strict=True):
            assert [model.config.id2label[row[position]] for position in x.positions] == line["tags"]


def test_entities_in_raw_text_have_the_pipelines_offsets(tmp_path):
    folder = download("dslim/bert-base-NER")
    texts = [
        "  \U0001f600 Ángela Merkel met Obama in New\u00a0York, at the U.N.",
        "北京 is far from Wolfgang's Berlin.",
    ]
    pipeline = transformers.pipeline("ner", model=str(folder), device="cpu", aggregation_strategy="first")
    ours = predict(folder, write_lines(tmp_path / "texts", [{"text": text} for text in texts]))
    for text, line in zip(texts, ours, strict=True):
        theirs = pipeline(text)
        assert len(theirs) > 1
        assert [(x["label"], x["start"], x["end"], x["text"]) for x in line["entities"]] == [
            (x["entity_group"], x["start"], x["end"], text[x["start"] : x["end"]]) for x in theirs
        ]
        assert [x["probability"] for x in line["entities"]] == pytest.approx([x["score"] for x in theirs], abs=1e-4)
