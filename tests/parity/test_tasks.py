"""Every family's task heads against transformers', and the scores against scikit-learn's."""

import json

import h5py
import pytest
import torch
import transformers
from safetensors.torch import save_file
from scipy import stats
from sklearn import metrics

import program
import squad_peer
from agreement import assert_match, load_reference, takes_types
from conftest import DATA, SAMPLE, needs_data
from hub import MODERNBERT, download
from program import BERTMILL, options
from test_import import SHAPES, assert_export_keeps, write_random_model

SEQ_LEN, ROWS = 60, 13
SEP = (SAMPLE / "vocab.txt").read_text().splitlines().index("[SEP]")
NAMES = dict(enumerate(["c", "a", "b"]))
HEADS = {
    "spans": ("ForQuestionAnswering", {}),
    "single": ("ForSequenceClassification", {"id2label": NAMES, "problem_type": "single_label_classification"}),
    "multi": ("ForSequenceClassification", {"id2label": NAMES, "problem_type": "multi_label_classification"}),
    "value": ("ForSequenceClassification", {"id2label": {0: "score"}}),
}


def write_rows(head, path, count=ROWS):
    """Pairs of uneven texts. Some of those to classify must be cut, on either side or both."""
    words, rows = (SAMPLE / "corpus.txt").read_text().split(), []
    for i in range(count):
        sizes = (1 + i % 3, 2 + 5 * i % 11) if head == "spans" else (1 + 11 * i % 37, 1 + 17 * i % 41)
        first, second = (" ".join(words[10 * i + 25 * side :][:size]) for side, size in enumerate(sizes))
        if head == "spans":
            answer = second.split()[i % 2]
            answers = [{"text": answer, "answer_start": second.find(answer)}]
            rows.append({"question": first, "context": second, "answers": answers})
        else:
            labels = {"single": NAMES[i % 3], "multi": [NAMES[k] for k in NAMES if i >> k & 1], "value": i % 7 / 4}
            rows.append({"text1": first, "text2": second, "label": labels[head]})
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return rows


def reference_inputs(head, rows, tokenizer):
    """Unpadded, with their targets."""
    if head == "spans":
        return [window["inputs"] for window in squad_peer.make_windows(tokenizer, rows, SEQ_LEN)]
    targets = {
        "single": lambda label: list(NAMES.values()).index(label),
        "multi": lambda label: [float(name in label) for name in NAMES.values()],
        "value": float,
    }
    encoded = (tokenizer(row["text1"], row["text2"], truncation=True, max_length=SEQ_LEN) for row in rows)
    return [dict(x) | {"labels": targets[head](row["label"])} for x, row in zip(encoded, rows, strict=True)]


def run_reference(model, inputs):
    tensors = {name: torch.tensor([x]) for name, x in inputs.items()}
    if not takes_types(model):
        tensors.pop("token_type_ids", None)
    if isinstance(model, transformers.LongformerForQuestionAnswering):  # whose own rule needs RoBERTa's separators
        tensors["global_attention_mask"] = ((tensors["input_ids"] == SEP).cumsum(1) == 0).long()
    out = model(**{name: x.to(model.dtype) if x.is_floating_point() else x for name, x in tensors.items()})
    return out.loss, out.logits if "logits" in out else torch.stack([out.start_logits, out.end_logits], -1)


def our_examples(model, path, seq_len=SEQ_LEN):
    lines = program.run([program.PROBE, "scores", model, path, seq_len]).splitlines()
    return sorted(map(json.loads, lines), key=lambda line: line["example"])


