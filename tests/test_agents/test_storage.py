"""Weights files and checkpoints: damaged ones are refused, and no run's work is lost."""

import json
import math
import shutil
import struct

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import MULTI_RULE_FILE, RELEASED, SHIPPED, stop_at, unpack

import agents
from agents.registry import agent_at_rules
from agents.storage.archive import read_archive, write_archive
from agents.training.checkpoint import read_checkpoint
from agents.training.rollout import RolloutLearner
from bjenv.checks import InputError
from bjenv.game.rules import RULE_SPECS, Rules

LINEAR_FILE = RELEASED / "rollout.safetensors"
NETWORK_FILE = SHIPPED / "ppo.safetensors"

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=5), inner, max_size=2)
    ),
    max_leaves=4,
)


def zero_a_block(path, fraction):
    """Zero 4 kB of a file, from the first non-zero byte after this fraction of its length."""
    content = bytearray(path.read_bytes())
    start = int(len(content) * fraction)
    start += next(offset for offset, byte in enumerate(content[start:]) if byte)
    content[start : start + 4096] = bytes(len(content[start : start + 4096]))
    path.write_bytes(content)


def interrupted_run(**options):
    """Interrupt a short run halfway, and return its checkpoint."""
    with pytest.raises(agents.TrainingInterrupted) as stopped:
        agents.train(rounds=4000, progress=stop_at(0.5), **options)
    return stopped.value.checkpoint


def test_bad_weights_files_are_refused(tmp_path):
    path = tmp_path / "bad.safetensors"
    header, arrays = read_archive(LINEAR_FILE, "weights", 1)

    def load_error():
        with pytest.raises(InputError, match="bad.safetensors") as caught:  # noqa: RUF043
            agents.load(path)
        return str(caught.value)

    assert "no such file" in load_error()
    for content, cause in [
        (b"", "empty"),
        (LINEAR_FILE.read_bytes()[:-10], "truncated"),
        (b"PK\x03\x04 a zip", "pickles"),
        (b"\x80\x04 a pickle", "not a bjenv weights file"),
        (struct.pack("<Q", 2) + b"{}", "not a bjenv weights file"),
    ]:
        path.write_bytes(content)
        assert cause in load_error()
    for fields, tensors, cause in [
        ({"version": 4}, {}, "upgrade bjenv"),
        ({"rules": {"five_card_charlie": True}}, {}, "does not know; upgrade bjenv"),
        ({"rules": {"decks": 11}}, {}, "decks"),
        ({}, {"play": np.zeros(3, np.float32)}, "shape"),
        ({}, {"edge": arrays["edge"] * np.nan}, "finite"),
    ]:
        write_archive(path, "weights", 1, header | fields, arrays | tensors)
        assert cause in load_error()
    with path.open("wb") as file:
        file.truncate(1 << 30)
    assert "at most 64" in load_error()


@pytest.mark.parametrize(
    ("source", "fields", "cause"),
    [
        (LINEAR_FILE, {"model": "tree"}, "'tree' - at `$.model`"),
        (LINEAR_FILE, {"observe": "cards"}, "only a network can observe cards"),
        (LINEAR_FILE, {"observation_names": [5]}, "$.observation_names[0]"),
        (LINEAR_FILE, {"count": {"name": "zen"}}, "`tags` - at `$.count`"),
        (LINEAR_FILE, {"count": {"name": "zen", "tags": [1]}}, "count needs ten tags"),
        (LINEAR_FILE, {"bets": [0]}, "bets needs an amount above 0"),
        (LINEAR_FILE, {"rounds": -1}, "$.rounds"),
        (LINEAR_FILE, {"curve": [[1, 0, 0], [2.5, 0, 0]]}, "$.curve[1][0]"),
        (LINEAR_FILE, {"curve": [[1, math.nan, 0]]}, "$.curve[0][1]"),
        (LINEAR_FILE, {"curve": [[1, 0, -1]]}, "$.curve[0][2]"),
        (NETWORK_FILE, {"details": {}}, "missing required field `activations`"),
        (NETWORK_FILE, {"details": {"activations": [["step", 0]] * 3}}, "not 'step'"),
        (NETWORK_FILE, {"details": {"activations": [["relu", 0]]}}, "each of 3 layers"),
        (NETWORK_FILE, {"details": {"activation": "relu", "bankroll": 0}}, "bankroll must be"),
    ],
)
def test_a_bad_header_is_refused_in_one_line_that_names_the_field(tmp_path, source, fields, cause):
    header, arrays = read_archive(source, "weights", 3)
    path = tmp_path / "bad.safetensors"
    write_archive(path, "weights", 2, header | fields, arrays)
    with pytest.raises(InputError) as caught:
        agents.load(path)
    assert str(caught.value).startswith(f"{path} is damaged: ")
    assert cause in str(caught.value)
    assert "\n" not in str(caught.value)


