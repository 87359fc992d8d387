"""`predict` for the agents that the compiled simulator can follow, by the simulator's own code."""

import threading
from dataclasses import dataclass

import numpy as np

from agents.simulator.policy import choose_bet, choose_move, takes_insurance
from agents.simulator.run import Ramp
from bjenv.engine.jit import Array, as_int64, inlined, row_kernel
from bjenv.engine.state import BETTING, DECLINE, FIRST_BET, INSURE, INSURING

_LOCK = threading.Lock()  # a policy's record has scratch space, and the kernel releases the GIL


@dataclass(frozen=True)
class CompiledPolicy:
    policy: Array  # one `POLICY` record
    bets: Array  # the amount of each bet action
    ramp: Ramp

    def best_actions(self, decisions: Array, masks: Array) -> Array:
        """Return the actions for what `read_observations` gave."""
        actions, ramp = np.empty(len(decisions), np.int64), self.ramp
        with _LOCK:
            _choose(decisions, masks, self.policy, self.bets, ramp.bets, ramp.thresholds, actions)
        return actions


@row_kernel
def _choose(
    decisions: Array,
    masks: Array,
    policies: Array,  # [1]
    bets: Array,
    ramp_bets: Array,
    thresholds: Array,
    actions: Array,  # the output
) -> None:
    policy = policies[0]
    for index in range(len(decisions)):
        decision, mask = decisions[index], masks[index]
        legal, action = as_int64(decision.legal), 0
        if decision.phase == BETTING:
            amount = ramp_bets[choose_bet(policy, decision, thresholds, len(ramp_bets))]
            action = _nearest_bet(bets, amount, mask)
        elif decision.phase == INSURING:
            action = INSURE if takes_insurance(policy, decision) else DECLINE
        elif legal & (legal - 1):  # there is a choice
            action = choose_move(policy, decision, decision.row, decision.up, legal)
        if not mask[action]:
            action = 0
            while not mask[action]:
                action += 1
        actions[index] = action


@inlined
def _nearest_bet(bets: Array, amount: int, mask: Array) -> int:
    action, least = 0, 2**62
    for index in range(len(bets)):
        distance = abs(bets[index] - amount) if mask[FIRST_BET + index] else least
        action, least = (FIRST_BET + index, distance) if distance < least else (action, least)
    return action
