"""A PettingZoo env for one to seven players at one table. It needs the `multiseat` extra."""

from typing import Any, Self

import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding

from bjenv import checks
from bjenv.engine.jit import Array
from bjenv.engine.state import SETTLED
from bjenv.envs.core import RENDER_METADATA, EnvCore, EnvOptionsMixin
from bjenv.envs.episode import RESET, advance_seats
from bjenv.game.view import TableView

checks.require_extra("multiseat", "bjenv.multiseat", "pettingzoo")

from pettingzoo import AECEnv  # noqa: E402
from pettingzoo.utils import OrderEnforcingWrapper  # noqa: E402

__all__ = ["MultiSeatEnv", "env"]


def env(seats: int = 2, **options: Any) -> Any:
    """Make a `MultiSeatEnv` with PettingZoo's usual wrapper, which checks the order of calls.

    `seats` and the `options` are those of that class.

    Example:
        >>> from bjenv import multiseat
        >>> env = multiseat.env(seats=3)
        >>> env.reset(seed=0)
        >>> for agent in env.agent_iter():
        ...     obs, reward, terminated, truncated, info = env.last()
        ...     env.step(None if terminated or truncated else obs["action_mask"].argmax())
    """
    return OrderEnforcingWrapper(MultiSeatEnv(seats, **options))


class MultiSeatEnv(EnvOptionsMixin, AECEnv):  # type: ignore[misc]
    """Blackjack for several players who share a shoe, with PettingZoo's AEC API.

    The agents are "seat_0", "seat_1" and so on. Each has the actions and the rewards of
    `BlackjackEnv`, and observes a `Dict` of "observation" and "action_mask". The info has no mask,
    as TorchRL refuses one that is in both places. See "Several seats" in docs/environment.md.

    Args:
        seats: The number of players, from 1 to 7.
        **options: The options of `BlackjackEnv`, whose attributes this env has too. Each player
            gets the `bankroll`.
    """

    metadata = RENDER_METADATA | {"name": "blackjack_v1", "is_parallelizable": False}

    def __init__(self, seats: int = 2, **options: Any) -> None:
        super().__init__()
        core = EnvCore.of(1, seats, **options)
        self._attach_core(core)
        self.possible_agents = [f"seat_{seat}" for seat in range(core.seats)]
        self.action_spaces = {
            agent: spaces.Discrete(core.num_actions) for agent in self.possible_agents
        }
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=core.layout.space(),
                action_mask=spaces.Box(0, 1, (core.num_actions,), np.int8),
            )
            for agent in self.possible_agents
        }
        self._started = False

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start an episode for every agent, as `BlackjackEnv.reset` does. "seat_0" bets first."""
        core = self._core
        # PettingZoo's `api_test` requires an env to accept the key "options", which means nothing.
        reset_options = core.parse_reset_options(options, "options")
        if seed is not None or not self._started:
            core.reseed(0, seeding.np_random(seed)[0])
        if reset_options:
            core.apply_reset_options(0, reset_options)
        self._started = True
        self.agents = list(self.possible_agents)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self._advance(RESET)

    def observe(self, agent: str) -> dict[str, Array]:
        """Return an agent's "observation" and "action_mask". Out of turn, only stand is legal."""
        seat = self.possible_agents.index(agent)
        return {
            "observation": self._observations[seat].copy(),
            "action_mask": self._masks[seat].copy(),
        }

    def step(self, action: Any) -> None:
        """Take an action for `agent_selection`, or None if its episode has ended."""
        agent, core = self.agent_selection, self._core
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        action = core.checked_action(action)
        mask = self._masks[self.possible_agents.index(agent)]
        if core.strict and not mask[action]:
            raise core.illegal_move_error(action, mask)
        self._cumulative_rewards[agent] = 0.0
        self._advance(action)
        self._accumulate_rewards()
        self._deads_step_first()

    def view(self) -> TableView:
        """Return the cards, the chips and the count, as the players see them."""
        return self._core.view(0)

    def redealt(self, seed: int | None = None) -> Self:
        """Return a copy for planning, redealt from `seed` as in `BlackjackEnv.redealt`."""
        return self._redealt_copy(seed)

    def render(self) -> Any:
        """Render the table with all its seats, as `BlackjackEnv.render` does."""
        return self._core.render(0)

    def close(self) -> None:
        """Do nothing, as the env holds no resources."""

    def _advance(self, action: int) -> None:
        core = self._core
        outputs = core.new_outputs()
        advance_seats(*core.kernel_args(), action, outputs, core.tallies_for_step())
        self._observations, self._masks, floats, flags, _ = outputs
        table = core.tables[0]
        self.rewards, self.terminations, self.truncations, self.infos = {}, {}, {}, {}
        for agent in self.agents:
            seat = self.possible_agents.index(agent)
            self.rewards[agent], running, true = floats[:, seat].tolist()
            self.terminations[agent], self.truncations[agent], illegal = flags[:, seat].tolist()
            self.infos[agent] = {
                "phase": int(table["phase"]),
                "running_count": running,
                "true_count": true,
                "illegal_action": illegal,
            }
        ended = table["phase"] == SETTLED
        self.agent_selection = self.agents[0] if ended else self.possible_agents[table["turn"]]
        if self.render_mode == "human":
            self.render()
