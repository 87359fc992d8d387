"""`Textbook-v0`, checked against Sutton and Barto's figures and Gymnasium's env."""

import math
import warnings
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import bjenv

TEXTBOOK = "bjenv/Textbook-v0"


def state_values(env, backup):
    """Iterate to the state values. `backup` picks one of a state's two action values."""

    def action_value(transitions):
        return sum(
            p * (reward + (0 if terminated else values[next_state]))
            for p, next_state, reward, terminated in transitions
        )

    values = dict.fromkeys(env.P, 0.0)
    for _ in range(20):
        for state, actions in env.P.items():
            q = [action_value(transitions) for transitions in actions.values()]
            values[state] = backup(state, q)
    return values


def test_state_values_match_sutton_and_barto():
    values = state_values(gym.make(TEXTBOOK).unwrapped, lambda state, q: q[state[0] < 20])
    assert values[13, 2, 1] == pytest.approx(-0.2772, abs=5e-5)  # Example 5.4
    assert values[20, 1, 0] == pytest.approx(0.15, abs=0.005)


@pytest.mark.parametrize(("options", "best"), [({}, -0.043113), ({"sab": False}, -0.046556)])
def test_the_value_of_optimal_play(options, best):
    env = gym.make(TEXTBOOK, **options).unwrapped
    values = state_values(env, lambda _, q: max(q))
    start_value = sum(p * values[state] for state, p in env.starts.items())
    assert start_value == pytest.approx(best, abs=1e-6)
    for actions in env.P.values():
        totals = [sum(p for p, *_ in transitions) for transitions in actions.values()]
        assert totals == pytest.approx([1, 1])


@pytest.mark.parametrize("options", [{}, {"sab": False}, {"sab": False, "natural": True}], ids=str)
def test_outcomes_are_distributed_as_in_gymnasiums_env(options):
    """The chi-square statistic of the outcomes is within 4 standard errors of its mean."""

    def outcomes(env, seed):
        counts = Counter()
        for episode in range(25_000):
            first, _ = env.reset(seed=None if episode else seed)
            hit = first[0] < 17 or episode % 9 == 0  # so that some naturals are hit too
            terminated = False
            while not terminated:
                state, reward, terminated, _, _ = env.step(int(hit))
                hit = state[0] < 17
            counts[first[0] == 21, first[1] in (1, 10), state[0], state[2], reward] += 1
        return counts

    envs = gym.make(TEXTBOOK, **options), gym.make("Blackjack-v1", **options)
    assert envs[0].observation_space == envs[1].observation_space
    assert envs[0].action_space == envs[1].action_space
    ours, theirs = outcomes(envs[0], 1), outcomes(envs[1], 2)
    cells = [cell for cell, count in (ours + theirs).items() if count >= 10]
    chi_square = sum(
        (ours[cell] - theirs[cell]) ** 2 / (ours[cell] + theirs[cell]) for cell in cells
    )
    assert chi_square < len(cells) + 4 * math.sqrt(2 * len(cells))


@pytest.mark.parametrize("options", [{}, {"sab": False, "natural": True}], ids=str)
def test_the_vector_env_samples_the_model(options):
    """The chi-square statistic of its deals and steps is within 4 standard errors of its mean."""
    envs, game = gym.make_vec(TEXTBOOK, 50_000, **options), bjenv.TextbookEnv(**options)
    actions = np.arange(50_000) % 2
    observations, _ = envs.reset(seed=0)
    assert observations in envs.observation_space
    expected = Counter()
    for state, p in game.starts.items():
        for action, transitions in game.P[state].items():
            for q, (total, up, kind), reward, ended in transitions:
                key = state[0], action, total, up, min(kind, 1), reward, ended
                expected[key] += 25_000 * p * q
    after, rewards, terminated, _, _ = envs.step(actions)
    seen = Counter(zip(observations[0], actions, *after, rewards, terminated, strict=True))
    assert seen.keys() <= expected.keys()
    terms = [(seen[key] - mean) ** 2 / mean for key, mean in expected.items() if mean > 5]
    assert abs(sum(terms) - len(terms)) < 4 * math.sqrt(2 * len(terms))

    (totals, _, _), rewards, ended_again, _, _ = envs.step(actions)
    assert not rewards[terminated].any()
    assert not ended_again[terminated].any()
    assert totals[terminated].max() == 21


def test_the_vector_envs_seeds_options_and_refusals():
    envs = gym.make_vec(TEXTBOOK, 100)
    with pytest.raises(gym.error.ResetNeeded):
        envs.step(np.zeros(100, int))
    first, again, other = (np.array(envs.reset(seed=seed)[0]) for seed in (0, 0, 1))
    assert ((first == again).all(), (first[:, 1:] == other[:, :-1]).all()) == (True, False)
    assert (np.transpose(envs.reset(options={"state": (13, 2, 1)})[0]) == (13, 2, 1)).all()
    for actions in (np.full(100, 2), np.full(100, -1), np.zeros(100), [0]):
        with pytest.raises(ValueError, match="100 actions"):
            envs.step(actions)
    with pytest.raises(ValueError, match="vectorization_mode='sync'"):
        gym.make_vec(TEXTBOOK, 2, render_mode="ansi")
    with pytest.raises(ValueError, match="vectorization_mode='sync'"):
        envs.reset(seed=list(range(100)))


def test_a_start_state_and_bad_input():
    env = bjenv.TextbookEnv(sab=False, natural=True)
    with warnings.catch_warnings(action="error"):
        check_env(gym.make(TEXTBOOK).unwrapped)
    assert env.reset(seed=0, options={"state": [13, 2, True]})[0] == (13, 2, 1)
    assert env.reset(options={"state": (21, 6, 2)})[0] == (21, 6, 1)
    assert env.step(0)[1:3] == (1.5, True)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)
    for state in ((22, 2, 0), (11, 2, 1), (13, 11, 0), (13, 2), 13):
        with pytest.raises(ValueError, match="a state is"):
            env.reset(options={"state": state})
    with pytest.raises(ValueError, match="must be one of state, not 'cards'"):
        env.reset(options={"cards": "A K"})
    with pytest.raises(ValueError, match="stick"):
        env.step(2)


def test_it_renders_in_every_mode(capsys):
    def frames(mode):
        env = gym.make("bjenv/Textbook-v0", render_mode=mode)
        env.reset(seed=0, options={"state": (17, 1, 1)})
        return env.render(), env.step(0)[1], env.render()

    before, reward, after = frames("ansi")
    assert before == "Dealer   A ??\nPlayer   soft 17\nTo do: stick, hit\n"
    assert after.endswith(f"Result {reward:+g}\n")
    assert frames("human") == (None, reward, None)
    assert capsys.readouterr().out == f"{before}\n" * 2 + f"{after}\n" * 2
    first, _, last = frames("rgb_array")
    assert (first.shape, first.dtype) == ((544, 960, 3), "uint8")
    assert (first != last).any()
