"""A PettingZoo AEC environment: one to seven seats at one shoe. It needs the `multiseat` extra."""

import copy
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding

from bjenv import checks
from bjenv.engine.jit import Array
from bjenv.engine.state import SETTLED
from bjenv.envs.core import RENDER_FPS, RENDER_MODES, EnvCore, EnvOptionsMixin
from bjenv.envs.episode import RESET, advance_seats
from bjenv.game.actions import PHASES
from bjenv.game.view import TableView

checks.require_extra("multiseat", "bjenv.multiseat", "pettingzoo")

from pettingzoo import AECEnv  # noqa: E402
from pettingzoo.utils import OrderEnforcingWrapper  # noqa: E402

__all__ = ["MultiSeatEnv", "env"]


def env(seats: int = 2, **options: Any) -> Any:
    """A `MultiSeatEnv` that checks the order of calls, as PettingZoo's own envs do."""
    return OrderEnforcingWrapper(MultiSeatEnv(seats, **options))


class MultiSeatEnv(EnvOptionsMixin, AECEnv):  # type: ignore[misc]
    """Agents "seat_0", "seat_1"... bet in turn, then play in turn.

    The options, actions and rewards are those of `bjenv/Blackjack-v0`, or with `version=1` of
    v1. An observation is a dict of that env's `observation` and the `action_mask`. A ruined seat is
    terminated, and the others play on.
    """

    metadata = {  # noqa: RUF012
        "name": "blackjack_v0",
        "render_modes": RENDER_MODES,
        "render_fps": RENDER_FPS,
        "is_parallelizable": False,
    }

    def __init__(self, seats: int = 2, **options: Any) -> None:
        super().__init__()
        self._take(core := EnvCore(1, seats, **options))
        self.metadata = {**self.metadata, "name": f"blackjack_v{core.version}"}
        self.render_mode = core.render_mode
        self.possible_agents = [f"seat_{seat}" for seat in range(core.seats)]
        self.action_spaces = {name: spaces.Discrete(core.actions) for name in self.possible_agents}
        self.observation_spaces = {
            name: spaces.Dict(
                observation=core.layout.space(),
                action_mask=spaces.Box(0, 1, (core.actions,), np.int8),
            )
            for name in self.possible_agents
        }
        self._started = False

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        core, start = self._core, self._core.start_for(options)
        if seed is not None or not self._started:
            core.rebuild(0, seeding.np_random(seed)[0])
        if start:
            core.begin(0, start)
        self._started = True
        self.agents = list(self.possible_agents)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self._advance(RESET)

    def observe(self, agent: str) -> dict[str, Array]:
        seat = self.possible_agents.index(agent)
        return {
            "observation": self._observations[seat].copy(),
            "action_mask": self._masks[seat].copy(),
        }

    def step(self, action: Any) -> None:
        agent, core = self.agent_selection, self._core
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        action, mask = core.checked_action(action), self._masks[self.possible_agents.index(agent)]
        if core.strict and not mask[action]:
            raise core.refusal(action, mask)
        self._cumulative_rewards[agent] = 0.0
        self._advance(action)
        self._accumulate_rewards()
        self._deads_step_first()

    def view(self) -> TableView:
        """The cards, chips and count as the players see them."""
        return self._core.view(0)

    def redealt(self, seed: int | None = None) -> Self:
        """A copy for planning, in which all that the players have not seen is shuffled anew."""
        (core := copy.deepcopy(self._core)).redeal(seeding.np_random(seed)[0])
        return copy.deepcopy(self, {id(self._core): core})

    def render(self) -> Any:
        return self._core.render(0)

    def close(self) -> None:
        """There is nothing to release."""

    def _advance(self, action: int) -> None:
        core = self._core
        self._observations = seen = np.empty((core.seats, core.entries), np.float32)
        self._masks = masks = np.zeros((core.seats, core.actions), np.int8)
        numbers, flags = np.zeros((3, core.seats)), np.empty((3, core.seats), bool)
        advance_seats(*core.arrays(), action, seen, masks, numbers, flags, core.rule_sets.estimates)
        table = core.tables[0]
        self.rewards, self.terminations, self.truncations, self.infos = {}, {}, {}, {}
        for agent in self.agents:
            seat = self.possible_agents.index(agent)
            self.rewards[agent], running, true = numbers[:, seat].tolist()
            self.terminations[agent], self.truncations[agent], illegal = flags[:, seat].tolist()
            self.infos[agent] = {
                "phase": int(table["phase"]) if core.version else PHASES[table["phase"]],
                "running_count": running,
                "true_count": true,
                "illegal_action": illegal,
            }
            if not core.version:  # TorchRL refuses a mask that is in the observation too
                self.infos[agent]["action_mask"] = masks[seat].copy()
        ended = table["phase"] == SETTLED
        self.agent_selection = self.agents[0] if ended else self.possible_agents[table["turn"]]
        if self.render_mode == "human":
            self.render()
