"""What it means to match PyTorch, and the PyTorch model to match."""

import math

import torch
import transformers

import peer


def as_tensor(x):
    return x.detach() if torch.is_tensor(x) else torch.as_tensor(x, dtype=torch.float64)


def distance(x, origin=None):
    """In float64, but a piece at a time, since an embedding table may have gigabytes."""
    pieces = [as_tensor(side).flatten().split(1 << 22) for side in (x, origin) if side is not None]
    return math.hypot(*((a.double() - sum(rest)).norm().item() for a, *rest in zip(*pieces, strict=True)))


def assert_match(kind, ours, reference):
    """For each tensor, |x - ref| <= 1e-4 |ref| + 1e-7 |all of its kind|, in Euclidean norms.

    The second term is for tensors that are zero in theory, such as the key bias's gradient. pytest -s shows the worst.
    """
    assert ours.keys() == reference.keys()
    everything = math.hypot(*map(distance, reference.values()))
    shares = {}
    for name, ref in reference.items():
        assert as_tensor(ours[name]).shape == as_tensor(ref).shape, name
        shares[name] = distance(ours[name], ref) / (1e-4 * distance(ref) + 1e-7 * everything)
    worst = max(shares, key=shares.get)
    print(f"\n{kind}: {shares[worst]:.4f} of the tolerance, in {worst}", end="")
    assert not {name: share for name, share in shares.items() if not share <= 1}, kind


def load_reference(folder):
    """In float64, so that all the error is bertmill's. Dropout is off."""
    (name,) = transformers.AutoConfig.from_pretrained(folder).architectures
    if name == "BertForMaskedLM":  # as Google's models say, which have both heads
        name = "BertForPreTraining"
    # Their softmax is in float32, where float64's mask is infinite, and padding that sees only padding gives NaN.
    dtype = torch.float32 if name.startswith(("Longformer", "ModernBert")) else torch.float64
    model = getattr(transformers, name).from_pretrained(folder, dtype=dtype, attn_implementation="eager")
    return with_tied_bias(model).eval()


def with_tied_bias(model):
    """transformers 5 would take the zeros that the published ALBERTs have under the decoder's name."""
    if hasattr(model, "predictions"):
        model.predictions.decoder.bias = model.predictions.bias
    return model


def output_biases(model):
    """By the name of the loss. bertmill's logits leave them to the loss."""
    pairs = [p for name, p in model.named_parameters() if name.endswith(("relationship.bias", "classifier.bias"))]
    return dict(zip(["mlm", "nsp"], [model.get_output_embeddings().bias, *pairs], strict=False))


def takes_types(model):
    return model.config.model_type == "funnel" or getattr(model.config, "type_vocab_size", 0) > 1


def run_batch(model, batch):
    types = {"token_type_ids": batch.types} if takes_types(model) else {}
    # The decoder is a third of the work, and takes each row by itself, so it is given only those that count.
    with model.get_output_embeddings().register_forward_pre_hook(lambda _, x: x[0].flatten(0, 1)[batch.masked]):
        return model(batch.ids, attention_mask=batch.attention_mask, **types).to_tuple()


def run_reference(model, samples, objective):
    """The logits of the targets, and the mean losses, by the name of the loss."""
    batch = peer.collate(samples)
    # Padding changes a Funnel's results.
    groups = [[sample] for sample in samples] if model.config.model_type == "funnel" else [samples]
    parts = zip(*(run_batch(model, peer.collate(group)) for group in groups), strict=True)
    logits = dict(zip(["mlm", "nsp"], map(torch.cat, parts), strict=False))
    labels = {"mlm": batch.labels.flatten()[batch.masked], "nsp": batch.pair_labels}
    names = objective.split("+")
    losses = {name: torch.nn.functional.cross_entropy(logits[name], labels[name]) for name in names}
    return {name: logits[name] for name in names}, losses
