"""`--init local` starts a ModernBERT's attention on the neighbouring tokens, as transformers computes it."""

import json

import pytest
import torch
from safetensors.torch import load_file
from transformers import ModernBertForMaskedLM

import program
from program import BERTMILL, options

DISTANCES, LENGTH = [-1, 1, -2, 2], 64


def write_shape(folder, hidden, heads):
    shape = {"model_type": "modernbert", "num_hidden_layers": 2, "intermediate_size": 64}
    (folder / "shape.json").write_text(json.dumps(shape | {"hidden_size": hidden, "num_attention_heads": heads}))
    return folder / "shape.json"


def attention_by_distance(folder):
    """Returns [layer, head, distance]: the mean weight that a token gives to the one at each distance from -8 to 8."""
    model = ModernBertForMaskedLM.from_pretrained(folder, attn_implementation="eager").eval()
    ids = torch.randint(5, model.config.vocab_size, (8, LENGTH), generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        weights = torch.stack(model(ids, output_attentions=True).attentions).mean(1)
    return torch.stack([weights.diagonal(d, -2, -1).mean(-1) for d in range(-8, 9)], -1)


# At 640, the fused QKV matrix is larger than one block, so it is initialized in pieces.
@pytest.mark.parametrize(("hidden", "heads"), [(128, 2), (128, 4), (640, 10)])
def test_the_first_heads_look_at_their_neighbours(hidden, heads, uneven_corpus, tmp_path):
    shape = write_shape(tmp_path, hidden, heads)
    weights = attention_by_distance(
        program.export_initial_weights(tmp_path, model=shape, data=uneven_corpus, init="local")
    )
    local, others = weights[:, : len(DISTANCES)], weights[:, len(DISTANCES) :]
    assert (local.argmax(-1) - 8).tolist() == [DISTANCES[:heads]] * 2
    assert local.amax(-1).min() > 0.3
    assert (others < 2 / LENGTH).all()


def test_the_other_tensors_start_as_usual_on_any_number_of_ranks(uneven_corpus, tmp_path):
    recipe = {"model": write_shape(tmp_path, 64, 2), "data": uneven_corpus}
    standard, local = (
        load_file(program.export_initial_weights(tmp_path / init, **recipe, init=init) / "model.safetensors")
        for init in ["standard", "local"]
    )
    changed = {name.split(".")[-2] for name in local if not torch.allclose(local[name], standard[name], atol=1e-20)}
    assert changed == {"tok_embeddings", "Wqkv", "Wo"}
    assert torch.equal(local["model.layers.1.mlp.Wo.weight"], standard["model.layers.1.mlp.Wo.weight"])
    assert local["model.layers.1.attn.Wo.weight"].std().item() == pytest.approx(64**-0.5, rel=0.05)

    still = options(**recipe, init="local", steps=1, batch=3, lr=0, eval_samples=1, out=tmp_path / "run")
    program.run(["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", 3, BERTMILL, "pretrain", *still])
    on_three = load_file(program.export(tmp_path / "run", tmp_path / "three") / "model.safetensors")
    torch.testing.assert_close(on_three, local, rtol=0, atol=1e-20)


def test_it_is_refused_where_it_would_do_nothing(uneven_corpus, tmp_path):
    command = [BERTMILL, "pretrain", *options(data=uneven_corpus, init="local", steps=1, out=tmp_path / "refused")]
    with pytest.raises(program.CommandError, match=r"status 2\n.*--init local needs rotary positions"):
        program.run([*command, "--model", "bert-tiny"])
    model = program.export_initial_weights(tmp_path, model=write_shape(tmp_path, 64, 2), data=uneven_corpus)
    with pytest.raises(program.CommandError, match=r"status 2\n.*--init local would be ignored"):
        program.run([*command, "--from", model])
    with pytest.raises(program.CommandError, match=r"status 2\n.*a run's model cannot change"):
        program.run([*command, "--model", "modernbert-tiny", "--allow-change", "init"])
