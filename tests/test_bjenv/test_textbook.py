import math
import warnings
from collections import Counter

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env

import bjenv

NAME = "bjenv/Textbook-v0"


def values_of(env, choose):
    """`choose` picks from a state's two action values."""
    values = dict.fromkeys(env.P, 0.0)
    for _ in range(20):
        for state, actions in env.P.items():
            both = [
                sum(
                    p * (reward + (0 if over else values[after]))
                    for p, after, reward, over in moves
                )
                for moves in actions.values()
            ]
            values[state] = choose(state, both)
    return values


def test_the_books_figures():
    values = values_of(gym.make(NAME).unwrapped, lambda state, both: both[state[0] < 20])
    assert values[13, 2, 1] == pytest.approx(-0.2772, abs=5e-5)  # Example 5.4
    assert values[20, 1, 0] == pytest.approx(0.15, abs=0.005)


@pytest.mark.parametrize(("options", "best"), [({}, -0.043113), ({"sab": False}, -0.046556)])
def test_the_value_of_best_play(options, best):
    env = gym.make(NAME, **options).unwrapped
    values = values_of(env, lambda _, both: max(both))
    assert sum(p * values[state] for state, p in env.starts.items()) == pytest.approx(
        best, abs=1e-6
    )
    for actions in env.P.values():
        assert [sum(t[0] for t in moves) for moves in actions.values()] == pytest.approx([1, 1])


@pytest.mark.parametrize("options", [{}, {"sab": False}, {"sab": False, "natural": True}], ids=str)
def test_it_is_equal_in_law_to_gymnasiums(options):
    """A chi-square over whole outcomes, within 4 standard errors of its mean."""

    def outcomes(env, seed):
        counts = Counter()
        for episode in range(25_000):
            (state, _), over, steps = env.reset(seed=None if episode else seed), False, 0
            first = state
            while not over:  # now and then it hits a natural too
                state, reward, over, _, _ = env.step(
                    int(state[0] < 17 or episode % 9 == steps == 0)
                )
                steps += 1
            counts[first[0] == 21, first[1] in (1, 10), state[0], state[2], reward] += 1
        return counts

    envs = gym.make(NAME, **options), gym.make("Blackjack-v1", **options)
    assert envs[0].observation_space == envs[1].observation_space
    assert envs[0].action_space == envs[1].action_space
    ours, theirs = outcomes(envs[0], 1), outcomes(envs[1], 2)
    cells = [cell for cell, count in (ours + theirs).items() if count >= 10]
    square = sum((ours[cell] - theirs[cell]) ** 2 / (ours[cell] + theirs[cell]) for cell in cells)
    assert square < len(cells) + 4 * math.sqrt(2 * len(cells))


def test_a_start_state_and_bad_input():
    env = bjenv.TextbookEnv(sab=False, natural=True)
    with warnings.catch_warnings(action="error"):
        check_env(gym.make(NAME).unwrapped)
    assert env.reset(seed=0, options={"state": [13, 2, True]})[0] == (13, 2, 1)
    assert env.reset(options={"state": (21, 6, 2)})[0] == (21, 6, 1)
    assert env.step(0)[1:3] == (1.5, True)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)
    for state in ((22, 2, 0), (11, 2, 1), (13, 11, 0), (13, 2), 13):
        with pytest.raises(ValueError, match="a state is"):
            env.reset(options={"state": state})
    with pytest.warns(UserWarning, match="'cards'"):
        env.reset(options={"cards": "A K"})
    with pytest.raises(ValueError, match="stick"):
        env.step(2)
