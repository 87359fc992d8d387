"""`bjenv/Blackjack-v0`."""

from collections.abc import Iterable
from typing import Any

import gymnasium as gym
import numpy as np

from bjenv import _checks
from bjenv._actions import PHASES
from bjenv._core import RENDER_FPS, RENDER_MODES, Core
from bjenv._counting import CountLike
from bjenv._kernels.episode import RESET, advance_one
from bjenv._kernels.jit import Array
from bjenv._rules import RulesLike
from bjenv._view import TableView


class BlackjackEnv(gym.Env[Array, Any]):
    """Blackjack with bets, splits, doubles and a real shoe. docs/environment.md describes it."""

    metadata = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(
        self,
        rules: RulesLike = "standard",
        bets: Iterable[int] = _checks.DEFAULT_BETS,
        observe: str = "shoe",
        episode: str = "round",
        bankroll: float | None = None,
        max_rounds: int = 1000,
        count: CountLike = "hi-lo",
        strict: bool = False,
        render_mode: str | None = None,
    ) -> None:
        self._core = core = Core(
            1, 1, rules, bets, observe, episode, bankroll, max_rounds, count, strict, render_mode
        )
        self.rules, self.bets, self.count = core.rules, core.bets, core.count
        self.observation_names = core.names
        self.observation_space = core.observation_space()
        self.action_space = gym.spaces.Discrete(core.actions)
        self.render_mode = render_mode
        self._mask: Array | None = None
        self._ended = True

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        core = self._core
        stacked = core.stacked(options) if options else None
        if seed is not None or self._mask is None:
            super().reset(seed=seed)
            core.rebuild(0, self.np_random)
        if stacked:
            core.stack(0, *stacked)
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

    def render(self) -> Any:
        return self._core.render(0)

    def _advance(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        core = self._core
        observation = np.zeros(core.entries, np.float32)
        self._mask = mask = np.zeros(core.actions, np.int8)
        reward, terminated, truncated, phase, running, true, illegal = advance_one(
            core.tables, core.outcomes, core.setups, core.stakes, action, observation, mask
        )
        self._ended = terminated or truncated
        if self.render_mode == "human":
            self.render()
        info = {
            "action_mask": mask.copy(),
            "phase": PHASES[phase],
            "running_count": running,
            "true_count": true,
            "illegal_action": illegal,
        }
        return observation, reward, terminated, truncated, info
