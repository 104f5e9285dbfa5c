"""The race of bench/speedrun.py, cut to a few steps."""

import json
import re
from argparse import Namespace

import pytest
import torch

import program
import speedrun
import speedrun_peer
from conftest import DATA, needs_data
from peer import IGNORED
from program import BERTMILL, options

pytestmark = needs_data


def make_track(work, size, earlier_sweep=None):
    text = [DATA / "text/wikipedia"]
    return speedrun.Track(Namespace(text=text, work=work, size=size, threads=1, earlier_sweep=earlier_sweep))


@pytest.fixture
def track(tmp_path):
    return make_track(tmp_path, "small")


def test_the_peer_masks_as_bert_does(track):
    corpus = track.corpus
    rows = corpus.rows("train")
    inputs, labels = corpus.masked(rows, 0.3, torch.Generator().manual_seed(0))
    chosen, is_text = labels != IGNORED, (rows != corpus.cls) & (rows != corpus.sep)
    assert rows.size(1) == 128
    assert torch.equal(labels[chosen], rows[chosen])
    assert torch.equal(inputs[~chosen], rows[~chosen])
    assert not chosen[~is_text].any()
    shares = [chosen[is_text], inputs[chosen] == corpus.mask, inputs[chosen] == rows[chosen]]
    assert [share.float().mean().item() for share in shares] == pytest.approx([0.3, 0.8, 0.1], abs=0.005)


@pytest.mark.parametrize("optimizer", ["adamw", "muon"])
def test_the_peer_learns_and_resumes_exactly(optimizer, track):
    settings = Namespace(optimizer=optimizer, lr=4e-3, steps=10, seed=0, checkpoint=track.work / "c.pt", save_every=7)
    torch.manual_seed(0)
    model, resumed = (speedrun_peer.make_model(track.shape, track.corpus) for _ in range(2))
    before = speedrun_peer.held_out_loss(model, track.corpus)
    speedrun_peer.train(model, track.corpus, settings)
    assert speedrun_peer.held_out_loss(model, track.corpus) < before - 0.5
    speedrun_peer.train(resumed, track.corpus, settings)  # from other weights, so it must use the checkpoint of step 7
    torch.testing.assert_close(resumed.state_dict(), model.state_dict(), rtol=0, atol=0)


def test_transformers_scores_the_recipes_export_as_bertmill_does(track):
    """The two draw other masks, which moves the loss by a few hundredths."""
    result, export = track.bertmill(0, tokens="60K")
    settings = options(data=track.corpus.path, mask_rate=0.15, seq_len=128, threads=1)
    own = json.loads(program.run([BERTMILL, "evaluate", export, "--pack", "--json", *settings]))
    assert result.loss == pytest.approx(own["mlm_loss"], abs=0.15)
    assert result.loss < 7
    assert track.bertmill(0, tokens="60K") == (result, export)  # even the time is the same, so it did not run again


def test_every_part_runs_and_judges(track, capsys, monkeypatch):
    track.size = track.size._replace(peer_steps=4, timed_steps=2, adamw_rates=[4e-3], muon_rates=[4e-3], muon_steps=[2])
    track.size = track.size._replace(ingredients={"AdamW": {"optimizer": "adamw"}})
    recipe, track.recipe = track.recipe.read_text(), track.work / "short.ini"
    track.recipe.write_text(recipe.replace("850K", "3K"))
    monkeypatch.setattr(speedrun, "RACE_SEEDS", [101])
    monkeypatch.setattr(speedrun, "SST2_SETTINGS", dict([list(speedrun.SST2_SETTINGS.items())[-1]]))
    reviews = track.work / "reviews.tsv"
    reviews.write_text("sentence\tlabel\n" + "a good film\t1\na bad film\t0\n" * 8)
    args = Namespace(sst2=[reviews, reviews])

    assert not speedrun.race(track, args)  # two small steps do not reach the loss of the peer's four
    assert "0.00 times as soon" in capsys.readouterr().out
    assert speedrun.ingredients(track, args)
    assert speedrun.peer_with_muon(track, args)
    speedrun.transfer(track, args)
    assert re.search(r"\| AdamW \| \d.*\| 2 \| \d.*\| random, .*Pretraining gains", capsys.readouterr().out, re.DOTALL)


