"""The native vector environment behind `gym.make_vec`."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.envs.core import RENDER_FPS, RENDER_MODES, EnvCore, EnvOptionsMixin
from bjenv.envs.episode import RESET
from bjenv.game.rules import Rules


class BlackjackVectorEnv(EnvOptionsMixin, VectorEnv[Array, Array, Array]):
    """Many tables stepped in one compiled call, equal step for step to `SyncVectorEnv`.

    It takes the options of `BlackjackEnv`, `autoreset_mode`, `threads`, and `max_episode_steps` as
    `gym.make` does.
    """

    metadata = {  # noqa: RUF012
        "render_modes": RENDER_MODES,
        "render_fps": RENDER_FPS,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        *,
        threads: int = 1,
        **options: Any,
    ) -> None:
        self._take(core := EnvCore(num_envs, 1, **options))
        self.threads = checks.integer("threads", threads, 1, 1024)
        self.num_envs = len(core.tables)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self.render_mode = core.render_mode
        self.single_observation_space = core.layout.space()
        self.single_action_space = gym.spaces.Discrete(core.actions)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._everywhere = np.ones(self.num_envs, bool)
        self._started = np.zeros(self.num_envs, bool)
        self._ended = np.zeros(self.num_envs, bool)
        self._masks = np.zeros((self.num_envs, core.actions), np.int8)
        self._shuffler: np.random.Generator | None = None  # `np_random` at the last reset
        self._needs_shoes = np.ones(self.num_envs, bool)
        self._steps = np.zeros(self.num_envs, np.int64)  # in each episode, if there is a limit
        self.max_episode_steps = None
        if max_episode_steps not in (None, -1):
            self.max_episode_steps = checks.integer("max_episode_steps", max_episode_steps, 1)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Array, dict[str, Any]]:
        core = self._core
        seeds, start = self._seeds(seed), core.start_for(options, "reset_mask")
        chosen = np.asarray((options or {}).get("reset_mask", self._everywhere))
        if chosen.shape != (self.num_envs,) or chosen.dtype != bool:
            raise InputError(f"reset_mask must be {self.num_envs} booleans")
        if not (chosen | self._started).all():
            raise gym.error.ResetNeeded("the first reset() must cover every table")
        if self.np_random is not self._shuffler:
            self._needs_shoes[:] = True
        if isinstance(seed, int):
            super().reset(seed=seed)
        self._shuffler = self.np_random
        for index in np.flatnonzero(chosen if seed is not None else self._needs_shoes).tolist():
            if seeds[index] is not None:
                core.rebuild(index, seeding.np_random(seeds[index])[0])
            elif chosen[index] and self._needs_shoes[index]:
                core.rebuild(index, self._shuffler)
        if start:
            for index in np.flatnonzero(chosen).tolist():
                core.begin(index, start)
        self._started |= chosen
        self._ended &= ~chosen
        self._needs_shoes &= ~chosen
        self._steps[chosen] = 0
        observations, infos = core.reset_some(chosen, self.threads)
        self._observed(infos)
        return observations, _marked(infos, chosen)

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        core, mode = self._core, self.autoreset_mode
        if not self._started[0] or (mode == AutoresetMode.DISABLED and self._ended.any()):
            raise gym.error.ResetNeeded("call reset() to begin an episode before step()")
        actions = core.checked_actions(actions, self._masks, self._ended)
        if self.max_episode_steps:
            actions[self._ended] = RESET  # the limit may have cut a round short
        observations, rewards, terminated, truncated, infos = core.advance(actions, self.threads)
        if self.max_episode_steps:
            self._steps += ~self._ended
            truncated |= self._steps >= self.max_episode_steps
            self._steps[terminated | truncated] = 0
        self._ended = ended = terminated | truncated
        final: dict[str, Any] = {}
        if mode == AutoresetMode.SAME_STEP and ended.any():
            final = {"final_obs": self._last_of(observations, ended)}
            final["final_info"] = _marked(infos, ended)
            final |= {"_final_obs": ended.copy(), "_final_info": ended.copy()}
            observations, infos = core.reset_some(ended, self.threads)
            self._ended = ~self._everywhere
        self._observed(infos)
        return observations, rewards, terminated, truncated, _marked(infos) | final

    def action_masks(self) -> Array:
        """Which actions are legal now: booleans, a row for each table."""
        return self._masks.astype(bool)

    def rules_by_env(self) -> tuple[Rules, ...]:
        """The rules in force at each table."""
        return tuple(map(self._core.rules_at, range(self.num_envs)))

    def redealt(self, seed: int | None = None) -> Self:
        """A copy for planning, in which all that the players have not seen is shuffled anew."""
        twin = copy.deepcopy(self)
        twin._np_random, twin._np_random_seed = seeding.np_random(seed)
        twin._shuffler = twin.np_random
        twin._core.redeal(twin.np_random)
        return twin

    def render(self) -> tuple[Any, ...]:
        return tuple(self._core.render(index) for index in range(self.num_envs))

    def _last_of(self, observations: Array, ended: Array) -> Array:
        """Gymnasium's own form holds objects, which no other library can convert."""
        if self._core.version:
            return np.where(ended[:, None], observations, 0)
        last = np.full(self.num_envs, None, object)
        last[ended] = np.fromiter(observations[ended], object, int(ended.sum()))
        return last

    def _observed(self, infos: dict[str, Array]) -> None:
        self._masks = infos["action_mask"].copy()
        if self.render_mode == "human":
            self.render()

    def _seeds(self, seed: int | Sequence[int | None] | None) -> Sequence[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if isinstance(seed, int | np.integer):
            return range(seed, seed + self.num_envs)
        if len(seed) != self.num_envs:
            raise InputError(f"expected {self.num_envs} seeds, not {len(seed)}")
        return [None if one is None else int(one) for one in seed]


def _marked(infos: dict[str, Array], present: Array | None = None) -> dict[str, Any]:
    """Gymnasium's form: `_key` says which tables have `key`, and the others hold blanks."""
    marks = np.empty((len(infos), len(infos["phase"])), bool)
    marks[:] = True if present is None else present
    if present is not None:
        infos = {key: values.copy() for key, values in infos.items()}
        for values in infos.values():
            values[~present] = None if values.dtype == object else 0
    return infos | {f"_{key}": marks[place] for place, key in enumerate(infos)}
