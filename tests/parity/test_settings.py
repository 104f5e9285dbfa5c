"""Each setting of a Hugging Face folder is obeyed as transformers obeys it, or refused by name."""

import json
import shutil

import pytest
import sentencepiece
import torch
from tokenizers import ByteLevelBPETokenizer, Tokenizer
from tokenizers.processors import TemplateProcessing
from transformers import (
    AutoConfig,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    BertTokenizer,
    PreTrainedTokenizerFast,
)

import program
from conftest import SAMPLE, SHAPE
from program import BERTMILL, CommandError, options

PAIR = ("The Mill turns [E1] the Wheel, naïve as it is.", "Water falls on the stones of the River all day long.")
ALL_INPUTS = ["input_ids", "token_type_ids", "attention_mask"]
GENERIC = {"tokenizer_class": "PreTrainedTokenizerFast"}
ABSENT = object()


def edit(path, changes):
    settings = (json.loads(path.read_text()) if path.exists() else {}) | changes
    path.write_text(json.dumps({key: value for key, value in settings.items() if value is not ABSENT}))


ALBERTS_TOKENS = {"pad_id": 0, "unk_id": 1, "bos_id": -1, "eos_id": -1, "control_symbols": ["[CLS]", "[SEP]", "[MASK]"]}


def train_sentencepiece(folder, special=ALBERTS_TOKENS, **settings):
    sentencepiece.SentencePieceTrainer.train(
        input=SAMPLE / "corpus.txt",
        model_prefix=folder / "spiece",
        vocab_size=500,
        num_threads=1,
        minloglevel=2,
        **special | settings,
    )
    return folder / "spiece.model"