def test_odd_values_in_the_record_of_training_are_kept(tmp_path):
    header, arrays = read_archive(LINEAR_FILE, "weights", 1)
    odd = {"seed": "none", "rounds": 1e6, "command": None, "commit": 7}
    path = tmp_path / "odd.safetensors"
    write_archive(path, "weights", 1, header | odd | {"author": "Ana"}, arrays)
    metadata = agents.load(path).metadata
    assert json.dumps({key: metadata[key] for key in odd}) == json.dumps(odd)


@given(st.sampled_from([LINEAR_FILE, NETWORK_FILE, MULTI_RULE_FILE]), st.data())
def test_any_header_loads_or_is_refused(tmp_path, source, data):
    header, arrays = read_archive(source, "weights", 3)
    header[data.draw(st.sampled_from(list(header)))] = data.draw(json_values)
    path = tmp_path / "odd.safetensors"
    write_archive(path, "weights", 1, header, arrays)
    try:
        agent = agents.load(path)
    except InputError as error:
        assert "odd.safetensors" in str(error)  # noqa: PT017
    else:
        hand = {"hand": "K Q", "up": 6, "legal": ["stand", "hit"]}
        assert agent.advise(**hand).action == agents.load(source).advise(**hand).action
        json.dumps(agent.metadata)


def test_weights_find_their_inputs_by_name(tmp_path):
    """The file has another order, and lacks the last entry, as all will once one is appended."""
    header, arrays = read_archive(NETWORK_FILE, "weights", 3)
    names = header["observation_names"]
    first = arrays["0.weight"]
    path = tmp_path / "a.safetensors"

    def evaluate(input_names, first_weight):
        fields = {"observation_names": input_names}
        tensors = {"0.weight": first_weight}
        write_archive(path, "weights", 1, header | fields, arrays | tensors)
        return agents.evaluate(path, rounds=2000, regret_shoes=0)

    first[:, -1] = 0
    assert evaluate(names[-2::-1], first[:, -2::-1]) == evaluate(names, first)
    with pytest.raises(InputError, match=r"reads 'mood'.*upgrade bjenv"):
        evaluate([*names[:-1], "mood"], first)
    header, arrays = read_archive(LINEAR_FILE, "weights", 1)
    write_archive(path, "weights", 1, header | {"observation_names": names[:-1]}, arrays)
    assert agents.load(path).advise("K 6", 10) == agents.load(LINEAR_FILE).advise("K 6", 10)


def test_a_damaged_multi_rule_network_is_refused(tmp_path):
    header, arrays = read_archive(MULTI_RULE_FILE, "weights", 3)
    path = tmp_path / "a.safetensors"
    inputs = header["details"]["inputs"]
    for details, tensors, cause in [
        ({"inputs": [*inputs[:-1], "five_card_charlie"]}, {}, "five_card_charlie.*upgrade bjenv"),
        ({"inputs": inputs[:-1]}, {}, "shape"),
        ({}, {}, "lacks 'inputs'"),
        ({"inputs": inputs}, {"edge.mix": np.zeros(3, np.float32)}, "damaged"),
        ({"inputs": inputs}, {"play.basis": arrays["play.basis"] * np.nan}, "finite"),
    ]:
        write_archive(path, "weights", 2, header | {"details": details}, arrays | tensors)
        with pytest.raises(InputError, match=cause):
            agents.load(path)


