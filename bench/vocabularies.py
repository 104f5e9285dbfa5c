"""Compares the BPE and Unigram vocabularies of bertmill vocab with those of the reference trainers.

Each trainer learns from nine tenths of a text's documents, with the same size and the same pipeline. The table gives
the number of tokens in the other tenth. Each TEXT is a folder of WikiExtractor's <doc> files, which may be compressed
with xz, or a file in SQuAD's format, whose paragraphs are the documents.
"""

import argparse
import gzip
import io
import json
import lzma
import re
import tempfile
import time
import unicodedata
from collections.abc import Callable
from pathlib import Path

import sentencepiece
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from program import BERTMILL, options, run, run_script

SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]

# Returns the number of tokens in some documents.
Counter = Callable[[list[str]], int]


def read_documents(path: Path) -> list[str]:
    if path.is_file():
        articles = json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())["data"]
        return [paragraph["context"] for article in articles for paragraph in article["paragraphs"]]
    files = (lzma.decompress(f.read_bytes()) if f.suffix == ".xz" else f.read_bytes() for f in sorted(path.iterdir()))
    bodies = (body for file in files for body in re.findall(r"<doc [^\n]*>\n(.*?)</doc>", file.decode(), re.DOTALL))
    return [body.strip() for body in bodies if "\n" in body.strip()]


def split(documents: list[str]) -> tuple[list[str], list[str]]:
    """Returns the documents to train on, and the held-out ones."""
    return [text for index, text in enumerate(documents) if index % 10], documents[::10]


def train_ours(texts: list[str], kind: str, size: int, folder: Path, *flags: str) -> Path:
    source, out = folder / "train.jsonl", folder / "tokenizer.json"
    source.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    run([BERTMILL, "vocab", source, *options(type=kind, size=size, out=out), "--overwrite", *flags])
    return out


def counter_of(tokenizer: Tokenizer) -> Counter:
    return lambda texts: sum(len(e.ids) for e in tokenizer.encode_batch_fast(texts, add_special_tokens=False))


def with_pipeline_of(ours: Tokenizer, model: models.Model) -> Tokenizer:
    peer = Tokenizer(model)
    peer.normalizer, peer.pre_tokenizer = ours.normalizer, ours.pre_tokenizer
    return peer


def train_bpe_peer(texts: list[str], ours: Tokenizer) -> Counter:
    peer, alphabet = with_pipeline_of(ours, models.BPE()), pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=ours.get_vocab_size(), special_tokens=SPECIAL_TOKENS, initial_alphabet=alphabet, show_progress=False
    )
    peer.train_from_iterator(texts, trainer)
    return counter_of(peer)


def train_unigram_peer(texts: list[str], ours: Tokenizer) -> Counter:
    """The trainer knows nothing of byte fallback, so it leaves room for the byte tokens, which are added after it."""
    peer, size = with_pipeline_of(ours, models.Unigram()), ours.get_vocab_size() - len(BYTE_TOKENS)
    trainer = trainers.UnigramTrainer(
        vocab_size=size, special_tokens=SPECIAL_TOKENS, unk_token="[UNK]", show_progress=False
    )
    peer.train_from_iterator(texts, trainer)
    model = json.loads(peer.to_str())["model"]
    pieces = [*map(tuple, model["vocab"]), *((token, -1000.0) for token in BYTE_TOKENS)]
    peer.model = models.Unigram(pieces, model["unk_id"], byte_fallback=True)
    return counter_of(peer)


def train_sentencepiece_peer(texts: list[str], ours: Tokenizer) -> Counter:
    """As in bertmill's pipeline, the text is in NFC, white space is kept, and pieces end only at spaces."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(unicodedata.normalize("NFC", text) for text in texts),
        model_writer=model,
        vocab_size=ours.get_vocab_size(),
        byte_fallback=True,
        pad_id=3,
        control_symbols=["[MASK]"],
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        split_by_unicode_script=False,
        split_by_number=False,
        max_sentence_length=1 << 30,
        hard_vocab_limit=False,
        minloglevel=2,
    )
    peer = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return lambda held_out: sum(len(peer.encode(unicodedata.normalize("NFC", text))) for text in held_out)


PEERS = {
    "bpe": {"tokenizers": train_bpe_peer},
    "unigram": {"tokenizers": train_unigram_peer, "sentencepiece": train_sentencepiece_peer},
}


def compare(documents: list[str], kind: str, size: int, folder: Path) -> None:
    train, held_out = split(documents)
    start = time.perf_counter()
    path = train_ours(train, kind, size, folder)
    seconds = time.perf_counter() - start
    ours = Tokenizer.from_file(str(path))
    tokens = counter_of(ours)(held_out)
    print(f"  {kind}, {ours.get_vocab_size():,} entries: {tokens:,} tokens, trained in {seconds:.1f} s", flush=True)
    for name, train_peer in PEERS[kind].items():
        start = time.perf_counter()
        count = train_peer(train, ours)
        seconds = time.perf_counter() - start
        theirs = count(held_out)
        print(f"    {name}: {theirs:,} tokens, in {seconds:.1f} s. bertmill has {tokens / theirs - 1:+.2%}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path, nargs="+", metavar="TEXT")
    parser.add_argument("--size", type=int, default=32000)
    parser.add_argument("--type", choices=PEERS, nargs="+", default=list(PEERS))
    args = parser.parse_args()
    for path in args.texts:
        documents = read_documents(path)
        print(f"{path}, {sum(len(text.encode()) for text in documents) / 1e6:.1f} MB:")
        for kind in args.type:
            with tempfile.TemporaryDirectory() as folder:
                compare(documents, kind, args.size, Path(folder))


if __name__ == "__main__":
    run_script(main)
