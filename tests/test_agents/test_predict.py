"""The compiled `predict`, and policies that take the mask in their observation."""

import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from support import ENV, ROOT

import agents
from agents.policies.decisions import read_observations
from bjenv import BlackjackEnv
from bjenv.checks import InputError
from bjenv.wrappers import MaskInObservation, Tabular


def positions(**options):
    envs, rng = gym.make_vec(ENV, 4000, rules="2D LS", **options), np.random.default_rng(0)
    masks = envs.reset(seed=0)[1]["action_mask"]
    for _ in range(9):
        observations, *_, infos = envs.step((rng.random(masks.shape) * masks).argmax(axis=1))
        masks = infos["action_mask"]
    return observations, masks


@pytest.mark.parametrize(
    ("name", "observe"),
    [("advisor", "shoe"), ("advisor-hilo", "count"), ("hilo", "count"), ("basic", "hand")],
)
def test_it_makes_the_choice_that_the_agents_scores_give_under_any_mask(name, observe):
    bets = [5, 1, 20, 2]
    agent, (observations, masks) = (
        agents.load(name, "2D LS", bets),
        positions(observe=observe, bets=bets),
    )
    narrowed = masks * (np.random.default_rng(1).random(masks.shape) < 0.7)
    for given in (masks, narrowed, np.ones_like(masks)):
        read = given.astype(bool)
        decisions = read_observations(
            observations, observations.shape[1], agent.observed_count, read
        )
        actions, _ = agent.predict(observations, action_masks=given)
        assert (actions == agent._best_actions(decisions, read, None)).all()
        assert (given[range(4000), actions] | ~given.any(axis=1)).all()
    assert (actions == agent.predict(observations, action_masks=masks)[0]).all()
    assert len(set(actions)) >= 7


def test_any_array_layout_thread_or_copy_gives_the_same_actions():
    agent, (observations, masks) = agents.load("advisor", "2D LS"), positions()
    expected, _ = agent.predict(observations, action_masks=masks)
    frozen = observations.copy()
    frozen.flags.writeable = False
    for given in (frozen, np.asfortranarray(observations), observations.astype(float)):
        assert (agent.predict(given, action_masks=np.asfortranarray(masks))[0] == expected).all()
    assert (agent.predict(observations[::3])[0] == expected[::3]).all()
    assert (pickle.loads(pickle.dumps(agent)).predict(observations)[0] == expected).all()
    assert agent.predict(observations[:0])[0].shape == (0,)
    with ThreadPoolExecutor(4) as pool:
        for actions, _ in pool.map(agent.predict, [observations] * 100):
            assert (actions == expected).all()


@pytest.mark.parametrize("entry", [0, 9, 22, 23, 35, 51, 54, 55, 56, 60])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_an_observation_that_is_not_finite_is_refused(entry, value):
    observations, _ = positions()
    observations[3000:, entry] = value
    with pytest.raises(InputError, match="not observations"):
        agents.load("advisor").predict(observations)


def test_the_first_few_rows_are_not_compiled_and_get_the_same_actions(tmp_path):
    observations = positions()[0][:30]
    np.save(tmp_path / "observations.npy", observations)
    code = (
        "import sys, agents, numpy, bjenv.engine.jit as jit; jit._Kernel._compile = None; "
        "print(agents.load('advisor').predict(numpy.load(sys.argv[1]))[0].tolist())"
    )
    words = [sys.executable, "-c", code, tmp_path / "observations.npy"]
    printed = subprocess.check_output(words, cwd=ROOT, text=True)
    assert (
        printed
        == f"{agents.load('advisor').predict(np.tile(observations, (9, 1)))[0][:30].tolist()}\n"
    )


def test_mask_in_observation():
    env = MaskInObservation(Tabular(gym.make(ENV)), "obs", "mask")
    observation, info = env.reset(seed=0, options={"cards": "8 6 8"})
    assert (observation["obs"], observation["mask"].tolist()) == ((16, 6, 0, 1, 1), [1] * 4)
    assert observation["mask"] is not info["action_mask"]
    with warnings.catch_warnings(action="ignore"):  # it warns of any wrapper
        check_env(MaskInObservation(gym.make(ENV)))
    with pytest.raises(InputError, match="vectorization_mode='sync'"):
        MaskInObservation(gym.make_vec(ENV, 2))
    with pytest.raises(InputError, match="cannot both"):
        MaskInObservation(gym.make(ENV), "action_mask")


def test_a_model_that_was_trained_behind_it_plays_as_it_does_in_its_env():
    def make():
        halved = gym.wrappers.TransformObservation(gym.make(ENV), lambda each: each / 2, None)
        return MaskInObservation(halved, "obs", "mask")

    envs = VecNormalize(DummyVecEnv([make]))
    model = PPO("MultiInputPolicy", envs, n_steps=64, seed=0).learn(64)
    observations, masks = positions()
    own, _ = model.predict(
        envs.normalize_obs({"obs": observations / 2, "mask": masks}), None, None, True
    )
    assert (agents.load(model).predict(observations, action_masks=masks)[0] == own).all()
    assert agents.evaluate(model, rounds=500, regret_shoes=1).rounds == 500
    flat = PPO("MlpPolicy", gym.wrappers.FlattenObservation(make()), n_steps=64)
    with pytest.raises(InputError, match="must have FlattenObservation inside MaskInObservation"):
        agents.load(flat)


def test_other_libraries_objects_are_refused_with_the_cause():
    class Agent(torch.nn.Module):  # as in CleanRL
        def __init__(self):
            super().__init__()
            self.actor = torch.nn.Linear(67, 15)

    class Policy(Agent):  # as in Tianshou
        def forward(self, batch, state=None, model=None):
            return self.actor(batch.obs)

    with pytest.raises(InputError, match=r"Agent has no forward.*such as its actor"):
        agents.load(Agent())
    with pytest.raises(InputError, match=r"Policy takes 3 arguments.*the network in it"):
        agents.load(Policy())
    with pytest.raises(InputError, match=r"options as keywords.*RLlib"):
        BlackjackEnv({"rules": "vegas"})
