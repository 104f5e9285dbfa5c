"""merge gives the float64 mean of folders that transformers wrote, rounded once."""

import shutil

import pytest
import torch

import program
from program import BERTMILL
from test_import import assert_export_keeps, write_random_model


def write_variants(folder, family, heads, count):
    """Returns the folders of models near each other, and a model that has the mean of their weights."""
    model = write_random_model(folder / "0", family, heads)
    sums = [p.detach().double() for p in model.parameters()]
    with torch.no_grad():
        for index in range(1, count):
            for total, p in zip(sums, model.parameters(), strict=True):
                total += p.add_(0.01 * torch.randn_like(p))
            model.save_pretrained(folder / str(index), max_shard_size="100kB")
            shutil.copy(folder / "0/vocab.txt", folder / str(index))
        for total, p in zip(sums, model.parameters(), strict=True):
            p.copy_(total / count)
    return [folder / str(index) for index in range(count)], model


@pytest.mark.parametrize(
    ("family", "heads"),
    [
        ("Bert", "ForPreTraining"),
        ("Bert", "ForSequenceClassification"),
        ("Albert", "ForMaskedLM"),
        ("Longformer", "ForQuestionAnswering"),
        ("ModernBert", "ForMaskedLM"),
        ("Electra", "ForPreTraining"),
        ("Funnel", "ForMaskedLM"),
    ],
)
def test_the_mean_is_exact(family, heads, tmp_path):
    folders, mean = write_variants(tmp_path, family, heads, 7)
    program.run([BERTMILL, "merge", *folders, "--out", tmp_path / "mean.h5"])
    assert_export_keeps(mean, tmp_path / "mean.h5", tmp_path / "export")


@pytest.mark.parametrize(
    ("heads", "message"),
    [("ForMaskedLM", "a has the pooler, and .*b does not"), ("ForMultipleChoice", "would be lost")],
)
def test_other_heads_are_refused(heads, message, tmp_path):
    write_random_model(tmp_path / "a", "Bert", "ForPreTraining")
    write_random_model(tmp_path / "b", "Bert", heads)
    with pytest.raises(program.CommandError, match=message):
        program.run([BERTMILL, "merge", tmp_path / "a", tmp_path / "b", "--out", tmp_path / "mean.h5"])
