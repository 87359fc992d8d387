"""The PettingZoo env."""

import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from pettingzoo.test import api_test, seed_test
from support import ENV, legal_action

from bjenv import Action, multiseat

OPTIONS = [
    {},
    {"episode": "shoe"},
    {"episode": "bankroll", "bankroll": 10, "max_rounds": 30},
    {"rules": ["SD 95%", "ES"], "observe": "cards", "show_rules": True, "bets": (0, 1)},
]


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("seats", [1, 3, 7])
def test_pettingzoo_checks(seats, options):
    with warnings.catch_warnings(action="ignore"):  # PettingZoo warns of Dict observations
        api_test(multiseat.env(seats, **options), num_cycles=200)
        seed_test(lambda: multiseat.env(seats, **options))


@pytest.mark.parametrize("options", OPTIONS)
def test_one_seat_equals_the_single_env(options):
    env = multiseat.env(1, version=1, **options)
    single = gym.make(ENV, **options)
    env.reset(seed=5)
    observation, info = single.reset(seed=5)
    rng = np.random.default_rng(0)
    result = (0.0, False, False)  # reward, terminated, truncated
    for _ in range(300):
        seat_obs, *seat_result, seat_info = env.last()
        assert (seat_obs["observation"].tolist(), *seat_result) == (observation.tolist(), *result)
        assert data_equivalence(
            seat_info | {"action_mask": seat_obs["action_mask"]}, info, exact=True
        )
        if any(result[1:]):
            env.reset()
            observation, info = single.reset()
            result = (0.0, False, False)
        else:
            action = legal_action(seat_obs["action_mask"], rng)
            env.step(action)
            observation, *result, info = single.step(action)


def test_each_seat_gets_its_accumulated_reward_and_a_ruined_seat_leaves():
    env = multiseat.env(2, episode="bankroll", bankroll=2, bets=(1, 2))
    env.reset(seed=0, options={"cards": "10 10 10 6 10 9"})
    for action in (8, 7, Action.STAND, Action.STAND):
        env.step(action)
    assert (env.agent_selection, *env.last()[1:3]) == ("seat_0", -2, True)
    env.step(None)
    assert (env.agents, *env.last()[1:3]) == (["seat_1"], 1, False)
    assert env.last()[4]["running_count"] == -3


def test_an_illegal_action_stays_flagged_until_the_seat_acts_again():
    env = multiseat.env(2)
    env.reset(seed=0, options={"cards": "10 10 10 6 10 9"})
    env.step(Action.HIT)
    env.step(7)
    assert [info["illegal_action"] for info in env.infos.values()] == [True, False]


def test_the_phase_is_a_number_and_the_mask_is_only_in_the_observation():
    env = multiseat.env(2)
    env.reset(seed=0)
    observation, *_, info = env.last()
    assert (info["phase"], observation["action_mask"].sum()) == (0, 8)
    assert "action_mask" not in info


def test_an_unknown_option_of_reset_is_refused():
    with pytest.raises(ValueError, match="no option 'card'; did you mean 'cards'"):
        multiseat.env(2).reset(seed=0, options={"card": "A 6 K"})
