"""Token classification as transformers' example does it, for the benchmark and the parity tests."""

import re
from pathlib import Path
from typing import NamedTuple

from squad_peer import Row, Tokenizer

IGNORED = -100


def read_sentences(path: Path) -> list[Row]:
    """Reads a file of WNUT-17, which has a word, a tab and a tag on each line."""
    blocks = re.split(r"\n\t?\n", path.read_text().strip())
    sentences = [[line.split("\t") for line in block.split("\n")] for block in blocks]
    return [{"words": [word for word, _ in lines], "tags": [tag for _, tag in lines]} for lines in sentences]


class Encoded(NamedTuple):
    inputs: Row
    positions: list[int | None]  # of each word's first token, or None if the word has no tokens


def encode(tokenizer: Tokenizer, row: Row, names: list[str]) -> Encoded:
    """Labels the first token of each word whose tag is among the names."""
    encoded = tokenizer(row["words"], is_split_into_words=True)
    word_ids = encoded.word_ids()
    positions = [word_ids.index(word) if word in word_ids else None for word in range(len(row["words"]))]
    labels = [IGNORED] * len(word_ids)
    for position, name in zip(positions, row["tags"], strict=True):
        if position is not None and name in names:
            labels[position] = names.index(name)
    return Encoded(dict(encoded) | {"labels": labels}, positions)