def save_classifier(folder, tokenizer, **shape):
    torch.manual_seed(0)
    shape = SHAPE | {"vocab_size": len(tokenizer), "num_hidden_layers": 1, "initializer_range": 0.2} | shape
    AutoModelForSequenceClassification.from_config(AutoConfig.for_model(**shape)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def cased_bert(tmp_path_factory):
    entries = dict.fromkeys([*(SAMPLE / "vocab.txt").read_text().splitlines(), "Mill", "Wheel", "River", "[E1]"])
    tokenizer = BertTokenizer({entry: i for i, entry in enumerate(entries)}, do_lower_case=False)
    return save_classifier(tmp_path_factory.mktemp("bert"), tokenizer)


@pytest.fixture
def folder(cased_bert, tmp_path):
    return shutil.copytree(cased_bert, tmp_path / "model")


def our_probability(model):
    output = program.run([BERTMILL, "predict", model, *options(text=PAIR[0], second_text=PAIR[1], device="cpu")])
    return json.loads(output)["probabilities"]["LABEL_0"]


def their_probability(folder, **tokenizing):
    inputs = AutoTokenizer.from_pretrained(folder)(*PAIR, truncation=True, return_tensors="pt", **tokenizing)
    logits = AutoModelForSequenceClassification.from_pretrained(folder)(**inputs).logits
    return pytest.approx(logits.softmax(-1)[0, 0].item(), abs=1e-5)


def assert_obeyed(folder, **tokenizing):
    """By the folder, by a checkpoint made from it, and by that checkpoint's export in both programs."""
    expected, longer = their_probability(folder, **tokenizing), folder.parent / "longer.h5"
    program.run([BERTMILL, "extend", folder, *options(seq_len=128, out=longer)])
    assert our_probability(folder) == expected
    assert our_probability(longer) == expected
    export = program.export(longer, folder.parent / "export")
    assert our_probability(export) == expected
    assert their_probability(export) == expected


OBEYED = {
    "no token types": {"model_input_names": ["input_ids", "attention_mask"]},
    "DistilBERT's class": {"tokenizer_class": "DistilBertTokenizer"},
    "the generic class": GENERIC,
    "a stale casing": GENERIC | {"do_lower_case": True, "model_input_names": ALL_INPUTS, "bos_token": "[E1]"},
    "no casing": {"do_lower_case": ABSENT},
    "accents": {"strip_accents": True},
    "a special token": {"extra_special_tokens": ["[E1]"]},
    "an added token": {"added_tokens_decoder": {"9": {"content": "[E1]", "special": True, "normalized": False}}},
}


@pytest.mark.parametrize("name", OBEYED)
def test_a_setting_of_the_tokenizer_is_obeyed(folder, name):
    before = our_probability(folder)
    edit(folder / "tokenizer_config.json", OBEYED[name])
    assert before != their_probability(folder)
    assert_obeyed(folder)


def test_a_special_tokens_map_is_obeyed(folder):
    before = our_probability(folder)
    edit(folder / "special_tokens_map.json", {"additional_special_tokens": ["[E1]"]})
    assert before != their_probability(folder)
    assert_obeyed(folder)


def test_the_class_in_the_models_config_is_obeyed(folder):
    edit(folder / "tokenizer_config.json", {"tokenizer_class": ABSENT})
    edit(folder / "config.json", {"tokenizer_class": "DistilBertTokenizer"})
    assert_obeyed(folder)


def test_text_is_cut_at_the_tokenizers_length(folder):
    before = our_probability(folder)
    edit(folder / "tokenizer_config.json", {"model_max_length": 15})
    export = program.export(folder, folder.parent / "export")
    assert before != their_probability(folder)
    assert our_probability(folder) == their_probability(folder)
    assert our_probability(folder) == their_probability(export)


@pytest.mark.parametrize("version", ["4.44.2", "5.0.0"])
def test_alberts_token_types_follow_the_version_that_saved_it(tmp_path, version):
    train_sentencepiece(tmp_path)
    edit(tmp_path / "tokenizer_config.json", {"tokenizer_class": "AlbertTokenizer"})
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    folder = save_classifier(tmp_path / "model", tokenizer, model_type="albert", embedding_size=24)
    edit(folder / "config.json", {"transformers_version": version})
    assert_obeyed(folder, return_token_type_ids=version < "5")


@pytest.mark.parametrize(("objective", "gives_types"), [("mlm", False), ("mlm+nsp", True)])
def test_only_pretraining_on_pairs_brings_token_types_back(folder, tmp_path, objective, gives_types):
    edit(folder / "tokenizer_config.json", OBEYED["no token types"])
    program.run([BERTMILL, "prepare", SAMPLE / "corpus.txt", *options(tokenizer=folder, out=tmp_path / "c.h5")])
    recipe = {"from": folder, "data": tmp_path / "c.h5", "objective": objective, "seq_len": 32, "device": "cpu"}
    export = program.export_initial_weights(tmp_path / "trained", **recipe)
    assert ("token_type_ids" in AutoTokenizer.from_pretrained(export)(*PAIR)) == gives_types


LEFT = {"direction": "Left", "max_length": 9, "strategy": "LongestFirst", "stride": 0}


@pytest.mark.parametrize(("key", "value"), [("post_processor", None), ("truncation", LEFT)])
def test_a_setting_of_tokenizer_json_is_refused(folder, key, value):
    edit(folder / "tokenizer_config.json", GENERIC)
    edit(folder / "tokenizer.json", {key: value})
    with pytest.raises(CommandError, match=f'(?s)status 2.*"{key}"'):
        our_probability(folder)


def test_a_template_for_one_text_is_checked(folder):
    processor = json.loads((folder / "tokenizer.json").read_text())["post_processor"]
    edit(folder / "tokenizer.json", {"post_processor": processor | {"single": processor["single"][1:]}})
    with pytest.raises(CommandError, match="template for one text"):
        our_probability(folder)


def test_an_export_keeps_harmless_keys(folder):
    ours = {"sbert_ce_default_activation_function": "torch.nn.modules.linear.Identity", "of_our_lab": [1.5]}
    edit(folder / "config.json", ours)
    edit(folder / "tokenizer_config.json", {"padding_side": "left", "stride": 3})
    export = program.export(folder, folder.parent / "export")
    assert json.loads((export / "config.json").read_text()).items() >= ours.items()
    tokenizer = AutoTokenizer.from_pretrained(export)
    assert (tokenizer.padding_side, repr(tokenizer.init_kwargs["stride"])) == ("left", "3")


def tokenize(tokenizer, lines, scratch):
    (scratch / "lines.txt").write_text("".join(line + "\n" for line in lines))
    output = program.run([BERTMILL, "tokenize", "--tokenizer", tokenizer, scratch / "lines.txt"])
    return [list(map(int, line.split())) for line in output.splitlines()]


def export_new_model(tokenizer, scratch):
    program.run([BERTMILL, "prepare", SAMPLE / "corpus.txt", *options(tokenizer=tokenizer, out=scratch / "c.h5")])
    edit(scratch / "shape.json", SHAPE)
    recipe = {"model": scratch / "shape.json", "data": scratch / "c.h5", "seq_len": 32, "objective": "mlm"}
    return program.export_initial_weights(scratch, device="cpu", **recipe)


def test_unknown_characters_fall_back_to_bytes(tmp_path):
    model = train_sentencepiece(tmp_path, byte_fallback=True)
    lines = ["Мельница и её жёрнов", "The ``mill''  of 1850, 水車 \U0001f600x", "ﬁne\tnaïve", "a <0x41>"]
    expected = sentencepiece.SentencePieceProcessor(model_file=str(model)).encode(lines)
    export = export_new_model(model, tmp_path)
    for tokenizer in (model, tmp_path / "c.h5", export):
        assert tokenize(tokenizer, lines, tmp_path) == expected
    theirs = AutoTokenizer.from_pretrained(export)
    assert theirs(lines[:-1], add_special_tokens=False).input_ids == expected[:-1]  # tokenizers finds that byte piece
    assert theirs.decode(expected[0]) == lines[0]


SENTENCEPIECE_SETTINGS = {
    "its own defaults": {},
    "bpe": {"model_type": "bpe"},
    "bpe with bytes and a symbol": {"model_type": "bpe", "byte_fallback": True, "user_defined_symbols": ["<e>"]},
    "pieces across words": {"split_by_whitespace": False},
    "no prefix": {"add_dummy_prefix": False},
    "spaces kept": {"remove_extra_whitespaces": False},
    "no normalization": {"normalization_rule_name": "identity", "byte_fallback": True},
    "case folded": {"normalization_rule_name": "nmt_nfkc_cf"},
    "other names": {"bos_piece": "[go]", "eos_piece": "[end]", "unk_piece": "[?]", "pad_id": 3, "pad_piece": "[_]"},
}


@pytest.mark.parametrize("name", SENTENCEPIECE_SETTINGS)
def test_a_sentencepiece_model_gives_its_own_ids(tmp_path, name):
    model = train_sentencepiece(tmp_path, special={}, **SENTENCEPIECE_SETTINGS[name])
    lines = [*(SAMPLE / "corpus.txt").read_text().splitlines()[:60], "  The ``Mill''  of 1850,\t水車 ﬁne naïve ", " "]
    expected = sentencepiece.SentencePieceProcessor(model_file=str(model)).encode(lines)
    export = export_new_model(model, tmp_path)
    for tokenizer in (model, tmp_path / "c.h5", export):
        assert tokenize(tokenizer, lines, tmp_path) == expected
    theirs = AutoTokenizer.from_pretrained(export)
    assert theirs(lines, add_special_tokens=False).input_ids == expected
    assert len({theirs.pad_token_id, theirs.cls_token_id, theirs.sep_token_id, theirs.mask_token_id} - {None}) == 4


def test_a_users_symbol_is_not_normalized(tmp_path):
    model = train_sentencepiece(
        tmp_path, special={}, normalization_rule_name="nmt_nfkc_cf", user_defined_symbols="<URL>"
    )
    expected = sentencepiece.SentencePieceProcessor(model_file=str(model)).encode(["The Mill<URL> turns"])
    assert tokenize(model, ["The Mill<URL> turns"], tmp_path) == expected


def test_missing_special_tokens_get_the_ids_that_transformers_gives_them(tmp_path):
    bpe = ByteLevelBPETokenizer()
    bpe.train([str(SAMPLE / "corpus.txt")], vocab_size=300, show_progress=False)
    bpe.save(str(tmp_path / "tokenizer.json"))
    roles = {f"{role}_token": f"<{role}!>" for role in ("pad", "unk", "cls", "sep", "mask")}
    edit(tmp_path / "tokenizer_config.json", GENERIC | roles)
    lines = ["a".join(roles.values())]
    assert tokenize(tmp_path, lines, tmp_path) == AutoTokenizer.from_pretrained(tmp_path)(lines).input_ids


@pytest.mark.parametrize(
    "settings", [{"model_type": "word"}, {"treat_whitespace_as_suffix": True}], ids=lambda s: next(iter(s))
)
def test_a_setting_of_sentencepiece_is_refused(tmp_path, settings):
    with pytest.raises(CommandError, match=f"(?s)status 2.*{next(iter(settings))}"):
        tokenize(train_sentencepiece(tmp_path, **settings), ["a"], tmp_path)


@pytest.mark.parametrize("layout", ["tokenizer.json", "added_tokens.json"])
def test_tokens_from_add_tokens_are_obeyed(cased_bert, tmp_path, layout):
    tokenizer = AutoTokenizer.from_pretrained(cased_bert, do_lower_case=True)
    pieces = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    tokenizer.add_tokens(["Naïve as", "tones", "the river all"])
    folder = save_classifier(tmp_path / "model", tokenizer)
    if layout == "added_tokens.json":
        (folder / "tokenizer.json").unlink()
        (folder / "vocab.txt").write_text("".join(piece + "\n" for piece in pieces))
        edit(folder / layout, {token: i for token, i in tokenizer.get_added_vocab().items() if i >= len(pieces)})
    assert sum(i >= len(pieces) for i in AutoTokenizer.from_pretrained(folder)(*PAIR).input_ids) == 3
    assert_obeyed(folder)


def test_a_vocabulary_without_a_padding_token_loads(folder):
    pieces = AutoTokenizer.from_pretrained(folder).convert_ids_to_tokens(
        range(AutoConfig.from_pretrained(folder).vocab_size)
    )
    (folder / "tokenizer.json").unlink()
    (folder / "vocab.txt").write_text("".join(piece.replace("[PAD]", "[unused0]") + "\n" for piece in pieces))
    assert_obeyed(folder)


PAIR_TEMPLATES = [
    "<a> $A <b> $B:1 <b>:1",
    "<a> $A <b> $B <b>",
    "<a> $A <b> <b> $B <b>",
    "<a> $A <b> <b> $B:1 <b>:1",
    "<a> $A <b> <b>:1 $B:1 <b>:1",
    "<a> $A <b> <a> $B <b>",
    "<a> $A <b> <a>:1 $B:1 <b>:1",
]


@pytest.mark.parametrize("pair", PAIR_TEMPLATES)
def test_a_template_and_tokens_of_any_name_are_obeyed(tmp_path, pair):
    bpe = ByteLevelBPETokenizer(add_prefix_space=True)
    bpe.train([str(SAMPLE / "corpus.txt")], vocab_size=300, special_tokens=["<a>", "<b>", "<_>", "<?>"])
    bpe.post_processor = TemplateProcessing("<a> $A <b>", pair, special_tokens=[("<a>", 0), ("<b>", 1)])
    settings = {"pad_token": "<_>", "mask_token": "<?>", "model_input_names": ALL_INPUTS}
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(bpe.to_str()), **settings)
    assert_obeyed(save_classifier(tmp_path / "model", tokenizer))
    theirs = AutoTokenizer.from_pretrained(tmp_path / "export")
    assert (len(theirs), theirs.pad_token_id, theirs.mask_token_id) == (len(tokenizer), 2, 3)


