"""The vector envs for Gymnasium and Stable-Baselines3, checked against those libraries' own."""

import copy
import functools
import gc
import multiprocessing
import os

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from support import ENV, legal_action

from bjenv import BlackjackVectorEnv, IllegalMoveError

OPTIONS = [
    {},
    {"episode": "shoe", "rules": {"decks": 1, "penetration": 0.95}, "observe": "count"},
    {"episode": "bankroll", "bankroll": 12, "max_rounds": 4, "rules": "vegas", "count": "ko"},
    {"rules": ["SD 95%", "2D CSM ES"], "observe": "cards", "show_rules": True, "bets": (0, 1, 2)},
    {"rules": ["SD", "pot"], "episode": "bankroll", "max_rounds": 9},
    {"risk_aversion": 0.01, "episode": "shoe", "rules": "SD"},
]
STEP_LIMITS = [{"max_episode_steps": 2}, {"max_episode_steps": 10, "episode": "shoe"}]


def equal(ours, theirs):
    """Return whether two results are exactly equal, looking inside arrays of objects too."""
    if isinstance(ours, dict):
        return ours.keys() == theirs.keys() and all(equal(ours[k], theirs[k]) for k in ours)
    if isinstance(ours, tuple | list) or getattr(ours, "dtype", None) == np.dtype(object):
        return all(equal(*pair) for pair in zip(ours, theirs, strict=True))
    return data_equivalence(ours, theirs, exact=True)


@pytest.mark.parametrize("options", OPTIONS + STEP_LIMITS)
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("threads", [1, 3])
def test_equal_to_sync_vector_env(threads, mode, options):
    ours = gym.make_vec(ENV, 5, autoreset_mode=mode, threads=threads, **options)
    theirs = SyncVectorEnv([lambda: gym.make(ENV, **options)] * 5, autoreset_mode=mode)
    assert isinstance(ours, BlackjackVectorEnv)
    assert ours.metadata["autoreset_mode"] == mode
    assert equal(*(envs.reset(seed=[4, 9, 0, 7, 1]) for envs in (ours, theirs)))
    rng = np.random.default_rng(0)
    for turn in range(400):
        masks = ours.action_masks() | (turn % 7 == 0)  # every seventh step allows illegal actions
        actions = legal_action(masks, rng)
        result = ours.step(actions)
        infos = result[4]
        if "final_obs" in infos:  # it has zeros where Gymnasium has None
            rows = zip(infos["final_obs"], infos["_final_obs"], strict=True)
            infos["final_obs"] = [row if present else None for row, present in rows]
        assert equal(result, theirs.step(actions))
        if mode == AutoresetMode.DISABLED and (ended := result[2] | result[3]).any():
            assert equal(*(envs.reset(options={"reset_mask": ended}) for envs in (ours, theirs)))
        if turn == 200:
            ours = copy.deepcopy(ours)
            assert equal(*(envs.reset(options={"cards": "8 6 8"}) for envs in (ours, theirs)))
        if turn == 300:
            assert equal(*(envs.reset(options={"rules": "3D H17"}) for envs in (ours, theirs)))


def test_bad_actions_change_nothing():
    envs = gym.make_vec(ENV, 2, strict=True)
    with pytest.raises(gym.error.ResetNeeded):
        envs.step([7, 7])
    envs.reset(seed=0)
    before = envs._core.tables.tobytes()
    for actions in ([7], [7, 15], [-1, 7], [7.0, 7.0]):
        with pytest.raises(ValueError, match="whole number"):
            envs.step(actions)
    with pytest.raises(IllegalMoveError):
        envs.step([7, 1])
    assert envs._core.tables.tobytes() == before


@pytest.mark.parametrize("make", [gym.make, functools.partial(gym.make_vec, num_envs=3)])
def test_setting_np_random_reseeds_the_shoes_at_the_next_reset(make):
    def first_deal(first_seed, rng_seed):
        env = make(ENV)
        env.reset(seed=first_seed)
        env.np_random = np.random.default_rng(rng_seed)
        env.reset()
        return env.step(np.full(env.action_space.shape, 7))[0].tolist()

    assert first_deal(1, 5) == first_deal(2, 5) != first_deal(2, 6)


def test_async_vector_env():
    ours, theirs = (gym.make_vec(ENV, 2, vectorization_mode=mode) for mode in (None, "async"))
    assert equal(ours.reset(seed=[1, 5]), theirs.reset(seed=[1, 5]))
    for _ in range(20):
        actions = ours.action_masks().argmax(axis=1)
        assert equal(ours.step(actions), theirs.step(actions))
    theirs.close()


