"""The compiled vector env behind `gym.make_vec("bjenv/Textbook-v0")`."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.jit import Array, row_kernel
from bjenv.engine.shoe import random_bits
from bjenv.engine.state import record
from bjenv.envs.core import MAX_NUM_ENVS
from bjenv.envs.textbook import SOFT, TextbookEnv

_ENV = record(rng_state="u8", state="i4", ended="?")
_OUTCOME = record(below="f8", reward="f8", state="i4", terminated="?")  # `below` is cumulative
_MAX_OUTCOMES = 10
_DEALS = 13**3  # equally likely


class TextbookVectorEnv(VectorEnv[Any, Array, Array]):
    """Copies of `TextbookEnv(natural, sab)`, which sample its model `P` in one compiled call.

    An env whose episode has ended spends its next step on the reset. For another autoreset mode,
    for wrappers of single envs or to render, pass `vectorization_mode="sync"` to `gym.make_vec`.
    """

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(self, num_envs: int = 1, natural: bool = False, sab: bool = True, **others: Any):
        for name in (name for name, value in others.items() if value is not None):
            raise InputError(f"for {name}, pass vectorization_mode='sync' to gym.make_vec")
        self.num_envs = checks.integer("num_envs", num_envs, 1, MAX_NUM_ENVS)
        self._game = game = TextbookEnv(natural, sab)
        self.single_observation_space = game.observation_space
        self.single_action_space = game.action_space
        self.observation_space = batch_space(game.observation_space, self.num_envs)
        self.action_space = batch_space(game.action_space, self.num_envs)

        self._indexes = indexes = {state: index for index, state in enumerate(game.P)}
        self._observations = np.minimum(list(game.P), [31, 10, SOFT])  # [state, entry]
        repeats = [round(p * _DEALS) for p in game.starts.values()]
        self._deals = np.repeat([indexes[state] for state in game.starts], repeats)
        self._outcomes = np.zeros((len(indexes), 2, _MAX_OUTCOMES), _OUTCOME)
        self._outcomes["below"] = 1
        for state, actions in game.P.items():
            for action, transitions in actions.items():
                below = [*np.cumsum([p for p, *_ in transitions[:-1]]), 1]
                rows = zip(below, transitions, strict=True)
                outcomes = [(p, won, indexes[after], ends) for p, (_, after, won, ends) in rows]
                self._outcomes[indexes[state], action, : len(outcomes)] = outcomes
        self._envs = np.zeros(0, _ENV)  # empty until the first reset

    def reset(
        self, *, seed: int | Sequence[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Deal every env a hand from `seed`, or start each in the "state" that `options` gives."""
        if np.iterable(seed):
            raise InputError("give one seed, or pass vectorization_mode='sync' to gym.make_vec")
        start = self._game.start_state(options)
        super().reset(seed=None if seed is None else checks.integer("seed", seed, 0))
        self._envs = np.zeros(self.num_envs, _ENV)
        self._envs["rng_state"] = self.np_random.bit_generator.random_raw(self.num_envs)
        self._envs["ended"] = True
        self.step(np.zeros(self.num_envs, np.int64))
        if start:
            self._envs["state"] = self._indexes[start]
        return tuple(self._observations[self._envs["state"]].T.copy()), {}

    def step(self, actions: Array) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        """Stick in each env where `actions` has 0, and hit where it has 1."""
        size, actions = self.num_envs, np.asarray(actions)
        if not len(self._envs):
            raise gym.error.ResetNeeded("call reset() to begin an episode before step()")
        if actions.shape != (size,) or actions.dtype.kind not in "biu" or (actions >> 1).any():
            raise InputError(f"expected {size} actions, each 0 (stick) or 1 (hit)")
        outputs = np.empty((3, size), np.int64), np.empty(size), np.empty(size, bool)
        model = self._outcomes, self._deals, self._observations
        _step_all(self._envs, np.ascontiguousarray(actions, np.int64), *model, *outputs)
        observations, rewards, terminated = outputs
        return tuple(observations), rewards, terminated, np.zeros(size, bool), {}


@row_kernel
def _step_all(
    envs: Array,
    actions: Array,
    outcomes: Array,  # [state, action, outcome]
    deals: Array,
    observation_by_state: Array,
    observations: Array,  # [entry, env]; this and the rest are outputs
    rewards: Array,
    terminated: Array,
) -> None:
    for index in range(len(envs)):
        env = envs[index]
        uniform = (random_bits(env) >> np.uint64(11)) * 2.0**-53
        choices, chosen = outcomes[env.state, actions[index]], 0
        for i in range(_MAX_OUTCOMES - 1):
            chosen += uniform >= choices[i].below
        outcome, is_reset = choices[chosen], env.ended
        env.state = deals[int(uniform * _DEALS)] if is_reset else outcome.state
        rewards[index] = 0.0 if is_reset else outcome.reward
        terminated[index] = env.ended = outcome.terminated and not is_reset
        for entry in range(3):
            observations[entry, index] = observation_by_state[env.state, entry]
