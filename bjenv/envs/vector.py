"""The native vector environment behind `gym.make_vec`."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.envs.core import INFO_KEYS, RENDER_METADATA, EnvCore, EnvOptionsMixin
from bjenv.game.rules import Rules

_PRESENCE_KEYS = [f"_{key}" for key in INFO_KEYS]


class PerEnvMixin(EnvOptionsMixin):
    """Answers for each env of a vector env as that `BlackjackEnv` would."""

    _masks: Array  # [env, action]

    def _attach_core(self, core: EnvCore) -> None:
        super()._attach_core(core)
        self._user_attributes: dict[str, dict[int, Any]] = {}  # by name, and then by env

    def action_masks(self) -> Array:
        """Return which actions are legal now, as booleans of shape [env, action]."""
        return self._masks.astype(bool)

    def _attribute_by_env(self, name: str, indices: Iterable[int]) -> list[Any]:
        core = self._core
        getters: dict[str, Callable[[int], Any]] = {
            "rules": core.rules_at,
            "observation_space": lambda _: core.layout.space(),
            "action_space": lambda _: gym.spaces.Discrete(core.num_actions),
            "action_masks": lambda index: lambda: self._masks[index].astype(bool),
            "render": lambda index: functools.partial(core.render, index),
            "view": lambda index: functools.partial(core.view, index),
        }
        indices = [range(len(core.tables))[index] for index in indices]
        if name in getters:
            return [getters[name](index) for index in indices]
        if all(index in self._user_attributes.get(name, ()) for index in indices):
            return [self._user_attributes[name][index] for index in indices]
        if callable(getattr(self, name)):
            raise AttributeError(f"the envs offer action_masks, render and view, but not {name}")
        return [getattr(self, name)] * len(indices)

    def _set_attribute_by_env(self, name: str, values: Mapping[int, Any]) -> None:
        """Store an attribute of the user's own. Those that the envs have already are fixed."""
        if hasattr(self, name) or hasattr(self._core, name) or hasattr(self.game, name):
            remedy = "pass it in reset's options" if name == "rules" else "make new envs with it"
            raise AttributeError(f"cannot set {name} on envs that already exist; {remedy}")
        by_env = self._user_attributes.setdefault(name, {})
        by_env |= {range(len(self._core.tables))[index]: value for index, value in values.items()}


