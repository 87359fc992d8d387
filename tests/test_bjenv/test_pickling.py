"""Objects that are unpickled from read-only buffers, as Ray and joblib do it, own their memory."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from support import ENV, legal_action

import agents
from bjenv import Table
from bjenv.multiseat import MultiSeatEnv
from bjenv.sb3 import BlackjackVecEnv

OPTIONS = [{}, {"observe": "cards", "rules": ["vegas", "european"], "luck_free": True}]


def assert_a_copy_plays_alike(original, play):
    """`play` changes an object and returns what it saw. The pickle's buffers must not change."""
    buffers = []
    data = pickle.dumps(original, protocol=5, buffer_callback=buffers.append)
    read_only = [bytes(buffer.raw()) for buffer in buffers]
    before = [bytearray(buffer) for buffer in read_only]
    assert before
    np.testing.assert_equal(play(pickle.loads(data, buffers=read_only)), play(original))
    assert read_only == before


def random_steps(env):
    rng = np.random.default_rng(0)
    return [env.step(legal_action(env.action_masks(), rng))[:3] for _ in range(50)]


@pytest.mark.parametrize("options", OPTIONS)
def test_the_single_env(options):
    env = gym.make(ENV, episode="bankroll", **options).unwrapped
    env.reset(seed=0)
    assert_a_copy_plays_alike(env, random_steps)


@pytest.mark.parametrize("options", OPTIONS)
def test_the_vector_envs(options):
    envs = gym.make_vec(ENV, 3, **options)
    envs.reset(seed=0)
    assert_a_copy_plays_alike(envs, random_steps)
    assert_a_copy_plays_alike(envs, lambda envs: envs.reset(seed=1, options={"rules": "SD"}))
    sb3_envs = BlackjackVecEnv(3, seed=0, **options)
    sb3_envs.reset()
    assert_a_copy_plays_alike(sb3_envs, random_steps)


def test_the_multi_seat_env():
    def play(env):
        for _ in range(20):
            env.step(env.last()[0]["action_mask"].argmax())
        return env.last()

    env = MultiSeatEnv(2, episode="bankroll")
    env.reset(seed=0)
    assert_a_copy_plays_alike(env, play)


def test_a_table():
    def play(table):
        table.bet(5)
        table.deal()
        return table.view()

    assert_a_copy_plays_alike(Table(seed=0), play)


@pytest.mark.parametrize("name", ["advisor", "hilo", "ppo"])
def test_an_agent(name):
    def play(agent):
        return agents.evaluate(agent, rounds=2000, regret_shoes=0).mean

    agent = agents.load(name)
    play(agent)  # this fills its caches, which are pickled too
    assert_a_copy_plays_alike(agent, play)
