"""What is Funnel's alone: its blocks at every length, and its tokenizer. The other tests have it as one more family."""

import json

import pytest
import torch
import transformers

import program
from agreement import assert_match, load_reference
from conftest import SAMPLE
from program import BERTMILL
from test_import import assert_gradients_match, write_random_model
from test_tasks import our_examples

BLOCKS = {
    "one": {"block_sizes": [2], "block_repeats": None, "num_decoder_layers": 1},
    "two": {"block_sizes": [1, 2], "block_repeats": [1, 2]},
    "four": {"block_sizes": [1, 1, 1, 1], "block_repeats": None, "num_decoder_layers": 3, "n_head": 9, "d_head": 8},
}


@pytest.mark.parametrize("blocks", ["one", "two"])
def test_other_blocks_match_in_logits_and_gradients(blocks, uneven_corpus, tmp_path):
    write_random_model(tmp_path / "theirs", "Funnel", "ForMaskedLM", settings=BLOCKS[blocks])
    assert_gradients_match(tmp_path / "theirs", uneven_corpus, tmp_path)


@pytest.mark.parametrize("heads", ["ForSequenceClassification", "ForQuestionAnswering"])
@pytest.mark.parametrize("blocks", BLOCKS)
def test_every_length_matches(blocks, heads, tmp_path):
    """transformers needs more than two rows before each pooling, which with four blocks takes nine tokens."""
    write_random_model(tmp_path / "model", "Funnel", heads, settings=BLOCKS[blocks])
    keys, words = ("question", "context") if "Question" in heads else ("text1", "text2"), ["the", "water", "a", "of"]
    texts = ((" ".join(words[: 1 + n % 3]), " ".join((words * 40)[: n - n % 3])) for n in [*range(5, 40), 129, 130])
    (tmp_path / "rows").write_text("".join(json.dumps(dict(zip(keys, pair, strict=True))) + "\n" for pair in texts))
    ours, model = our_examples(tmp_path / "model", tmp_path / "rows", 256), load_reference(tmp_path / "model")
    assert [len(x["ids"]) for x in ours] == [*range(9, 44), 133, 134]

    def run(example):
        types = [2, *example["types"][1:]]  # as Funnel's own tokenizer has them
        out = model(torch.tensor([example["ids"]]), token_type_ids=torch.tensor([types]))
        return (out.logits if "logits" in out else torch.stack([out.start_logits, out.end_logits], -1)).flatten()

    assert_match("logits", {i: x["scores"] for i, x in enumerate(ours)}, {i: run(x) for i, x in enumerate(ours)})


@pytest.mark.parametrize("form", ["tokenizer.json", "vocab.txt"])
def test_funnels_own_tokenizer_loads_and_exports(form, tmp_path):
    entries = (SAMPLE / "vocab.txt").read_text().splitlines()
    entries = [f"<{x[1:-1].lower()}>" if x.startswith("[") and len(x) > 1 else x for x in entries] + ["<s>", "</s>"]
    theirs = transformers.FunnelTokenizer(vocab={x: i for i, x in enumerate(entries)})
    write_random_model(tmp_path / "model", "Funnel", "ForMaskedLM")
    (tmp_path / "model/vocab.txt").write_text("".join(x + "\n" for x in entries))
    if form == "tokenizer.json":
        theirs.save_pretrained(tmp_path / "model")
    lines = [*(SAMPLE / "corpus.txt").read_text().splitlines()[:20], "The <mask> is \N{SNOWMAN}"]
    (tmp_path / "text").write_text("".join(line + "\n" for line in lines))
    ours = program.run([BERTMILL, "tokenize", "--tokenizer", tmp_path / "model", tmp_path / "text"]).splitlines()
    assert [list(map(int, line.split())) for line in ours] == theirs(lines, add_special_tokens=False).input_ids
    exported = transformers.AutoTokenizer.from_pretrained(program.export(tmp_path / "model", tmp_path / "export"))
    assert exported(lines).input_ids == theirs(lines).input_ids
