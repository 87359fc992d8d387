"""A PettingZoo AEC environment: one to seven seats at one shoe. It needs the `multiseat` extra."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding

from bjenv import _checks
from bjenv._actions import PHASES
from bjenv._core import RENDER_FPS, RENDER_MODES, Core
from bjenv._kernels import controls
from bjenv._kernels.episode import observe_seat
from bjenv._kernels.jit import Array
from bjenv._kernels.state import (
    BETTING,
    CHIP,
    DECLINE,
    FIRST_BET,
    INSURING,
    SETTLED,
    STAND,
)
from bjenv._view import TableView

_checks.require("multiseat", "bjenv.multiseat", "pettingzoo")

from pettingzoo import AECEnv  # noqa: E402
from pettingzoo.utils import OrderEnforcingWrapper  # noqa: E402

__all__ = ["MultiSeatEnv", "env"]


def env(seats: int = 2, **options: Any) -> Any:
    """A `MultiSeatEnv` that checks the order of calls, as PettingZoo's own envs do."""
    return OrderEnforcingWrapper(MultiSeatEnv(seats, **options))


class MultiSeatEnv(AECEnv):  # type: ignore[misc]
    """Agents "seat_0", "seat_1"... bet in turn, then play in turn.

    The options, actions and rewards are those of `bjenv/Blackjack-v0`. An observation is a dict
    of that env's `observation` and the `action_mask`. A ruined seat is terminated, and the
    others play on.
    """

    metadata = {  # noqa: RUF012
        "name": "blackjack_v0",
        "render_modes": RENDER_MODES,
        "render_fps": RENDER_FPS,
        "is_parallelizable": False,
    }

    def __init__(self, seats: int = 2, **options: Any) -> None:
        super().__init__()
        self._core = core = Core(1, seats, **options)
        self.rules, self.bets, self.count = core.rules, core.bets, core.count
        self.observation_names, self.render_mode = core.names, core.render_mode
        self.possible_agents = [f"seat_{seat}" for seat in range(core.seats)]
        self.action_spaces = {name: spaces.Discrete(core.actions) for name in self.possible_agents}
        self.observation_spaces = {
            name: spaces.Dict(
                observation=core.observation_space(),
                action_mask=spaces.Box(0, 1, (core.actions,), np.int8),
            )
            for name in self.possible_agents
        }
        self._turn: int | None = None
        self._started, self._rounds = False, 0

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        core, stacked = self._core, self._core.stacked(options)
        if seed is not None or not self._started:
            core.rebuild(0, seeding.np_random(seed)[0])
        if stacked:
            core.stack(0, *stacked)
        controls.open_round(core.tables, 0)
        self._seats["chips"][self._ruined()] = core.bankroll
        self._started, self._rounds = True, 0
        self.agents = list(self.possible_agents)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self._illegal = dict.fromkeys(self.agents, False)  # of each seat's last action
        self._pass_turn()

    def observe(self, agent: str) -> dict[str, Array]:
        observation, mask, _ = self._look(self.possible_agents.index(agent))
        return {"observation": observation, "action_mask": mask}

    def step(self, action: Any) -> None:
        agent, core = self.agent_selection, self._core
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        seat, action = self.possible_agents.index(agent), core.checked_action(action)
        mask, phase = self._look(seat)[1], core.tables["phase"][0]
        if core.strict and not mask[action]:
            raise core.refusal(action, mask)
        if phase == BETTING:
            stake = core.stakes[action - FIRST_BET] if mask[action] else core.stakes.min()
            controls.place_bet(core.tables, 0, seat, int(stake))
            if not self._yet_to_bet():
                controls.deal(core.tables, 0)
        else:
            fallback = DECLINE if phase == INSURING else STAND
            controls.make_move(core.tables, 0, action if mask[action] else fallback)
        self._cumulative_rewards[agent] = 0.0
        self.rewards = dict.fromkeys(self.agents, 0.0)
        if core.tables["phase"][0] == SETTLED:
            self._settle()
        self._accumulate_rewards()
        self._illegal[agent] = not mask[action]
        self._pass_turn()
        self._deads_step_first()

    def view(self) -> TableView:
        """The cards, chips and count as the players see them."""
        return self._core.view(0)

    def render(self) -> Any:
        return self._core.render(0)

    def close(self) -> None:
        """There is nothing to release."""

    @property
    def _seats(self) -> Array:
        return self._core.tables["seats"][0, : len(self.possible_agents)]

    def _ruined(self) -> Array:
        return np.array(
            ~self._seats["unlimited"] & (self._seats["chips"] < self._core.stakes.min())
        )

    def _yet_to_bet(self) -> list[int]:
        return [int(seat) for seat in np.flatnonzero((self._seats["bet"] == 0) & ~self._ruined())]

    def _settle(self) -> None:
        core, ruined = self._core, self._ruined()
        self._rounds += 1
        over = core.episode == "round" or (core.episode == "shoe" and self.view().shoe.shuffle_due)
        cut_short = core.episode == "bankroll" and self._rounds >= core.max_rounds
        for agent in self.agents:
            seat = self.possible_agents.index(agent)
            self.rewards[agent] = int(self._seats["won"][seat]) / CHIP
            self.terminations[agent] = over or bool(ruined[seat])
            self.truncations[agent] = cut_short and not ruined[seat]
        if not (over or cut_short or ruined.all()):
            controls.open_round(core.tables, 0)

    def _pass_turn(self) -> None:
        table = self._core.tables[0]
        seat = self._yet_to_bet()[0] if table["phase"] == BETTING else int(table["turn"])
        self._turn = None if table["phase"] == SETTLED else seat
        self.agent_selection = self.agents[0] if self._turn is None else self.possible_agents[seat]
        self.infos = {}
        for agent in self.agents:
            _, mask, (running, true) = self._look(self.possible_agents.index(agent))
            self.infos[agent] = {
                "action_mask": mask,
                "phase": PHASES[table["phase"]],
                "running_count": running,
                "true_count": true,
                "illegal_action": self._illegal[agent],
            }
        if self.render_mode == "human":
            self.render()

    def _look(self, seat: int) -> tuple[Array, Array, tuple[float, float]]:
        core = self._core
        observation, mask = np.zeros(core.entries, np.float32), np.zeros(core.actions, np.int8)
        counts = observe_seat(
            core.tables, seat, seat == self._turn, core.setups, core.stakes, observation, mask
        )
        return observation, mask, counts
