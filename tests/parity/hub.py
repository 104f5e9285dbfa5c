"""Published models, by name."""

from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

MODERNBERT = "answerdotai/ModernBERT-base"
XLM_ROBERTA = "FacebookAI/xlm-roberta-base"


def download(name, weights=("model.safetensors",)):
    try:
        return Path(snapshot_download(name, allow_patterns=["*.json", "*.txt", "*.model", *weights]))
    except OSError as error:
        pytest.skip(f"cannot download {name}: {error}")


def download_tokenizer(name):
    return download(name, weights=())
