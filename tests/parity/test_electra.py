"""A generator and a discriminator together, against the same two in transformers, given our draws."""

import json

import h5py
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import peer
import program
from agreement import assert_match, load_reference
from electra_peer import Electra, Outputs, total_loss
from program import BERTMILL, options
from test_import import SHAPES, assert_export_keeps, write_random_model

COUNT, SEQ_LEN, SEED = 13, 96, 3
CASES = {
    "projected": SHAPES["Electra"],
    "one width": SHAPES["Electra"] | {"embedding_size": 72, "hidden_act": "gelu"},
    "Funnel": SHAPES["Funnel"],
}


def pretrain(folder, corpus, **recipe):
    settings = {"objective": "electra", "optimizer": "lamb", "steps": 3, "batch": 8, "lr": 0.03, "eval_samples": 9}
    files = options(data=corpus, seq_len=SEQ_LEN, seed=SEED, device="cpu", out=folder / "run")
    program.run([BERTMILL, "pretrain", *files, *options(**settings | recipe)])
    return folder / "run/checkpoints/step-00000003.h5"


def write_config(folder, config):
    (folder / "config.json").write_text(json.dumps(config))
    return folder / "config.json"


def load_both(checkpoint, export):
    """The discriminator is the export's."""
    sizes = json.loads(program.run([BERTMILL, "inspect", checkpoint, "--json"]))["model"]["bertmill_generator"]
    model = Electra(load_reference(export), **sizes).double().eval()
    with h5py.File(checkpoint) as file, torch.no_grad():
        for name, tensor in model.named_parameters():
            if name.startswith("generator."):
                tensor.copy_(torch.from_numpy(file["weights"][name][:]).view_as(tensor))
    return model


def run_alone(model, samples, sampled_ids):
    pieces = sampled_ids.long().split([len(sample.ids) for sample in samples])
    outputs = (model(peer.collate([x]), ids[x.positions]) for x, ids in zip(samples, pieces, strict=True))
    return Outputs(*map(torch.cat, zip(*outputs, strict=True)))


@pytest.mark.parametrize("case", CASES)
def test_logits_and_gradients_of_both_networks_match(case, uneven_corpus, tmp_path):
    checkpoint = pretrain(tmp_path, uneven_corpus, model=write_config(tmp_path, CASES[case]))
    model = load_both(checkpoint, program.export(checkpoint, tmp_path / "export"))
    program.run([program.PROBE, "step", uneven_corpus, "mlm", SEQ_LEN, COUNT, SEED, checkpoint, tmp_path / "step"])
    ours = load_file(tmp_path / "step")
    samples = program.samples(uneven_corpus, objective="mlm", seq_len=SEQ_LEN, count=COUNT, seed=SEED)
    assert {len(sample.ids) % 4 for sample in samples} == {0, 1, 2, 3}

    theirs = run_alone(model, sorted(samples, key=lambda sample: -len(sample.ids)), ours.pop("sampled_ids"))
    assert theirs.replaced.any()
    bias = model.generator.generator_lm_head.bias
    assert_match(
        "logits",
        {"generator": ours.pop("mlm")[:, : len(bias)] + bias, "discriminator": ours.pop("discriminator").flatten()},
        {"generator": theirs.logits, "discriminator": theirs.scores},
    )
    total_loss(theirs).backward()
    assert_match(
        "gradients", ours, {name.removeprefix("discriminator."): p.grad for name, p in model.named_parameters()}
    )


def test_the_logged_scores_are_those_of_the_draws(uneven_corpus, tmp_path):
    checkpoint = pretrain(tmp_path, uneven_corpus, model=write_config(tmp_path, CASES["projected"]))
    model = load_both(checkpoint, program.export(checkpoint, tmp_path / "export"))
    program.run([program.PROBE, "step", uneven_corpus, "mlm", SEQ_LEN, 9, "holdout", checkpoint, tmp_path / "step"])
    samples = program.samples(uneven_corpus, objective="mlm", seq_len=SEQ_LEN, count=9, seed=None)
    out = run_alone(model, sorted(samples, key=lambda x: -len(x.ids)), load_file(tmp_path / "step")["sampled_ids"])
    rate, entropy = out.replaced.mean(), torch.nn.functional.binary_cross_entropy
    theirs = {
        "loss": total_loss(out),
        "discriminator_loss": entropy(out.scores.sigmoid(), out.replaced),
        "discriminator_accuracy": 100 * ((out.scores > 0) == out.replaced).double().mean(),
        "replaced": 100 * rate,
        "base_rate_loss": entropy(rate.expand_as(out.replaced), out.replaced),
    }
    logged = program.metrics(tmp_path / "run", "eval")[-1]
    assert {name: logged[name] for name in theirs} == pytest.approx({k: x.item() for k, x in theirs.items()}, rel=1e-5)


@pytest.mark.parametrize("family", SHAPES)
def test_any_encoder_trains_as_a_discriminator_and_exports_whole(family, uneven_corpus, tmp_path):
    checkpoint = pretrain(tmp_path, uneven_corpus, model=write_config(tmp_path, SHAPES[family]))
    name = family + ("ForPreTraining" if family in {"Electra", "Funnel"} else "Model")
    folder = program.export(checkpoint, tmp_path / "export")
    model, report = getattr(transformers, name).from_pretrained(folder, output_loading_info=True)
    assert model.config.architectures == [name]
    assert not any(report.values()), report


@pytest.mark.parametrize("family", ["Electra", "Funnel"])
def test_a_discriminators_folder_goes_on_with_a_fresh_generator(family, uneven_corpus, tmp_path):
    before = write_random_model(tmp_path / "theirs", family, "ForPreTraining").state_dict()
    checkpoint = pretrain(tmp_path, uneven_corpus, lr=0, **{"from": tmp_path / "theirs"})
    after = load_file(program.export(checkpoint, tmp_path / "export") / "model.safetensors")
    assert after.keys() == before.keys()
    assert all(torch.equal(after[name], x) for name, x in before.items())


def test_a_projection_between_equal_widths_is_ignored_as_in_transformers(tmp_path):
    model = write_random_model(tmp_path / "theirs", "Electra", "ForPreTraining", settings={"embedding_size": 72})
    unused = {
        "electra.embeddings_project.weight": torch.ones(72, 72),
        "electra.embeddings_project.bias": torch.ones(72),
    }
    save_file(model.state_dict() | unused, tmp_path / "theirs/model.safetensors")
    assert_export_keeps(model, tmp_path / "theirs", tmp_path / "ours")
