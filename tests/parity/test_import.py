"""Folders that transformers wrote, and published ones, in bertmill."""

import json
import shutil

import pytest
import torch
import transformers
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from transformers.testing_utils import CaptureLogger

import program
from agreement import assert_match, load_reference, output_biases, run_reference, with_tied_bias
from conftest import DATA, SAMPLE, SHAPE, needs_data
from hub import MODERNBERT, download
from program import BERTMILL, options

DISTILBERT = {"n_layers": 3, "dim": 72, "n_heads": 3, "hidden_dim": 136, "max_position_embeddings": 100}
FUNNEL = {"d_model": 72, "n_head": 3, "d_head": 24, "d_inner": 136, "initializer_std": 0.07}
SHAPES = {
    "Bert": SHAPE,
    "DistilBert": DISTILBERT | {"model_type": "distilbert", "activation": "gelu_new", "initializer_range": 0.07},
    "Roberta": SHAPE | {"model_type": "roberta", "pad_token_id": 0, "hidden_act": "gelu_new", "type_vocab_size": 1},
    "XLMRoberta": SHAPE | {"model_type": "xlm-roberta", "pad_token_id": 0, "type_vocab_size": 1},
    "RobertaPreLayerNorm": SHAPE | {"model_type": "roberta-prelayernorm", "pad_token_id": 0},
    "Albert": SHAPE | {"model_type": "albert", "embedding_size": 24},
    "Longformer": SHAPE | {"model_type": "longformer", "pad_token_id": 0, "attention_window": [8, 4, 16]},
    "ModernBert": SHAPE
    | {"model_type": "modernbert", "local_attention": 10, "global_attn_every_n_layers": 2, "classifier_pooling": "mean"}
    | dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"], 0),
    "Electra": SHAPE | {"model_type": "electra", "embedding_size": 32, "hidden_act": "gelu_new"},
    "Funnel": FUNNEL | {"model_type": "funnel", "block_sizes": [2, 1, 2], "block_repeats": [1, 2, 1]},
}
PRETRAINED = [
    ("Bert", "ForPreTraining"),
    ("DistilBert", "ForMaskedLM"),
    ("Roberta", "ForMaskedLM"),
    ("XLMRoberta", "ForMaskedLM"),
    ("RobertaPreLayerNorm", "ForMaskedLM"),
    ("Albert", "ForPreTraining"),
    ("Longformer", "ForMaskedLM"),
    ("ModernBert", "ForMaskedLM"),
    ("Electra", "ForMaskedLM"),
    ("Funnel", "ForMaskedLM"),
]
OTHERS = [
    ("Bert", "ForMaskedLM"),
    ("Bert", "ForNextSentencePrediction"),
    ("Albert", "ForMaskedLM"),
    ("Electra", "ForPreTraining"),
    ("Funnel", "ForPreTraining"),
    ("Funnel", "BaseModel"),
]


def write_random_model(folder, family, heads, dtype=torch.float32, settings=None, **saving):
    """With more embeddings than tokens, as NVIDIA's have."""
    torch.manual_seed(0)
    tokens = len((SAMPLE / "vocab.txt").read_text().splitlines())
    config = transformers.AutoConfig.for_model(**SHAPES[family] | {"vocab_size": tokens + 5} | (settings or {}))
    model = getattr(transformers, family + heads)(config)
    with torch.no_grad():
        for tensor in model.parameters():
            tensor += 0.05 * torch.randn_like(tensor)
    model.to(dtype).save_pretrained(folder, **saving)
    shutil.copy(SAMPLE / "vocab.txt", folder)
    return model


def assert_export_keeps(model, folder, out):
    again, report = type(model).from_pretrained(program.export(folder, out), output_loading_info=True)
    assert not any(report.values()), report
    assert again.config.architectures == [type(model).__name__]
    assert again.state_dict().keys() == model.state_dict().keys()
    for name, x in model.state_dict().items():
        assert torch.equal(again.state_dict()[name], x.float()), name


def assert_logits_match(folder, corpus, seq_len, count, scratch, backward=False, model=None):
    """Returns our gradients, if `backward`; the reference, which is `model` if that is given; and its loss."""
    model, out = model or load_reference(folder), scratch / "step.safetensors"
    objective = "mlm+nsp" if type(model).__name__.endswith("PreTraining") else "mlm"
    program.run([program.PROBE, "step" if backward else "logits", corpus, objective, seq_len, count, 0, folder, out])
    samples = program.samples(corpus, objective=objective, seq_len=seq_len, count=count, seed=0)
    with torch.set_grad_enabled(backward):
        logits, losses = run_reference(model, sorted(samples, key=lambda sample: -len(sample.ids)), objective)
    ours, biases = load_file(out), output_biases(model)
    assert_match("logits", {name: ours.pop(name)[:, : len(biases[name])] + biases[name] for name in logits}, logits)
    return ours, model, sum(losses.values())