def finetune(head, model, rows, out, **recipe):
    settings = options(train=rows, dev=rows, seq_len=SEQ_LEN, device="cpu", out=out, **recipe)
    task = "squad" if head == "spans" else "classify"
    return json.loads(program.run([BERTMILL, "finetune", task, "--from", model, *settings, "--json"]))


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("family", SHAPES)
def test_logits_and_gradients_match(family, head, tmp_path):
    folder, path = tmp_path / "theirs", tmp_path / "rows"
    assert_export_keeps(
        write_random_model(folder, family, HEADS[head][0], settings=HEADS[head][1]), folder, tmp_path / "ours"
    )
    inputs = reference_inputs(head, write_rows(head, path), transformers.BertTokenizer.from_pretrained(folder))
    model = load_reference(folder)
    losses, logits = zip(*(run_reference(model, x) for x in inputs), strict=True)
    ours = our_examples(folder, path)
    assert [x["ids"] for x in ours] == [x["input_ids"] for x in inputs]
    assert_match("logits", {i: x["scores"] for i, x in enumerate(ours)}, {i: x.flatten() for i, x in enumerate(logits)})

    # With no decay of the mean, AdamW's m is the last gradient.
    finetune(head, folder, path, tmp_path / "run", steps=1, batch=ROWS, micro_batch=3, lr=0, beta1=0, clip=0, dropout=0)
    (sum(losses) / ROWS).backward()
    with h5py.File(tmp_path / "run/checkpoints/step-00000001.h5") as checkpoint:
        gradients = {name: x[:].flatten() for name, x in checkpoint["optimizer/m"].items()}
    assert_match("gradients", gradients, {name: p.grad.flatten() for name, p in model.named_parameters()})
    assert program.metrics(tmp_path / "run", "train")[0]["loss"] == pytest.approx(sum(losses).item() / ROWS, rel=1e-5)


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("family", SHAPES)
def test_a_fresh_head_exports_whole(family, head, tmp_path):
    write_random_model(tmp_path / "theirs", family, "ForMaskedLM")
    rows = write_rows(head, tmp_path / "rows")
    finetune(head, tmp_path / "theirs", tmp_path / "rows", tmp_path / "run", steps=3, batch=4, lr=1e-2)
    folder = program.export(tmp_path / "run", tmp_path / "export")
    model, report = getattr(transformers, family + HEADS[head][0]).from_pretrained(folder, output_loading_info=True)
    assert not any(report.values()), report
    assert head in {"spans", "value"} or list(model.config.id2label.values()) == ["a", "b", "c"]
    inputs = reference_inputs(head, rows, transformers.AutoTokenizer.from_pretrained(folder))
    theirs = {i: run_reference(model.double(), x)[1].flatten() for i, x in enumerate(inputs)}
    assert_match(
        "logits", {i: x["scores"] for i, x in enumerate(our_examples(tmp_path / "run", tmp_path / "rows"))}, theirs
    )