@pytest.mark.parametrize("shipped", sorted(SHIPPED.iterdir()), ids=lambda path: path.stem)
def test_weights_with_zeroed_bytes_are_refused(shipped, tmp_path):
    path = tmp_path / shipped.name
    path.write_bytes(shipped.read_bytes())
    zero_a_block(path, 0.4)
    with pytest.raises(InputError, match="checksum"):
        agents.load(path)


@pytest.mark.parametrize("fraction", [0.02, 0.3, 0.6, 0.95])
@pytest.mark.parametrize("released", [False, True])
def test_a_checkpoint_with_zeroed_bytes_is_refused_and_kept(tmp_path, released, fraction):
    out = tmp_path / "rollout.safetensors"
    checkpoint = unpack("rollout.checkpoint", tmp_path) if released else interrupted_run(out=out)
    zero_a_block(checkpoint, fraction)
    with pytest.raises(InputError, match="is damaged"):
        agents.train(out=out, resume=True)
    assert list(tmp_path.iterdir()) == [checkpoint]


@pytest.mark.parametrize(
    "curve", [[["many", 0.1, 0.1]], [[2000, "x", 0.1]], [[2000, 0.1, None]], "text", [[5]], []]
)
def test_a_checkpoint_with_a_bad_curve_is_refused(bjenv, tmp_path, curve):
    checkpoint = unpack("rollout.checkpoint", tmp_path)
    header, arrays = read_archive(checkpoint, "checkpoint", 1)
    write_archive(checkpoint, "checkpoint", 1, header | {"curve": curve}, arrays)
    assert "damaged" in bjenv("train", "--resume", "--out", tmp_path / "rollout", status=2)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"seed": -1}, "seed must be"),
        ({"rules": {"decks": 11}}, "decks"),
        ({"tuning": {"layers": [0]}}, "each of net_arch"),
        ({"a\nb": 1}, "Object contains unknown field `a b`"),
    ],
)
def test_a_checkpoint_with_a_bad_config_is_refused_by_field(tmp_path, settings, cause):
    checkpoint = unpack("rollout.checkpoint", tmp_path)
    header, arrays = read_archive(checkpoint, "checkpoint", 1)
    header["settings"] |= settings
    write_archive(checkpoint, "checkpoint", 1, header, arrays)
    with pytest.raises(InputError) as caught:
        read_checkpoint(checkpoint)
    assert str(caught.value).startswith(f"{checkpoint} is damaged: {cause}")


def test_a_checkpoint_with_a_newer_rule_asks_for_an_upgrade(tmp_path):
    checkpoint = unpack("rollout.checkpoint", tmp_path)
    header, arrays = read_archive(checkpoint, "checkpoint", 1)
    header["settings"]["rules"]["five_card_charlie"] = True
    write_archive(checkpoint, "checkpoint", 1, header, arrays)
    with pytest.raises(InputError, match=r"'five_card_charlie'.*upgrade bjenv"):
        read_checkpoint(checkpoint)


def test_a_damaged_final_state_is_named_in_the_error(tmp_path):
    weights = agents.train(rounds=4000, out=tmp_path / "run.safetensors").path
    state = weights.with_suffix(".state")
    header, arrays = read_archive(state, "checkpoint", 4)
    write_archive(state, "checkpoint", 4, header, {"other": next(iter(arrays.values()))})
    with pytest.raises(InputError, match=r"run\.state is damaged"):
        agents.train(rounds=8000, out=weights, resume=True)


