"""The adapter that seats a policy with a memory at a `Table`, as in the game."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from agents.policies.agent import Agent
from agents.policies.decisions import bet_by_action
from bjenv.engine.jit import Array
from bjenv.engine.state import BETTING, CHIP, DECLINE, FIRST_BET, STAND
from bjenv.envs import observation as obs
from bjenv.game.counting import counter_record
from bjenv.game.table import Table, engine_table


class SeatedAgent(Agent):
    """A policy that needs the history of one seat, and its answer to that seat's latest decision.

    Call `observe` once for each decision of the seat, bets included, whoever makes it. The methods
    that give advice then return that answer, whatever cards they are given.
    """

    def __init__(self, policy: Agent, table: Table, seat: int) -> None:
        super().__init__(policy.name, policy.rules, policy.bets)
        self._policy, self._table, self._seat = policy.for_one_seat(), table, seat
        self._snapshot = SimpleNamespace(number=-1, end=0, unseen_by_value=[0] * 11)
        self._state: Any = None
        self._action = STAND

    def observe(self) -> None:
        """Show the policy what the env would show at the seat's decision, and keep its action."""
        table = engine_table(self._table)
        moves = table.moves >> np.arange(FIRST_BET) & 1
        mask = np.append(moves, [table.phase == BETTING] * len(self.bets)).astype(bool)
        is_new_shoe = self._snapshot.number != table.shoe.number
        action, self._state = self._policy.predict(
            self._observation(table), self._state, is_new_shoe, action_masks=mask
        )
        obs.take_snapshot(self._snapshot, table.shoe)
        self._action = action if mask[action] else DECLINE if mask[DECLINE] else STAND

    def move_scores(self, decisions: Array, observations: Array | None = None) -> Array:
        return np.array([np.arange(FIRST_BET) == self._action], float)

    def preferred_bets(self, decisions: Array, observations: Array | None = None) -> Array:
        return np.array([bet_by_action(self.bets)[self._action]])

    def _observation(self, table: Any) -> Array:
        policy, layout = self._policy, self._policy.layout
        out = np.zeros(len(layout.names), np.float32)
        obs.write_seat(out, table, self._seat, table.moves)
        counter = counter_record(policy.observed_count)
        obs.write_shoe(out, layout.shared_size, counter, np.array(table.shoe.unseen_by_value))
        if layout.observe == "cards":
            obs.write_seen_cards(out, self._snapshot, table.shoe)
        if layout.show_rules:
            out[-len(obs.RULE_NAMES) :] = obs.encode_rules(self.rules)

        # The policy is shown money in its own units, in which the table's minimum is its smallest
        # bet. A person may bet any amount, so it is shown the nearest one that it knows.
        seat, scale = table.seats[self._seat], self._min_bet / self._table.min_bet
        if table.phase != BETTING:
            bet = min(filter(None, self.bets), key=lambda bet: abs(bet * CHIP - seat.bet * scale))
            out[obs.BET_INDEX] = obs.scaled_money(bet * CHIP)
        is_unlimited = policy.game_options().get("bankroll") is None
        out[obs.UNLIMITED_INDEX] = is_unlimited
        out[obs.CHIPS_INDEX] = 0 if is_unlimited else obs.scaled_money(round(seat.chips * scale))
        return out
