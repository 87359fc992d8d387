"""A researcher's own policy as an agent, which can advise and sit in the game."""

import dataclasses
from typing import Any

import numpy as np

from agents.policies.agent import Agent
from agents.policies.decisions import from_observations, to_masks
from agents.policies.foreign import ForeignPolicy
from agents.policies.players import Memory, Terms
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.engine.state import DECLINE, FIRST_BET, STAND
from bjenv.game.rules import Rules


class AdoptedAgent(Agent):
    def __init__(
        self,
        policy: Any,
        terms: Terms,
        name: str | None = None,
        view: str | None = None,
        show_rules: bool | None = None,
    ) -> None:
        self.policy, self.player = policy, ForeignPolicy(policy, terms, view, show_rules, name)
        super().__init__(self.player.name, terms.rules, terms.bets)
        self.player.entrant = self
        self._sees = "hand" if self.player.layout.view == "cards" else self.player.layout.view

    def under(
        self, terms: Terms, view: str | None = None, show_rules: bool | None = None
    ) -> "AdoptedAgent":
        layout = self.player.layout
        asked = view or layout.view, layout.show_rules if show_rules is None else show_rules
        if (terms, *asked) == (self.player.terms, layout.view, layout.show_rules):
            return self
        return AdoptedAgent(self.policy, terms, self.name, *asked)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        given, own = np.asarray(observation, np.float32), self.player.layout
        batch, layout = np.atleast_2d(given), self._layout_of(given)
        if layout != own and own.view == "cards":
            raise InputError(f"{self.name} needs observe='cards', with {len(own.names)} entries")
        if action_masks is None:
            decisions = from_observations(batch[:, : layout.shared], self._count)
            action_masks = to_masks(decisions, len(self.bets))
        starts = state is None if episode_start is None else episode_start
        memory = Memory(np.broadcast_to(starts, len(batch)).astype(bool), state)
        seen = batch if layout == own else self.player.narrowed(batch)
        actions = self.player.act(seen, np.atleast_2d(action_masks).astype(bool), memory)
        return (actions if given.ndim == 2 else actions[0]), memory.state

    def _rebuilt(self, rules: Rules, bets: tuple[int, ...]) -> Agent:
        return self.under(dataclasses.replace(self.player.terms, rules=rules, bets=bets))

    def _scores(self, decisions: Array, observations: Array | None) -> Array:
        scores = np.zeros((len(decisions), FIRST_BET))
        scores[:, [STAND, DECLINE]] = 1  # in place of an illegal move, as in the environment
        scores[np.arange(len(decisions)), self.player.decide(decisions)] = 2
        return scores

    def _wanted_bets(self, decisions: Array, observations: Array | None) -> Array:
        return np.array(self.player.terms.amounts()[self.player.decide(decisions)])
