"""The blackjack env as a Stable-Baselines3 `VecEnv`. It needs the `train` extra."""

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
    """Many copies of `BlackjackEnv` for Stable-Baselines3, stepped in one compiled call.

    It equals a `DummyVecEnv` of them step for step, and has the same spaces and rewards. It also
    gives the action masks that `MaskablePPO` needs.

    Args:
        num_envs: The number of envs. Each has its own table and shoe.
        seed: If given, the first reset seeds env i with `seed + i`.
        threads: The number of threads that share a step. It does not change the results.
        **options: The options of `BlackjackEnv`, whose attributes this env has too. The default
            `version` is 0.

    Raises:
        ValueError: If an argument is invalid.
        TypeError: If an option is unknown.

    Example:
        >>> from sb3_contrib import MaskablePPO
        >>> from bjenv.sb3 import BlackjackVecEnv
        >>> envs = BlackjackVecEnv(64, rules="vegas", version=1)
        >>> model = MaskablePPO("MlpPolicy", envs, n_steps=16, gamma=1).learn(1024)
    """

    def __init__(
        self, num_envs: int = 1, *, seed: int | None = None, threads: int = 1, **options: Any
    ) -> None:
        core = EnvCore(num_envs, 1, **options)
        self._attach_core(core)
        self.threads = checks.integer("threads", threads, 1, 1024)
        self.render_mode = core.render_mode
        self.num_envs = len(core.tables)
        super().__init__(self.num_envs, core.layout.space(), spaces.Discrete(core.num_actions))
        self.metadata: dict[str, Any] = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}
        self._masks = np.zeros((0, core.num_actions), np.int8)  # empty until the first reset
        self._actions = np.zeros(0, np.int64)  # empty unless a step is pending
        if seed is not None:
            self.seed(seed)

    def reset(self) -> Array:
        """Start an episode in every env, using any values given to `seed` and `set_options`.

        Returns:
            The observations, with shape [env, entry]. The infos are in `reset_infos`.

        Raises:
            ValueError: If the options are invalid. See `BlackjackEnv.reset`.
        """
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
        self.reset_infos = _split_infos(infos)
        return observations

    def step_async(self, actions: Array) -> None:
        """Check the actions, and store them for `step_wait`.

        Args:
            actions: An integer for each env.

        Raises:
            ValueError: If the actions are outside the action space.
            IllegalMoveError: If the env is strict and an action is illegal.
            RuntimeError: If the envs have never been reset.
        """
        if not len(self._masks):
            raise RuntimeError("call reset() before step()")
        self._actions = self._core.checked_actions(actions, self._masks)

    def step_wait(self) -> VecEnvStepReturn:
        """Take the stored actions, and reset each env whose episode ends.

        Returns:
            The observations, rewards, dones and infos. For an env that was reset, the observation
            is the new episode's first, and the info holds the "terminal_observation".

        Raises:
            RuntimeError: If `step_async` was not called first.
        """
        if not len(self._actions):
            raise RuntimeError("call step_async() before step_wait()")
        step = self._core.advance(self._actions, self.threads)
        self._actions = self._actions[:0]
        dones = step.terminated | step.truncated
        infos = _split_infos(step.infos | {"TimeLimit.truncated": step.truncated})
        observations, next_infos = self._core.reset_selected(dones, self.threads)
        reset_infos = _split_infos({key: values[dones] for key, values in next_infos.items()})
        for index, info in zip(np.flatnonzero(dones).tolist(), reset_infos, strict=True):
            infos[index]["terminal_observation"] = step.observations[index]
            self.reset_infos[index] = info
        self._masks = next_infos["action_mask"]
        return observations, step.rewards.astype(np.float32), dones, infos

    def action_masks(self) -> Array:
        """Return which actions are legal now, as booleans of shape [env, action]."""
        return self._masks.astype(bool)

    def get_images(self) -> list[Array | None]:
        """Return an RGB image of each env's table."""
        return [self._core.render(index, "rgb_array") for index in range(self.num_envs)]

    def render(self, mode: str | None = None) -> Any:
        """Render the first env as text, or all of them as one tiled image.

        Args:
            mode: "ansi", "human" or "rgb_array". The default is the env's `render_mode`.

        Returns:
            The text for "ansi", the image for "rgb_array", or None for "human", which prints.
        """
        if (mode or self.render_mode) in ("ansi", "human"):
            return self._core.render(0, mode)
        return super().render(mode)

    def close(self) -> None:
        """Do nothing, as the envs hold no resources."""

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Return an attribute's value for each env. Only "rules" can differ between them.

        Args:
            attr_name: The attribute's name.
            indices: The envs to ask. The default is all of them.

        Raises:
            AttributeError: If there is no such attribute.
        """
        if attr_name == "rules":
            return [self._core.rules_at(index) for index in self._get_indices(indices)]
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Refuse to set `attr_name` to `value`, for any `indices`.

        Raises:
            AttributeError: Always, because the envs share their options.
        """
        raise AttributeError(f"cannot set {attr_name}: the tables share their options")

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **options: Any
    ) -> list[Any]:
        """Call a method of `BlackjackEnv` for each env, and return the results.

        Args:
            method_name: "action_masks" or "render".
            *args: Ignored, as neither method takes arguments.
            indices: The envs to call it for. The default is all of them.
            **options: Ignored too.

        Raises:
            AttributeError: If any other method is named.
        """
        selected = list(self._get_indices(indices))
        if method_name == "action_masks":
            return list(self.action_masks()[selected])
        if method_name == "render":
            return [self._core.render(index) for index in selected]
        raise AttributeError(f"the tables offer action_masks and render, not {method_name}")

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """Return False for each env in `indices`, as none is wrapped in any `wrapper_class`."""
        return [False for _ in self._get_indices(indices)]


def _split_infos(infos: dict[str, Array]) -> list[dict[str, Any]]:
    """Turn a dict of arrays into a dict for each env."""
    columns = (list(values) if values.ndim > 1 else values.tolist() for values in infos.values())
    return [dict(zip(infos, row, strict=True)) for row in zip(*columns, strict=True)]