def parameters_of(model):
    """By bertmill's names. XLM-R lists its head first, so it would give the embeddings their decoder's name."""
    in_encoder = {p: name for name, p in model.base_model.named_parameters(model.base_model_prefix)}
    return {in_encoder.get(p, name): p for name, p in model.named_parameters()}


def assert_gradients_match(folder, corpus, scratch, seq_len=96, count=13, model=None):
    gradients, model, loss = assert_logits_match(folder, corpus, seq_len, count, scratch, backward=True, model=model)
    loss.backward()
    theirs = {name: p.grad for name, p in parameters_of(model).items() if p.grad is not None}
    assert_match("gradients", {name: x for name, x in gradients.items() if name in theirs or x.any()}, theirs)


@pytest.mark.parametrize(("family", "heads"), [*PRETRAINED, *OTHERS, *((family, "Model") for family in SHAPES)])
@pytest.mark.parametrize(
    ("dtype", "shard_size"), [(torch.float32, "1GB"), (torch.float16, "50kB"), (torch.bfloat16, "1GB")]
)
def test_import_then_export_keeps_every_tensor(family, heads, dtype, shard_size, tmp_path):
    model = write_random_model(tmp_path / "theirs", family, heads, dtype, max_shard_size=shard_size)
    assert (tmp_path / "theirs/model.safetensors.index.json").exists() == (shard_size == "50kB")
    assert_export_keeps(model, tmp_path / "theirs", tmp_path / "ours")


def test_a_folder_that_would_compute_something_else_is_refused(tmp_path):
    def assert_refused(name, match, heads="ForMaskedLM", change=lambda _: None, **settings):
        write_random_model(tmp_path / name, "Roberta", heads, settings=settings, max_shard_size="50kB")
        change(tmp_path / name)
        with pytest.raises(program.CommandError, match=match):
            program.run([BERTMILL, "inspect", tmp_path / name])

    def list_more(folder):
        index = json.loads((folder / "model.safetensors.index.json").read_text())
        index["weight_map"]["lm_head.bias"] = next(iter(index["weight_map"].values()))
        (folder / "model.safetensors.index.json").write_text(json.dumps(index))

    cls = (SAMPLE / "vocab.txt").read_text().splitlines().index("[CLS]")
    assert_refused("padding", "pad_token_id", pad_token_id=cls)
    assert_refused("code", "auto_map", auto_map={"AutoModel": "own.Model"})
    assert_refused("index", "lacks lm_head.bias", "Model", list_more)


def test_older_names_and_nvidias_are_known(tmp_path):
    model = write_random_model(tmp_path / "theirs", "Bert", "ForPreTraining")
    tensors = {"bert.embeddings.position_ids": torch.arange(100)[None]}
    for name, x in model.state_dict().items():
        older = name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta")
        tensors[older.replace("intermediate.dense", "intermediate.dense_act")] = x.clone()
    save_file(tensors, tmp_path / "theirs/model.safetensors")
    assert_export_keeps(model, tmp_path / "theirs", tmp_path / "ours")


@pytest.mark.parametrize(("family", "heads"), PRETRAINED)
def test_a_random_models_logits_and_gradients_match(family, heads, uneven_corpus, tmp_path):
    write_random_model(tmp_path / "theirs", family, heads)
    assert_gradients_match(tmp_path / "theirs", uneven_corpus, tmp_path)


@pytest.mark.parametrize(("family", "heads"), PRETRAINED[1:])
def test_each_family_pretrains_from_nothing_and_exports(family, heads, uneven_corpus, tmp_path):
    pre_norm = family == "RobertaPreLayerNorm"
    (tmp_path / "config.json").write_text(json.dumps(SHAPES["Bert" if pre_norm else family]))
    recipe = options(model=tmp_path / "config.json", norm="pre" if pre_norm else "auto", data=uneven_corpus, seq_len=96)
    settings = options(optimizer="lamb", steps=3, batch=8, lr=0.03, eval_samples=9, device="cpu", out=tmp_path / "run")
    objective = options(objective="mlm") if family == "Electra" else []
    program.run([BERTMILL, "pretrain", *recipe, *objective, *settings])
    folder = program.export(tmp_path / "run", tmp_path / "export")
    model, report = getattr(transformers, family + heads).from_pretrained(folder, output_loading_info=True)
    assert model.config.architectures == [family + heads]
    assert not any(report.values()), report
    assert transformers.pipeline("fill-mask", model=str(folder), device="cpu")("The water turns the [MASK].")
    assert_gradients_match(folder, uneven_corpus, tmp_path)


