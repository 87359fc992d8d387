import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from pettingzoo.test import api_test, seed_test
from support import ENV, legal_action

from bjenv import Action, multiseat

EPISODES = [{}, {"episode": "shoe"}, {"episode": "bankroll", "bankroll": 10, "max_rounds": 30}]
EPISODES += [{"rules": ["SD 95%", "ES"], "observe": "cards", "show_rules": True, "bets": (0, 1)}]


@pytest.mark.parametrize("options", EPISODES)
@pytest.mark.parametrize("seats", [1, 3, 7])
def test_pettingzoo_checks(seats, options):
    with warnings.catch_warnings(action="ignore"):  # it frowns on any Dict observation but its own
        api_test(multiseat.env(seats, **options), num_cycles=200)
        seed_test(lambda: multiseat.env(seats, **options))


@pytest.mark.parametrize("options", EPISODES)
def test_one_seat_is_the_single_env(options):
    table, single = multiseat.env(1, version=1, **options), gym.make(ENV, **options)
    table.reset(seed=5)
    observation, info = single.reset(seed=5)
    generator, result = np.random.default_rng(0), (0.0, False, False)
    for _ in range(300):
        seen, *ours, our_info = table.last()
        assert (seen["observation"].tolist(), *ours) == (observation.tolist(), *result)
        assert data_equivalence(our_info | {"action_mask": seen["action_mask"]}, info, exact=True)
        if any(result[1:]):
            table.reset()
            (observation, info), result = single.reset(), (0.0, False, False)
        else:
            table.step(action := legal_action(seen["action_mask"], generator))
            observation, *result, info = single.step(action)


def test_each_seat_gets_what_accrued_and_a_ruined_seat_leaves():
    table = multiseat.env(2, episode="bankroll", bankroll=2, bets=(1, 2))
    table.reset(seed=0, options={"cards": "10 10 10 6 10 9"})
    for action in (8, 7, Action.STAND, Action.STAND):
        table.step(action)
    assert (table.agent_selection, *table.last()[1:3]) == ("seat_0", -2, True)
    table.step(None)
    assert (table.agents, *table.last()[1:3]) == (["seat_1"], 1, False)
    assert table.last()[4]["running_count"] == -3


def test_an_illegal_action_stays_flagged_until_the_seat_acts_again():
    table = multiseat.env(2)
    table.reset(seed=0, options={"cards": "10 10 10 6 10 9"})
    table.step(Action.HIT)
    table.step(7)
    assert [info["illegal_action"] for info in table.infos.values()] == [True, False]


def test_the_first_version_names_its_phases():
    table = multiseat.env(2)
    table.reset(seed=0)
    assert table.last()[4]["phase"] == "bet"
    assert table.last()[4]["action_mask"].sum() == 8