def test_files_are_written_in_the_current_formats_with_each_key_once():
    checkpoint = interrupted_run(algo="ppo", hyperparameters={"net_arch": [4]})
    header, _ = read_archive(checkpoint, "checkpoint", 4)
    assert (header["version"], header["settings"]["hyperparameters"]) == (4, {"net_arch": [4]})
    header, _ = read_archive(agents.train(algo="ppo", resume=True).path, "weights", 3)
    assert header["version"] == 3
    assert set(header["details"]) == {"activations", "steps", "luck_free", "hyperparameters"}


@given(st.data())
def test_any_checkpoint_header_is_read_or_refused(tmp_path, data):
    header, _ = read_archive(unpack("rollout.checkpoint", tmp_path), "checkpoint", 1)
    part = data.draw(st.sampled_from([header, header["settings"]]))
    part[data.draw(st.sampled_from(list(part)))] = data.draw(json_values)
    path = tmp_path / "odd"
    write_archive(path, "checkpoint", 1, header, {"sums": np.zeros(1)})
    try:
        assert read_checkpoint(path).rounds_done == 1482
    except InputError as error:
        assert "odd" in str(error)  # noqa: PT017


def test_a_checkpoint_stays_until_the_weights_read_back(tmp_path, monkeypatch):
    out = tmp_path / "agent.safetensors"
    checkpoint = interrupted_run(out=out)
    monkeypatch.setattr("agents.storage.archive.write_atomically", lambda path, _: path.touch())
    with pytest.raises(InputError, match="empty"):
        agents.train(out=out, resume=True)
    assert checkpoint.exists()


@pytest.mark.parametrize("suffix", [".zip", ".html", ".state", ""])
def test_training_replaces_no_file_of_another_kind_or_another_run(bjenv, tmp_path, suffix):
    mine = tmp_path / f"proj{suffix}"
    mine.write_text("mine")
    words = ("train", "--algo", "ppo", "--rounds", 1000, "--out", tmp_path / "proj")
    assert f"{mine}" in bjenv(*words, status=2)
    assert {path: path.read_text() for path in tmp_path.iterdir()} == {mine: "mine"}


def test_training_again_replaces_only_the_files_of_the_earlier_run(bjenv, tmp_path):
    words = ("train", "--algo", "ppo", "--rounds", 1000, "--out", tmp_path / "run.safetensors")
    bjenv(*words)
    bjenv(*words, "--seed", 1)
    assert agents.load(words[-1]).metadata["seed"] == 1
    assert "does not belong to run" in bjenv(*words[:-1], tmp_path / "run", status=2)
    shutil.copy(RELEASED.parent / "e0716ec" / "ppo.zip", tmp_path / "run.zip")
    assert "run.zip, which does not belong" in bjenv(*words, status=2)


def test_weights_do_not_replace_rules(bjenv, tmp_path):
    rules = tmp_path / "mine.toml"
    rules.write_text("decks = 2")
    assert "not a whole bjenv weights" in bjenv("train", "--rules", rules, "--out", rules, status=2)
    with pytest.raises(InputError, match="not a whole bjenv weights"):
        agents.export(torch.nn.Sequential(torch.nn.Linear(67, 15)), rules)
    assert rules.read_text() == "decks = 2"


def test_a_default_run_leaves_a_report_alone_whose_weights_are_gone():
    first = agents.train(rounds=1000).path
    first.unlink()
    first.with_suffix(".state").rename(first.with_suffix(".html"))
    assert agents.train(rounds=1000).path != first


@pytest.mark.parametrize("method", ["result", "state_dict"])
def test_weights_that_are_not_finite_replace_nothing(tmp_path, monkeypatch, method):
    def diverged(learner):
        value = sound(learner)
        arrays = value[1] if method == "result" else value
        if method == "result" or learner.rollout_count > 3000:
            arrays["edge" if method == "result" else "edge_gram"] = np.full((12, 12), np.nan)
        return value

    out = agents.train(rounds=1000, out=tmp_path / "run.safetensors").path
    good, sound = out.read_bytes(), getattr(RolloutLearner, method)
    monkeypatch.setattr(RolloutLearner, method, diverged)
    with pytest.raises(InputError, match="finite"):
        agents.train(rounds=4000, out=out)
    assert out.read_bytes() == good
    assert read_checkpoint(out.with_suffix(".checkpoint")).rounds_done > 0