@pytest.mark.parametrize("options", OPTIONS)
def test_sb3_vec_env_equals_a_dummy_vec_env_of_monitors(options):
    from sb3_contrib.common.maskable.utils import get_action_masks
    from stable_baselines3.common.monitor import Monitor
    from stable_baselines3.common.vec_env import DummyVecEnv

    from bjenv.sb3 import BlackjackVecEnv

    ours = BlackjackVecEnv(4, **options)
    theirs = DummyVecEnv([lambda: Monitor(gym.make(ENV, **options))] * 4)
    assert ours.env_is_wrapped(Monitor) == theirs.env_is_wrapped(Monitor)
    assert ours.reset_infos == theirs.reset_infos
    theirs._seeds = list(ours.seed(2))
    rng = np.random.default_rng(0)
    for step in range(300):
        if step % 100 == 0:
            assert equal(ours.reset(), theirs.reset())
        masks = get_action_masks(ours)
        assert equal(masks, get_action_masks(theirs))
        actions = legal_action(masks | (step % 10 == 0), rng)
        results = ours.step(actions), theirs.step(actions)
        for info in (*results[0][3], *results[1][3]):
            assert "episode" not in info or info["episode"].pop("t") > 0
        assert equal(*results)
        assert equal(ours.reset_infos, theirs.reset_infos)
    assert gc.isenabled()


def test_a_model_logs_its_episodes_returns(capsys):
    from sb3_contrib import MaskablePPO

    from bjenv.sb3 import BlackjackVecEnv

    MaskablePPO("MlpPolicy", BlackjackVecEnv(4), n_steps=16, verbose=1).learn(64)
    assert "ep_rew_mean" in capsys.readouterr().out


def test_call_get_attr_and_set_attr_answer_as_sync_vector_env_does():
    options = {"rules": ["SD", "vegas", "pot"], "render_mode": "ansi", "risk_aversion": 0.5}
    ours, theirs = (
        gym.make_vec(ENV, 6, vectorization_mode=mode, **options) for mode in (None, "sync")
    )
    for envs in (ours, theirs):
        envs.reset(seed=list(range(6)))
        envs.step(np.full(6, 7))
        envs.set_attr("tag", list("abcdef"))
        envs.set_attr("level", 3)
    assert equal(ours.call("action_masks"), theirs.call("action_masks"))
    names = "render view rules bets risk_aversion action_space observation_space tag level"
    for name in names.split():
        assert ours.call(name) == ours.get_attr(name) == theirs.call(name)
    for name in ("bets", "rules", "strict", "observe"):
        with pytest.raises(AttributeError, match=f"cannot set {name}"):
            ours.set_attr(name, 1)
    for name in ("reset", "nothing"):
        with pytest.raises(AttributeError, match=name):
            ours.call(name)
    with pytest.raises(ValueError, match="expected 6 values"):
        ours.set_attr("tag", [1, 2])


def test_sb3_vec_env_answers_for_chosen_envs():
    from bjenv.sb3 import BlackjackVecEnv

    envs = BlackjackVecEnv(3, seed=0)
    envs.reset()
    envs.set_attr("tag", "x", [0, 2])
    assert envs.get_attr("tag", -1) == ["x"]
    assert not envs.has_attr("tag")
    assert "To do: bet" in envs.env_method("render", "ansi", indices=1)[0]
    with pytest.raises(TypeError):
        envs.env_method("action_masks", 1)
    with pytest.raises(AttributeError, match="cannot set bets"):
        envs.set_attr("bets", [1])


def test_misuse_is_refused_before_it_reaches_a_kernel():
    from bjenv.sb3 import BlackjackVecEnv

    with pytest.raises(TypeError, match="no option 'seats'"):
        gym.make_vec(ENV, 2, seats=50)
    envs = BlackjackVecEnv(2)
    envs.reset()
    with pytest.raises(RuntimeError, match="step_async"):
        envs.step_wait()


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_numpy_to_torch(mode):
    import torch

    envs = gym.wrappers.vector.NumpyToTorch(gym.make_vec(ENV, 8, autoreset_mode=mode))
    _, infos = envs.reset(seed=0)
    for _ in range(5):
        *columns, infos = envs.step(infos["action_mask"].argmax(dim=1))
        assert all(isinstance(column, torch.Tensor) for column in (*columns, infos["phase"]))
    env = gym.wrappers.NumpyToTorch(gym.make(ENV))
    env.reset(seed=0, options={"cards": [10, 6, 9]})
    assert env.step(torch.tensor(7))[4]["phase"] == 2


def step_and_send(envs, pipe):
    pipe.send(envs.step(np.full(4, 7))[0])


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot fork")
def test_threads_survive_a_fork():
    envs = gym.make_vec(ENV, 4, threads=2)
    envs.reset(seed=0)
    fork = multiprocessing.get_context("fork")
    parent_end, child_end = fork.Pipe()
    child = fork.Process(target=step_and_send, args=(envs, child_end), daemon=True)
    child.start()
    assert parent_end.poll(60)
    assert equal(parent_end.recv(), envs.step(np.full(4, 7))[0])
    child.join()
