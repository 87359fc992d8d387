"""With NUMBA_DISABLE_JIT=1, everything runs as ordinary Python and gives the same results."""

import os
import subprocess
import sys

from support import ROOT

PROGRAM = """
import gymnasium as gym
import numpy as np

import agents
from bjenv import multiseat, solver

rng = np.random.default_rng(0)
extras = {"observe": "cards", "show_rules": True, "rules": ["vegas", "european"]}
for options in ({"luck_free": True}, extras):
    env = gym.make("bjenv/Blackjack-v1", **options)
    observation, info = env.reset(seed=1)
    for _ in range(300):
        action = rng.choice(np.flatnonzero(info["action_mask"]))
        observation, reward, terminated, _, info = env.step(action)
        print(observation.round(3).tolist(), round(reward, 6), type(reward), type(terminated))
        if terminated:
            observation, info = env.reset()

envs = gym.make_vec("bjenv/Blackjack-v1", 5, autoreset_mode="SameStep")
envs.reset(seed=1)
for _ in range(50):
    observations, rewards, *_ = envs.step((rng.random((5, 15)) * envs.action_masks()).argmax(1))
    print(observations.round(3).tolist(), rewards)

copies = envs.redealt(0), env.redealt(0, num_envs=40), gym.make_vec("bjenv/Textbook-v0", 40)
copies[2].reset(seed=0)
for _ in range(8):
    print([each.step(np.zeros(each.num_envs, int))[1].tolist() for each in copies])
advisor = agents.load("advisor")
print(advisor.predict(np.tile(observations, (8, 1)))[0])

env = multiseat.env(3)
env.reset(seed=0)
for _ in env.agent_iter():
    observation, reward, terminated, *_ = env.last()
    env.step(None if terminated else observation["action_mask"].argmax())
    print(reward)

print([round(value, 9) for value in solver.action_values("standard", [8, 8], 10).values()])
for name in ("advisor", "random"):
    print(agents.evaluate(name, rounds=500, raw=True, regret_shoes=0).paths)
"""


def output(arguments, disable_jit, home, keys=""):
    environment = os.environ | {"NUMBA_DISABLE_JIT": disable_jit, "BJENV_HOME": str(home)}
    command = [sys.executable, "-W", "error::RuntimeWarning", *arguments]
    return subprocess.check_output(command, env=environment, input=keys, text=True)


def test_the_envs_the_solver_and_the_simulator(tmp_path):
    compiled, uncompiled = (output(["-c", PROGRAM], flag, tmp_path) for flag in "01")
    assert uncompiled.splitlines() == compiled.splitlines()


def test_a_seeded_game(tmp_path):
    """A table without resplitting has a basic strategy that is quicker to solve."""
    arguments = [ROOT / "play.py", "--seed", "3", "--rules", "SD SP2", "--rounds", "5"]
    compiled, uncompiled = (output(arguments, flag, tmp_path / flag, "\ns\n" * 20) for flag in "01")
    assert "5 rounds" in compiled
    assert uncompiled == compiled