def test_any_error_saves_a_checkpoint(tmp_path):
    def fail(stage, done, total):
        if done > 2000:
            raise MemoryError

    with pytest.raises(MemoryError):
        agents.train(rounds=4000, out=tmp_path / "run", progress=fail)
    resumed = agents.train(out=tmp_path / "run", resume=True)
    assert resumed.curve == agents.train(rounds=4000).curve


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("dqn --buffer-size 67108864", "lower buffer_size"),
        ("dqn --batch-size 67108864", "lower batch_size"),
        ("ppo --batch-size 67108864", "batch_size must be"),
        ("ppo --n-envs 1048576 --n-steps 64", "lower n_envs × n_steps"),
        ("ppo --net-arch 1024,1024,1024,1024 --critic-layers 1024,1024,1024,1024", "over 64 MB"),
    ],
)
def test_a_run_that_is_too_large_is_refused_before_it_starts(bjenv, monkeypatch, flags, cause):
    monkeypatch.delattr("agents.training.run.create_learner")
    assert cause in bjenv("train", "--algo", *flags.split(), status=2)


def test_simultaneous_runs_get_separate_files(home):
    others = []

    def start_another(stage, done, total):
        if not others:
            others.append(agents.train(rounds=1000, seed=2))
            with pytest.raises(InputError, match="another run is training"):
                agents.train(rounds=1000, out=home / "agents/advisor-standard.safetensors")

    first = agents.train(rounds=1000, seed=1, progress=start_another)
    assert [agents.load(run.path).metadata["seed"] for run in (first, *others)] == [1, 2]
    assert {path.suffix for path in home.glob("agents/*")} == {".safetensors", ".state", ".txt"}
    assert agents.load("latest").path == first.path


def test_each_of_two_unfinished_runs_is_found_again():
    def start_another(stage, done, total):
        interrupted_run(seed=2)
        raise KeyboardInterrupt

    with pytest.raises(agents.TrainingInterrupted):
        agents.train(rounds=4000, seed=1, progress=start_another)
    for seed in (2, 1):
        assert agents.train(seed=seed, resume=True).agent.metadata["seed"] == seed


@pytest.mark.parametrize("source", [SHIPPED / "advisor.safetensors", RELEASED / "ppo.safetensors"])
def test_weights_refuse_a_rule_that_is_newer_than_they_are(source, tmp_path):
    header, arrays = read_archive(source, "weights", 3)
    del header["rules"]["ties"]
    path = tmp_path / "old.safetensors"
    write_archive(path, "weights", 2, header, arrays)
    agent = agents.load(path)
    ties_lose = {**header["rules"], "ties": "lose"}
    assert agent.advise("10 10", 6).action == agents.load(source).advise("10 10", 6).action
    for old in (path, agent):
        with pytest.raises(InputError, match="old was trained before ties existed"):
            agents.load(old, ties_lose)
    assert agent_at_rules(agent, Rules.of(ties_lose)) is None


def test_a_multi_rule_network_refuses_a_value_that_it_has_no_input_for(tmp_path):
    header, arrays = read_archive(SHIPPED / "advisor.safetensors", "weights", 2)
    assert header["details"]["inputs"].pop() == "surrender_early"
    arrays |= {name: a[:, :-1] for name, a in arrays.items() if name.endswith("first.weight")}
    path = tmp_path / "old.safetensors"
    write_archive(path, "weights", 2, header, arrays)
    assert agents.load(path, "LS").rules.surrender == "late"
    with pytest.raises(InputError, match="before surrender_early existed"):
        agents.load(path, "ES")


def test_the_shipped_advisors_know_every_rule():
    for name in ("advisor", "advisor-hilo"):
        header, _ = read_archive(SHIPPED / f"{name}.safetensors", "weights", 2)
        assert set(header["rules"]) == set(RULE_SPECS)