class BlackjackVectorEnv(PerEnvMixin, VectorEnv[Array, Array, Array]):
    """Many copies of `BlackjackEnv`, stepped in one compiled call.

    "Vector environments" in docs/environment.md says how it compares with a `SyncVectorEnv`.

    Args:
        num_envs: The number of envs. Each has its own table and shoe.
        autoreset_mode: When an env whose episode has ended is reset: "NextStep", "SameStep" or
            "Disabled". With "NextStep", about 30% of all steps are resets, which ignore the action.
        max_episode_steps: The number of steps after which an episode is truncated, as in
            `gym.make`. None and -1 mean no limit.
        threads: The number of threads that share a step. It does not change the results, and helps
            only with tens of thousands of envs.
        **options: The options of `BlackjackEnv`, whose attributes this env has too. `task`, a
            benchmark task's name or id, sets those of that task.

    Example:
        >>> import gymnasium as gym
        >>> import bjenv
        >>> envs = gym.make_vec("bjenv/Blackjack-v1", num_envs=1024)
        >>> obs, infos = envs.reset(seed=0)
        >>> actions = envs.action_masks().argmax(axis=1)
        >>> obs, rewards, terminated, truncated, infos = envs.step(actions)
        >>> obs.shape
        (1024, 67)
    """

    metadata = RENDER_METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        *,
        threads: int = 1,
        **options: Any,
    ) -> None:
        self._start(EnvCore.of(num_envs, 1, **options), autoreset_mode, max_episode_steps, threads)

    @classmethod
    def _under_way(cls, core: EnvCore, mask: Array, ended: bool, rng: np.random.Generator) -> Self:
        """Return envs that go on from the moment that all the tables of a core are at."""
        envs = object.__new__(cls)
        envs._start(core, AutoresetMode.NEXT_STEP, None, 1)
        envs.np_random = envs._shoe_rng = rng
        envs._masks[:], envs._ended[:], envs._needs_reseed[:] = mask, ended, False
        envs._started = True
        return envs

    def _start(
        self,
        core: EnvCore,
        autoreset_mode: AutoresetMode | str,
        max_episode_steps: int | None,
        threads: int,
    ) -> None:
        self._attach_core(core)
        self.threads = checks.integer("threads", threads, 1, 1024)
        self.num_envs = len(core.tables)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.max_episode_steps = None
        if max_episode_steps not in (None, -1):
            self.max_episode_steps = checks.integer("max_episode_steps", max_episode_steps, 1)
            core.limit_episode_steps(min(self.max_episode_steps, 2**62))
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self._started = False
        self._ended = np.zeros(self.num_envs, bool)
        self._masks = np.zeros((self.num_envs, core.num_actions), np.int8)
        self._needs_reseed = np.ones(self.num_envs, bool)

    # The spaces are built on first use. For many envs, that takes longer than a whole search.
    @functools.cached_property
    def single_observation_space(self) -> gym.Space[Any]:  # type: ignore[override]
        return self._core.layout.space()

    @functools.cached_property
    def single_action_space(self) -> gym.Space[Any]:  # type: ignore[override]
        return gym.spaces.Discrete(self._core.num_actions)

    @functools.cached_property
    def observation_space(self) -> gym.Space[Any]:  # type: ignore[override]
        return batch_space(self.single_observation_space, self.num_envs)

    @functools.cached_property
    def action_space(self) -> gym.Space[Any]:  # type: ignore[override]
        return batch_space(self.single_action_space, self.num_envs)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Array, dict[str, Any]]:
        """Start an episode in every env, or in some of them.

        Args:
            seed: A seed or None for each env, as in `SyncVectorEnv`, or one integer for all of
                them. Different integers share no shoe.
            options: The options of `BlackjackEnv.reset`, which apply to each env that is reset, and
                "reset_mask", a boolean array that selects those envs.

        Returns:
            The observations of all envs, and the infos of those that were reset.

        Raises:
            gymnasium.error.ResetNeeded: If the first reset leaves out an env.
        """
        core = self._core
        is_one_seed = isinstance(seed, int | np.integer)
        seeds = [] if seed is None or is_one_seed else self._checked_seeds(seed)
        reset_options = core.parse_reset_options(options, "reset_mask")
        selected = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        if selected.shape != (self.num_envs,) or selected.dtype != bool:
            raise InputError(f"reset_mask must be {self.num_envs} booleans")
        if not (self._started or selected.all()):
            raise gym.error.ResetNeeded("the first reset() must cover every table")
        if self.np_random is not self._shoe_rng:  # it was replaced or never used
            self._needs_reseed[:] = True
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
        self._shoe_rng = self.np_random
        if (drawn := np.flatnonzero(selected & (self._needs_reseed | is_one_seed))).size:
            core.reseed(drawn, self._shoe_rng)
        for index, own_seed in enumerate(seeds):
            if own_seed is not None and selected[index]:
                core.reseed(index, seeding.np_random(own_seed)[0])
        if reset_options:
            for index in np.flatnonzero(selected).tolist():
                core.apply_reset_options(index, reset_options)
        self._started = True
        self._ended &= ~selected
        self._needs_reseed &= ~selected
        observations, infos = core.reset_selected(selected, self.threads)
        self._store_masks_and_render(infos)
        for values in infos.values():
            values[~selected] = 0
        return observations, _vector_infos(infos, selected)

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        """Take `actions`, one for each env. An error is raised before any env has changed."""
        core, mode = self._core, self.autoreset_mode
        if not self._started or (mode == AutoresetMode.DISABLED and self._ended.any()):
            raise gym.error.ResetNeeded("call reset() to begin an episode before step()")
        actions = core.checked_actions(actions, self._masks, self._ended)
        final_infos: dict[str, Any] = {}
        if mode == AutoresetMode.SAME_STEP:
            step, final_observations, final_info = core.advance_and_reset(actions, self.threads)
            ended = step.terminated | step.truncated
            if ended.any():
                final_infos = {
                    "final_obs": final_observations,
                    "final_info": _vector_infos(final_info, ended),
                    "_final_obs": ended.copy(),
                    "_final_info": ended.copy(),
                }
        else:
            step = core.advance(actions, self.threads)
            self._ended = step.terminated | step.truncated
        observations, rewards, terminated, truncated, infos = step
        self._store_masks_and_render(infos)
        return observations, rewards, terminated, truncated, _vector_infos(infos) | final_infos

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Get each env's attribute `name`, or call `action_masks`, `render` or `view`."""
        found = self._attribute_by_env(name, range(self.num_envs))
        return tuple(each(*args, **kwargs) if callable(each) else each for each in found)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Return the attribute `name` of each env, as `call` does."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Give each env its one of `values` as a new attribute, `name`. Existing ones are fixed."""
        values = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(values) != self.num_envs:
            raise InputError(f"expected {self.num_envs} values for {name}, not {len(values)}")
        self._set_attribute_by_env(name, dict(enumerate(values)))

    def rules_by_env(self) -> tuple[Rules, ...]:
        """Return the rules in force in each env."""
        return tuple(map(self._core.rules_at, range(self.num_envs)))

    def redealt(self, seed: int | None = None) -> Self:
        """Return a copy for planning, redealt from `seed` as in `BlackjackEnv.redealt`."""
        return self._redealt_copy(seed)

    def render(self) -> tuple[Any, ...]:
        """Return the result of `BlackjackEnv.render` for each env."""
        return tuple(self._core.render(index) for index in range(self.num_envs))

    def _checked_seeds(self, seed: Any) -> list[int | None]:
        if len(seed) != self.num_envs:
            raise InputError(f"expected {self.num_envs} seeds, not {len(seed)}")
        return [None if env_seed is None else int(env_seed) for env_seed in seed]

    def _store_masks_and_render(self, infos: dict[str, Array]) -> None:
        self._masks = infos["action_mask"].copy()
        if self.render_mode == "human":
            self.render()


def _vector_infos(infos: dict[str, Array], present: Array | bool = True) -> dict[str, Any]:
    """Put infos into Gymnasium's vector format, in which `_key` says which envs have `key`."""
    has_key = np.empty((len(_PRESENCE_KEYS), len(infos["phase"])), bool)  # one allocation for all
    has_key[:] = present
    for row, key in enumerate(_PRESENCE_KEYS):
        infos[key] = has_key[row]
    return infos