@pytest.mark.parametrize("family", ["XLMRoberta", "Longformer", "ModernBert", "Funnel"])
def test_the_special_tokens_may_have_the_last_ids(family, tmp_path):
    """So they do in ModernBERT's tokenizer. A RoBERTa then counts its positions from far above its length."""
    tokens = (SAMPLE / "vocab.txt").read_text().splitlines()
    (tmp_path / "vocab.txt").write_text("\n".join(tokens[5:] + tokens[:5]) + "\n")
    (tmp_path / "config.json").write_text(json.dumps(SHAPES[family]))
    corpus = tmp_path / "corpus.h5"
    program.run([BERTMILL, "prepare", SAMPLE / "corpus.txt", *options(tokenizer=tmp_path / "vocab.txt", out=corpus)])
    folder = program.export_initial_weights(tmp_path, model=tmp_path / "config.json", data=corpus, seq_len=32)

    fill = transformers.pipeline("fill-mask", model=str(folder), device="cpu")
    assert fill.model.config.pad_token_id == (None if family == "Funnel" else len(tokens) - 5)
    text = "The water turns the [MASK] of the mill."
    (ours,) = json.loads(program.run([BERTMILL, "predict", folder, *options(text=text, device="cpu")]))["masks"]
    assert {x["token_id"]: x["probability"] for x in ours} == pytest.approx(
        {x["token"]: x["score"] for x in fill(text)}, rel=1e-4
    )


@pytest.mark.parametrize(("family", "heads"), PRETRAINED)
def test_added_tokens_start_as_in_transformers(family, heads, tmp_path):
    """The model has 5 spare embeddings, which the first new tokens take as they are."""
    model, folder = write_random_model(tmp_path / "theirs", family, heads), tmp_path / "theirs"
    tokenizer = transformers.BertTokenizer(str(SAMPLE / "vocab.txt"))
    tokenizer.add_tokens([f"Sluice{letter}" for letter in "abcdefghijkl"])
    tokenizer.save_pretrained(folder)
    program.run([BERTMILL, "prepare", SAMPLE / "corpus.txt", *options(tokenizer=folder, out=tmp_path / "corpus.h5")])
    recipe = options(data=tmp_path / "corpus.h5", objective="mlm", seq_len=32, steps=1, batch=2, lr=0, eval_samples=1)
    start = ["--from", folder, "--resize-embeddings", *options(device="cpu", out=tmp_path / "run")]
    program.run([BERTMILL, "pretrain", *recipe, *start])
    export = program.export(tmp_path / "run", tmp_path / "ours")

    old_bias = model.get_output_embeddings().bias.detach().clone()
    model.resize_token_embeddings(len(tokenizer))
    # transformers gives new tokens the mean bias only if the output weights are not tied, and otherwise zero.
    model.get_output_embeddings().bias.data[len(old_bias) :] = old_bias.mean()
    ours = type(model).from_pretrained(export).state_dict()
    for name, x in model.state_dict().items():
        assert ours[name].shape == x.shape, name
        assert torch.allclose(ours[name], x, rtol=0, atol=2e-5), name
    text = "The sluicel of the SLUICEA."
    assert transformers.AutoTokenizer.from_pretrained(export)(text).input_ids == tokenizer(text).input_ids


def prepare_wikipedia(model, folder):
    text = DATA / "text/wikipedia"
    program.run([BERTMILL, "prepare", text, *options(tokenizer=model, holdout=0.2, out=folder / "corpus.h5")])
    return folder / "corpus.h5"


PUBLISHED = [
    "google-bert/bert-base-uncased",
    "FacebookAI/roberta-base",
    "distilbert/distilbert-base-uncased",
    "albert/albert-base-v2",
]


@needs_data
@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_models_logits_match(name, tmp_path):
    folder = download(name)
    assert_logits_match(folder, prepare_wikipedia(folder, tmp_path), 128, 4, tmp_path)


