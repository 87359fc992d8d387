"""A `VecEnv` and a features extractor for Stable-Baselines3. They need the `train` extra."""

import contextlib
import gc
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding

from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.envs.core import INFO_KEYS, RENDER_METADATA, EnvCore
from bjenv.envs.observation import LAYOUTS_BY_SIZE
from bjenv.envs.vector import PerEnvMixin

checks.require_extra("train", "bjenv.sb3", "stable_baselines3")

import torch  # noqa: E402
from stable_baselines3.common.monitor import Monitor  # noqa: E402
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor  # noqa: E402
from stable_baselines3.common.vec_env.base_vec_env import (  # noqa: E402
    VecEnv,
    VecEnvIndices,
    VecEnvStepReturn,
)

__all__ = ["BlackjackVecEnv", "StandardizedFeatures"]


class BlackjackVecEnv(PerEnvMixin, VecEnv):
    """Many copies of `BlackjackEnv` for Stable-Baselines3, stepped in one compiled call.

    It plays as a `DummyVecEnv` of them does, each in a `Monitor`. So the last info of an episode
    holds its return, length and time under "episode", and models log `ep_rew_mean`. It also gives
    the action masks that `MaskablePPO` needs.

    Args:
        num_envs: The number of envs. Each has its own table and shoe.
        seed: The seed of the first reset.
        threads: The number of threads that share a step. It does not change the results.
        **options: The options of `BlackjackEnv`, whose attributes this env has too. `task`, a
            benchmark task's name or id, sets those of that task.

    Example:
        >>> from sb3_contrib import MaskablePPO
        >>> from bjenv.sb3 import BlackjackVecEnv
        >>> envs = BlackjackVecEnv(64, rules="vegas")
        >>> model = MaskablePPO("MlpPolicy", envs, n_steps=16, gamma=1).learn(1024)
    """

    def __init__(
        self, num_envs: int = 1, *, seed: int | None = None, threads: int = 1, **options: Any
    ) -> None:
        core = EnvCore.of(num_envs, 1, **options)
        self._attach_core(core)
        self.threads = checks.integer("threads", threads, 1, 1024)
        super().__init__(len(core.tables), core.layout.space(), spaces.Discrete(core.num_actions))
        self.metadata: dict[str, Any] = RENDER_METADATA.copy()
        self._masks = np.zeros((0, core.num_actions), np.int8)  # empty until the first reset
        self._actions = np.zeros(0, np.int64)  # empty unless a step is pending
        self._reset_infos: dict[str, Array] = {}  # of each env's last reset
        self._returns = np.zeros(self.num_envs)  # of the episodes under way
        self._lengths = np.zeros(self.num_envs, np.int64)
        self._start_time = time.time()
        if seed is not None:
            self.seed(seed)

    @property
    def reset_infos(self) -> list[dict[str, Any]]:
        """The info of each env's last reset. It is built on request, as training never reads it."""
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for key, values in self._reset_infos.items():
            column = list(values.copy()) if values.ndim > 1 else values.tolist()
            for info, value in zip(infos, column, strict=True):
                info[key] = value
        return infos

    @reset_infos.setter
    def reset_infos(self, _: list[dict[str, Any]]) -> None:
        self._reset_infos = {}  # `VecEnv` sets empty infos before the first reset

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Draw each env's seed from this one. With `seed + i`, two runs would share their shoes."""
        rng = np.random.default_rng(seed)
        seeds: list[int | None] = rng.integers(2**63, size=self.num_envs).tolist()
        self._seeds = seeds
        return seeds

    def reset(self) -> Array:
        core = self._core
        unseeded_rng = np.random.default_rng()
        options_by_env = [core.parse_reset_options(options) for options in self._options]
        for index, (seed, options) in enumerate(zip(self._seeds, options_by_env, strict=True)):
            if seed is not None or not len(self._masks):
                core.reseed(index, unseeded_rng if seed is None else seeding.np_random(seed)[0])
            if options:
                core.apply_reset_options(index, options)
        self._reset_seeds()
        self._reset_options()
        observations, infos = core.reset_selected(np.ones(self.num_envs, bool))
        self._masks = infos["action_mask"].copy()
        self._reset_infos = infos
        self._returns[:] = self._lengths[:] = 0
        return observations

    def step_async(self, actions: Array) -> None:
        if not len(self._masks):
            raise RuntimeError("call reset() before step()")
        self._actions = self._core.checked_actions(actions, self._masks)

    def step_wait(self) -> VecEnvStepReturn:
        if not len(self._actions):
            raise RuntimeError("call step_async() before step_wait()")
        step, final_observations, infos = self._core.advance_and_reset(self._actions, self.threads)
        self._actions = self._actions[:0]
        self._masks = step.infos["action_mask"]
        dones = step.terminated | step.truncated
        ended = np.flatnonzero(dones)
        # Each env's info is the final one if its episode has ended, and else the step's own.
        for key, values in step.infos.items():
            has_ended = dones[:, None] if values.ndim > 1 else dones
            np.copyto(self._reset_infos[key], values, where=has_ended)
            np.copyto(infos[key], values, where=~has_ended)

        self._returns += step.rewards
        self._lengths += 1
        seconds = round(time.time() - self._start_time, 6)
        returns, lengths = self._returns[ended].round(6).tolist(), self._lengths[ended].tolist()
        episodes = zip(ended.tolist(), returns, lengths, final_observations[ended], strict=True)
        with _garbage_collection_paused():
            info_by_env = _step_infos(infos, step.truncated)
            for index, episode_return, length, observation in episodes:
                info = info_by_env[index]
                info["episode"] = {"r": episode_return, "l": length, "t": seconds}
                info["terminal_observation"] = observation
        self._returns[ended] = self._lengths[ended] = 0
        return step.observations, step.rewards.astype(np.float32), dones, info_by_env

    def get_images(self) -> list[Array | None]:
        return [self._core.render(index, "rgb_array") for index in range(self.num_envs)]

    def render(self, mode: str | None = None) -> Any:
        """Render the first env as text, or all of them as one tiled image."""
        if (mode or self.render_mode) in ("ansi", "human"):
            return self._core.render(0, mode)
        return super().render(mode)

    def close(self) -> None:
        """Do nothing, as the envs hold no resources."""

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return self._attribute_by_env(attr_name, self._get_indices(indices))

    def has_attr(self, attr_name: str) -> bool:
        # MaskablePPO asks this before every rollout, and the base class would ask every env.
        return attr_name == "action_masks" or super().has_attr(attr_name)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Give envs an attribute of your own. Those that the envs have already are fixed."""
        self._set_attribute_by_env(attr_name, dict.fromkeys(self._get_indices(indices), value))

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **options: Any
    ) -> list[Any]:
        """Call `action_masks`, `render` or `view` for each env, and return the results."""
        if method_name == "action_masks" and indices is None and not (args or options):
            return list(self.action_masks())  # MaskablePPO asks this at every step
        return [method(*args, **options) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """Return, for each env in `indices`, whether `wrapper_class` is `Monitor`."""
        return [issubclass(Monitor, wrapper_class) for _ in self._get_indices(indices)]


class StandardizedFeatures(BaseFeaturesExtractor):
    """A features extractor that centres and scales the observation by fixed constants.

    The shares of the unseen cards vary by only a few hundredths, so a network is slow to learn to
    count from them as they are. Unlike `VecNormalize`, this is part of the model, which therefore
    takes raw observations, keeps the constants when it is saved, and can be exported.

    Args:
        observation_space: That of a blackjack env, with any `observe` and `show_rules`.

    Example:
        >>> from sb3_contrib import MaskablePPO
        >>> from bjenv.sb3 import BlackjackVecEnv, StandardizedFeatures
        >>> policy_kwargs = {"features_extractor_class": StandardizedFeatures}
        >>> model = MaskablePPO("MlpPolicy", BlackjackVecEnv(64), policy_kwargs=policy_kwargs)
    """

    center: torch.Tensor  # what is subtracted from each entry
    scale: torch.Tensor  # what each entry is then multiplied by

    def __init__(self, observation_space: spaces.Space[Any]) -> None:
        size, *other_dimensions = observation_space.shape or [0]
        if other_dimensions or size not in LAYOUTS_BY_SIZE:
            raise InputError(f"{observation_space} is not the observation space of a blackjack env")
        super().__init__(observation_space, size)
        center, scale = LAYOUTS_BY_SIZE[size].standardization()
        self.register_buffer("center", torch.tensor(center))
        self.register_buffer("scale", torch.tensor(scale))

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return (observations - self.center) * self.scale


def _step_infos(infos: dict[str, Array], truncated: Array) -> list[dict[str, Any]]:
    """Turn a dict of arrays into a dict for each env, which takes most of a step's time.

    Copying a dict is faster than building one, so each starts as a copy of the most common values.
    """
    common = dict.fromkeys(INFO_KEYS) | {"illegal_action": False, "TimeLimit.truncated": False}
    info_by_env: list[dict[str, Any]] = list(map(dict.copy, [common] * len(truncated)))
    scalars = (infos[key].tolist() for key in ("phase", "running_count", "true_count"))
    rows = zip(info_by_env, infos["action_mask"], *scalars, strict=True)
    for info, mask, phase, running_count, true_count in rows:
        info["action_mask"] = mask
        info["phase"] = phase
        info["running_count"] = running_count
        info["true_count"] = true_count
    for index in np.flatnonzero(infos["illegal_action"]).tolist():
        info_by_env[index]["illegal_action"] = True
    for index in np.flatnonzero(truncated).tolist():
        info_by_env[index]["TimeLimit.truncated"] = True
    return info_by_env


@contextlib.contextmanager
def _garbage_collection_paused() -> Iterator[None]:
    """Making thousands of dicts would start several collections, which find nothing to free."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