def test_an_exports_merges_are_strings_and_it_still_matches_its_corpus(tmp_path):
    bpe = ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    bpe.train([str(SAMPLE / "corpus.txt")], vocab_size=300, special_tokens=special, show_progress=False)
    bpe.save_model(str(tmp_path))
    export = export_new_model(tmp_path, tmp_path)
    merges = json.loads((export / "tokenizer.json").read_text())["model"]["merges"]
    assert merges == (tmp_path / "merges.txt").read_text().splitlines()[1:]
    again = Tokenizer.from_file(str(export / "tokenizer.json"))
    assert again.encode(PAIR[1], add_special_tokens=False).ids == bpe.encode(PAIR[1]).ids
    program.run([BERTMILL, "evaluate", export, *options(data=tmp_path / "c.h5", eval_samples=1, device="cpu")])


def test_the_file_of_a_byte_level_bpe_tokenizer_gets_robertas_template(tmp_path):
    bpe = ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    bpe.train([str(SAMPLE / "corpus.txt")], vocab_size=300, special_tokens=special, show_progress=False)
    bpe.save(str(tmp_path / "own.json"))
    first, second = (bpe.encode(text).ids for text in PAIR)
    assert tokenize(tmp_path / "own.json", PAIR, tmp_path) == [first, second]
    theirs = AutoTokenizer.from_pretrained(export_new_model(tmp_path / "own.json", tmp_path))
    assert theirs(*PAIR).input_ids == [0, *first, 2, 2, *second, 2]
