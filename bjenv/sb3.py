"""A Stable-Baselines3 `VecEnv` on the compiled core. It needs the `train` extra."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding

from bjenv import checks
from bjenv.engine.jit import Array
from bjenv.envs.core import RENDER_FPS, RENDER_MODES, EnvCore, EnvOptionsMixin

checks.require_extra("train", "bjenv.sb3", "stable_baselines3")

from stable_baselines3.common.vec_env.base_vec_env import (  # noqa: E402
    VecEnv,
    VecEnvIndices,
    VecEnvStepReturn,
)

__all__ = ["BlackjackVecEnv"]


class BlackjackVecEnv(EnvOptionsMixin, VecEnv):
    """Equal step for step to a `DummyVecEnv` of `BlackjackEnv`, whose options it takes."""

    def __init__(
        self, num_envs: int = 1, *, seed: int | None = None, threads: int = 1, **options: Any
    ) -> None:
        self._take(core := EnvCore(num_envs, 1, **options))
        self.threads = checks.integer("threads", threads, 1, 1024)
        self.render_mode = core.render_mode
        self.num_envs = len(core.tables)
        super().__init__(self.num_envs, core.layout.space(), spaces.Discrete(core.actions))
        self.metadata: dict[str, Any] = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}
        self._masks = np.zeros((0, core.actions), np.int8)  # empty until the first reset
        self._actions = np.zeros(0, np.int64)
        if seed is not None:
            self.seed(seed)

    def reset(self) -> Array:
        core, unseeded = self._core, np.random.default_rng()
        starts = [core.start_for(options) for options in self._options]
        for index, (seed, start) in enumerate(zip(self._seeds, starts, strict=True)):
            if seed is not None or not len(self._masks):
                core.rebuild(index, unseeded if seed is None else seeding.np_random(seed)[0])
            if start:
                core.begin(index, start)
        self._reset_seeds()
        self._reset_options()
        observations, infos = core.reset_some(np.ones(self.num_envs, bool))
        self._masks, self.reset_infos = infos["action_mask"].copy(), _one_by_one(infos)
        return observations

    def step_async(self, actions: Array) -> None:
        if not len(self._masks):
            raise RuntimeError("call reset() before step()")
        self._actions = self._core.checked_actions(actions, self._masks)

    def step_wait(self) -> VecEnvStepReturn:
        if not len(self._actions):
            raise RuntimeError("call step_async() before step_wait()")
        last, rewards, terminated, truncated, columns = self._core.advance(
            self._actions, self.threads
        )
        self._actions = self._actions[:0]
        ended = terminated | truncated
        infos = _one_by_one(columns | {"TimeLimit.truncated": truncated})
        observations, fresh = self._core.reset_some(ended, self.threads)
        restarted = _one_by_one({key: column[ended] for key, column in fresh.items()})
        for index, info in zip(np.flatnonzero(ended).tolist(), restarted, strict=True):
            infos[index]["terminal_observation"], self.reset_infos[index] = last[index], info
        self._masks = fresh["action_mask"]
        return observations, rewards.astype(np.float32), ended, infos

    def action_masks(self) -> Array:
        """Which actions are legal now: booleans, a row for each table."""
        return self._masks.astype(bool)

    def get_images(self) -> list[Array | None]:
        return [self._core.render(index, "rgb_array") for index in range(self.num_envs)]

    def render(self, mode: str | None = None) -> Any:
        if (mode or self.render_mode) in ("ansi", "human"):
            return self._core.render(0, mode)
        return super().render(mode)

    def close(self) -> None:
        """There is nothing to release."""

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if attr_name == "rules":
            return [self._core.rules_at(index) for index in self._get_indices(indices)]
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise AttributeError(f"cannot set {attr_name}: the tables share their options")

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **options: Any
    ) -> list[Any]:
        chosen = list(self._get_indices(indices))
        if method_name == "action_masks":
            return list(self.action_masks()[chosen])
        if method_name == "render":
            return [self._core.render(index) for index in chosen]
        raise AttributeError(f"the tables offer action_masks and render, not {method_name}")

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def _one_by_one(columns: dict[str, Array]) -> list[dict[str, Any]]:
    values = (list(column) if column.ndim > 1 else column.tolist() for column in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]
