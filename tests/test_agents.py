import dataclasses
import json
import struct

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ENV, ROOT

import agents
from agents._archive import read_archive, write_archive
from bjenv import PRESETS, solver
from bjenv._actions import MOVES

SHIPPED = ROOT / "agents" / "weights"
RICH, POOR = [12, 8, 8, 8, 8, 8, 12, 12, 12, 52], [8, 14, 14, 14, 14, 14, 12, 12, 12, 36]


@pytest.mark.parametrize("name", agents.NAMES)
def test_predict_is_legal_and_agrees_with_advise(name):
    agent, env = agents.load(name, seed=0), gym.make(ENV, episode="shoe", count="zen", strict=True)
    observation, _ = env.reset(seed=1)
    for _ in range(40 if name == "exact" else 100):
        action, view = agent.predict(observation, action_masks=env.action_masks())[0], env.view()
        if name != "random":
            assert agent.predict(observation[None])[0].tolist() == [action]
            if view.phase == "play":
                hands = len(view.players[0].hands)
                at = (view.hand.cards, view.dealer.cards[0], view.shoe.unseen)
                assert agent.advise(*at, hands=hands).action == MOVES[action]
            elif view.phase == "bet":
                assert agent.advise_bet(view.shoe.unseen).bet == env.bets[action - 7]
        observation, _, terminated, _, _ = env.step(action)
        observation = env.reset()[0] if terminated else observation


@pytest.mark.parametrize("name", ["advisor", "advisor-hilo", "hilo", "exact", "ppo"])
def test_counters_follow_the_shoe(name):
    agent = agents.load(name)
    assert [agent.advise([10, 6], 10, shoe).action for shoe in (RICH, POOR)] == ["stand", "hit"]
    assert [agent.advise_insurance(shoe).action for shoe in (RICH, POOR)] == ["insure", "decline"]
    assert [agent.advise_bet(shoe).bet for shoe in (RICH, POOR, None)] == [8, 1, 1]


def test_the_advisors_estimates_are_near_the_exact_values():
    advice = agents.load("advisor").advise(hand=[10, 6], up=10)
    assert advice.action == "hit"
    assert advice.values == pytest.approx(solver.action_values("standard", [10, 6], 10), abs=0.01)
    assert agents.load("advisor").advise([6, 5], 6, legal=["stand", "hit"]).action == "hit"


def test_a_bet_is_sized_to_the_bankroll():
    agent, limits = agents.load("advisor"), {"min_bet": 10, "max_bet": 500}
    small, large = (agent.advise_bet(RICH, chips, **limits) for chips in (1000, 10_000))
    assert small.bet == round(1000 * small.edge / 1.3)
    assert large.bet == pytest.approx(10 * small.bet, abs=5)
    assert agent.advise_bet(RICH, 10**6, **limits).bet == 500
    assert agent.advise_bet(POOR, 10**6, **limits).bet == 10
    assert agents.load("basic").advise_bet(RICH, 10**6, **limits).bet == 10
    with pytest.raises(ValueError, match="cannot cover"):
        agent.advise_bet(RICH, 9, **limits)


def test_exact_answers_from_the_discards_too_when_the_shoe_is_short():
    assert agents.load("exact").advise([10, 6], 6, [0, 2] + [0] * 8).action == "stand"


def test_hilo_has_just_the_illustrious_18():
    plays = {(p.hand, p.up): (p.index, p.at_or_above) for p in agents.index_plays("hilo")}
    assert len(plays) == 18 + 2  # 5,5 is also played as hard 10
    assert plays["insurance", 1] == (3, "insure")
    assert plays["hard 16", 10] == (0, "stand")
    assert plays["hard 13", 3] == (-2, "stand")
    assert agents.index_plays("basic") == []
    no_peek = {(play.hand, play.up) for play in agents.index_plays("hilo", "european")}
    assert {("hard 11", 1), ("hard 9", 2)} & no_peek == {("hard 9", 2)}


def test_any_policy_can_be_charted():
    assert set(agents.chart(lambda _, **__: "hit", "vegas").hard[20]) == {"H"}


