"""`bjenv/Blackjack-v0` and `-v1`."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.utils import seeding

from bjenv.engine.jit import Array, specialize
from bjenv.envs.core import RENDER_FPS, RENDER_MODES, EnvCore, EnvOptionsMixin
from bjenv.envs.episode import RESET, advance_one
from bjenv.game.actions import PHASES
from bjenv.game.counting import CountLike
from bjenv.game.money import DEFAULT_BETS
from bjenv.game.rules import RulesLike
from bjenv.game.view import TableView

_KERNELS: dict[tuple[bool, bool], Any] = {}  # by which of their arguments are None


class BlackjackEnv(EnvOptionsMixin, gym.Env[Array, Any]):
    """Blackjack with bets, splits, doubles and a real shoe. docs/environment.md describes it."""

    metadata = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(
        self,
        rules: RulesLike | Sequence[RulesLike] = "standard",
        bets: Iterable[int] = DEFAULT_BETS,
        observe: str = "shoe",
        episode: str = "round",
        bankroll: float | None = None,
        max_rounds: int = 1000,
        count: CountLike = "hi-lo",
        strict: bool = False,
        render_mode: str | None = None,
        *,
        show_rules: bool = False,
        luck_free: bool = False,
        version: int = 0,
    ) -> None:
        first = (rules, bets, observe, episode, bankroll, max_rounds, count, strict, render_mode)
        self._take(core := EnvCore(1, 1, *first, show_rules, luck_free, version))
        self._phases = range(len(PHASES)) if core.version else PHASES
        self.observation_space = core.layout.space()
        self.action_space = gym.spaces.Discrete(core.actions)
        self.render_mode = render_mode
        self._mask: Array | None = None
        self._ended = True
        self._shuffler: np.random.Generator | None = None  # that the shoes came from

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        core = self._core
        start = core.start_for(options) if options else None
        if seed is not None:
            super().reset(seed=seed)
        if self.np_random is not self._shuffler:  # seeded, replaced or used for the first time
            self._shuffler = self.np_random
            core.rebuild(0, self._shuffler)
        if start:
            core.begin(0, start)
        observation, _, _, _, info = self._advance(RESET)
        return observation, info

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        core = self._core
        if type(action) is np.int64:
            action = int(action)
        if type(action) is not int or not 0 <= action < core.actions:
            action = core.checked_action(action)
        if self._ended:
            raise gym.error.ResetNeeded("call reset() to begin an episode before step()")
        if core.strict and not self.action_masks()[action]:
            raise core.refusal(action, self.action_masks())
        return self._advance(action)

    def action_masks(self) -> Array:
        """Which actions are legal now, as booleans."""
        if self._mask is None:
            raise gym.error.ResetNeeded("call reset() before action_masks()")
        return self._mask.astype(bool)

    def view(self) -> TableView:
        """The cards, chips and count as the player sees them."""
        return self._core.view(0)

    def redealt(self, seed: int | None = None) -> Self:
        """A copy for planning, in which all that the player has not seen is shuffled anew."""
        twin = copy.deepcopy(self)
        twin._np_random, twin._np_random_seed = seeding.np_random(seed)
        if self._shuffler is not None:
            twin._shuffler = twin.np_random
            twin._core.redeal(twin.np_random)
        return twin

    def render(self) -> Any:
        return self._core.render(0)

    def _advance(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        core = self._core
        observation = np.zeros(core.entries, np.float32)
        self._mask = mask = np.zeros(core.actions, np.int8)
        given = (*core.arrays(), action, observation, mask, core.rule_sets.estimates)
        kind = core.snapshots is None, core.rule_sets.estimates is None
        if kind not in _KERNELS:
            _KERNELS[kind] = specialize(advance_one, *given)
        reward, terminated, truncated, phase, running, true, illegal = _KERNELS[kind](*given)
        self._ended = terminated or truncated
        if self.render_mode == "human":
            self.render()
        info = {
            "action_mask": mask.copy(),
            "phase": self._phases[phase],
            "running_count": running,
            "true_count": true,
            "illegal_action": illegal,
        }
        return observation, reward, terminated, truncated, info
