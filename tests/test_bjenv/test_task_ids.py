"""The ids of the benchmark tasks, in each way of making an env."""

import hashlib
import warnings
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common import env_checker
from stable_baselines3.common.env_util import make_vec_env
from support import ENV

from bjenv import BlackjackVectorEnv, Rules
from bjenv.sb3 import BlackjackVecEnv

HELD_OUT = ["8D H17 6:5 80%", "2D NDAS D10 60%", "4D ENHC ES10 70%", "SD H17 RSA LS 50%"]
# Each id, the options that are passed with it, and the same env's options as `Blackjack-v1`.
DEFINITIONS = [
    ("bjenv/Play-v0", {}, {"rules": "CSM", "bets": [1], "observe": "hand"}),
    ("bjenv/Bet-v0", {}, {"risk_aversion": 1 / 700}),
    ("bjenv/Memory-v0", {}, {"risk_aversion": 1 / 700, "observe": "cards", "episode": "shoe"}),
    ("bjenv/Bankroll-v0", {}, {"episode": "bankroll", "bankroll": 100, "max_rounds": 1000}),
    ("bjenv/Transfer-v0", {"split": "test"}, {"rules": HELD_OUT, "bets": [1], "show_rules": True}),
]


@pytest.mark.parametrize("luck_free", [False, True])
@pytest.mark.parametrize(("name", "options", "definition"), DEFINITIONS)
def test_every_way_of_making_a_task_gives_its_definition(name, options, definition, luck_free):
    options = options | {"luck_free": luck_free}
    same_step = {"autoreset_mode": "SameStep"}
    expected = gym.make_vec(ENV, 2, **same_step, **definition, luck_free=luck_free)
    native = gym.make_vec(name, 2, **same_step, **options)
    assert isinstance(native, BlackjackVectorEnv)
    singles = gym.make_vec(name, 2, "sync", vector_kwargs=same_step, **options)
    sb3_envs = [
        make_vec_env(name, 2, seed=5, env_kwargs=options),
        BlackjackVecEnv(2, seed=5, task=name, **options),
    ]
    sb3_envs[0]._seeds = seeds = list(sb3_envs[1].seed(5))
    observations = [envs.reset(seed=seeds)[0] for envs in (expected, native, singles)]
    observations += [envs.reset() for envs in sb3_envs]
    rng = np.random.default_rng(0)
    for _ in range(400):
        assert all(np.array_equal(each, observations[0]) for each in observations)
        masks = expected.action_masks()
        actions = (rng.random(masks.shape) * masks).argmax(axis=1)
        steps = [envs.step(actions) for envs in (expected, native, singles, *sb3_envs)]
        observations, rewards = zip(*(step[:2] for step in steps), strict=True)
        assert np.allclose(rewards, rewards[0])


@pytest.mark.parametrize("name", [name for name, *_ in DEFINITIONS])
def test_both_libraries_checkers_pass_a_task_without_a_warning(name):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make(name).unwrapped)
        env_checker.check_env(gym.make(name))


def test_the_training_tables_are_fixed_and_hold_the_test_tables_out():
    tables = gym.make("bjenv/Transfer-v0").unwrapped.all_rules
    assert gym.make_vec("bjenv/Transfer-v0", 2, split="train").all_rules == tables
    assert len(set(tables)) == 1000
    # Published results depend on this list, so a change to it needs a new version of the id.
    assert (
        hashlib.sha256("\n".join(map(str, tables)).encode()).hexdigest()[:16] == "a45dde97aca2eec5"
    )
    held_out = [Rules.of(table) for table in HELD_OUT]
    assert not {replace(r, penetration=0) for r in tables} & {
        replace(r, penetration=0) for r in held_out
    }
    for name in vars(Rules()):  # no held-out table has a rule that training never shows
        assert {getattr(r, name) for r in held_out} <= {getattr(r, name) for r in tables}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("bjenv/Play-v0", {"rules": "standard"}, "rules would change the play task"),
        ("bjenv/Bet-v0", {"risk_aversion": 0}, "risk_aversion would change"),
        ("bjenv/Bet-v0", {"bankroll": 100}, "which has no bankroll"),
        ("bjenv/Memory-v0", {"observe": "shoe"}, "which has observe=cards"),
        ("bjenv/Transfer-v0", {"rules": HELD_OUT}, "its own list of tables"),
        ("bjenv/Transfer-v0", {"split": "dev"}, "split must be"),
        ("bjenv/Bet-v0", {"split": "test"}, "has no split"),
    ],
)
def test_an_option_that_would_change_a_task_is_refused(name, options, message):
    for make in (gym.make, gym.make_vec, lambda name, **kw: BlackjackVecEnv(task=name, **kw)):
        with pytest.raises(ValueError, match=message):
            make(name, **options)


def test_options_that_leave_a_task_as_it_is_are_taken():
    env = gym.make("bjenv/Play-v0", rules={"penetration": 0}, bets=[1], render_mode="ansi")
    env.reset(seed=0)
    assert "Player" in env.render()
    assert gym.make(env.spec).unwrapped.rules == Rules(penetration=0)
