"""The built-in agents: their actions, advice and charts."""

import dataclasses

import gymnasium as gym
import numpy as np
import pytest
from support import ENV

import agents
from bjenv import PRESETS, solver
from bjenv.game.actions import MOVES

# Unseen cards with a high and a low count.
RICH = [12, 8, 8, 8, 8, 8, 12, 12, 12, 52]
POOR = [8, 14, 14, 14, 14, 14, 12, 12, 12, 36]


@pytest.mark.parametrize("name", agents.NAMES)
def test_predict_is_legal_and_agrees_with_advise(name):
    agent = agents.load(name, seed=0)
    env = gym.make(ENV, episode="shoe", count="zen", strict=True)
    observation, _ = env.reset(seed=1)
    for _ in range(40 if name == "exact" else 100):
        action, _ = agent.predict(observation, action_masks=env.action_masks())
        view = env.view()
        if name != "random":
            assert agent.predict(observation[None])[0].tolist() == [action]
            if view.phase == "play":
                hands = len(view.players[0].hands)
                situation = (view.hand.cards, view.dealer.cards[0], view.shoe.unseen)
                assert agent.advise(*situation, hands=hands).action == MOVES[action]
            elif view.phase == "bet":
                assert agent.advise_bet(view.shoe.unseen).bet == env.bets[action - 7]
        observation, _, terminated, _, _ = env.step(action)
        observation = env.reset()[0] if terminated else observation


@pytest.mark.parametrize("name", ["advisor", "advisor-hilo", "hilo", "exact", "ppo"])
def test_counting_agents_respond_to_the_unseen_cards(name):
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
    agent = agents.load("advisor")
    limits = {"min_bet": 10, "max_bet": 500}
    small, large = (agent.advise_bet(RICH, chips, **limits) for chips in (1000, 10_000))
    assert small.bet == round(1000 * small.edge / 1.3)
    assert large.bet == pytest.approx(10 * small.bet, abs=5)
    assert agent.advise_bet(RICH, 10**6, **limits).bet == 500
    assert agent.advise_bet(POOR, 10**6, **limits).bet == 10
    assert agents.load("basic").advise_bet(RICH, 10**6, **limits).bet == 10
    with pytest.raises(ValueError, match="cannot cover"):
        agent.advise_bet(RICH, 9, **limits)


def test_exact_includes_the_discards_when_the_shoe_is_short():
    assert agents.load("exact").advise([10, 6], 6, [0, 2] + [0] * 8).action == "stand"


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
def test_shipped_weights_record_their_training(name, preset):
    metadata = agents.load(name, preset).metadata
    assert metadata["rules"] == dataclasses.asdict(PRESETS[preset])
    assert metadata["command"].startswith("python train.py")
    assert len(metadata["commit"]) == 40
    assert metadata["rounds"] >= 20_000_000


def test_loading_for_other_rules_warns():
    with pytest.warns(agents.RulesMismatchWarning, match="trained on other rules"):
        agents.load("ppo", {"decks": 8})
    trained = agents.train("pot", rounds=1000).path
    with pytest.warns(agents.RulesMismatchWarning):
        agents.load(trained, "vegas")
    assert agents.load(trained).rules == PRESETS["pot"]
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


@pytest.mark.parametrize("name", agents.NAMES)
def test_a_mask_cannot_allow_what_the_hand_does_not(name):
    agent = agents.load(name, seed=0)
    env = gym.make(ENV, strict=True)
    observation, _ = env.reset(seed=0, options={"cards": "10 A 6 7"})
    for _ in range(3):  # a bet, insurance and a move
        action, _ = agent.predict(observation, action_masks=np.ones(15, bool))
        assert env.action_masks()[action]
        observation = env.step(action)[0]


@pytest.mark.parametrize(
    ("legal", "moves"),
    [
        (np.array([1, 1, 1, 0], np.int8), {"stand", "hit", "double"}),
        (np.array([True, True]), {"stand", "hit"}),
        (np.array([1, 0], np.int8), {"stand"}),
    ],
)
def test_the_short_masks_of_the_tabular_wrapper_are_read_as_masks(legal, moves):
    assert set(agents.load("exact").advise([5, 6], 6, legal=legal).values) == moves