@pytest.mark.parametrize("name", ["FacebookAI/roberta-base", "albert/albert-base-v2"])
def test_pairs_are_framed_as_the_tokenizer_has_it(name, tmp_path):
    inputs = ["input_ids", "token_type_ids", "attention_mask"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(download(name), model_input_names=inputs)
    family = "Roberta" if "roberta" in name else "Albert"
    settings = {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id}
    write_random_model(tmp_path / "model", family, "ForSequenceClassification", settings=settings)
    (tmp_path / "model/vocab.txt").unlink()
    tokenizer.save_pretrained(tmp_path / "model")
    rows = write_rows("single", tmp_path / "rows")
    texts = ([row[key] for row in rows] for key in ("text1", "text2"))
    theirs = tokenizer(*texts, truncation=True, max_length=SEQ_LEN, return_token_type_ids=True)
    ours = our_examples(tmp_path / "model", tmp_path / "rows")
    assert [x["ids"] for x in ours] == theirs.input_ids
    assert [x["types"] for x in ours] == theirs.token_type_ids


def test_a_longformer_finds_the_question_as_transformers_does(tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(download("FacebookAI/roberta-base"))
    settings = {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id, "type_vocab_size": 1}
    write_random_model(tmp_path / "model", "Longformer", "ForQuestionAnswering", settings=settings)
    (tmp_path / "model/vocab.txt").unlink()
    tokenizer.save_pretrained(tmp_path / "model")
    write_rows("spans", tmp_path / "rows")
    model = load_reference(program.export(tmp_path / "model", tmp_path / "export"))
    ours = our_examples(tmp_path / "model", tmp_path / "rows")
    theirs = {i: model(torch.tensor([x["ids"]])).start_logits.flatten() for i, x in enumerate(ours)}
    assert_match("logits", {i: x["scores"][::2] for i, x in enumerate(ours)}, theirs)


def test_a_classifier_is_not_whole_without_its_pooler(tmp_path):
    tensors = write_random_model(tmp_path, "Bert", "ForSequenceClassification").state_dict()
    save_file({name: x for name, x in tensors.items() if "pooler" not in name}, tmp_path / "model.safetensors")
    with pytest.raises(program.CommandError, match=r"bert\.pooler\.dense\.weight is missing"):
        predict(tmp_path, "--text", "a")


def scikit_scores(head, gold, predictions):
    if head == "value":
        values = [x["label"] for x in predictions]
        return {"pearson": stats.pearsonr(gold, values)[0], "spearman": stats.spearmanr(gold, values)[0]}
    names = sorted(NAMES.values())
    truth = [[name in labels for name in names] for labels in gold]
    chosen = [[name in x.get("labels", x.get("label")) for name in names] for x in predictions]
    single = (
        {"matthews": metrics.matthews_corrcoef(gold, [x["label"] for x in predictions])} if head == "single" else {}
    )
    return single | {
        "accuracy": metrics.accuracy_score(truth, chosen),
        "f1_micro": metrics.f1_score(truth, chosen, average="micro"),
        "f1_macro": metrics.f1_score(truth, chosen, average="macro"),
        "auroc_macro": metrics.roc_auc_score(
            truth, [[x["probabilities"][name] for name in names] for x in predictions]
        ),
    }


@pytest.mark.parametrize("head", ["single", "multi", "value"])
def test_scores_are_scikit_learns(head, tmp_path):
    write_random_model(tmp_path / "model", "Bert", "ForPreTraining")
    gold = [row["label"] for row in write_rows(head, tmp_path / "rows", 50)]
    ours = finetune(head, tmp_path / "model", tmp_path / "rows", tmp_path / "run", steps=6, batch=16, lr=1e-3)
    for name, score in scikit_scores(head, gold, json.loads((tmp_path / "run/predictions.json").read_text())).items():
        assert ours[name] == pytest.approx(100 * score, abs=1e-4), name


def predict(model, *arguments):
    return list(map(json.loads, program.run([BERTMILL, "predict", model, *arguments, "--device", "cpu"]).splitlines()))


@needs_data
def test_a_published_classifier_predicts_as_in_transformers():
    folder, path = (
        download("distilbert/distilbert-base-uncased-finetuned-sst-2-english"),
        DATA / "classify/sst2-dev.tsv",
    )
    texts = [line.split("\t")[0] for line in path.read_text().splitlines()[1:]]
    pipeline = transformers.pipeline("text-classification", model=str(folder), device="cpu")
    by_length = sorted(texts, key=lambda text: len(pipeline.tokenizer.tokenize(text)))  # which spares it the padding
    predictions = dict(zip(by_length, pipeline(by_length, batch_size=32), strict=True))
    theirs = [predictions[text] for text in texts]
    ours = predict(folder, path)
    assert [x["label"] for x in ours] == [x["label"] for x in theirs]
    assert [x["probabilities"][x["label"]] for x in ours] == pytest.approx([x["score"] for x in theirs], abs=1e-4)


@pytest.mark.parametrize("names", [("0", "1"), ("negative", "positive")])
def test_a_published_classifier_keeps_its_head_under_other_spellings(names, tmp_path):
    texts = ["a dull and tiresome film", "a wonderful film", "I hated every minute", "I loved every minute"]
    (tmp_path / "rows").write_text("text,label\n" + "".join(f"{x},{names[i % 2]}\n" for i, x in enumerate(texts)))
    settings = {"id2label": {0: "NEGATIVE", 1: "POSITIVE"}}
    write_random_model(tmp_path / "model", "Bert", "ForSequenceClassification", settings=settings)
    finetune("single", tmp_path / "model", tmp_path / "rows", tmp_path / "run", steps=1, batch=4, lr=0)
    tuned = json.loads((tmp_path / "run/predictions.json").read_text())
    for before, after in zip(predict(tmp_path / "model", tmp_path / "rows"), tuned, strict=True):
        assert tuple(after["probabilities"]) == names
        assert list(after["probabilities"].values()) == pytest.approx(list(before["probabilities"].values()), abs=1e-6)


@needs_data
def test_a_published_reader_answers_as_in_transformers(tmp_path):
    folder = download("distilbert/distilbert-base-cased-distilled-squad")
    questions = squad_peer.read_questions(DATA / "squad/dev-v1.1.json.gz")[::400]
    (tmp_path / "questions").write_text(json.dumps(questions))
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(folder)
    theirs = squad_peer.answer_all(model, transformers.AutoTokenizer.from_pretrained(folder), questions)
    assert [x["answer"] for x in predict(folder, tmp_path / "questions")] == theirs


@pytest.mark.parametrize("name", ["google-bert/bert-base-uncased", "FacebookAI/roberta-base", MODERNBERT])
def test_masks_are_filled_as_in_transformers(name):
    text, pipeline = (
        "The [MASK] of France is [MASK].",
        transformers.pipeline("fill-mask", model=str(download(name)), device="cpu"),
    )
    (ours,) = predict(download(name), "--text", text)
    for mask, theirs in zip(
        ours["masks"], pipeline(text.replace("[MASK]", pipeline.tokenizer.mask_token)), strict=True
    ):
        assert [(x["token_id"], x["token"]) for x in mask] == [(x["token"], x["token_str"].strip()) for x in theirs]
        assert [x["probability"] for x in mask] == pytest.approx([x["score"] for x in theirs], rel=1e-3)