def test_the_medium_recipe_takes_each_ingredient_with_an_earlier_sweep(tmp_path, capsys, monkeypatch):
    """The runs are only planned, because one takes minutes."""
    track, plans = make_track(tmp_path, "medium", earlier_sweep=[2e-3, 2.6]), []

    def plan(seed, **changes):
        settings = options(**changes, data=track.corpus.path, seed=seed)
        program.run([BERTMILL, "plan", track.recipe, *settings])
        plans.append(changes)
        return speedrun.Result(0, 0), None

    monkeypatch.setattr(track, "bertmill", plan)
    assert speedrun.ingredients(track, None)
    assert "2.600 at a rate of 0.002" in capsys.readouterr().out
    (adamw,) = (changes for changes in plans if "optimizer" in changes)
    assert (adamw["lr"], adamw["min-lr"]) == ("0.002,0.00125,0.0003", "0.00125,0.0003,0")


@pytest.mark.parametrize(
    ("losses", "speedup"), [([2.5, 2.5, 2.5], 2.5), ([2.7, 2.5, 2.5], 2.0), ([2.7, 2.5, 2.7], 0.0)]
)
def test_the_race_scales_the_peers_time_and_counts_only_runs_that_arrive(losses, speedup, track, capsys, monkeypatch):
    track.size, track.earlier_sweep = speedrun.SIZES["medium"], [3e-3, 2.6]
    ours = dict(zip(speedrun.RACE_SEEDS, map(speedrun.Result, losses, [700, 800, 1000]), strict=True))
    monkeypatch.setattr(track, "peer", lambda optimizer, lr, seed, steps: speedrun.Result(5.0, 0.4 * steps))
    monkeypatch.setattr(track, "bertmill", lambda seed: (ours[seed], None))
    assert speedrun.race(track, None) == (speedup > 0)
    assert f"2.600 in 2000 s, and bertmill {speedup:.2f} times as soon" in capsys.readouterr().out
    track.earlier_sweep = [3e-3, 26]
    with pytest.raises(SystemExit, match=r"26\.000 is wrong"):
        speedrun.race(track, None)


def test_a_new_recipe_or_blas_has_the_peer_timed_again_but_not_swept_again(track, monkeypatch):
    seeds = []

    def run(command):
        seeds.append(int(command[command.index("--seed") + 1]))
        return '{"loss": 5, "seconds": 1}'

    def sweep_and_race():
        for seed in [0, 101, 101]:
            track.peer("adamw", 4e-3, seed)

    monkeypatch.setattr(speedrun, "run", run)
    sweep_and_race()
    monkeypatch.setenv("OPENBLAS_CORETYPE", "another")
    sweep_and_race()
    track.recipe = track.work / "another.ini"
    track.recipe.write_text("; a comment\nlr = 1e-3, 2e-3 # another\n")
    sweep_and_race()
    assert seeds == [0, 101, 101, 101]
    assert track.recipe_settings() == {"lr": ["1e-3", "2e-3"]}


def test_transfer_compares_each_side_at_its_best_setting(track, capsys, monkeypatch):
    best = {"pretrained": ("Muon at 0.001", 83), "local": ("AdamW at 0.0003", 81), "standard": ("Muon at 0.0003", 80)}
    by_seed = {0: 0, 101: 0, 102: 0.5, 103: 1.5}

    def accuracy(track, model, files, setting, seed):
        return best[model][1] + by_seed[seed] if setting == best[model][0] else 70

    monkeypatch.setattr(speedrun, "sst2_accuracy", accuracy)
    monkeypatch.setattr(speedrun, "random_weights", lambda track, init: init)
    monkeypatch.setattr(track, "bertmill", lambda seed: (None, "pretrained"))
    assert speedrun.transfer(track, Namespace(sst2=[]))
    gains = re.findall(r"gains (.*) points, and the seeds are spread over 1.5 .*--init (\w+)", capsys.readouterr().out)
    assert gains == [("3.0", "standard"), ("2.0", "local")]
    by_seed[103] = 2 - 1e-12  # a tie, but for rounding
    assert not speedrun.transfer(track, Namespace(sst2=[]))


def test_another_architecture_may_not_race(track):
    with pytest.raises(AssertionError, match="not close"):
        track.bertmill(0, tokens="5K", window=16)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [(["--earlier-sweep", "4.25", "0.004"], "the learning rate first"), (["--work", __file__], "is not a folder")],
)
def test_a_mistaken_option_is_refused(mistake, message, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["speedrun.py", "text.txt", "--work", str(tmp_path), *mistake])
    with pytest.raises(SystemExit):
        speedrun.main()
    assert message in capsys.readouterr().err


def test_another_text_is_sent_to_another_folder(track):
    text = track.work / "another.txt"
    text.write_text("Another text.\n")
    with pytest.raises(program.CommandError, match="each text needs its own --work"):
        speedrun.Track(Namespace(text=[text], work=track.work, size="small", threads=1, earlier_sweep=None))
