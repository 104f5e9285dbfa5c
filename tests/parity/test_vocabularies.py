"""The BPE and Unigram vocabularies that bertmill trains, in Hugging Face's libraries and against their trainers."""

import json
import unicodedata

import pytest
import torch
import transformers
from tokenizers import Tokenizer

import program
import vocabularies
from conftest import DATA, SAMPLE, needs_data
from program import BERTMILL, options
from test_import import SHAPES

DOCUMENTS = [*(SAMPLE / "corpus.txt").read_text().strip().split("\n\n"), *["a<0xff>b <0x41> c<0xff>d"] * 50]
UNSEEN = [
    "The mill  turns,\n\tand U\u0308berma\u0308ßig große Straßen.  ",
    "下雨了。Это река, पानी \U0001f600 \x01",
    "x<0x41>y <0xff> <0x0A>",
]


def our_ids(tokenizer, lines, folder):
    (folder / "lines.txt").write_text("".join(line + "\n" for line in lines))
    output = program.run([BERTMILL, "tokenize", "--tokenizer", tokenizer, folder / "lines.txt"])
    return [[int(word) for word in line.split()] for line in output.splitlines()]


@pytest.mark.parametrize("flags", [[], ["--lowercase"], ["--strip-accents"], ["--lowercase", "--strip-accents"]])
@pytest.mark.parametrize("kind", vocabularies.PEERS)
def test_a_vocabulary_loads_and_decodes_to_the_text(kind, flags, tmp_path):
    path = vocabularies.train_ours(DOCUMENTS, kind, 1200, tmp_path, *flags)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(path))
    assert len(tokenizer) == 1200
    assert tokenizer.convert_ids_to_tokens(range(5)) == vocabularies.SPECIAL_TOKENS
    for text in [*DOCUMENTS[:5], *UNSEEN]:
        expected = unicodedata.normalize("NFD", text.lower() if "--lowercase" in flags else text)
        if "--strip-accents" in flags:
            expected = "".join(c for c in expected if not unicodedata.category(c).startswith("M"))
        ids = tokenizer(text).input_ids
        assert tokenizer.decode(ids, skip_special_tokens=True) == unicodedata.normalize("NFC", expected)
        assert [ids[0], ids[-1], min(ids[1:-1]) >= 5] == [2, 3, True]

    lines = [line for text in [*DOCUMENTS, *UNSEEN, "the [MASK]. A[SEP]b"] for line in text.split("\n") if line]
    assert our_ids(path, lines, tmp_path) == tokenizer(lines, add_special_tokens=False).input_ids

    first, second = tokenizer(["of the", "the"], add_special_tokens=False).input_ids
    pair = tokenizer("of the [MASK]", "the", return_token_type_ids=True)
    assert pair.input_ids == [2, *first, 4, 3, *second, 3]
    assert pair.token_type_ids == [0] * (len(first) + 3) + [1] * (len(second) + 1)


@needs_data
@pytest.mark.parametrize(
    ("text", "size"), [("text/wikipedia", 2000), ("squad/xquad-ru.json.gz", 2000), ("squad/xquad-zh.json.gz", 3500)]
)
@pytest.mark.parametrize("kind", vocabularies.PEERS)
def test_held_out_text_takes_at_most_2_percent_more_tokens_than_with_a_reference_trainer(kind, text, size, tmp_path):
    train, held_out = vocabularies.split(
        [document[:1500] for document in vocabularies.read_documents(DATA / text)[:240]]
    )
    ours = Tokenizer.from_file(str(vocabularies.train_ours(train, kind, size, tmp_path)))
    assert ours.get_vocab_size() == size
    tokens = vocabularies.counter_of(ours)(held_out)
    for name, train_peer in vocabularies.PEERS[kind].items():
        theirs = train_peer(train, ours)(held_out)
        print(f"\n{tokens} tokens, and {theirs} with {name}", end="")
        assert tokens <= 1.02 * theirs, name


@pytest.fixture(scope="module", params=vocabularies.PEERS)
def own_corpus(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    tokenizer = vocabularies.train_ours(DOCUMENTS, request.param, 600, folder)
    program.run([BERTMILL, "prepare", folder / "train.jsonl", *options(tokenizer=tokenizer, out=folder / "corpus.h5")])
    return tokenizer, folder / "corpus.h5"


@pytest.mark.parametrize("family", SHAPES)
def test_every_family_trains_with_it_and_the_export_fills_masks_alike(family, own_corpus, tmp_path):
    tokenizer, corpus = own_corpus
    (tmp_path / "config.json").write_text(json.dumps(SHAPES[family]))
    recipe = options(model=tmp_path / "config.json", data=corpus, objective="mlm", seq_len=48, steps=2, batch=4)
    program.run([BERTMILL, "pretrain", *recipe, "--whole-word", *options(device="cpu", out=tmp_path / "run")])
    folder = program.export(tmp_path / "run", tmp_path / "export")

    fill = transformers.pipeline("fill-mask", model=str(folder), device="cpu", dtype=torch.float32)
    assert fill.tokenizer(UNSEEN).input_ids == [e.ids for e in Tokenizer.from_file(str(tokenizer)).encode_batch(UNSEEN)]
    text = "The water turns the [MASK] of the mill."
    (ours,) = json.loads(program.run([BERTMILL, "predict", folder, *options(text=text, device="cpu")]))["masks"]
    for a, b in zip(ours, fill(text), strict=True):
        assert (a["token_id"], a["probability"]) == (b["token"], pytest.approx(b["score"], rel=1e-3))
        # bertmill prints the entry itself for white space, and for a part of a character.
        decoded = b["token_str"].strip()
        is_text = decoded not in ("", "\0") and "\ufffd" not in decoded
        assert not is_text or a["token"].strip() == decoded