@pytest.mark.parametrize("name", [*PUBLISHED, MODERNBERT, "sentence-transformers/all-MiniLM-L6-v2"])
def test_a_published_model_survives_import_and_export(name, tmp_path):
    """RoBERTa's and ALBERT's hold a pooler that their class has not, before and after."""
    folder = download(name)
    (architecture,) = json.loads((program.export(folder, tmp_path / "ours") / "config.json").read_text())[
        "architectures"
    ]
    model, report = getattr(transformers, architecture).from_pretrained(tmp_path / "ours", output_loading_info=True)
    assert not report["missing_keys"]
    assert all(".pooler." in key for key in report["unexpected_keys"])
    original = with_tied_bias(type(model).from_pretrained(folder)).state_dict()
    assert all(torch.equal(x, original[key]) for key, x in model.state_dict().items())
    ours, theirs = (load_file(path / "model.safetensors").values() for path in (tmp_path / "ours", folder))
    assert {x.double().sum().item() for x in ours} >= {
        x.double().sum().item() for x in theirs if x.is_floating_point() and x.any()
    }


@needs_data
@pytest.mark.parametrize(("name", "objective"), [(PUBLISHED[0], "mlm+nsp"), (PUBLISHED[1], "mlm")])
def test_a_published_model_solves_our_samples(name, objective, tmp_path):
    """A published model does well on bertmill's samples only if they have the form of those it was trained on."""
    folder, count = download(name), 48
    corpus = prepare_wikipedia(folder, tmp_path)
    settings = options(data=corpus, eval_samples=count, device="cpu")
    ours = json.loads(program.run([BERTMILL, "evaluate", folder, *settings, "--json"]))
    samples = program.samples(corpus, objective=objective, seq_len=128, count=count, seed=None)
    with torch.no_grad():
        logits, _ = run_reference(load_reference(folder).float(), samples, objective)
    labels = {
        "mlm": [label for sample in samples for label in sample.labels],
        "nsp": [sample.second_is_random for sample in samples],
    }
    for loss, x in logits.items():
        theirs = 100 * (x.argmax(-1) == torch.tensor(labels[loss])).double().mean().item()
        print(f"\n{loss} accuracy: {ours[loss + '_accuracy']:.2f}, and {theirs:.2f} in transformers", end="")
        assert ours[loss + "_accuracy"] == pytest.approx(theirs, abs=1e-3)
        assert theirs > {"mlm": 50, "nsp": 85}[loss]


MULTILINGUAL = [
    "The mill stood by the river for three hundred years, and ground the grain of every farm in the valley.",
    "Die Mühle stand dreihundert Jahre am Fluss und mahlte das Getreide aller Höfe im Tal.",
    "Мельница триста лет стояла на реке и молола зерно для всей долины.",
    "这座磨坊在河边矗立了三百年\uff0c为山谷里的每个农场磨谷物。",
]


def assert_export_keeps_the_tokenizer(folder, export):
    theirs = transformers.AutoTokenizer.from_pretrained(folder)
    with CaptureLogger(transformers.logging.get_logger()) as warnings:
        ours = transformers.AutoTokenizer.from_pretrained(export)
    assert not warnings.out
    assert ours(MULTILINGUAL, ["a <mask>."] * 4) == theirs(MULTILINGUAL, ["a <mask>."] * 4)
    assert ours.special_tokens_map == theirs.special_tokens_map
    ids = theirs(MULTILINGUAL).input_ids
    assert ours.batch_decode(ids) == theirs.batch_decode(ids)


def test_xlm_r_exports_whole_and_its_logits_and_gradients_match(tmp_path):
    """The model has 1.1 GB of weights, so the reference is loaded once, from the export, and stays in fp32."""
    folder = download("FacebookAI/xlm-roberta-base")
    export = program.export(folder, tmp_path / "ours")
    assert_export_keeps_the_tokenizer(folder, export)
    model, report = transformers.AutoModelForMaskedLM.from_pretrained(
        export, output_loading_info=True, attn_implementation="eager"
    )
    assert type(model) is transformers.XLMRobertaForMaskedLM
    assert not report["missing_keys"]
    assert all(".pooler." in key for key in report["unexpected_keys"])
    with safe_open(folder / "model.safetensors", "pt") as original:
        assert all(torch.equal(x, original.get_tensor(name)) for name, x in parameters_of(model).items())

    (tmp_path / "text.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in MULTILINGUAL))
    corpus = tmp_path / "corpus.h5"
    program.run([BERTMILL, "prepare", tmp_path / "text.jsonl", *options(tokenizer=folder, holdout=0, out=corpus)])
    assert_gradients_match(folder, corpus, tmp_path, seq_len=48, count=4, model=model.eval())
    for large in (export / "model.safetensors", tmp_path / "step.safetensors"):
        large.unlink()