def test_basic_strategy_is_derived_for_the_rules():
    """The cells are those of Hugues Hoppe's Blackjack Notebook."""
    standard = agents.chart("basic")
    other = agents.chart(agents.load("basic", {"hit_soft_17": True, "surrender": "late"}))
    assert standard.hard[12] == ["H", "H", "S", "S", "S", "H", "H", "H", "H", "H"]
    assert standard.soft[18] == ["S", "Ds", "Ds", "Ds", "Ds", "S", "S", "H", "H", "H"]
    assert standard.pairs[9] == ["Ps", "Ps", "Ps", "Ps", "Ps", "S", "Ps", "Ps", "S", "S"]
    assert (other.hard[11][-1], other.hard[17][-1], other.pairs[8][-1]) == ("Dh", "Us", "Uph")


@pytest.mark.parametrize("name", ["advisor", "advisor-hilo"])
@pytest.mark.parametrize("preset", PRESETS)
def test_shipped_weights_say_how_they_were_made(name, preset):
    metadata = agents.load(name, preset).metadata
    assert metadata["rules"] == dataclasses.asdict(PRESETS[preset])
    assert metadata["command"].startswith("python train.py")
    assert len(metadata["commit"]) == 40
    assert metadata["rounds"] >= 20_000_000


def test_loading_for_other_rules_says_so():
    with pytest.warns(agents.RulesMismatchWarning, match="trained on other rules"):
        agents.load("advisor", {"decks": 8})
    with pytest.warns(agents.RulesMismatchWarning):
        agents.load(SHIPPED / "advisor-pot.safetensors", "vegas")
    assert agents.load(SHIPPED / "advisor-pot.safetensors").rules == PRESETS["pot"]
    with pytest.raises(ValueError, match="did you mean 'advisor'"):
        agents.load("adviser")


def test_wrong_observations_and_masks_are_explained():
    observation = gym.make(ENV, observe="count").reset(seed=0)[0]
    with pytest.raises(ValueError, match="observe='shoe'"):
        agents.load("advisor").predict(observation)
    for scale in (5, np.nan):
        with pytest.raises(ValueError, match="not observations"):
            agents.load("basic").predict(observation * scale)
    with pytest.raises(ValueError, match="pass the env's bets"):
        agents.load("basic").predict(observation, action_masks=[0] * 7 + [1])


def test_bad_weights_files_are_refused(tmp_path):
    good, path = SHIPPED / "advisor-standard.safetensors", tmp_path / "bad.safetensors"
    header, arrays = read_archive(good, "weights", 1)

    def refusal():
        with pytest.raises(ValueError, match="bad.safetensors") as caught:  # noqa: RUF043
            agents.load(path)
        return str(caught.value)

    assert "no such file" in refusal()
    for content, cause in [
        (b"", "empty"),
        (good.read_bytes()[:-10], "truncated"),
        (b"PK\x03\x04 a zip", "pickles"),
        (b"\x80\x04 a pickle", "not a bjenv weights file"),
        (struct.pack("<Q", 2) + b"{}", "not a bjenv weights file"),
    ]:
        path.write_bytes(content)
        assert cause in refusal()
    for fields, tensors, cause in [
        ({"version": 2}, {}, "upgrade bjenv"),
        ({"observation_names": ["other"]}, {}, "layout"),
        ({"rules": {"decks": 11}}, {}, "decks"),
        ({}, {"play": np.zeros(3, np.float32)}, "shape"),
        ({}, {"edge": arrays["edge"] * np.nan}, "finite"),
    ]:
        write_archive(path, "weights", 1, header | fields, arrays | tensors)
        assert cause in refusal()
    with path.open("wb") as file:
        file.truncate(1 << 30)
    assert "at most 64" in refusal()


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=5), inner, max_size=2)
    ),
    max_leaves=4,
)


@given(st.sampled_from(["advisor", "ppo"]), st.data())
def test_any_header_loads_or_is_refused(tmp_path, name, data):
    header, arrays = read_archive(SHIPPED / f"{name}-standard.safetensors", "weights", 1)
    header[data.draw(st.sampled_from(list(header)))] = data.draw(json_values)
    write_archive(path := tmp_path / "odd.safetensors", "weights", 1, header, arrays)
    try:
        agent = agents.load(path)
    except ValueError as error:
        assert "odd.safetensors" in str(error)  # noqa: PT017
    else:
        assert agent.advise("K Q", 6, legal=["stand", "hit"]).action == "stand"
        json.dumps(agent.metadata)
